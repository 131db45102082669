package requires

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/mod/semver"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

const listTimeout = 30 * time.Second

// plugin is a package as its harness lists it.
type plugin struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Enabled *bool  `json:"enabled"`
}

// Packages lists the packages of a harness that a capability needs, and that
// are absent, switched off or too old. The harness is asked only if there is such a need.
func Packages(ctx context.Context, capability string, needs []Need, settings events.Settings, harness events.Runtime, env environ.Env) ([]events.Requirement, error) {
	var have map[string]plugin
	var lacking []events.Requirement
	for _, need := range needs {
		if need.Runtime != harness.Name || !need.Applies(settings) {
			continue
		}
		if have == nil {
			var err error
			if have, err = list(ctx, harness, env); err != nil {
				return nil, events.Errorf(events.CodeCapabilityRequires, "cannot tell whether %s has %s, which %s needs: %v", harness.Name, need.Package, capability, err).
					WithRemedy("see that %s is installed and can list its packages", harness.Name)
			}
		}
		r := need.Missing(capability, env)
		if r.Status = need.lack(have); r.Status != "" {
			lacking = append(lacking, r)
		}
	}
	return lacking, nil
}

func (n Need) lack(have map[string]plugin) string {
	found, installed := have[n.identity()]
	switch {
	case !installed && n.IfInstalled:
	case !installed:
		return "missing"
	case found.Enabled != nil && !*found.Enabled && !n.IfInstalled:
		return "disabled"
	case n.MinVersion != "" && semver.Compare("v"+found.Version, "v"+n.MinVersion) < 0:
		return "older than " + n.MinVersion
	}
	return ""
}

func (n Need) identity() string {
	if n.Runtime == events.RuntimePi {
		return withoutVersion(n.Package)
	}
	return n.Package
}

// withoutVersion makes npm:@acme/tool of npm:@acme/tool@1.2.
func withoutVersion(source string) string {
	if at := strings.LastIndexByte(source, '@'); at > strings.LastIndexAny(source, "/:")+1 {
		return source[:at]
	}
	return source
}

func (n Need) harnessPlan() [][]string {
	if n.Runtime == events.RuntimePi {
		return [][]string{{n.Runtime, "install", n.Package}}
	}
	install := []string{n.Runtime, "plugin", "install", n.Package}
	if n.Marketplace == "" {
		return [][]string{install}
	}
	return [][]string{{n.Runtime, "plugin", "marketplace", "add", n.Marketplace}, install}
}

// list runs outside the repository, whose own packages no home would load.
func list(ctx context.Context, harness events.Runtime, env environ.Env) (map[string]plugin, error) {
	binary := harness.Name
	if len(harness.Command) > 0 {
		binary = harness.Command[0]
	}
	argv := []string{binary, "plugin", "list", "--json"}
	if harness.Name == events.RuntimePi {
		argv = []string{binary, "list", "--no-approve"}
	}
	result, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: "/", Env: env, Timeout: listTimeout, Limit: 16 << 20})
	if err != nil {
		return nil, err
	} else if harness.Name == events.RuntimePi {
		return readPiList(string(result.Stdout)), nil
	}
	var plugins []plugin
	if err := json.Unmarshal(result.Stdout, &plugins); err != nil {
		return nil, fmt.Errorf("its list of plugins cannot be read: %w", err)
	}
	have := map[string]plugin{}
	for _, p := range plugins {
		name, _, _ := strings.Cut(p.ID, "@")
		have[p.ID], have[name] = p, cmp.Or(have[name], p)
	}
	return have, nil
}

// readPiList reads a line for each package, which may be marked as filtered, and below it one with its directory.
func readPiList(out string) map[string]plugin {
	have, last := map[string]plugin{}, ""
	for line := range strings.Lines(ansi.Strip(out)) {
		line = strings.TrimSpace(line)
		if p, listed := have[last]; listed && filepath.IsAbs(line) {
			var manifest struct{ Version string }
			_ = jsonfile.File{Path: filepath.Join(line, "package.json")}.Read(&manifest) // An unknown version is an old one.
			p.Version = manifest.Version
			have[last], last = p, ""
			continue
		}
		source, filtered := strings.CutSuffix(line, " (filtered)")
		last = withoutVersion(source)
		have[last] = plugin{ID: last, Enabled: new(!filtered)}
	}
	return have
}
