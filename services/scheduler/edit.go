package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// edit is a checked change to a job file, and the journal of its command. It can be applied again.
type edit struct {
	Scope string         `json:"scope"`
	Name  events.JobName `json:"name"`
	// Job is nil for a removal.
	Job      *events.Job `json:"job,omitempty"`
	Approved bool        `json:"approved,omitempty"`
	// Path, if set, is the PATH that the job runs with from now on.
	Path string `json:"path,omitempty"`
}

// apply approves a job before it writes it, so that it is never there and off.
func (sc *scheduler) apply(ctx context.Context, e edit) error {
	s, err := sc.open(ctx, e.Scope)
	if err != nil {
		return err
	}
	entry := jobfile.Entry{JobName: e.Name, Job: *cmp.Or(e.Job, &events.Job{})}
	item := entry.TrustItem(e.Scope)
	item.Approved = e.Approved
	if _, err := client.Ask(ctx, sc.Client, events.ApproveJob, item); err != nil {
		return err
	} else if err := jobfile.Set(e.Scope, e.Name, e.Job); err != nil {
		return err
	}
	if s.recordPath(e.Path, item.ID); e.Job == nil {
		j := s.job(e.Name)
		for _, r := range j.Records {
			j.dropEventFile(r)
		}
		delete(s.jobs, e.Name)
		delete(s.SetUp, item.ID)
		err = files.Remove(sc.ledgerPath(j))
	}
	s.loaded = false
	sc.refresh(ctx, s)
	return errors.Join(err, s.problem, sc.saveScope(s))
}

func (s *scope) recordPath(path string, items ...string) {
	if path == "" {
		return
	}
	path = strings.Join(layout.LastingPath(path), ":")
	s.Paths[events.Key(path)] = path
	for _, item := range items {
		state := s.SetUp[item]
		state.Path = events.Key(path)
		s.SetUp[item] = state
	}
}

func (sc *scheduler) commit(ctx context.Context, call *service.Call, e edit) error {
	if err := call.Journal(e); err != nil {
		return err
	}
	return sc.apply(ctx, e)
}

func (sc *scheduler) save(ctx context.Context, call *service.Call, req events.SaveJobRequest) (res events.JobResult, err error) {
	env := call.CallerEnv(ctx)
	var warnings []string
	err = sc.inScope(ctx, req.Place, func(s *scope, root string) error {
		d := &draft{scheduler: sc, req: req, scope: s, root: root, env: env}
		if err := d.make(ctx); err != nil {
			return err
		}
		// Changing a part approves no more than was approved already.
		e := edit{Scope: s.Dir, Name: req.JobName, Job: &d.job, Approved: !req.Update || !req.Partial || d.old.item.Approved}
		if !d.job.Disabled() || !req.Update {
			e.Path = env.Get("PATH")
		}
		if err := sc.commit(ctx, call, e); err != nil {
			return err
		}
		res, warnings = s.job(req.JobName).describe(), d.warnings
		return nil
	})
	res.Warnings = warnings
	return res, err
}

func (sc *scheduler) recoverSave(_ *service.Call, _ events.SaveJobRequest, state json.RawMessage) (func(context.Context) (events.JobResult, error), error) {
	var e edit
	return func(ctx context.Context) (res events.JobResult, err error) {
		err = sc.locked(func() error {
			if err := sc.apply(ctx, e); err != nil {
				return err
			}
			res = sc.scopes[e.Scope].job(e.Name).describe()
			return nil
		})
		return res, err
	}, json.Unmarshal(state, &e)
}

func (sc *scheduler) remove(ctx context.Context, call *service.Call, req events.JobRequest) (events.JobRemoved, error) {
	return events.JobRemoved{Removed: req.ID}, sc.withJob(ctx, req.JobRef, func(j *job) error {
		if busy := j.busy(); busy != nil && !req.Force {
			busy.Remedy += "; --force removes it and leaves what it launched"
			return busy
		}
		return sc.commit(ctx, call, edit{Scope: j.scope.Dir, Name: j.JobName})
	})
}

func (sc *scheduler) recoverRemove(_ *service.Call, req events.JobRequest, state json.RawMessage) (func(context.Context) (events.JobRemoved, error), error) {
	var e edit
	return func(ctx context.Context) (events.JobRemoved, error) {
		return events.JobRemoved{Removed: req.ID}, sc.locked(func() error { return sc.apply(ctx, e) })
	}, json.Unmarshal(state, &e)
}

// removeWakes is a step of a retire, whose journal covers it.
func (sc *scheduler) removeWakes(ctx context.Context, _ *service.Call, ref events.Ref) (removed []string, err error) {
	err = sc.locked(func() (failures error) {
		for _, s := range sc.scopes {
			if !files.Within(s.Dir, ref.Home) {
				continue
			}
			sc.refresh(ctx, s)
			for _, j := range s.jobs {
				if j.def == nil || j.def.Kind != events.JobWake || j.def.Home == "" || files.Canonical(j.def.Home) != ref.Home {
					continue
				} else if err := sc.apply(ctx, edit{Scope: s.Dir, Name: j.JobName}); err != nil {
					failures = errors.Join(failures, err)
				} else {
					removed = append(removed, j.ID)
				}
			}
		}
		return failures
	})
	slices.Sort(removed)
	return removed, err
}

// sync takes up a scope whose jobs were approved, which may be the first that we hear of it.
func (sc *scheduler) sync(ctx context.Context, _ *service.Call, req events.JobSync) (events.None, error) {
	return events.None{}, sc.locked(func() error {
		s, err := sc.open(ctx, req.Scope)
		if err != nil {
			return err
		}
		s.recordPath(req.Path, req.Items...)
		return sc.saveScope(s)
	})
}
