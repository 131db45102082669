// Package kit is what the bundled capabilities share: the way from a command
// string to a Go function, the answers of hooks and operations, and calls to
// the kernel. A bundled capability sees only what any other does: its
// arguments, its environment and the public client.
package kit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Capability is one that is built into the binary.
type Capability struct {
	ID string
	// Files holds the folder assets, which has the manifest and all that it names.
	Files fs.FS
	// Commands maps the word after `run` in a command string to its code.
	Commands map[string]Command
}

// Command returns its result. That is printed in an envelope under --json, and
// otherwise by its String method. A hook returns an [Answer].
type Command func(context.Context, *Run) (any, error)

// Answer is what a hook says.
type Answer struct {
	Meta    any               `json:"meta,omitempty"`
	Brief   string            `json:"brief,omitempty"`
	Warning string            `json:"warning,omitempty"`
	Launch  map[string]string `json:"launch,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// Bare is a result that is printed with no envelope, even beside an error.
type Bare struct{ Value any }

// Run is one run of a command or hook.
type Run struct {
	Env            environ.Env
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Flags takes the command's own flags, until [Run.Parse].
	Flags *pflag.FlagSet
	// JSON is set by --json. The others are the kernel's flags, which a typed command also gets.
	JSON                 bool
	Dir, Soul, RequestID string
	home                 string

	id     string
	args   []string
	client *client.Client
}

// Main runs the command that args name, and returns the exit status.
func (c Capability) Main(ctx context.Context, r *Run, args []string) int {
	if len(args) == 0 || c.Commands[args[0]] == nil {
		fmt.Fprintf(r.Stderr, "oats: %s has no command %q\n", c.ID, strings.Join(args, " "))
		return 1
	}
	r.id, r.args, r.Flags = c.ID, args[1:], pflag.NewFlagSet(args[0], pflag.ContinueOnError)
	r.Flags.SetOutput(io.Discard)
	result, err := c.Commands[args[0]](ctx, r)
	if r.client != nil {
		r.client.Close()
	}
	r.print(result, err)
	if errors.Is(err, CodeNoDirectory) {
		return 2
	} else if err != nil {
		return 1
	}
	return 0
}

// CodeNoDirectory ends a command with status 2.
const CodeNoDirectory events.Code = "E_NO_DIRECTORY"

// Parse reads the flags, and returns the other arguments: from least to most of them.
func (r *Run) Parse(usage string, least, most int) ([]string, error) {
	r.Flags.BoolVar(&r.JSON, "json", r.JSON, "")
	for name, into := range map[string]*string{"dir": &r.Dir, "soul": &r.Soul, "home": &r.home, "request-id": &r.RequestID} {
		r.Flags.StringVar(into, name, "", "")
	}
	err := r.Flags.Parse(r.args)
	if n := r.Flags.NArg(); err == nil && n < least {
		err = errors.New("an argument is missing")
	} else if err == nil && n > most {
		err = fmt.Errorf("%q is one argument too many", r.Flags.Arg(most))
	}
	if err != nil {
		r.JSON = r.JSON || slices.Contains(r.args, "--json")
		return nil, events.Errorf(events.CodeBadArgs, "%v", err).WithRemedy("usage: oats %s", usage)
	}
	// Padding lets a caller index the optional ones.
	return append(r.Flags.Args(), make([]string, most-r.Flags.NArg())...), nil
}

func (r *Run) print(result any, err error) {
	out := json.NewEncoder(r.Stdout)
	out.SetEscapeHTML(false)
	failure := events.Classify(err, events.CodeOperationFailed)
	bare, isBare := result.(Bare)
	if isBare {
		result = bare.Value
	}
	text, readable := result.(fmt.Stringer)
	_, hook := result.(Answer)
	// Nobody is left to tell of a write that fails.
	switch {
	case hook || isBare && (r.JSON || !readable):
		_ = out.Encode(result)
	case r.JSON && err != nil:
		_ = out.Encode(map[string]any{"schemaVersion": 1, "ok": false, "error": failure})
		return
	case err != nil && !isBare:
	case readable && !r.JSON:
		fmt.Fprintln(r.Stdout, screen.Harmless(strings.TrimRight(text.String(), "\n")))
	default:
		_ = out.Encode(map[string]any{"schemaVersion": 1, "ok": true, "result": result})
	}
	if err != nil && r.Env.Get("OATS_EVENT") != "" {
		fmt.Fprintln(r.Stderr, failure.Explain())
	} else if err != nil {
		fmt.Fprintln(r.Stderr, strings.TrimSpace(fmt.Sprintf("oats: %s [%s]\n  %s", screen.Harmless(failure.Message), string(failure.Code), failure.Remedy)))
	}
}

// Warn tells of something that does not make the command fail.
func (r *Run) Warn(err error) {
	if err != nil {
		fmt.Fprintln(r.Stderr, "warning:", events.Classify(err, "").Explain())
	}
}

// Settings decodes the capability's effective settings into a struct.
func (r *Run) Settings(into any) error {
	if text := r.Env.Get("OATS_SETTINGS"); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return events.Errorf(events.CodeConfigBroken, "a setting of %s has the wrong type: %v", r.id, err).WithRemedy("correct it in oats-config.yaml")
		}
	}
	return nil
}

// Headline returns the start of a text's first line.
func Headline(text string) string { return timeline.Headline(text) }

// Summary returns the headline of a text without the secrets of the environment, as an event may show it.
func (r *Run) Summary(text string) string { return timeline.Summary(text, r.Env) }

// Page is a view of one text.
func Page(label, summary, text string) events.View {
	return events.View{Summary: summary, Documents: []events.Document{{Label: label, Kind: "text", Text: text}}}
}
