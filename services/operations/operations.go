// Package operations runs capability code: hooks, provider operations and the
// commands that are bound to events. Only a namespaced command that is no
// action runs elsewhere, in its caller's terminal.
//
// It handles the commands post-commit, operation and deliver, the query view,
// and the call hook, which runs one hook for another service. It publishes
// oats.operation.finished.
package operations

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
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
	scratch  string
	bindings *bindings
}

// Register puts the operations service's handlers on s.
func Register(ctx context.Context, s *service.Service) error {
	o := &operations{Service: s, scratch: s.Dir.Scratch(s.Name), bindings: &bindings{Service: s, life: ctx}}
	service.Answer(s, events.RunHook, func(ctx context.Context, _ *service.Call, run events.HookRun) (events.HookOutcome, error) {
		return o.runHook(ctx, run, nil), nil
	})
	service.Handle(s, events.PostCommit, service.Handler[events.PostCommitRequest, events.PostCommitResult]{
		Run: o.postCommit, Recover: recoverPostCommit, KeepKey: true,
		Key: func(req events.PostCommitRequest) string { return req.Subject.Home },
	})
	service.Answer(s, events.ViewOperation, o.view)
	service.Handle(s, events.RunOperation, service.Handler[events.OperationRequest, events.OperationResult]{Run: o.act, Recover: o.recoverAction})
	service.Handle(s, events.Deliver, service.Handler[events.Delivery, events.DeliveryResult]{
		Run: o.deliver, Recover: o.recoverDelivery, KeepKey: true,
		Key: func(d events.Delivery) string { return d.Hook.Dir + " " + d.Subject.Home },
	})
	service.Answer(s, events.WatchBindings, o.bindings.refresh)
	go o.bindings.keepTrying("learn which events are bound", func() error {
		_, err := o.bindings.refresh(ctx, nil, events.None{})
		return err
	})
	return errors.Join(files.RemoveTree(o.scratch), os.MkdirAll(o.scratch, 0o700))
}

// scratchFile holds content that is too large for a variable.
func (o *operations) scratchFile(content []byte) (string, error) {
	file := filepath.Join(o.scratch, events.NewID())
	return file, os.WriteFile(file, content, 0o600)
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
	env, err := o.instanceEnv(ctx, call, req.Subject.Ref, req.Path)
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

// instanceEnv is for work that an instance caused: it prefers the environment of its session.
func (o *operations) instanceEnv(ctx context.Context, call *service.Call, of events.Ref, path string) (environ.Env, error) {
	if env, err := client.Ask(ctx, o.Client, events.SessionEnv, of); err != nil || env != nil {
		return env, err
	}
	return call.Env(ctx, path)
}

func recoverPostCommit(call *service.Call, req events.PostCommitRequest, _ json.RawMessage) (func(context.Context) (events.PostCommitResult, error), error) {
	call.About(req.Subject.Ref)
	return func(context.Context) (events.PostCommitResult, error) {
		return events.PostCommitResult{}, events.Errorf(events.CodeUnconfirmed, "the daemon was interrupted while post-commit hooks ran for %.12s", req.Commit).
			WithRemedy("check what they did; `oats replay --force` runs them again")
	}, nil
}
