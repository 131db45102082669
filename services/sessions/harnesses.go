package sessions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/omp"
	"oats.example/oats/services/sessions/probe"
)

// harnesses answers for the installed programs, apart from any session.
type harnesses struct {
	*sessions
	// changing keeps two runs of omp from rewriting its files at once.
	changing sync.Mutex
}

func (ss *sessions) registerHarnesses() {
	h := &harnesses{sessions: ss}
	service.Answer(ss.Service, events.SessionHistory, ss.conversations)
	service.Answer(ss.Service, events.ListHarnesses, h.list)
	service.Answer(ss.Service, events.HarnessSettings, h.settings)
	service.Answer(ss.Service, events.ChangeSetting, h.changeSetting)
	service.Answer(ss.Service, events.HarnessPlugins, h.plugins)
	service.Handle(ss.Service, events.ChangePlugin, service.Handler[events.PluginRequest, events.PluginList]{Run: h.changePlugin})
}

// locate finds a runtime's program, with the environment that a launch would give it. If it cannot be run, the status says why.
func (h *harnesses) locate(ctx context.Context, call *service.Call, r events.ResolvedRuntime) (events.HarnessInfo, probe.Program) {
	info, adapter := events.HarnessInfo{Name: r.Name, Models: []string{}}, harness.For(r.Name)
	caller, err := call.Env(ctx, "")
	env, _ := caller.ForAgent(slices.Concat(adapter.Providers, r.InheritEnv)...)
	env = env.With(r.Options.Env)
	argv := program(r.Runtime)
	path, found := env.LookPath(argv[0])
	if info.Path, info.Remedy = path, "correct its command in oats-config.yaml"; adapter.Install != "" {
		info.Remedy = "install it with `" + adapter.Install + "`"
	}
	switch {
	case r.Problem != nil:
		info.Status, info.Reason, info.Remedy = events.HarnessUnrunnable, r.Problem.Message, r.Problem.Remedy
	case err != nil:
		info.Status, info.Reason, info.Remedy = events.HarnessUnrunnable, err.Error(), "mend that file"
	case !found:
		info.Status, info.Reason = events.HarnessMissing, argv[0]+" is not on the PATH"
		for dir := range strings.SplitSeq(env.Get("PATH"), ":") {
			if file := files.From(dir, argv[0]); strings.HasPrefix(dir, "/") && files.IsFile(file) {
				info.Status, info.Path, info.Reason, info.Remedy = events.HarnessUnrunnable, file, file+" is not executable", "run `chmod +x` on it"
			}
		}
	default:
		if argv, err = command(events.LaunchSpec{Runtime: r.Runtime, Options: r.Options}, adapter, env); err != nil {
			info.Status, info.Reason, info.Remedy = events.HarnessUnrunnable, err.Error(), events.Classify(err, "").Remedy
		}
	}
	return info, probe.Program{Argv: argv, Env: env}
}

func (h *harnesses) list(ctx context.Context, call *service.Call, req events.HarnessListRequest) (events.HarnessList, error) {
	runtimes, err := client.Ask(ctx, h.Client, events.ResolveRuntimes, events.HarnessRef{Place: req.Place, Runtime: req.Runtime})
	all := make([]events.HarnessInfo, len(runtimes))
	var probes sync.WaitGroup
	for i, r := range runtimes {
		probes.Go(func() {
			info, p := h.locate(ctx, call, r)
			if info.Status == "" {
				probe.Describe(ctx, &info, p, !req.NoModels)
			}
			if info.Status == events.HarnessAvailable {
				info.Remedy = ""
			}
			all[i] = info
		})
	}
	probes.Wait()
	return events.HarnessList{Harnesses: all}, err
}

func (h *harnesses) omp(ctx context.Context, call *service.Call, ref events.HarnessRef) (omp.CLI, error) {
	if ref.Runtime != events.RuntimeOMP {
		return omp.CLI{}, events.Errorf(events.CodeBadArgs, "OATS cannot configure %q", ref.Runtime).WithRemedy("name omp, the one harness with a command line for that")
	}
	runtimes, err := client.Ask(ctx, h.Client, events.ResolveRuntimes, ref)
	if err != nil {
		return omp.CLI{}, err
	} else if problem := runtimes[0].Problem; problem != nil {
		return omp.CLI{}, problem
	}
	info, p := h.locate(ctx, call, runtimes[0])
	if info.Status != "" {
		return omp.CLI{}, events.Errorf(events.CodeNoHarness, "%s", info.Reason).WithRemedy("%s", info.Remedy)
	}
	return omp.CLI{Program: p}, nil
}

func (h *harnesses) settings(ctx context.Context, call *service.Call, req events.SettingsRequest) (list events.SettingList, err error) {
	cli, err := h.omp(ctx, call, req.HarnessRef)
	if err == nil {
		list.Settings, err = cli.Settings(ctx, req.Plugin, req.Key)
	}
	return list, err
}

func (h *harnesses) changeSetting(ctx context.Context, call *service.Call, req events.SettingRequest) (s events.HarnessSetting, err error) {
	if req.Reset && req.Value != "" || len(req.Value) > 64<<10 || strings.Contains(req.Value, "\x00") {
		return s, events.Errorf(events.CodeBadArgs, "that cannot be the value of %s", req.Key).WithRemedy("give a text of at most 64 KiB, or reset it with none")
	}
	cli, err := h.omp(ctx, call, req.HarnessRef)
	if err != nil {
		return s, err
	}
	preload, err := h.unpack("arguments.js", omp.Preload)
	if err != nil {
		return s, err
	}
	h.changing.Lock()
	defer h.changing.Unlock()
	if s, err = cli.Change(ctx, req, preload); err != nil {
		return s, err
	}
	return s, h.announceChange(ctx, call, events.HarnessConfigured{Action: map[bool]string{false: "set", true: "reset"}[req.Reset], Plugin: req.Plugin, Key: req.Key})
}

func (h *harnesses) announceChange(ctx context.Context, call *service.Call, fact events.HarnessConfigured) error {
	fact.Runtime = events.RuntimeOMP
	fact.Summary = strings.Join(strings.Fields(fmt.Sprintln(fact.Runtime+":", fact.Action, fact.Plugin, fact.Key)), " ")
	return call.Emit(ctx, fact)
}

func (h *harnesses) plugins(ctx context.Context, call *service.Call, ref events.HarnessRef) (events.PluginList, error) {
	cli, err := h.omp(ctx, call, ref)
	if err != nil {
		return events.PluginList{}, err
	}
	return cli.Plugins(ctx)
}

// changePlugin needs no journal: each action leaves the same state when it is run again.
func (h *harnesses) changePlugin(ctx context.Context, call *service.Call, req events.PluginRequest) (list events.PluginList, err error) {
	if err := req.Check(); err != nil {
		return list, err
	}
	cli, err := h.omp(ctx, call, req.HarnessRef)
	if err != nil {
		return list, err
	}
	if req.Action == "link" || req.Action == "install" && strings.HasPrefix(req.Plugin, ".") {
		req.Plugin = files.From(req.Dir, req.Plugin)
	}
	call.StepAside()
	h.changing.Lock()
	defer h.changing.Unlock()
	if err := call.Step(req.Action, func() error { return cli.ChangePlugin(ctx, req.Action, req.Plugin) }); err != nil {
		return list, err
	} else if err := h.announceChange(ctx, call, events.HarnessConfigured{Action: req.Action, Plugin: req.Plugin}); err != nil {
		return list, err
	}
	return cli.Plugins(ctx)
}
