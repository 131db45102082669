package sessions

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/backend"
	"oats.example/oats/services/sessions/backend/herdr"
	"oats.example/oats/services/sessions/backend/tmux"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/holder"
)

func program(runtime events.Runtime) []string {
	if len(runtime.Command) == 0 {
		return []string{runtime.Name}
	}
	return slices.Clone(runtime.Command)
}

func findHarnesses(_ context.Context, _ *service.Call, search events.HarnessSearch) ([]events.Harness, error) {
	found := make([]events.Harness, len(search.Runtimes))
	for i, runtime := range search.Runtimes {
		adapter := harness.For(runtime.Name)
		path, _ := environ.Env(search.Env).LookPath(program(runtime)[0])
		found[i] = events.Harness{Name: runtime.Name, Path: path, Install: adapter.Install, Providers: adapter.Providers}
	}
	return found, nil
}

// prepare checks a launch and shows it. It starts nothing.
func (ss *sessions) prepare(ctx context.Context, _ *service.Call, spec events.LaunchSpec) (events.Launch, error) {
	launch, _, err := ss.build(ctx, spec)
	return launch, err
}

// hookedFile keeps what spawn hooks added to a launch, where no recovery takes it.
const hookedFile = "hooked.json"

func (ss *sessions) keepHooked(_ context.Context, _ *service.Call, hooked events.HookedLaunch) (events.None, error) {
	dir := ss.dirOf(hooked.Home)
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return events.None{}, err
	}
	return events.None{}, stored.Save(dir.File(hookedFile), hooked)
}

// pane returns the backend of a launch, and what to ask of it.
func (ss *sessions) pane(spec events.LaunchSpec) (backend.Backend, backend.Request) {
	execution := events.Execution(spec.Home, spec.ID)
	r := backend.Request{Ref: spec.Ref, Execution: execution, Argv: []string{ss.Program, holder.PaneCommand, string(ss.dirOf(spec.Home)), execution}}
	if spec.Backend != events.BackendTmux && spec.Backend != events.BackendHerdr {
		return backend.None{}, r
	}
	r.Env = environ.Env(spec.Env).Scrubbed().With(map[string]string{statedir.Variable: string(ss.Dir), environ.Detached: spec.Backend})
	if spec.Backend == events.BackendTmux {
		return tmux.Server(filepath.Join(string(ss.Dir), "tmux.sock")), r
	}
	return herdr.Server(spec.HerdrSocket), r
}

func (ss *sessions) build(ctx context.Context, spec events.LaunchSpec) (launch events.Launch, held holder.Launch, err error) {
	b, pane := ss.pane(spec)
	if err := b.Check(pane); err != nil {
		return launch, held, err
	}
	if spec.Again {
		hooked, err := stored.Load[events.HookedLaunch](ss.dirOf(spec.Home).File(hookedFile))
		if err != nil && !files.Missing(err) {
			return launch, held, err
		}
		spec.HookArgs, spec.HookEnv = hooked.Args, hooked.Env
	}
	adapter := harness.For(spec.Runtime.Name)
	if err := checkPolicy(spec, adapter); err != nil {
		return launch, held, err
	}
	env, withheld := environ.Env(spec.Env).ForAgent(slices.Concat(adapter.Providers, spec.InheritEnv)...)
	env = env.With(spec.Options.Env)
	argv, err := command(spec, adapter, env)
	if err != nil {
		return launch, held, err
	}
	if preferences := strings.FieldsFunc(spec.Model, func(r rune) bool { return r == ',' || r == ' ' }); len(preferences) > 0 {
		launch.ChosenModel = adapter.Model(ctx, argv, env, preferences)
	}
	env = env.With(spec.HookEnv).With(ss.identity(spec, env, launch.ChosenModel))
	if names := configured(spec, env); len(names) > 0 {
		env = env.With(map[string]string{timeline.Configured: strings.Join(names, " ")})
	}
	if held, err = ss.converse(spec, adapter, &launch); err != nil {
		return launch, held, err
	}
	held.Argv, held.Env = append(argv, held.Argv...), env
	launch.Argv, launch.Passed = held.Argv, env.Names()
	launch.Withheld = slices.DeleteFunc(withheld, func(name string) bool { return slices.Contains(launch.Passed, name) })
	if spec.Options.Mode == events.ModeRPC {
		ss.drive(spec, &held)
	}
	return launch, held, nil
}

// configured names the variables that the config or a hook has added to a launch's environment.
func configured(spec events.LaunchSpec, env environ.Env) []string {
	return slices.DeleteFunc(env.Names(), func(name string) bool {
		return !slices.Contains(spec.InheritEnv, name) && spec.Options.Env[name] == "" && spec.HookEnv[name] == ""
	})
}

