package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// isRefusal reports whether a structured session was launched, and gave up before its first prompt.
func isRefusal(err error) bool {
	return errors.Is(err, events.CodePolicyRefused) || errors.Is(err, events.CodeHarnessFailed) || errors.Is(err, events.CodeHistoryLost)
}

// policy is what the next launch asks of the resolver.
func (r record) policy() events.Policy {
	asked := events.Policy{Mode: cmp.Or(r.Mode, events.ModeTerminal), DisallowedTools: r.DisallowedTools}
	if r.PermissionGiven {
		asked.Permission = r.Permission
	}
	return asked
}

// keepPolicy lets a start narrow the permission mode, as the soul or the config says now, and never widen it.
func (s *start) keepPolicy(now *events.Policy) {
	// The harness's own settings, which the empty mode leaves it to, may ask before anything.
	order := []string{events.PermissionFull, "", events.PermissionWrite, events.PermissionAsk}
	if recorded := s.Rec.Permission; s.Rec.PermissionGiven || slices.Index(order, recorded) > slices.Index(order, now.Permission) {
		now.Permission = recorded
	} else if recorded != now.Permission {
		s.warn("its permission mode is now %s", cmp.Or(now.Permission, "the harness's own"))
	}
	s.Rec.Policy = *now
}

func (l *lifecycle) recordModel(_ context.Context, _ *service.Call, changed events.ModelResult) (events.None, error) {
	model := changed.Preference()
	return events.None{}, l.amend(changed.Home, func(rec *record) { rec.Model = model }, map[string]any{"model": model})
}

func (s *spawn) importRequest(ref events.Ref) events.ImportRequest {
	return events.ImportRequest{Ref: ref, ID: s.req.Import, Env: s.callerEnv, SessionDir: s.plan.Options.SessionDir}
}

// checkImport plans again if the conversation is of another runtime than the soul's.
func (s *spawn) checkImport(ctx context.Context) error {
	if s.req.Import == "" {
		return nil
	}
	past, err := client.Ask(ctx, s.Client, events.FindImport, s.importRequest(events.Ref{}))
	if err != nil || past.Runtime == s.plan.Runtime.Name {
		return err
	} else if s.req.Runtime != "" {
		return events.Errorf(events.CodeBadArgs, "the conversation %s is one of %s, and not of %s", past.ID, past.Runtime, s.req.Runtime).WithRemedy("leave out --runtime")
	}
	s.req.Runtime = past.Runtime
	s.plan, err = client.Ask(ctx, s.Client, events.PlanSpawn, s.req, client.WithEnv(s.callerEnv))
	return err
}

// importConversation needs no undo: forgetting the session gives the conversation up.
func (s *spawn) importConversation(ctx context.Context) error {
	_, err := client.Ask(ctx, s.Client, events.ImportConversation, s.importRequest(s.Rec.ref()))
	return err
}
