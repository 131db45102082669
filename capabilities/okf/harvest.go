package okf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/capabilities/okf/bundle"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/pkg/events"
)

// outcome says what became of a request for a harvest. None of its values means that knowledge was delivered.
type outcome struct {
	// Harvest is skipped, queued or spawned.
	Harvest  string          `json:"harvest"`
	Reason   string          `json:"reason,omitempty"`
	Instance string          `json:"instance,omitempty"`
	Home     string          `json:"home,omitempty"`
	Window   events.Optional `json:"window"`
	Notes    []string        `json:"notes,omitempty"`
	Record   *recordPlan     `json:"record,omitempty"`
}

func skipped(reason string) outcome { return outcome{Harvest: "skipped", Reason: reason} }

// atCommit asks for the harvest operation, so that an automatic one has the same receipt and events as any other.
func atCommit(ctx context.Context, r *kit.Run) (any, error) {
	s, err := settingsOf(r)
	if err != nil || !s.AutoHarvest || !remembers(r) {
		return kit.Answer{}, err
	}
	pending, err := pendingNotes(r.Home())
	if err == nil && len(pending) > 0 {
		_, err = kit.Do(ctx, r, events.RunOperation, events.OperationRequest{Selector: events.Selector{Home: r.Home()}, Operation: "knowledge:harvest"})
	}
	return kit.Answer{}, err
}

func harvestCommand(ctx context.Context, r *kit.Run) (any, error) {
	fromRecord, force := r.Flags.Bool("from-record", false, ""), r.Flags.Bool("force", false, "")
	if _, err := r.Parse("okf harvest [--from-record] [--force]", 0, 0); err != nil {
		return nil, err
	}
	in, err := instancefile.Read(r.Home())
	switch {
	case strings.HasPrefix(r.Env.Get("OATS_AGENT"), harvesterAgent):
		return skipped("self (loop guard)"), nil
	case err != nil:
		return skipped("no instance identity (run from an instance home)"), nil //nolint:nilerr // There is nobody to harvest.
	case in.Kind == events.KindCapability:
		return skipped("no pending notes"), nil
	}
	h, err := snapshot(r, in)
	if err == nil && (*fromRecord || len(h.Notes) == 0) {
		if h.Windows, err = planWindows(ctx, r, h); !*fromRecord {
			r.Warn(err)
			err = nil
		}
	}
	if err != nil {
		return nil, events.Classify(err, codeHarvest)
	} else if h.empty() {
		return skipped("no pending notes"), nil
	}
	result, err := enqueue(ctx, r, h, *force)
	if err != nil {
		return nil, events.Classify(err, codeHarvest)
	}
	return result, nil
}

// snapshot reads an instance's pending notes.
func snapshot(r *kit.Run, in events.Instance) (h *harvest, err error) {
	h = &harvest{ID: events.NewID(), Notes: map[string][]byte{}, Source: source{
		Instance: in.Instance, Home: in.Home, Repo: in.Repo, Runtime: in.Runtime, Model: in.Model,
	}}
	if h.Settings, err = settingsOf(r); err != nil {
		return nil, err
	}
	names, err := pendingNotes(in.Home)
	for _, name := range names {
		path := filepath.Join(in.Home, notesDir, name)
		if info, err := os.Stat(path); err == nil && info.Size() > bundle.MaxFile {
			return nil, events.Errorf(codeHarvest, "%s is larger than the limit of %d MiB", path, bundle.MaxFile>>20).WithRemedy("shorten it, or move it out of notes/")
		}
		// One that has just gone was harvested, or withdrawn.
		if text, unread := os.ReadFile(path); unread == nil {
			h.Notes[name] = text
		} else if !errors.Is(unread, os.ErrNotExist) {
			err = errors.Join(err, unread)
		}
	}
	return h, err
}

func enqueue(ctx context.Context, r *kit.Run, h *harvest, force bool) (outcome, error) {
	w, err := newWorker(r, soulOfHome(h.Source.Home))
	if err != nil {
		return outcome{}, err
	}
	// A harvester that died unseen must not pass for one that has these notes.
	if err := w.advance(ctx); err != nil {
		return outcome{}, err
	}
	result := skipped("harvester already running for this instance")
	if err := w.store.Change(func(q *queue) error {
		h.dropSettled()
		if len(h.Notes) == 0 && !force && slices.ContainsFunc(q.Failed, func(failed *harvest) bool { return len(h.Windows) > 0 && slices.Equal(failed.Windows, h.Windows) }) {
			result = skipped("a harvest of these same turns failed; --force tries again")
		} else if h.empty() {
			result = skipped("no pending notes")
		} else if q.add(h) {
			result = outcome{Harvest: "queued", Notes: h.names(), Record: planOf(h.Windows)}
		}
		return nil
	}); err != nil || result.Harvest == "skipped" {
		return result, err
	}
	err = w.advance(ctx)
	if started := w.started[h.ID]; started != nil {
		result.Harvest, result.Instance, result.Home = "spawned", filepath.Base(started.Harvester), started.Harvester
	} else if failure := w.failed[h.ID]; failure != nil {
		return result, failure
	}
	return result, err
}

