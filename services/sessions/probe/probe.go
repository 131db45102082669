// Package probe asks an installed harness what it is: its version, whether it
// has the flags that a launch passes, and its models. It starts no conversation.
package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// Program is a harness, as a launch would run it.
type Program struct {
	Argv []string
	Env  environ.Env
}

// Command returns a call of it. That runs in no project, whose settings could run code.
func (p Program) Command(args ...string) proc.Cmd {
	return proc.Cmd{Argv: slices.Concat(p.Argv, args), Dir: "/", Env: p.Env, Timeout: 30 * time.Second, Limit: 16 << 20}
}

func (p Program) output(ctx context.Context, args ...string) ([]byte, error) {
	out, err := proc.Run(ctx, p.Command(args...))
	return out.Stdout, err
}

// builtIn is what is known of a harness. Its flags decide, since version numbers change with forks and renames.
type builtIn struct {
	flags  string
	models func(context.Context, Program) ([]string, error)
}

func builtIns() map[string]builtIn {
	return map[string]builtIn{
		events.RuntimePi:     {"--approve --no-context-files --no-prompt-templates", piModels},
		events.RuntimeOMP:    {"--config --no-title --approval-mode", ompModels},
		events.RuntimeClaude: {"--settings --resume", claudeModels},
		events.RuntimeCodex:  {"--no-daemon --dangerously-bypass-hook-trust", codexModels},
	}
}

// Describe fills in what a harness that is on the PATH says of itself. One that is
// not built in is not run, since it could take any argument for a task.
func Describe(ctx context.Context, info *events.HarnessInfo, p Program, models bool) {
	known, isBuiltIn := builtIns()[info.Name]
	if info.Status = events.HarnessAvailable; !isBuiltIn {
		return
	}
	var version, help []byte
	var versionErr, helpErr error
	var both sync.WaitGroup
	both.Go(func() { version, versionErr = p.output(ctx, "--version") })
	both.Go(func() { help, helpErr = p.output(ctx, "--help") })
	both.Wait()
	info.Version = string(regexp.MustCompile(`\d+\.\d+[\w.+-]*`).Find(version))
	offered := regexp.MustCompile(`--[\w-]+`).FindAllString(string(help), -1)
	lacking := slices.DeleteFunc(strings.Fields(known.flags), func(flag string) bool { return slices.Contains(offered, flag) })
	switch {
	case versionErr != nil:
		info.Status, info.Version, info.Reason = events.HarnessUnrunnable, "", fmt.Sprintf("--version failed: %v", versionErr)
	case helpErr != nil:
		info.Status, info.Reason = events.HarnessUnrunnable, fmt.Sprintf("--help failed: %v", helpErr)
	case len(lacking) > 0:
		info.Status, info.Reason = events.HarnessIncompatible, "it lacks "+strings.Join(lacking, ", ")+", which a launch needs"
	case models:
		listed, err := known.models(ctx, p)
		if info.Models = append(info.Models, listed...); err != nil {
			info.ModelsError = err.Error()
		}
	}
}

// piModels reads a table. With no provider pi prints advice instead.
func piModels(ctx context.Context, p Program) (models []string, err error) {
	out, err := p.output(ctx, "--list-models")
	columns := 0
	for line := range strings.Lines(string(out)) {
		if row := strings.Fields(line); len(row) > 1 && row[0] == "provider" && row[1] == "model" {
			columns = len(row)
		} else if columns > 0 && len(row) == columns {
			models = append(models, row[0]+"/"+row[1])
		}
	}
	return models, err
}

// catalogue is a list of models in the JSON of omp, Codex or Claude Code, each of which sets one of the names.
type catalogue struct {
	Models []struct{ Selector, Slug, Value, Visibility string }
}

func (c catalogue) names() (names []string) {
	for _, m := range c.Models {
		if m.Visibility != "hide" {
			names = append(names, m.Selector+m.Slug+m.Value)
		}
	}
	return names
}

func readCatalogue(out []byte, err error) ([]string, error) {
	var c catalogue
	if err == nil {
		err = json.Unmarshal(out, &c)
	}
	return c.names(), err
}

func ompModels(ctx context.Context, p Program) ([]string, error) {
	return readCatalogue(p.output(ctx, "models", "--json"))
}

func codexModels(ctx context.Context, p Program) ([]string, error) {
	return readCatalogue(p.output(ctx, "debug", "models"))
}

// claudeModels takes them from the greeting of its JSON protocol. With no prompt, no model is asked.
func claudeModels(ctx context.Context, p Program) ([]string, error) {
	cmd := p.Command("--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
		"--no-session-persistence", "--strict-mcp-config", "--settings", `{"disableAllHooks":true}`)
	cmd.Stdin = []byte(`{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}` + "\n")
	out, err := proc.Run(ctx, cmd)
	for line := range bytes.Lines(out.Stdout) {
		var frame struct{ Response struct{ Response catalogue } }
		if json.Unmarshal(line, &frame) == nil && frame.Response.Response.Models != nil {
			return frame.Response.Response.names(), nil
		}
	}
	return nil, errors.Join(errors.New("it named no models"), err)
}
