package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/unsaved"
)

// retire is one retire command. Its exported fields are its journal.
type retire struct {
	job
	req    events.RetireRequest
	Result events.RetireResult `json:"result"`
}

// steps lists a retire. It only goes forward: after a crash it is run again
// from the top. Up to "save and remove" a failure leaves all files in place,
// and no flag gets past a failure to save.
func (r *retire) steps() []step {
	return []step{
		{name: "retire attached instances", do: r.cascade, skip: !r.req.Cascade},
		{name: "stop session", do: r.stop},
		{name: "settle commits", do: r.settleCommits},
		{name: "run retire hooks", do: r.runHooks, skip: len(r.Rec.Owed) == 0},
		{name: "save and remove", do: r.saveAndRemove, skip: r.req.KeepDir && !r.Rec.ownsTree()},
		{name: "unregister worktree", do: r.unregister, skip: !r.Rec.ownsTree()},
		{name: "delete branch", do: r.deleteBranch, skip: r.subject().DeleteBranch == ""},
		{name: "mend lineage", do: r.mend},
		{name: "remove wake jobs", do: r.removeWakes, skip: !r.mayHaveWakes()},
		{name: "drop record", do: r.dropRecord},
		{name: "announce", do: r.announce},
	}
}

func (l *lifecycle) newRetire(call *service.Call, req events.RetireRequest) *retire {
	r := &retire{job: job{lifecycle: l, call: call}, req: req}
	r.journalled = r
	return r
}

func (l *lifecycle) retire(ctx context.Context, call *service.Call, req events.RetireRequest) (events.RetireResult, error) {
	r := l.newRetire(call, req)
	if err := call.Step("check", func() error { return r.check(ctx) }); err != nil {
		return events.RetireResult{}, r.refused(err)
	}
	r.Result = events.RetireResult{Retired: r.Rec.name(), Agent: r.Rec.Agent}
	if err := r.journal(); err != nil {
		return events.RetireResult{}, r.refused(err)
	}
	return r.carryOut(ctx)
}

func (l *lifecycle) recoverRetire(call *service.Call, req events.RetireRequest, state json.RawMessage) (func(context.Context) (events.RetireResult, error), error) {
	r := l.newRetire(call, req)
	return r.carryOut, r.resume(retiring, state)
}

func (r *retire) carryOut(ctx context.Context) (events.RetireResult, error) {
	r.pullEnv(ctx)
	if _, err := r.run(ctx, r.steps()); err != nil {
		return events.RetireResult{}, r.refused(err)
	}
	return r.result(), nil
}

// refused records that the instance stays, and which hooks need not run again.
func (r *retire) refused(cause error) error {
	if r.Rec.Home == "" {
		return cause
	}
	return errors.Join(cause, r.registry.update(r.Rec.Home, func(rec *record) {
		if rec.Pending != nil && rec.Pending.Receipt == r.call.ID {
			rec.Pending = nil
		}
		if r.Result.Retired != "" {
			rec.Owed = r.Rec.Owed
		}
	}))
}

// check finds the instance, claims it, and looks for reasons to refuse.
func (r *retire) check(ctx context.Context) error {
	found, err := r.find(ctx, r.req.Target)
	if err != nil {
		return err
	}
	r.call.About(found.ref())
	pinned := r.req
	pinned.Target = found.target()
	r.call.ReplayAs(pinned)
	if env := r.call.CallerEnv(ctx); env.Get(environ.RunMark) != "" && env.Get("OATS_INSTANCE_HOME") == found.Home {
		return errBusy(&claim{rec: found, command: "hooks"})
	}
	if r.req.Force {
		r.registry.unstick(found.Home)
	}
	if err := r.registry.acquire(r.call, retiring, found); err != nil {
		return err
	}
	// Another command may have changed or removed it while we waited.
	stored := r.registry.stored(found.Home)
	if stored != nil {
		found = *stored
	}
	if stored == nil && (!found.Foreign || !files.Exists(found.Home)) || found.target() != pinned.Target {
		return errRetiredAlready(found)
	}
	r.Rec = found
	return r.checkRetirable(ctx, found, r.req)
}

func (l *lifecycle) checkRetirable(ctx context.Context, rec record, req events.RetireRequest) error {
	if _, err := instancefile.Read(rec.Home); errors.Is(err, events.CodeNewerFormat) && rec.Foreign {
		return err
	}
	if rec.Unidentified != "" && !req.Force {
		return events.Errorf(events.CodeUnidentifiedHome, "nothing says what %s is: %s", rec.Home, rec.Unidentified).
			WithRemedy("--force moves all of it to a recovery")
	}
	if attached := l.attachedTo(ctx, rec); len(attached) > 0 && !req.Cascade {
		return events.Errorf(events.CodeAttached, "the work tree of %s is in use by %s", rec.name(), names(attached)).
			WithRemedy("retire them first, or add --cascade")
	}
	return nil
}