// dropSettled leaves out the notes that a delivery has removed since the snapshot was taken.
func (h *harvest) dropSettled() {
	for name := range h.Notes {
		if _, err := os.Stat(filepath.Join(h.Source.Home, notesDir, name)); errors.Is(err, os.ErrNotExist) && !homeGone(h.Source.Home) {
			delete(h.Notes, name)
		}
	}
}

func homeGone(home string) bool {
	_, err := os.Stat(home)
	return err != nil
}

// onFailure picks up after a crash of the daemon. Taking a snapshot twice, or advancing twice, does no harm.
func onFailure(ctx context.Context, r *kit.Run) (any, error) {
	failed, err := kit.Event[events.CommandFailed](r)
	if err != nil || failed.Status != events.Unconfirmed {
		return kit.Answer{}, err
	}
	err = advanceAll(ctx, r, nil)
	if failed.Command == events.PostCommit.Name && r.Env.Get("OATS_KIND") != "" {
		_, again := atCommit(ctx, r)
		err = errors.Join(err, again)
	}
	return kit.Answer{}, err
}

// onHarvester runs when a harvester rests, ends or is retired.
func onHarvester(ctx context.Context, r *kit.Run) (any, error) {
	return kit.Answer{}, advanceAll(ctx, r, func(h *harvest) bool { return h.Harvester == r.Home() })
}

// retry runs failed harvests again. A failure has it called once, to leave a failed receipt whose replay is the retry.
func retry(ctx context.Context, r *kit.Run) (any, error) {
	only := r.Flags.String("harvest", "", "")
	args, err := r.Parse("okf retry [SOUL] [--harvest ID]", 0, 1)
	if err != nil {
		return nil, err
	}
	s, err := findSoul(ctx, r, args[0])
	if err != nil {
		return nil, err
	}
	w, err := newWorker(r, s)
	if err != nil {
		return nil, err
	}
	var report error
	retried := []string{}
	if err := w.store.Change(func(q *queue) error {
		for _, h := range slices.Clone(q.Failed) {
			if h.ID == *only && !h.Reported {
				h.Reported, report = true, events.Errorf(codeHarvest, "the harvest of %s failed: %s", h.Source.Instance, h.Failure.Explain()).
					WithRemedy("its notes are kept; replay this receipt, or run `oats okf retry %s`", s.name())
			} else if h.ID == *only || *only == "" {
				q.retry(h)
				retried = append(retried, h.ID)
			}
		}
		return nil
	}); err != nil || report != nil {
		return nil, errors.Join(err, report)
	}
	err = w.advance(ctx)
	for _, failure := range w.failed {
		err = errors.Join(err, failure)
	}
	return map[string]any{"retried": retried}, err
}

// harvestState is one line of `oats okf status`.
type harvestState struct {
	ID        string   `json:"id"`
	Soul      string   `json:"soul"`
	Source    string   `json:"source"`
	State     string   `json:"state"`
	Notes     []string `json:"notes"`
	Harvester string   `json:"harvester,omitempty"`
	Error     string   `json:"error,omitempty"`
}

// overview is also a view.
type overview struct {
	events.View
	Harvests []harvestState `json:"harvests"`
}

func (o overview) String() string { return o.Summary + "\n" + o.Documents[0].Text }

func status(ctx context.Context, r *kit.Run) (any, error) {
	if _, err := r.Parse("okf status", 0, 0); err != nil {
		return nil, err
	}
	all, err := souls(ctx, r)
	o, text := overview{Harvests: []harvestState{}}, ""
	for _, s := range all {
		store, unmade := queueOf(r, s)
		q, unread := store.Load()
		err = errors.Join(err, unmade, unread)
		for _, h := range slices.Concat([]*harvest{q.Active}, q.Waiting, q.Failed) {
			if h == nil {
				continue
			}
			state := harvestState{ID: h.ID, Soul: s.name(), Source: h.Source.Instance, State: "queued", Notes: h.names()}
			if h.Failure != nil {
				state.State, state.Error = "failed", h.Failure.Explain()
			} else if h.Harvester != "" {
				state.State, state.Harvester = "running", filepath.Base(h.Harvester)
			}
			o.Harvests = append(o.Harvests, state)
			text += fmt.Sprintf("%s  %s  %s  %s  %s\n", h.ID, state.State, state.Source, strings.Join(state.Notes, ", "), state.Harvester+state.Error)
		}
	}
	summary := "No harvest is waiting, running or failed."
	if len(o.Harvests) > 0 {
		summary = fmt.Sprintf("Harvests that are not delivered yet: %d.", len(o.Harvests))
	}
	o.View = kit.Page("Harvests", summary, text)
	return o, err
}
