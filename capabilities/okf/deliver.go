package okf

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/capabilities/okf/bundle"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// delivery is a harvester's verdict, and where its changes went.
type delivery struct {
	Promoted []string `json:"promoted"`
	Dropped  []string `json:"dropped"`
	Files    []string `json:"files"`
	// Branch and Commit are empty if the soul was edited in place, or not at all.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// deliverCommand is the harvester's last act. If it succeeds, the harvester is retired before it hears so.
func deliverCommand(ctx context.Context, r *kit.Run) (any, error) {
	promoted, dropped := r.Flags.StringArray("promoted", nil, ""), r.Flags.StringArray("dropped", nil, "")
	if _, err := r.Parse("okf deliver [--promoted NOTE]... [--dropped NOTE]...", 0, 0); err != nil {
		return nil, err
	}
	var d *delivery
	err := eachWorker(ctx, r, func(w *worker, q queue) error {
		if q.Active == nil || q.Active.Harvester != r.Home() {
			return nil
		}
		d = &delivery{Promoted: baseNames(*promoted), Dropped: baseNames(*dropped)}
		if err := w.lock.Lock(); err != nil {
			return err
		}
		defer w.lock.Close()
		if err := w.deliver(ctx, q.Active.ID, d); err != nil {
			return err
		}
		return w.advance(ctx)
	})
	if err == nil && d == nil {
		err = events.Errorf(codeHarvest, "%s has no harvest to deliver", filepath.Base(r.Home())).WithRemedy("only a harvester runs this; `oats okf harvest` starts one")
	}
	return d, err
}

func baseNames(paths []string) []string {
	names := []string{}
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func (w *worker) deliver(ctx context.Context, harvestID string, d *delivery) error {
	q, err := w.store.Load()
	h := q.Active
	if err != nil {
		return err
	} else if h == nil || h.ID != harvestID {
		return events.Errorf(codeHarvest, "this harvest has ended").WithRemedy("`oats okf status` shows those that are not delivered")
	} else if h.Delivered != nil {
		*d = *h.Delivered
		return nil
	}
	dir := filepath.Join(h.Harvester, h.draft())
	draft, err := readSoul(dir)
	if err != nil {
		return err
	}
	d.Files = changed(h.Before, digests(draft))
	if err := errors.Join(h.checkVerdict(d), h.checkDraft(dir)); err != nil {
		return err
	}
	if h.Path == "" {
		err = editInPlace(w.soul, h.Before, draft)
	} else if len(d.Files) > 0 {
		d.Branch = w.soul.branch()
		d.Commit, err = w.commit(ctx, h, d)
	}
	if h.Delivered = d; err != nil {
		return err
	}
	return w.save(h)
}

func (h *harvest) checkVerdict(d *delivery) error {
	if judged := slices.Sorted(slices.Values(slices.Concat(d.Promoted, d.Dropped))); !slices.Equal(judged, h.names()) {
		return events.Errorf(events.CodeBadArgs, "each note needs one verdict, and the notes are: %s", strings.Join(h.names(), ", ")).
			WithRemedy("give each once, as --promoted NAME or --dropped NAME")
	}
	substantial := func(name string) bool {
		return filepath.Base(name) != bundle.Index && filepath.Base(name) != bundle.Log
	}
	if len(d.Promoted) > 0 && !slices.ContainsFunc(d.Files, substantial) {
		return events.Errorf(codeInvalid, "notes are promoted, but no concept or skill in %s has changed", h.draft()).WithRemedy("write them there, or give them as --dropped")
	}
	return nil
}

// checkDraft holds the harvester to what it changed, not to what it found.
func (h *harvest) checkDraft(dir string) error {
	found, err := problems(dir)
	if found = slices.DeleteFunc(found, func(problem string) bool { return slices.Contains(h.Known, problem) }); err == nil && len(found) > 0 {
		return events.Errorf(codeInvalid, "nothing was delivered: %s", strings.Join(found, "; ")).WithRemedy("mend that in %s, and deliver again", h.draft())
	}
	return err
}

// finish does all that follows a delivery. Each part can be repeated.
func (w *worker) finish(ctx context.Context, h *harvest) error {
	d := h.Delivered
	for name, text := range h.Notes {
		// A note that stays is only harvested again.
		w.Warn(removeIfSame(filepath.Join(h.Source.Home, notesDir, name), text))
	}
	w.Warn(moveWatermark(h))
	data := map[string]any{"promoted": d.Promoted, "dropped": d.Dropped, "files": d.Files, "branch": events.Optional(d.Branch), "commit": events.Optional(d.Commit)}
	if d.Commit != "" {
		if err := w.publish(ctx, h, data); err != nil {
			w.Warn(err)
			data["warning"] = events.Classify(err, "").Explain()
		}
	}
	summary := fmt.Sprintf("%d promoted, %d dropped; %d files changed in %s", len(d.Promoted), len(d.Dropped), len(d.Files), cmp.Or(d.Branch, w.soul.name()))
	if data["summary"] = summary; data["warning"] != nil {
		data["summary"] = fmt.Sprint(summary, "; ", data["warning"])
	}
	w.emit(ctx, "delivered", h, data)
	// What we put in the home is not work for the retire to save.
	w.Warn(errors.Join(files.RemoveTree(filepath.Join(h.Harvester, notesDir)), files.RemoveTree(filepath.Join(h.Harvester, "draft"))))
	w.retire(ctx, h)
	return w.store.Change(func(q *queue) error { q.Active = nil; return nil })
}

// removeIfSame removes a note unless it has changed. It moves the note aside
// before it compares, so that no write can fall between the two. The name
// that it has meanwhile is still that of a pending note.
func removeIfSame(path string, harvested []byte) error {
	same := func(path string) bool {
		text, err := os.ReadFile(path)
		return err == nil && bytes.Equal(text, harvested)
	}
	aside := filepath.Join(filepath.Dir(path), "harvested-"+events.Key(path + string(harvested))[:8]+".md")
	if same(path) && !files.Exists(aside) {
		if err := os.Rename(path, aside); err != nil && !files.Missing(err) {
			return err
		}
	}
	if same(aside) || os.Link(aside, path) == nil {
		return files.Remove(aside)
	}
	return nil
}
