package operations

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/program"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const operationTimeout = 240 * time.Second

// attempt is an operation that is ready to run. Its exported fields are the journal of an action.
type attempt struct {
	cmd proc.Cmd
	// exit is the status of a program, if that is not 0. It shows in the step of the receipt.
	exit error

	About  events.Ref             `json:"about"`
	Result events.OperationResult `json:"result"`
	// Status is set once the outcome is known, or known to be unknowable.
	Status  events.Status `json:"status,omitempty"`
	Failure *events.Error `json:"failure,omitempty"`
}

// prepare makes every check. The provider gets the caller's environment, but only its target's identity.
func (o *operations) prepare(ctx context.Context, call *service.Call, req events.OperationRequest, viewOnly bool) (*attempt, error) {
	timeout := cmp.Or(time.Duration(req.TimeoutSec*float64(time.Second)), operationTimeout)
	if timeout < 0 || timeout > operationTimeout {
		return nil, events.Errorf(events.CodeBadArgs, "an operation may take at most %s", operationTimeout).WithRemedy("give a shorter timeout")
	}
	env, err := o.environment(ctx, call, events.Ref{Home: req.Home}, "")
	if err != nil {
		return nil, err
	}
	inv, err := client.Ask(ctx, o.Client, events.ResolveOperation, events.OperationQuery{OperationRequest: req, ViewOnly: viewOnly, Path: env.Get("PATH")})
	if err != nil {
		return nil, err
	}
	call.About(inv.About)
	a := &attempt{About: inv.About, Result: events.OperationResult{
		Operation: inv.Operation, Kind: inv.Kind, Capability: inv.Capability, Version: inv.Version, Argv: inv.Argv, Cwd: inv.Cwd,
	}}
	if inv.About.Home != "" {
		a.Result.Target = &events.OperationTarget{Home: inv.About.Home, Instance: inv.About.Instance}
	}
	env = call.ForSubprocess(env).Keep(func(name string) bool { return !strings.HasPrefix(name, "PI_AGENT") })
	env = program.Reaching(o.Program, env.With(inv.Variables)).With(map[string]string{"PWD": inv.Cwd})
	argv, err := program.Argv(inv.File, env, events.CodeCapabilityBroken)
	a.cmd = proc.Cmd{Argv: append(argv, inv.Args...), Dir: inv.Cwd, Env: env, Timeout: timeout, Limit: maxOutput}
	if inv.Kind == events.OperationProgram {
		a.cmd.Stdin = req.Program.Input
	}
	return a, err
}

// environment is the waiting caller's, if there is one, else as [operations.instanceEnv].
func (o *operations) environment(ctx context.Context, call *service.Call, of events.Ref, path string) (environ.Env, error) {
	if call.CallerEnv(ctx) != nil || of.Home == "" {
		return call.Env(ctx, path)
	}
	return o.instanceEnv(ctx, call, of, path)
}

func (o *operations) view(ctx context.Context, call *service.Call, req events.OperationRequest) (events.OperationResult, error) {
	a, err := o.prepare(ctx, call, req, true)
	if err != nil {
		return events.OperationResult{}, err
	}
	a.judge(proc.Run(ctx, a.cmd))
	return a.Result, a.err()
}

// act journals before the provider starts, so that it never runs twice, and
// after it ends, so that an outcome which was seen is not lost.
func (o *operations) act(ctx context.Context, call *service.Call, req events.OperationRequest) (events.OperationResult, error) {
	a, err := o.prepare(ctx, call, req, false)
	if err == nil {
		err = call.Journal(a)
	}
	if err != nil {
		return events.OperationResult{}, err
	}
	call.StepAside()
	_ = call.Step(a.Result.Operation, func() error {
		a.judge(proc.Run(ctx, a.cmd))
		_ = call.Journal(a) // Without it a crash leaves the outcome unconfirmed, which is still true.
		return cmp.Or(a.exit, a.err())
	})
	return o.finish(ctx, call, a)
}

func (o *operations) recoverAction(call *service.Call, _ events.OperationRequest, state json.RawMessage) (func(context.Context) (events.OperationResult, error), error) {
	a := &attempt{}
	err := json.Unmarshal(state, a)
	if call.About(a.About); a.Status == "" {
		a.unconfirmed(events.CodeUnconfirmed, events.Observed{}, "was cut off when the daemon was interrupted")
	}
	return func(ctx context.Context) (events.OperationResult, error) { return o.finish(ctx, call, a) }, err
}

// finish announces an action. If that fails, the receipt must still tell how the action went.
func (o *operations) finish(ctx context.Context, call *service.Call, a *attempt) (events.OperationResult, error) {
	if a.Result.Kind == events.OperationProgram && a.Result.Result != nil {
		call.KeepResult()
	} else if a.Result.Kind == events.OperationAction {
		fact := events.OperationFinished{Ref: a.About, Operation: a.Result.Operation, Capability: a.Result.Capability, Status: a.Status, Receipt: call.ID, Error: a.Failure}
		_ = call.Step("announce", func() error { return call.EmitUnder(ctx, fact, strings.SplitN(fact.Operation, ":", 2)...) })
	}
	return a.Result, a.err()
}

// unknownOutcome keeps its own code, and makes the receipt unconfirmed.
type unknownOutcome struct{ cause *events.Error }

func (u unknownOutcome) Error() string   { return u.cause.Error() }
func (u unknownOutcome) Unwrap() []error { return []error{u.cause, events.CodeUnconfirmed} }

func (a *attempt) err() error {
	switch a.Status {
	case events.Unconfirmed:
		return unknownOutcome{a.Failure}
	case events.Failed:
		return a.Failure
	}
	return nil
}

// observe says how a program ended. It reports false if it never started.
func observe(out proc.Result, err error) (seen events.Observed, started bool) {
	seen.Stderr = out.Stderr
	exit, exited := errors.AsType[*proc.ExitError](err)
	switch {
	case err == nil:
		seen.Exit = new(0)
	case exited && exit.Code >= 0:
		seen.Exit = &exit.Code
	case exited:
		seen.Signal = events.Optional(cmp.Or(unix.SignalName(exit.Signal), exit.Signal.String()))
	case errors.Is(err, proc.ErrTimeout), errors.Is(err, proc.ErrOutput), errors.Is(err, context.Canceled):
		seen.Signal = "SIGKILL"
	default:
		return seen, false
	}
	return seen, true
}