// command returns the start of a launch's argument list: any prefix, and the harness's program.
func command(spec events.LaunchSpec, adapter harness.Adapter, env environ.Env) ([]string, error) {
	argv, prefix := program(spec.Runtime), slices.Clone(spec.Options.Prefix)
	path, found := env.LookPath(argv[0])
	switch {
	case !found && filepath.IsAbs(argv[0]):
		return nil, events.Errorf(events.CodeNoHarness, "the runtime %s runs %s, which is not an executable file", spec.Runtime.Name, argv[0]).
			WithRemedy("correct its path, or run `chmod +x` on it")
	case !found:
		return nil, events.Errorf(events.CodeNoHarness, "%s is not on the PATH", argv[0]).
			WithRemedy("install it%s, or choose another harness with --runtime", strings.TrimSuffix(" with `"+adapter.Install+"`", " with ``"))
	}
	if argv[0] = path; len(prefix) > 0 {
		if prefix[0], found = env.LookPath(prefix[0]); !found {
			return nil, events.Errorf(events.CodeNoHarness, "the prefix of the runtime %s runs %s, which is not a program on the PATH", spec.Runtime.Name, spec.Options.Prefix[0]).
				WithRemedy("install it, or correct runtimes.%s.prefix", spec.Runtime.Name)
		}
	}
	return append(prefix, argv...), nil
}

func (ss *sessions) identity(spec events.LaunchSpec, env environ.Env, model string) map[string]string {
	path := layout.LastingPath(env.Get("PATH"))
	identity := map[string]string{
		"OATS_INSTANCE": spec.Instance, "OATS_INSTANCE_HOME": spec.Home, "PI_AGENT_INSTANCE": spec.Instance, "PI_AGENT_HOME": spec.Home,
		"OATS_TASK_FILE": filepath.Join(spec.Home, layout.Task), statedir.Variable: string(ss.Dir), environ.SessionMark: ss.mark(spec),
		"PATH":         strings.Join(append([]string{filepath.Join(spec.Home, layout.Bin)}, path...), ":"),
		"OATS_RUNTIME": spec.Runtime.Name, events.SignalSocket: ss.dirOf(spec.Home).Socket(), "PWD": spec.Home, "TERM": "xterm-256color",
	}
	if model != "" {
		identity["OATS_MODEL"] = model
	}
	if filepath.Base(spec.Root) != layout.Agents {
		identity["PI_AGENTS_ROOT"] = spec.Root // Discovery would not find it.
	}
	return identity
}

func (ss *sessions) mark(spec events.LaunchSpec) string {
	return events.Key(string(ss.Dir) + "\x00" + spec.Home + "\x00" + spec.ID)
}

// open starts a holder ahead of the launch, while the work tree is being made.
func (ss *sessions) open(ctx context.Context, _ *service.Call, ref events.Ref) (events.None, error) {
	_, err := ss.ensureHolder(ctx, ref.Home, "")
	return events.None{}, errors.Join(err, ss.linkKernel(ref.Home))
}

// ensureHolder returns the session that a launch should use: one that waits,
// or that has had this very launch. It clears away one that has ended.
func (ss *sessions) ensureHolder(ctx context.Context, home, launchID string) (*session, error) {
	dir := ss.dirOf(home)
	defer ss.opening.Lock(home)()
	if s := ss.find(home); s != nil {
		state := s.state()
		select {
		case <-s.gone:
		default:
			if state.State != events.StateStopped {
				return s, nil
			}
		}
		if launchID != "" && state.ID == launchID {
			return s, nil
		}
		// What the last harness left running must not meet the next.
		if err := s.stop(ctx); err != nil {
			return nil, err
		}
		<-s.gone
		if err := dir.Clear(hookedFile, holder.HistoryFile, outboxDir); err != nil {
			return nil, err
		}
	}
	conn, err := holder.Start(ss.Program, ss.Dir, dir)
	if err != nil {
		return nil, err
	}
	s := ss.follow(ctx, dir, conn, false)
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.all[dir] = s
	return s, nil
}

// start launches the harness. A repeat with the same id launches nothing.
func (ss *sessions) start(ctx context.Context, _ *service.Call, spec events.LaunchSpec) (events.Session, error) {
	_, launch, err := ss.build(ctx, spec)
	if err != nil {
		return events.Session{}, err
	}
	s, err := ss.ensureHolder(ctx, spec.Home, spec.ID)
	if err != nil {
		return events.Session{}, err
	}
	if err := ss.linkKernel(spec.Home); err != nil {
		return events.Session{}, err
	}
	if s.asked.CompareAndSwap(false, true) {
		launch.Record = holder.Record{Ref: spec.Ref, Session: events.Session{ID: spec.ID}, Backend: cmp.Or(spec.Backend, events.BackendPTY), Mark: ss.mark(spec)}
		// The pane comes first, so that no harness runs without one.
		b, pane := ss.pane(spec)
		if err = ss.precede(ctx, spec, launch); err == nil {
			launch.Session.Pane, err = b.Open(ctx, pane)
		}
		if err != nil {
			_ = s.conn.Abandon()
			<-s.gone
			return events.Session{}, err
		}
		_ = s.conn.Launch(launch) // If the holder is gone, what follows says so.
	}
	<-s.known
	state := s.state()
	switch state.ID {
	case spec.ID:
		return s.awaitReady(ctx)
	case "":
		<-s.gone
		failure := "the terminal holder ended before the launch"
		if len(s.failures) > 0 {
			failure = <-s.failures
		}
		return state, errors.New(cmp.Or(state.Error, failure))
	}
	return state, events.Errorf(events.CodeSessionRunning, "%s has a session already", spec.Instance).WithRemedy("stop it first")
}

// linkKernel makes `oats`, on the agent's PATH, this very program.
func (ss *sessions) linkKernel(home string) error {
	link := filepath.Join(home, layout.Bin, "oats")
	if target, _ := os.Readlink(link); target == ss.Program {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(link), 0o777), files.Remove(link), os.Symlink(ss.Program, link))
}
