package root

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

func TestFind(t *testing.T) {
	for _, c := range []struct{ name, tree, from, env, want string }{
		{"beside an ancestor", "w/agents/dev/soul/AGENTS.md w/src/deep/", "w/src/deep", "", "w/agents"},
		{"from inside a home", "w/agents/dev/instances/dev-1/notes/", "w/agents/dev/instances/dev-1/notes", "", "w/agents"},
		{"the nearest wins", "agents/ w/agents/ w/src/", "w/src", "", "w/agents"},
		{"only local souls", "w/local-agents/x/soul/", "w/local-agents/x/soul", "", "w/agents"},
		{"the old place of local souls", "w/agents/local-agents/x/", "w/agents/local-agents/x", "", "w/agents"},
		{"a source folder named agents", "agents/ w/agents/__init__.py", "w/agents", "", "agents"},
		{"the same with a config beside it", "w/agents/__init__.py w/oats-config.yaml", "w", "", "w/agents"},
		{"the variable wins", "w/agents/ crew/", "w", "crew", "crew"},
		{"none", "w/src/", "w/src", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			top := files.Canonical(t.TempDir())
			for path := range strings.FieldsSeq(c.tree) {
				dir, file := filepath.Split(top + "/" + path)
				err := os.MkdirAll(dir, 0o777)
				if file != "" {
					err = os.WriteFile(dir+file, nil, 0o666)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			place := events.Place{Dir: filepath.Join(top, c.from)}
			if c.env != "" {
				place.Root = filepath.Join(top, c.env)
			}
			if got, err := Find(t.Context(), place); err != nil || strings.TrimPrefix(got, top+"/") != c.want {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
