package lifecycle

import (
	"context"
	"slices"

	"oats.example/oats/internal/git"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// doctor adds to the resolver's diagnosis what only the other services know.
func (l *lifecycle) doctor(ctx context.Context, call *service.Call, req events.DoctorRequest) (events.DoctorResult, error) {
	diagnosis, err := client.Ask(ctx, l.Client, events.Diagnose, req)
	if err != nil {
		return events.DoctorResult{}, err
	}
	d := events.DoctorResult{SchemaVersion: 1, Diagnosis: diagnosis}
	env, _ := call.Env(ctx, "") // The audit reports a bad env file.
	if d.Harnesses, err = client.Ask(ctx, l.Client, events.FindHarnesses, events.HarnessSearch{Runtimes: d.Runtimes, Env: env}); err != nil {
		return d, err
	}
	allowed := slices.Clone(d.InheritEnv)
	for _, harness := range d.Harnesses {
		if harness.Path != "" {
			allowed = append(allowed, harness.Providers...)
		}
	}
	_, d.Withheld = env.ForAgent(allowed...)
	if !slices.ContainsFunc(d.Harnesses, func(h events.Harness) bool { return h.Path != "" }) {
		d.Problems = append(d.Problems, events.Problem{Code: events.CodeNoHarness, Message: "no harness is on the PATH", Remedy: "install one, as with `" + d.Harnesses[0].Install + "`"})
	}
	if _, found := env.LookPath("git"); !found {
		missing := git.ErrMissing()
		d.Problems = append(d.Problems, events.Problem{Code: missing.Code, Message: missing.Message, Remedy: missing.Remedy})
	}
	audit := l.audit(ctx, req.Place)
	d.Problems, d.Leftovers = append(d.Problems, audit.problems...), audit.leftovers
	return d, nil
}
