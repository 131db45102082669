package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/slug"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// spawnRequest is the spawn of a job, but for its purpose and the end of its task.
func spawnRequest(scope string, a events.Action) events.SpawnRequest {
	place := events.Place{Dir: scope}
	if a.AgentsRoot != "" {
		place = events.Place{Dir: layout.Workspace(a.AgentsRoot), Root: a.AgentsRoot}
	}
	return events.SpawnRequest{
		Place: place, Soul: a.Agent, Task: a.Task, Repo: a.Repo, Runtime: a.Runtime, Model: a.Model, Backend: a.Backend, Yolo: a.Yolo, Wake: a.Wake,
	}
}

func (f *firing) spawn(ctx context.Context) result {
	req := spawnRequest(f.req.Scope, *f.action)
	// A purpose is cut to 44 characters, and the time must survive that.
	req.Purpose = fmt.Sprintf("%.31s-%s", slug.Of(cmp.Or(f.action.Purpose, f.job.ID)), ledger.Stamp(f.run.ScheduledFor))
	note, err := f.eventNote()
	if err != nil {
		return failed(err)
	}
	req.Task = fmt.Sprintf("%s\n\n## Scheduled run\n\nThe %s `%s` started you, and nobody is watching. "+
		"Finish the task without waiting for answers, commit what should be kept, then run `oats retire --self`.%s", req.Task, f.job.Noun(), f.job.ID, note)
	spawned, failure := give(ctx, f, events.Spawn, req)
	if failure != nil {
		return *failure
	}
	res := result{outcome: events.RunLaunched, launched: true, ref: events.Ref{Instance: spawned.Instance, Home: spawned.Home}}
	if spawned.WakeScheduleError != nil {
		res.reason = "it has no wake job: " + spawned.WakeScheduleError.Message
	}
	return res
}

// target is the instance that a wake or an operation is for.
func (f *firing) target(ctx context.Context) (events.Ref, error) {
	home := cmp.Or(f.action.Home, f.about.Home)
	if home == "" {
		return events.Ref{}, events.Errorf(events.CodeUnknownInstance, "the event is about no instance").WithRemedy("name one in the trigger")
	}
	return client.Ask(ctx, f.Client, events.Locate, events.Target{Place: events.Place{Dir: filepath.Dir(home)}, Home: home})
}

func (f *firing) operation(ctx context.Context) result {
	target, err := f.target(ctx)
	if err != nil {
		return failed(err)
	}
	if err := f.offerEvent(); err != nil {
		return failed(err)
	}
	done, failure := give(ctx, f, events.RunOperation, events.OperationRequest{Selector: events.Selector{Home: target.Home}, Operation: f.action.Operation})
	if failure != nil {
		return *failure
	}
	return f.answered(ctx, f.req.Scope, events.Ref{Instance: done.Instance, Home: done.Home}, time.Time{})
}

func (f *firing) wake(ctx context.Context) result {
	target, err := f.target(ctx)
	if err != nil {
		return failed(err)
	}
	at := events.Target{Home: target.Home}
	note, noteErr := f.eventNote()
	session, sessionErr := client.Ask(ctx, f.Client, events.InspectSession, events.SessionTarget{Target: at})
	waiting, err := f.earlierMessageWaits(ctx, at)
	if err = cmp.Or(noteErr, sessionErr, err); err != nil {
		return failed(err)
	}
	res := result{outcome: events.RunDelivered, ref: target}
	switch start := !session.Running || f.run.Launched; {
	case !start && waiting:
		return result{outcome: events.RunSkipped, ref: target, reason: "the last message still waits"}
	case start && !f.takePlace():
		return result{outcome: events.RunSkipped, ref: target, reason: ledger.HostBusy}
	case start:
		if _, failure := give(ctx, f, events.SessionStart, events.SessionStartRequest{Target: at}); failure == nil {
			res.outcome, res.launched = events.RunStarted, true
		} else if !errors.Is(failure.err, events.CodeSessionRunning) {
			return *failure
		}
	}
	if waiting {
		return res
	} else if _, failure := give(ctx, f, events.Send, events.SendRequest{Target: at, Text: f.action.Message + note}); failure != nil {
		return *failure
	}
	return res
}

// earlierMessageWaits keeps a schedule from piling up messages for an agent that takes none. Each of a trigger's is news.
func (f *firing) earlierMessageWaits(ctx context.Context, at events.Target) (bool, error) {
	list, err := client.Ask(ctx, f.Client, events.ListMessages, at)
	return !f.req.Trigger && slices.ContainsFunc(list.Messages, func(m events.AgentMessage) bool {
		return (m.Status == events.MessageQueued || m.Status == events.MessageHeld) && strings.HasPrefix(m.ID, f.job.Prefix) && !strings.HasPrefix(m.ID, f.run.ID)
	}), err
}

// takePlace gets one of the host's places for a wake that has to start a session.
func (f *firing) takePlace() (taken bool) {
	_ = f.locked(func() error {
		f.record.Launched = f.record.Launched || f.live() < f.settings.places()
		taken = f.record.Launched
		f.changed(f.job)
		return nil
	})
	return taken
}
