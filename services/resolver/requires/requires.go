// Package requires checks what a capability needs of its host: programs on the
// PATH, and packages of a harness. It installs one only when asked to.
package requires

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

const installTimeout = 10 * time.Minute

// Need is an entry of a manifest's `requires`.
type Need struct {
	Command string `json:"command"`
	Why     string `json:"why"`
	// Install is a URL, or a recipe.
	Install     json.RawMessage `json:"install"`
	Runtime     string          `json:"runtime"`
	Package     string          `json:"package"`
	Marketplace string          `json:"marketplace"`
	// When limits it to these values of settings.
	When       map[string]any `json:"when"`
	MinVersion string         `json:"minVersion"`
	// IfInstalled makes it hold while the package is absent.
	IfInstalled bool `json:"ifInstalled"`
}

type recipe struct {
	Docs    string `json:"docs"`
	Methods []struct {
		Manager, Package, Formula, Platform string
	} `json:"methods"`
}

// operand reports whether a word can be handed to an installer without being taken for an option.
func operand(word string) bool {
	return word != "" && word[0] != '-' && !strings.ContainsFunc(word, func(r rune) bool { return r <= ' ' })
}

// Mistake says what is wrong with it, or nothing.
func (n Need) Mistake() string {
	switch {
	case n.Runtime == "" && (!operand(n.Command) || strings.Contains(n.Command, "/")):
		return "names no command that could be on the PATH"
	case n.Runtime == "":
	case n.Runtime != events.RuntimePi && n.Runtime != events.RuntimeClaude:
		return fmt.Sprintf("names the runtime %q; only pi and claude have packages", n.Runtime)
	case !operand(n.Package) || n.Marketplace != "" && !operand(n.Marketplace):
		return "names no usable package"
	}
	return ""
}

// Applies reports whether it is needed under these settings.
func (n Need) Applies(settings events.Settings) bool {
	for name, want := range n.When {
		var value any
		if json.Unmarshal(settings[name], &value) != nil || !reflect.DeepEqual(value, want) {
			return false
		}
	}
	return true
}

// Missing describes it as lacking, with what would install it on this host.
func (n Need) Missing(capability string, env environ.Env) events.Requirement {
	r := events.Requirement{
		ID: n.Command, Capability: capability, Command: n.Command, Runtime: n.Runtime, Package: n.Package, Why: n.Why, Install: n.Install, Status: "missing",
	}
	var how recipe
	if json.Unmarshal(n.Install, &how.Docs) != nil {
		_ = json.Unmarshal(n.Install, &how) // Without a recipe the user installs it.
	}
	if r.Plan = how.plan(env); n.Runtime != "" {
		r.ID, r.Plan = n.Runtime+":"+n.Package, n.harnessPlan()
	}
	var steps []string
	for _, argv := range r.Plan {
		steps = append(steps, "`"+shell.Join(argv...)+"`")
	}
	if r.Remedy = "install it"; len(steps) > 0 {
		r.Remedy = fmt.Sprintf("`%s` runs %s", shell.Join("oats", "install", "--accept-requirement", r.ID), strings.Join(steps, " and "))
	}
	if how.Docs != "" {
		r.Remedy += "; see " + how.Docs
	}
	return r
}

// plan takes the first method that this host can use.
func (r recipe) plan(env environ.Env) [][]string {
	for _, method := range r.Methods {
		argv := map[string][]string{
			"npm-global": {"npm", "install", "-g", method.Package},
			"brew":       {"brew", "install", cmp.Or(method.Formula, method.Package)},
		}[method.Manager]
		if argv == nil || !operand(argv[len(argv)-1]) || method.Platform != "" && method.Platform != runtime.GOOS {
			continue
		}
		if _, found := env.LookPath(argv[0]); found {
			return [][]string{argv}
		}
	}
	return nil
}

// Commands lists the programs that a capability needs and the PATH of env lacks.
func Commands(capability string, needs []Need, settings events.Settings, env environ.Env) []events.Requirement {
	missing := []events.Requirement{}
	for _, need := range needs {
		if _, found := env.LookPath(need.Command); need.Runtime == "" && !found && need.Applies(settings) {
			missing = append(missing, need.Missing(capability, env))
		}
	}
	return missing
}

// Refusal is the error for something that cannot do without a requirement.
func Refusal(r events.Requirement) *events.Error {
	message := fmt.Sprintf("%s needs %s, which is %s", r.Capability, r.ID, r.Status)
	if r.Why != "" {
		message += " (" + r.Why + ")"
	}
	return events.Errorf(events.CodeCapabilityRequires, "%s", message).WithRemedy("%s", r.Remedy)
}

// Install runs the plan of a requirement. The caller must have the user's consent.
func Install(ctx context.Context, r events.Requirement, env environ.Env) error {
	if len(r.Plan) == 0 {
		return events.Errorf(events.CodeCapabilityRequires, "%s gives no way to install %s on this host", r.Capability, r.ID).WithRemedy("%s", r.Remedy)
	}
	for _, argv := range r.Plan {
		if _, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: "/", Env: env, Timeout: installTimeout}); err != nil {
			return fmt.Errorf("%s: %w", shell.Join(argv...), err)
		}
	}
	return nil
}
