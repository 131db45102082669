package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/recovery"
	"oats.example/oats/services/lifecycle/unsaved"
)

// step is a named part of a command. Each can be repeated, and each undo is
// safe when its step ran in part or not at all.
type step struct {
	name     string
	do, undo func(context.Context) error
	// skip leaves the step out.
	skip bool
}

// job is a command at work on one instance. Its exported fields are its journal.
type job struct {
	*lifecycle `json:"-"`
	call       *service.Call
	// callerEnv is the environment as offered, and env that for the programs which the command runs.
	callerEnv, env environ.Env
	git            git.Git
	// journalled is the struct that embeds the job.
	journalled any
	mu         sync.Mutex

	Rec      record   `json:"record"`
	Warnings []string `json:"warnings,omitempty"`
	// RetireMeta holds what the retire hooks answered.
	RetireMeta map[string]json.RawMessage `json:"retireMeta,omitempty"`
	// Findings is the last inspection, and Saving the recovery that it led to.
	Findings unsaved.Findings      `json:"findings"`
	Saving   *recovery.Saving      `json:"saving,omitempty"`
	Saved    []events.WorkRecovery `json:"saved,omitempty"`
}

func (j *job) journal() error { return j.call.Journal(j.journalled) }

func (j *job) warn(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if warning := fmt.Sprintf(format, args...); !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}

// pullEnv takes the caller's environment, else that of the instance's session, else that of unattended work.
func (j *job) pullEnv(ctx context.Context) {
	if j.callerEnv = j.call.CallerEnv(ctx); j.callerEnv == nil && j.Rec.Home != "" {
		j.callerEnv, _ = client.Ask(ctx, j.Client, events.SessionEnv, j.Rec.ref()) // The next choice serves as well.
	}
	if j.callerEnv == nil {
		var err error
		if j.callerEnv, err = j.call.Env(ctx, j.Rec.Path); err != nil {
			j.warn("%v", err)
		}
	}
	j.env = j.call.ForSubprocess(j.callerEnv)
	j.git = git.New(j.env)
}

// run runs steps until one fails, and returns those that it began.
func (j *job) run(ctx context.Context, steps []step) (begun []step, err error) {
	for i, s := range steps {
		if s.skip {
			continue
		}
		if err := j.call.Step(s.name, func() error { return s.do(ctx) }); err != nil {
			return steps[:i+1], err
		}
	}
	return steps, nil
}

func (j *job) stopSession(ctx context.Context, forget bool) (events.Session, error) {
	return client.Ask(ctx, j.Client, events.StopSession, events.StopRequest{SessionRef: j.Rec.session(), Forget: forget})
}

func (j *job) runHook(ctx context.Context, event string, hook events.BoundHook, task string) (outcome events.HookOutcome, err error) {
	err = j.registry.callOut(j.call, j.Rec.Home, func() error {
		outcome, err = client.Ask(ctx, j.Client, events.RunHook, events.HookRun{Event: event, Subject: j.Rec.hookSubject(), Hook: hook, Task: task, Env: j.env})
		return err
	})
	return outcome, err
}

// runRetireHooks runs those still owed, last capability first. One that fails
// stays owed, and the others still run.
func (j *job) runRetireHooks(ctx context.Context) (failures error) {
	for _, hook := range slices.Backward(j.Rec.hooks(events.HookRetire)) {
		if !slices.Contains(j.Rec.Owed, hook.ID) {
			continue
		}
		failures = errors.Join(failures, j.call.Step("retire hook "+hook.ID, func() error {
			outcome, err := j.runHook(ctx, events.HookRetire, hook, "")
			if outcome.Meta != nil {
				j.RetireMeta = with(j.RetireMeta, hook.ID, outcome.Meta)
			}
			if outcome.Warning != "" {
				j.warn("%s: %s", hook.ID, outcome.Warning)
			}
			if err = errors.Join(err, incomplete(hook.ID, outcome)); err != nil {
				return err
			}
			j.Rec.Owed = slices.DeleteFunc(slices.Clone(j.Rec.Owed), func(id string) bool { return id == hook.ID })
			return j.journal()
		}))
	}
	return failures
}

func incomplete(id string, outcome events.HookOutcome) error {
	var meta struct {
		Retired *bool  `json:"retired"`
		Reason  string `json:"reason"`
	}
	if outcome.Failure != nil {
		return errors.New(outcome.Failure.Explain())
	} else if json.Unmarshal(outcome.Meta, &meta) == nil && meta.Retired != nil && !*meta.Retired && meta.Reason != "nothing-to-delete" {
		return fmt.Errorf("the retire hook of %s did not finish: %s", id, meta.Reason)
	}
	return nil
}

// with returns a copy of m with one more entry.
func with[V any](m map[string]V, key string, value V) map[string]V {
	out := map[string]V{}
	maps.Copy(out, m)
	out[key] = value
	return out
}

// quarantine keeps an instance whose clean-up is incomplete, so that `oats retire` can finish it.
func (j *job) quarantine(reason string, failures error) (incomplete []string, err error) {
	incomplete = causes(failures)
	j.Rec.Pending, j.Rec.Quarantine = nil, &events.Quarantine{
		Instance: j.Rec.name(), Agent: j.Rec.Agent, Reason: reason, Incomplete: incomplete, RetainedFor: "oats retire", CreatedAt: time.Now().UTC(),
	}
	if err = j.registry.save(j.Rec); err == nil && files.IsDir(j.Rec.Home) {
		err = files.WriteJSON(filepath.Join(j.Rec.Home, layout.Quarantine), j.Rec.Quarantine)
	}
	return incomplete, err
}

// causes takes joined errors apart.
func causes(err error) []string {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []string{err.Error()}
	}
	var all []string
	for _, cause := range joined.Unwrap() {
		all = append(all, causes(cause)...)
	}
	return all
}
