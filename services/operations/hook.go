package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/program"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// maxTaskVariable stays below Linux's 128 KiB for one variable.
const maxTaskVariable = 96 << 10

// runHook runs a hook as it is approved now. Every failure is part of the outcome.
func (o *operations) runHook(ctx context.Context, run events.HookRun, extra map[string]string) events.HookOutcome {
	failed := func(outcome events.HookOutcome, err error) events.HookOutcome {
		cause := events.Classify(err, events.CodeHookFailed)
		outcome.Failure = events.Errorf(cause.Code, "the %s hook of %s failed: %v", run.Event, run.Hook.ID, err).
			WithRemedy("%s", cmp.Or(cause.Remedy, "mend the cause; the hook is in "+run.Hook.Dir))
		return outcome
	}
	ref := events.HookRef{Dir: run.Hook.Dir, Store: run.Hook.Store, ID: run.Hook.ID, Context: run.Subject.Repo, Event: run.Event, Also: run.Also}
	approved, err := client.Ask(ctx, o.Client, events.ResolveHook, ref)
	if err != nil {
		return failed(events.HookOutcome{}, err)
	} else if approved.File == "" {
		return events.HookOutcome{}
	}
	variables := hookVariables(run)
	maps.Copy(variables, extra)
	if run.Event == events.HookSpawn {
		file, err := o.scratchFile([]byte(run.Task))
		defer os.Remove(file)
		if err != nil {
			return failed(events.HookOutcome{}, err)
		}
		variables["OATS_TASK_FILE"] = file
	}
	argv, err := hookArgv(approved, run.Env)
	if err != nil {
		return failed(events.HookOutcome{}, err)
	}
	dir := run.Subject.Home
	if dir == "" && files.IsDir(run.Subject.Repo) {
		dir = run.Subject.Repo
	} else if !files.IsDir(dir) {
		dir = o.scratch // A retire hook must run even when the home was deleted.
	}
	variables["PWD"] = dir
	result, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: dir, Env: program.Reaching(o.Program, run.Env).With(variables), Timeout: hookTimeout, Limit: maxOutput})
	outcome, breach := readAnswer(result.Stdout, run, approved)
	if outcome.Breach = breach != nil; err != nil || breach != nil {
		return failed(outcome, errors.Join(err, breach))
	}
	return outcome
}

// hookArgv hands the words after the file to a shell, so that $VARIABLES in
// them expand. The file's own path is never shell text.
func hookArgv(hook events.HookProgram, env environ.Env) ([]string, error) {
	argv, err := program.Argv(hook.File, env, events.CodeHookFailed)
	return append([]string{"/bin/sh", "-c", `"$0" "$@" ` + hook.Args}, argv...), err
}

func hookVariables(run events.HookRun) map[string]string {
	subject, team := run.Subject, events.Team{}
	if subject.Team != nil {
		team = *subject.Team
	}
	settings, _ := json.Marshal(run.Hook.Settings) // They were decoded from JSON.
	variables := map[string]string{
		"OATS_EVENT": run.Event, "OATS_INSTANCE": subject.Instance, "OATS_AGENT": subject.Agent,
		"OATS_INSTANCE_HOME": subject.Home, "OATS_HOME": subject.Home, "OATS_SOUL": subject.Soul,
		"OATS_CAPABILITY": run.Hook.ID, "OATS_LAYER": run.Hook.Layer, "OATS_LEVEL": run.Hook.Level,
		"OATS_CONTEXT": subject.Repo, "OATS_WORKSPACE": subject.Workspace, "OATS_ROOT": subject.Root,
		"OATS_TEAM_NAME": team.Name, "OATS_TEAM_ID": team.ID, "OATS_TEAM_SCOPE": team.Scope,
		"OATS_SETTINGS": string(settings), "OATS_META": cmp.Or(string(run.Hook.Meta), "{}"),
	}
	if run.Event != events.HookScaffold {
		maps.Copy(variables, map[string]string{
			"OATS_REPO": subject.Repo, "OATS_BRANCH": subject.Branch, "OATS_WORK": subject.Work,
			"OATS_RUNTIME": subject.Runtime, "OATS_KIND": subject.Kind, "OATS_BACKEND": subject.Backend,
		})
	}
	if run.Event == events.HookSpawn {
		variables["OATS_TASK"] = strings.ToValidUTF8(strings.ReplaceAll(run.Task[:min(len(run.Task), maxTaskVariable)], "\x00", ""), "")
	}
	return variables
}
