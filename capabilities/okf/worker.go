package okf

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/pkg/events"
)

// worker moves a soul's harvests on. Whichever hook or command has a reason
// to becomes the worker for a moment, so there is no process to keep alive.
// It can be killed at any point:
//
//   - before the launch, the next one repeats the same commands under the same ids;
//   - before the delivery is stored, the notes are untouched and the harvester can deliver again;
//   - after that, the next one removes the notes and retires the harvester.
type worker struct {
	*kit.Run
	soul  soul
	store kit.Store[queue]
	lock  *flock.Flock
	// started and failed hold what this worker did, by harvest.
	started map[string]*harvest
	failed  map[string]*events.Error
}

func newWorker(r *kit.Run, s soul) (*worker, error) {
	store, err := queueOf(r, s)
	return &worker{
		Run: r, soul: s, store: store, lock: flock.New(string(store) + ".worker"),
		started: map[string]*harvest{}, failed: map[string]*events.Error{},
	}, err
}

// advanceAll waits its turn for each soul whose active harvest passes the test. With no test, for each that has any.
func advanceAll(ctx context.Context, r *kit.Run, test func(*harvest) bool) error {
	return eachWorker(ctx, r, func(w *worker, q queue) error {
		if test != nil && (q.Active == nil || !test(q.Active)) || q.Active == nil && len(q.Waiting)+len(q.Failed) == 0 {
			return nil
		}
		if err := w.lock.Lock(); err != nil {
			return err
		}
		return w.advance(ctx)
	})
}

func eachWorker(ctx context.Context, r *kit.Run, visit func(*worker, queue) error) error {
	all, failures := souls(ctx, r)
	for _, s := range all {
		w, err := newWorker(r, s)
		q, unread := w.store.Load()
		if err = errors.Join(err, unread); err == nil {
			err = visit(w, q)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// advance does all that can be done now, and gives up the lock. It never waits
// for another worker, who looks at the queue again after letting go.
func (w *worker) advance(ctx context.Context) error {
	for {
		if locked, err := w.lock.TryLock(); !locked {
			return err
		}
		if err := errors.Join(w.work(ctx), w.lock.Unlock()); err != nil {
			return err
		}
		if q, err := w.store.Load(); err != nil || q.Active != nil || len(q.Waiting) == 0 {
			return err
		}
	}
}

func (w *worker) work(ctx context.Context) error {
	for {
		q, err := w.store.Load()
		if err == nil {
			err = w.report(ctx, q.Failed)
		}
		switch h := q.Active; {
		case err != nil || h == nil && len(q.Waiting) == 0:
			return err
		case h == nil:
			err = w.store.Change(func(q *queue) error { q.next(); return nil })
		case h.Delivered != nil:
			err = w.finish(ctx, h)
		case !h.Launched:
			if err = w.start(ctx, h); err == nil {
				return nil
			}
			err = w.fail(ctx, h, err)
		default:
			var cause error
			if cause, err = w.trouble(ctx, h); cause == nil {
				return err
			}
			err = w.fail(ctx, h, cause)
		}
		if err != nil {
			return err
		}
	}
}

func (w *worker) save(h *harvest) error {
	return w.store.Change(func(q *queue) error { q.Active = h; return nil })
}

// trouble returns why a harvester will never deliver, or nil.
func (w *worker) trouble(ctx context.Context, h *harvest) (cause, err error) {
	all, err := w.Instances(ctx)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(h.Harvester)
	at := slices.IndexFunc(all, func(in events.InstanceStatus) bool { return in.Home == h.Harvester })
	if at < 0 {
		return fmt.Errorf("%s was retired before it delivered", name), nil
	}
	switch in, event := all[at], w.Env.Get("OATS_EVENT_ID"); {
	case in.RuntimeState == events.StateStopped:
		return fmt.Errorf("%s stopped before it delivered", name), nil
	case in.RuntimeState == events.StateError:
		return fmt.Errorf("%s met an error of its harness or model", name), nil
	case in.RuntimeState != events.StateIdle || !w.toldOfRest(h) || h.Nudged == event:
		return nil, nil
	case h.Nudged != "":
		return fmt.Errorf("%s ended two turns without `oats okf deliver`", name), nil
	default:
		h.Nudged = event
		return nil, errors.Join(w.Tell(ctx, h.Harvester, event, "The harvest is not delivered. Finish it, and run `oats okf deliver`."), w.save(h))
	}
}

// toldOfRest reports whether this runs because the harvester ended a turn.
func (w *worker) toldOfRest(h *harvest) bool {
	return w.Home() == h.Harvester && w.Env.Get("OATS_EVENT") == events.TypeSessionState
}

// cutOff reports whether a command's outcome is not known, and so is for the next worker to find out.
func cutOff(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, events.CodeDaemon)
}

// fail keeps the snapshot and makes way for the next harvest. The retire saves what the harvester had written.
func (w *worker) fail(ctx context.Context, h *harvest, cause error) error {
	if cutOff(ctx, cause) {
		return cause
	}
	failure := events.Classify(cause, codeHarvest)
	w.failed[h.ID] = failure
	w.retire(ctx, h)
	return w.store.Change(func(q *queue) error { q.fail(failure); return nil })
}

// report leaves an event and a failed receipt for each failure that has none.
func (w *worker) report(ctx context.Context, failed []*harvest) error {
	for _, h := range failed {
		if h.Reported {
			continue
		}
		w.emit(ctx, "failed", h, map[string]any{"error": h.Failure, "summary": h.Failure.Message})
		c, err := w.Client()
		if err != nil {
			return err
		}
		req := events.OperationRequest{
			Selector: events.Selector{Dir: filepath.Dir(w.soul.Dir), Soul: w.soul.name()}, Operation: "knowledge:retry", Args: map[string]string{"harvest": h.ID},
		}
		if err := c.Send(ctx, events.Route(events.RunOperation), req, kit.Once(h.ID, "report")); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) emit(ctx context.Context, what string, h *harvest, data map[string]any) {
	data["harvest"], data["soul"], data["notes"] = h.ID, w.soul.name(), h.names()
	if h.Harvester != "" {
		data["harvester"] = filepath.Base(h.Harvester)
	}
	w.Emit(ctx, "harvest."+what, h.ID, h.Source.Home, data)
}

// retire ends this attempt's harvester, and never a later one of the same name.
func (w *worker) retire(ctx context.Context, h *harvest) {
	if h.Harvester == "" {
		return
	}
	target := events.Target{Place: h.Spawn.Place, Home: h.Harvester, SpawnID: h.spawnID()}
	if _, err := kit.Do(ctx, w.Run, events.Retire, events.RetireRequest{Target: target, DeleteBranch: true}); !errors.Is(err, events.CodeUnknownInstance) {
		w.Warn(err)
	}
}
