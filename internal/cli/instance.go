package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
)

func (a *app) instanceCommand() *cobra.Command {
	return group(&cobra.Command{
		Use: "instance", Short: "Report an instance's own state",
		Long:    "Report what an instance is doing. Inside a session, these need no name.",
		Example: "  oats instance waiting --reason \"Which database?\"\n  oats instance waiting --clear",
	},
		a.declareCommand("waiting", events.StateNeedsInput, "Say that it needs input"),
		a.declareCommand("working", events.StateWorking, "Say that it is busy"),
		a.declareCommand("idle", events.StateIdle, "Say that it is ready for a message"),
		a.declareCommand("error", events.StateError, "Say that it cannot go on"),
		&cobra.Command{Use: "hook", Hidden: true, Args: arguments(0, 0, ""), RunE: func(*cobra.Command, []string) error { return a.relayHook() }},
	)
}

func (a *app) declareCommand(name string, state events.SessionState, short string) *cobra.Command {
	req := events.SignalRequest{State: state}
	cmd := a.changes(&cobra.Command{Use: name + " [INSTANCE]", Short: short, Args: arguments(0, 1, ""), ValidArgsFunction: a.completeNames(true)})
	home := cmd.Flags().String("home", "", "choose the instance by its home `directory`")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "the `text` that the roster shows")
	if state == events.StateNeedsInput {
		cmd.Flags().BoolVar(&req.Clear, "clear", false, "say that it no longer does")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 && *home == "" {
			if *home = a.Env.Get("OATS_INSTANCE_HOME"); *home == "" {
				return usageError(cmd, "outside a session, %s needs an instance or --home", name)
			}
		}
		if req.Target, err = a.target(args, *home); err != nil {
			return err
		} else if err := exclusive(cmd, "clear", "reason"); err != nil {
			return err
		}
		req.Reason = timeline.Secrets(a.Env).Text(req.Reason) // The bus stores the command.
		return report(a, func(s events.SessionInfo) { a.out.line("%s: %s", strong(s.Instance), sessionState(s.Session)) })(do(cmd.Context(), a, events.SessionSignal, req))
	}
	return cmd
}

// relayHook passes the input of a harness's hook to the session's holder, which
// is there even when the daemon is not. It prints nothing: the harness would read that.
func (a *app) relayHook() error {
	var line struct {
		Hook json.RawMessage `json:"hook"`
	}
	if err := json.NewDecoder(io.LimitReader(a.Stdin, 64<<20)).Decode(&line.Hook); err != nil {
		return events.Errorf(events.CodeBadArgs, "the hook's input is not JSON: %v", err).WithRemedy("only a harness runs this command")
	}
	conn, err := socket.Dial(a.Env.Get(events.SignalSocket))
	if err != nil {
		return events.Errorf(events.CodeSessionUnavailable, "cannot reach this session's holder: %v", err).WithRemedy("only a harness that oats launched runs this command")
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(10*time.Second)), json.NewEncoder(conn).Encode(line)); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadBytes('\n')
	return err
}
