package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"oats.example/oats/pkg/events"
)

func (a *app) operationCommand() *cobra.Command {
	var selected func() (events.Selector, error)
	var words []string
	var timeout time.Duration
	run := &cobra.Command{
		Use:   "run LAYER:NAME",
		Short: "Run an operation of whichever capability fills a layer",
		Long:  "Run an operation of whichever capability fills a layer. `oats inspect` lists them.\nAn action gets a receipt and can be replayed; a view is only shown.",
		Example: `  oats operation run knowledge:inspect --home agents/dev/instances/dev-login
  oats operation run tasks:search --soul dev --arg query=login`,
		Args: arguments(1, 1, "an operation, as LAYER:NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := selected()
			values, argsErr := pairs("arg", words)
			if err := cmp.Or(err, argsErr); err != nil {
				return err
			}
			return report(a, a.printOperation)(a.runOperation(cmd.Context(), events.OperationRequest{Selector: sel, Operation: args[0], Args: values, TimeoutSec: timeout.Seconds()}))
		},
	}
	selected = a.selectorFlags(run)
	a.changes(run).Flags().StringArrayVar(&words, "arg", nil, "give a declared argument, as `name=value`; may be repeated")
	run.Flags().DurationVar(&timeout, "timeout", 0, "end it sooner than after 4m, as in `30s`")
	return group(&cobra.Command{Use: "operation", Short: "Run the operations of a layer's provider", Example: run.Example}, run)
}

// runOperation tries it as a view first, since a view is not worth storing.
func (a *app) runOperation(ctx context.Context, req events.OperationRequest) (events.OperationResult, error) {
	if a.requestID == "" {
		if result, err := ask(ctx, a, events.ViewOperation, req); !errors.Is(err, events.CodeNotAView) {
			return result, err
		}
	}
	return do(ctx, a, events.RunOperation, req)
}

func (a *app) printOperation(r events.OperationResult) {
	if r.Kind == events.OperationProgram {
		a.out.line("Ran %s of %s: %v.", strong(r.Operation), r.Capability, a.passOn(r))
		return
	} else if r.Stderr != "" {
		a.err.line("%s", r.Stderr)
	}
	if r.Kind != events.OperationView {
		a.out.line("Ran %s of %s.", strong(r.Operation), r.Capability)
		var said struct{ Summary string }
		if json.Unmarshal(r.Result, &said) == nil && said.Summary != "" {
			a.out.line("%s", said.Summary)
		} else if text, _ := json.MarshalIndent(r.Result, "", "  "); len(r.Result) > 0 && string(text) != "null" {
			a.out.line("%s", string(text))
		}
		return
	}
	var view events.View
	if _ = json.Unmarshal(r.Result, &view); view.Summary != "" || len(view.Documents) == 0 { // The service has checked it.
		a.out.line("%s", cmp.Or(view.Summary, "Nothing to show."))
	}
	for _, document := range view.Documents {
		a.out.line("\n%s %s\n%s", strong(document.Label), faint(document.Path), strings.TrimRight(document.Text, "\n"))
	}
}

func (a *app) emitCommand() *cobra.Command {
	var data, dataFile string
	cmd := &cobra.Command{
		Use:   "emit NAME",
		Short: "Publish an event of a capability",
		Long: "Publish an event whose type is a capability's id, a dot and NAME. In a hook or a\n" +
			"command that capability is the running one; elsewhere, give the whole type.",
		Example: `  oats emit saved --data '{"notes": 3}'
  oats emit acme.notes.saved`,
		Args: arguments(1, 1, "a name for the event"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req := events.EmitRequest{Name: args[0], Capability: a.Env.Get("OATS_CAPABILITY"), Cause: a.Env.Get("OATS_EVENT_ID")}
			req.Hops, _ = strconv.Atoi(a.Env.Get("OATS_EVENT_HOPS")) // Outside a bound command there are none.
			if err = exclusive(cmd, "data", "data-file"); err == nil && dataFile != "" {
				data, err = a.readFile("data-file", dataFile)
			}
			if err != nil {
				return err
			} else if err := json.Unmarshal([]byte(cmp.Or(data, "{}")), &req.Data); err != nil {
				return events.Errorf(events.CodeBadArgs, "the data is not a JSON object: %v", err).WithRemedy(`write it as '{"key": "value"}'`)
			}
			if req.Selector, err = a.ownSelector(events.Selector{}); err != nil {
				return err
			} else if req.Capability != "" && a.dir == "" {
				req.Soul = a.Env.Get("OATS_AGENT")
			}
			result, err := do(cmd.Context(), a, events.Emit, req)
			// Standard output may be an operation's envelope.
			return report(a, func(r events.EmitResult) { a.err.line("Published %s.", strong(r.Type)) })(result, err)
		},
	}
	a.changes(cmd).Flags().StringVar(&data, "data", "", "its data, as a JSON `object`")
	cmd.Flags().StringVar(&dataFile, "data-file", "", "take its data from this `file`; - is standard input")
	return cmd
}
