// Package operations runs capability code, and nothing else does.
//
// It answers the call hook, which runs one hook for another service, and
// handles the command post-commit.
package operations

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The limits of a hook.
const (
	hookTimeout = 120 * time.Second
	maxOutput   = 16 << 20
)

type operations struct {
	*service.Service
	scratch string
}

// Register puts the operations service's handlers on s.
func Register(_ context.Context, s *service.Service) error {
	o := &operations{Service: s, scratch: s.Dir.Scratch(s.Name)}
	service.Answer(s, events.RunHook, func(ctx context.Context, _ *service.Call, run events.HookRun) (events.HookOutcome, error) {
		return o.runHook(ctx, run, nil), nil
	})
	service.Handle(s, events.PostCommit, service.Handler[events.PostCommitRequest, events.PostCommitResult]{
		Run: o.postCommit, Recover: recoverPostCommit, KeepKey: true,
		Key: func(req events.PostCommitRequest) string { return req.Subject.Home },
	})
	return errors.Join(files.RemoveTree(o.scratch), os.MkdirAll(o.scratch, 0o700))
}

// postCommit runs every hook, and fails if any did.
func (o *operations) postCommit(ctx context.Context, call *service.Call, req events.PostCommitRequest) (events.PostCommitResult, error) {
	result := events.PostCommitResult{Ran: []string{}}
	call.About(req.Subject.Ref)
	if len(req.Hooks) == 0 {
		return result, nil
	}
	if !files.IsDir(req.Subject.Home) {
		return result, events.Errorf(events.CodeUnknownInstance, "the home %s is gone", req.Subject.Home).
			WithRemedy("post-commit hooks run only for a live instance")
	}
	env, err := o.instanceEnv(ctx, call, req)
	if err != nil {
		return result, err
	}
	if err := call.Journal(events.None{}); err != nil {
		return result, err
	}
	call.StepAside()
	commit := map[string]string{"OATS_COMMIT": req.Commit}
	if req.Shared {
		commit["OATS_COMMIT_SHARED"] = "1"
	}
	var failures error
	for _, hook := range req.Hooks {
		failures = errors.Join(failures, call.Step("post-commit hook "+hook.ID, func() error {
			outcome := o.runHook(ctx, events.HookRun{Event: events.HookPostCommit, Subject: req.Subject, Hook: hook, Env: call.ForSubprocess(env)}, commit)
			if outcome.Failure != nil {
				return outcome.Failure
			}
			result.Ran, result.Warnings = append(result.Ran, hook.ID), append(result.Warnings, outcome.Warnings(hook.ID)...)
			return nil
		}))
	}
	return result, failures
}

// instanceEnv prefers the session's own environment, since the instance caused this work.
func (o *operations) instanceEnv(ctx context.Context, call *service.Call, req events.PostCommitRequest) (environ.Env, error) {
	env, err := client.Ask(ctx, o.Client, events.SessionEnv, req.Subject.Ref)
	if err != nil || env != nil {
		return env, err
	}
	return call.Env(ctx, req.Path)
}

func recoverPostCommit(call *service.Call, req events.PostCommitRequest, _ json.RawMessage) (func(context.Context) (events.PostCommitResult, error), error) {
	call.About(req.Subject.Ref)
	return func(context.Context) (events.PostCommitResult, error) {
		return events.PostCommitResult{}, events.Errorf(events.CodeUnconfirmed, "the daemon was interrupted while post-commit hooks ran for %.12s", req.Commit).
			WithRemedy("check what they did; `oats replay --force` runs them again")
	}, nil
}