// attachedTo also finds the instances of which only their homes tell.
func (l *lifecycle) attachedTo(ctx context.Context, owner record) []record {
	attached := l.registry.borrowers(owner)
	team, _ := l.teamOf(ctx, owner) // Without the team, our own records are all that there is to go by.
	for _, rec := range team.instances {
		if rec.Foreign && rec.borrows(owner) && !l.registry.has(rec.Home) {
			attached = append(attached, *rec)
		}
	}
	return attached
}

func (r *retire) cascade(ctx context.Context) error {
	r.call.StepAside()
	for _, rec := range r.attachedTo(ctx, r.Rec) {
		req := events.RetireRequest{Target: rec.target(), Force: r.req.Force, Cascade: true}
		id := client.WithID(events.Key(r.call.ID + rec.Home)[:16])
		result, err := client.Do(ctx, r.Client, events.Retire, req, id, client.CausedBy(r.call.ID), client.WithEnv(r.callerEnv))
		if errors.Is(err, events.CodeUnknownInstance) {
			continue
		} else if err != nil {
			return events.Errorf(events.CodeAttached, "cannot retire %s, which works in the tree of %s: %v", rec.name(), r.Rec.name(), err).
				WithRemedy("retire that one first")
		}
		r.Result.Cascaded = append(r.Result.Cascaded, result)
	}
	return r.journal()
}

func (r *retire) stop(ctx context.Context) error {
	session, err := r.stopSession(ctx, false)
	if err == nil {
		for _, mark := range r.Rec.strays(session) {
			err = errors.Join(err, proc.EndMarked(environ.SessionMark, mark))
		}
	}
	return r.unlessForced(err)
}

// unlessForced lets --force get past a failure, which the result then reports.
func (r *retire) unlessForced(err error) error {
	if err == nil || !r.req.Force {
		return err
	}
	r.Result.ForcedIncomplete = append(r.Result.ForcedIncomplete, causes(err)...)
	return nil
}

func (r *retire) runHooks(ctx context.Context) error {
	failures := r.unlessForced(r.runRetireHooks(ctx))
	if failures == nil {
		r.Rec.Owed = nil
		return r.journal()
	}
	incomplete, err := r.quarantine("retire", failures)
	result := r.result()
	result.RollbackIncomplete, result.RetainedHome = incomplete, r.Rec.Home
	return errors.Join(events.Errorf(events.CodeRetireIncomplete, "%s is stopped but not retired: %s", r.Rec.name(), strings.Join(incomplete, "; ")).
		WithRemedy("mend the cause and retire it again, or add --force to go on without").WithDetails(result), err)
}

func (r *retire) subject() unsaved.Subject {
	s := r.Rec.subject()
	if s.KeepHome = r.req.KeepDir; r.req.DeleteBranch && r.Rec.ownsTree() {
		s.DeleteBranch = r.Rec.Branch
	}
	return s
}

func (r *retire) saveAndRemove(ctx context.Context) error {
	err := r.clear(ctx, r.subject())
	r.Result.RemovedDir = !r.req.KeepDir
	return err
}

func (r *retire) unregister(context.Context) error {
	err := r.repos.Unregister(r.Rec.Tree)
	r.Result.WorktreeRemoved, r.Result.Branch = err == nil, r.Rec.Branch
	return r.unlessForced(err)
}

// deleteBranch only warns: all else is done, and a branch that stays loses nothing.
func (r *retire) deleteBranch(ctx context.Context) error {
	err := r.repos.DeleteBranch(ctx, r.git, r.Rec.Tree.Common, r.Rec.Branch, r.Findings.BranchTip)
	if r.Result.BranchDeleted = err == nil; err != nil {
		r.warn("the branch %s was kept: %v", r.Rec.Branch, err)
	}
	return nil
}

func (r *retire) mend(ctx context.Context) (err error) {
	if r.Result.Relinked, err = r.mendLineage(ctx, r.Rec); err != nil {
		r.warn("some instances may still link to %s: %v", r.Rec.name(), err)
	}
	return nil
}

func (r *retire) dropRecord(ctx context.Context) error {
	if !r.req.KeepDir {
		return r.unlessForced(r.release(ctx))
	}
	r.Rec.Retired, r.Rec.Pending, r.Rec.Quarantine = true, nil, nil
	return errors.Join(r.registry.save(r.Rec), files.Remove(filepath.Join(r.Rec.Home, layout.Quarantine)), r.unwatch(r.Rec))
}

func (r *retire) announce(ctx context.Context) error {
	if err := r.call.Emit(ctx, events.Retired{Ref: r.Rec.ref(), WorkRecovery: r.result().WorkRecovery}); err != nil {
		r.warn("could not announce it: %v", err)
	}
	return nil
}

func (r *retire) result() events.RetireResult {
	result := r.Result
	result.Warnings, result.CapabilityMeta = r.Warnings, r.RetireMeta
	if n := len(r.Saved); n > 0 {
		result.WorkRecovery = &r.Saved[n-1]
	}
	if len(r.Saved) > 1 {
		result.WorkRecoveries = r.Saved
	}
	return result
}
