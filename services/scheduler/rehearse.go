package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/outbound"
)

// rehearse refuses a job whose soul or instance is not there, and warns of what else would fail when nobody is looking.
func (d *draft) rehearse(ctx context.Context) error {
	a := d.job.Action
	unattended, err := environ.Unattended(d.Dir.Env(), d.env.Get("PATH"))
	if err != nil {
		d.warn("%v", err)
	}
	search := events.HarnessSearch{Env: unattended, Runtimes: collect(events.Runtimes(), func(name string) events.Runtime { return events.Runtime{Name: name} })}
	var wanted []string
	switch {
	case a.Kind == events.JobNotify:
		if _, found := unattended.LookPath(outbound.Notifier()); !found {
			d.warn("%s is not on the PATH, and no notice can be raised without it", outbound.Notifier())
		}
		return nil
	case a.Kind == events.JobWebhook:
		if name, hidden := strings.CutPrefix(a.URL, urlFromEnv); hidden && unattended.Get(name) == "" {
			d.warn("%s does not set %s", d.Dir.Env(), name)
		}
		return nil
	case a.Home != "":
		if _, err := d.locate(ctx, d.scope.Dir, events.Ref{Home: a.Home}); err != nil {
			return inField("home", err)
		} else if a.Kind == events.JobOperation {
			d.tryOperation(ctx, unattended)
		}
	case a.Kind == events.JobCommand:
		d.tryCommand(ctx, unattended)
	case a.Kind == events.JobSpawn:
		plan, err := client.Ask(ctx, d.Client, events.PlanSpawn, spawnRequest(d.scope.Dir, a), client.WithEnv(unattended))
		if errors.Is(err, events.CodeUnknownAgent) || errors.Is(err, events.CodeAmbiguousSoul) || errors.Is(err, events.CodeNoDeployment) {
			return inField("agent", err)
		} else if err != nil {
			d.warn("a spawn would fail now: %s", events.Classify(err, events.CodeSpawnFailed).Explain())
		} else {
			search.Runtimes, wanted = []events.Runtime{plan.Runtime}, plan.InheritEnv
		}
	}
	harnesses, err := client.Ask(ctx, d.Client, events.FindHarnesses, search)
	for _, harness := range harnesses {
		if wanted = append(wanted, harness.Providers...); len(harnesses) == 1 && harness.Path == "" {
			d.warn("the harness %s is not on the PATH", harness.Name)
		}
	}
	d.warnOfMissing(wanted, unattended)
	return err
}

// warnOfMissing names the variables that an agent would get from the caller, and will not get from a run.
func (d *draft) warnOfMissing(wanted []string, unattended environ.Env) {
	with, _ := d.env.ForAgent(wanted...)
	without, _ := d.env.ForAgent()
	known := append(without.Names(), unattended.Names()...)
	if missing := slices.DeleteFunc(with.Names(), func(name string) bool { return slices.Contains(known, name) }); len(missing) > 0 {
		d.warn("runs will not have your %s; add what they need to %s, one NAME=value a line, with mode 600", strings.Join(missing, ", "), d.Dir.Env())
	}
}

// tryOperation only warns, since the provider is resolved when the job runs.
func (d *draft) tryOperation(ctx context.Context, env environ.Env) {
	req := events.OperationRequest{Selector: events.Selector{Home: d.job.Home}, Operation: d.job.Operation}
	if _, err := client.Ask(ctx, d.Client, events.ResolveOperation, events.OperationQuery{OperationRequest: req, Path: env.Get("PATH")}); err != nil {
		d.warn("a run would fail now: %s", events.Classify(err, events.CodeScheduleFailed).Explain())
	}
}

// tryCommand asks for the help of a job's command, which runs none of its code. A capability may yet bring it.
func (d *draft) tryCommand(ctx context.Context, env environ.Env) {
	if strings.HasPrefix(d.job.Argv[1], "-") {
		return
	}
	env = env.With(map[string]string{statedir.Variable: string(d.Dir)})
	out, _ := proc.Run(ctx, proc.Cmd{ // It is the answer that tells.
		Argv: []string{d.Program, d.job.Argv[1], "--help", "--json"}, Dir: cmp.Or(d.job.Cwd, d.scope.Dir), Env: env, Timeout: 5 * time.Second, Limit: commandOutput,
	})
	var answer envelope
	if json.Unmarshal(out.Stdout, &answer) == nil && answer.Error != nil && answer.Error.Code == events.CodeUnknownCommand {
		d.warn("a run would fail now: %s", answer.Error.Explain())
	}
}
