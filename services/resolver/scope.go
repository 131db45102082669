package resolver

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
	"oats.example/oats/services/resolver/kernel"
	"oats.example/oats/services/resolver/trust"
)

// scope is the config of one context, as a user in one directory sees it.
// Whatever needs approval passes through [scope.allows] or [scope.demand].
type scope struct {
	context   string
	userDir   string
	chain     config.Chain
	catalog   capability.Catalog
	approvals trust.Approvals
	assets    *kernel.Assets
	// lenient makes demand only take note, for a caller that lists the items.
	lenient bool
	// items holds every item that has been judged.
	items    []events.TrustItem
	warnings []string
}

func (r *resolver) openScope(context, userDir string) (*scope, error) {
	chain, err := config.Load(context)
	if err != nil {
		return nil, err
	}
	approvals, err := r.trust.Load()
	return &scope{context: context, userDir: userDir, chain: chain, catalog: r.digests.Discover(chain), approvals: approvals, assets: r.assets}, err
}

func (s *scope) judge(item events.TrustItem) events.TrustItem {
	item = s.approvals.Judge(item, s.userDir)
	if !slices.ContainsFunc(s.items, trust.Same(item)) {
		s.items = append(s.items, item)
	}
	return item
}

// allows is for an item that a spawn can safely do without.
func (s *scope) allows(item events.TrustItem) bool {
	if item = s.judge(item); !item.Approved {
		s.warnings = append(s.warnings, fmt.Sprintf("%s and was left out; to approve it, run `%s`", trust.Why(item), item.Command))
	}
	return item.Approved
}

// demand is for an item that a spawn cannot do without.
func (s *scope) demand(item events.TrustItem) error {
	if item = s.judge(item); !item.Approved && !s.lenient {
		return trust.Refusal(item)
	}
	return nil
}

func (s *scope) unapproved() []events.TrustItem {
	return slices.DeleteFunc(append([]events.TrustItem{}, s.items...), func(item events.TrustItem) bool { return item.Approved })
}

// runtime resolves a runtime's name to its command, if that is not the built-in one.
func (s *scope) runtime(name string) (events.Runtime, error) {
	runtime, level := s.chain.Runtime(name)
	id, dir := "runtime:"+name, ""
	switch {
	case level != nil:
		dir = level.Dir
	case !slices.Contains(events.Runtimes(), name):
		return runtime, events.Errorf(events.CodeBadArgs, "there is no runtime %q", name).
			WithRemedy("%s (oats-config.yaml can declare more under `runtimes`)", suggest.OneOf(name, s.chain.RuntimeNames()))
	case name == events.RuntimeClaude:
		id = "claude-binary"
		dir, runtime.Command = claudeBinary(s.context)
	}
	if runtime.Command == nil {
		return runtime, nil
	}
	runtime.Command = anchor(dir, runtime.Command)
	item, err := trust.Program(id, dir, runtime.Command)
	if err != nil {
		return runtime, err
	}
	return runtime, s.demand(item)
}

// claudeBinary reads the nearest oats-claude-config.
func claudeBinary(context string) (dir string, command []string) {
	for at := range files.Upward(context) {
		text, _ := files.ReadText(filepath.Join(at, "oats-claude-config"), 1<<20)
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				return at, []string{line}
			}
		}
	}
	return "", nil
}

// anchor makes the words that name files below dir absolute, since a program
// does not start there. A bare program name is left for the PATH.
func anchor(dir string, argv []string) []string {
	anchored := slices.Clone(argv)
	for i, word := range argv {
		if path := files.From(dir, word); i == 0 && strings.Contains(word, "/") || i > 0 && files.IsFile(path) {
			anchored[i] = path
		}
	}
	return anchored
}

// yolo applies the nearest level's setting.
func (s *scope) yolo() *bool {
	level := s.chain.Nearest(func(l *config.Level) bool { return l.Yolo != nil })
	if level == nil {
		return nil
	}
	return new(*level.Yolo && s.allows(trust.Yolo(level.Dir, "")))
}

// inheritEnv collects the approved names of all levels.
func (s *scope) inheritEnv() []string {
	names := []string{}
	for _, level := range s.chain {
		for _, name := range level.InheritEnv {
			if s.allows(trust.Inherit(level.Dir, name)) {
				names = append(names, name)
			}
		}
	}
	return names
}

// worktreeMode returns the set-up script, if approved, and the disposable paths.
func (s *scope) worktreeMode() (setup, disposable []string, err error) {
	level := s.chain.Nearest(func(l *config.Level) bool { _, set := l.WorkModes[events.WorkWorktree]; return set })
	if level == nil {
		return nil, nil, nil
	}
	mode := level.WorkModes[events.WorkWorktree]
	if strings.TrimSpace(mode.Setup) == "" {
		return nil, mode.Disposable, nil
	}
	if setup = []string{mode.Setup}; !files.IsFile(files.From(level.Dir, mode.Setup)) {
		setup = strings.Fields(mode.Setup)
	}
	if setup[0] = files.From(level.Dir, setup[0]); !files.IsFile(setup[0]) {
		s.warnings = append(s.warnings, fmt.Sprintf("%s names the set-up script %s, which does not exist", level.File(), mode.Setup))
		return nil, mode.Disposable, nil
	}
	item, err := trust.Program("setup:"+events.WorkWorktree, level.Dir, setup)
	if err != nil || !s.allows(item) {
		setup = nil
	}
	return setup, mode.Disposable, err
}
