package okf

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/git"
	"oats.example/oats/pkg/events"
)

// harvest is a snapshot of one instance's notes, and how far it has come.
type harvest struct {
	ID     string `json:"id"`
	Source source `json:"source"`
	// Notes holds each note as it was, by name.
	Notes    map[string][]byte `json:"notes"`
	Windows  []window          `json:"windows,omitempty"`
	Settings settings          `json:"settings"`
	progress

	// Failure is set while it waits for a retry, and Reported once a receipt says so.
	Failure  *events.Error `json:"failure,omitempty"`
	Reported bool          `json:"reported,omitempty"`
}

type source struct {
	Instance string `json:"instance"`
	Home     string `json:"home"`
	Repo     string `json:"repo"`
	Runtime  string `json:"runtime"`
	Model    string `json:"model,omitempty"`
}

// progress is what one attempt has done. Each part is stored before the next effect.
type progress struct {
	// Spawn is kept so that a repeat after a crash is the same request.
	Spawn *events.SpawnRequest `json:"spawn,omitempty"`
	// Tree holds a committed soul, at Path. It is zero for a soul that is edited in place.
	Tree git.Tree `json:"tree,omitzero"`
	Path string   `json:"path,omitempty"`
	// Harvester is its home. Before has the digests of the files that it was given, and Known their problems.
	Harvester string            `json:"harvester,omitempty"`
	Before    map[string]string `json:"before,omitempty"`
	Known     []string          `json:"known,omitempty"`
	Launched  bool              `json:"launched,omitempty"`
	// Nudged is the event at which an idle harvester was reminded.
	Nudged    string    `json:"nudged,omitempty"`
	Delivered *delivery `json:"delivered,omitempty"`
}

func (h *harvest) names() []string { return append([]string{}, slices.Sorted(maps.Keys(h.Notes))...) }

func (h *harvest) empty() bool { return len(h.Notes) == 0 && len(h.Windows) == 0 }

// without drops the notes that another harvest has too, with the same text.
func (h *harvest) without(other *harvest) {
	if other != nil && other.Source.Home == h.Source.Home {
		maps.DeleteFunc(h.Notes, func(name string, text []byte) bool {
			same, has := other.Notes[name]
			return has && bytes.Equal(text, same)
		})
	}
}

// queue is the harvests of one soul. Anyone may add to it; only a [worker] changes Active.
type queue struct {
	Active  *harvest   `json:"active,omitempty"`
	Waiting []*harvest `json:"waiting,omitempty"`
	Failed  []*harvest `json:"failed,omitempty"`
}

func queueOf(r *kit.Run, s soul) (kit.Store[queue], error) {
	dir, err := r.StateDir(s.Dir)
	return kit.Store[queue](filepath.Join(dir, "harvests.json")), err
}

// add queues what of h is not being harvested already, and reports whether that is anything.
func (q *queue) add(h *harvest) bool {
	if h.without(q.Active); q.Active != nil && q.Active.Source.Home == h.Source.Home && len(q.Active.Windows) > 0 {
		h.Windows = nil // The watermark has not moved, so they would overlap.
	}
	if h.empty() {
		return false
	}
	for _, failed := range q.Failed {
		failed.without(h)
		failed.Windows = slices.DeleteFunc(failed.Windows, func(old window) bool {
			return slices.ContainsFunc(h.Windows, func(w window) bool { return w.Thread == old.Thread && w.After == old.After })
		})
	}
	q.Failed = slices.DeleteFunc(q.Failed, (*harvest).empty)
	// A note that has another text in a waiting snapshot may be from an earlier instance of the same name, so both stay.
	for _, waiting := range q.Waiting {
		if h.without(waiting); waiting.Source.Home == h.Source.Home && len(waiting.Windows) > 0 {
			h.Windows = nil
		}
	}
	at := slices.IndexFunc(q.Waiting, func(waiting *harvest) bool {
		return waiting.Source.Home == h.Source.Home && !slices.ContainsFunc(h.names(), func(name string) bool { _, has := waiting.Notes[name]; return has })
	})
	if at >= 0 {
		maps.Copy(q.Waiting[at].Notes, h.Notes)
		q.Waiting[at].Windows = append(q.Waiting[at].Windows, h.Windows...)
	} else if !h.empty() {
		q.Waiting = append(q.Waiting, h)
	}
	return true
}

// next makes the oldest waiting harvest the active one, if there is none.
func (q *queue) next() {
	if q.Active == nil && len(q.Waiting) > 0 {
		q.Active, q.Waiting = q.Waiting[0], q.Waiting[1:]
	}
}

// fail sets the active harvest aside with its snapshot.
func (q *queue) fail(cause *events.Error) {
	q.Active.Failure = cause
	q.Active, q.Failed = nil, append(q.Failed, q.Active)
}

// retry queues a failed harvest as a new attempt.
func (q *queue) retry(h *harvest) {
	q.Failed = slices.DeleteFunc(q.Failed, func(failed *harvest) bool { return failed == h })
	q.add(&harvest{ID: events.NewID(), Source: h.Source, Notes: h.Notes, Windows: h.Windows, Settings: h.Settings})
}
