package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// askHooks runs the hooks of an event in a conversation, all of which are
// advisory, and joins their briefs. The error lists those that failed.
func (j *job) askHooks(ctx context.Context, event string, variables map[string]string, run func(func() error) error) (brief string, failures error) {
	var briefs []string
	for _, hook := range j.Rec.hooks(event) {
		failures = errors.Join(failures, j.call.Step(event+" hook "+hook.ID, func() error {
			return run(func() error {
				outcome, err := client.Ask(ctx, j.Client, events.RunHook, events.HookRun{Event: event, Subject: j.Rec.hookSubject(), Hook: hook, Env: j.env.With(variables)})
				if outcome.Warning != "" {
					j.warn("%s: %s", hook.ID, outcome.Warning)
				}
				if outcome.Failure != nil {
					return outcome.Failure
				}
				briefs = append(briefs, outcome.Brief)
				return err
			})
		}))
	}
	return strings.TrimSpace(strings.Join(briefs, "\n\n")), failures
}

// runResumeHooks collects the nudge. They run at most once, even across a crash.
func (s *start) runResumeHooks(ctx context.Context) error {
	if s.Earlier == "" || s.Hooked {
		return nil
	}
	s.Hooked = true
	if err := s.journal(); err != nil {
		return err
	}
	variables := map[string]string{"OATS_CONVERSATION": s.Earlier, "OATS_RESUME": "fresh"}
	if s.Result.Resumed {
		variables["OATS_RESUME"] = "resumed"
	}
	var err error
	s.Nudge, err = s.askHooks(ctx, events.HookResume, variables, func(run func() error) error { return s.registry.callOut(s.call, s.Rec.Home, run) })
	if err != nil {
		s.warn("%v", err)
	}
	return s.journal()
}

// compacted runs the hooks that follow a compaction, and sends the agent what they answer.
func (l *lifecycle) compacted(ctx context.Context, call *service.Call, fact events.Compacted) (none events.None, err error) {
	rec := l.registry.stored(fact.Home)
	if rec == nil {
		return none, nil // It has been retired since.
	}
	j := &job{lifecycle: l, call: call, Rec: *rec}
	if call.About(j.Rec.ref()); len(j.Rec.hooks(events.HookCompacted)) == 0 {
		return none, nil
	}
	file := filepath.Join(l.Dir.Scratch(l.Name), "summary-"+events.NewID())
	defer os.Remove(file)
	if err := errors.Join(os.WriteFile(file, []byte(fact.Summary), 0o600), call.Journal(fact.Ref)); err != nil {
		return none, err
	}
	j.pullEnv(ctx)
	call.StepAside()
	brief, err := j.askHooks(ctx, events.HookCompacted, map[string]string{"OATS_CONVERSATION": fact.Conversation, "OATS_SUMMARY_FILE": file}, func(run func() error) error { return run() })
	if brief != "" {
		req := events.SendRequest{Target: events.Target{Home: fact.Home}, Text: brief, Now: true}
		err = errors.Join(err, l.Client.Send(ctx, events.Route(events.Send), req, client.WithID(events.Key(call.ID)[:16]), client.CausedBy(call.ID)))
	}
	return none, err
}

func (l *lifecycle) recoverCompacted(call *service.Call, fact events.Compacted, _ json.RawMessage) (func(context.Context) (events.None, error), error) {
	call.About(fact.Ref)
	return func(context.Context) (events.None, error) {
		return events.None{}, events.Errorf(events.CodeUnconfirmed, "the compacted hooks of %s were cut off", fact.Instance).
			WithRemedy("`%s` runs them again", shell.Join("oats", "replay", call.ID, "--force"))
	}, nil
}

// consent reports whether `oats trust --harness` holds for a runtime in the workspace of a root.
func (j *job) consent(ctx context.Context, root, runtime string) bool {
	if events.ConsentGrants(runtime) == "" {
		return false
	}
	// What cannot be read approves nothing.
	items, _ := client.Ask(ctx, j.Client, events.ListTrust, events.Place{Dir: layout.Workspace(root), Root: root})
	return slices.ContainsFunc(items, func(item events.TrustItem) bool { return item.Approved && item.ID == events.HarnessConsent+runtime })
}
