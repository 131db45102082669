package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

func TestTheCurrentTranscriptShowsAMovedFolder(t *testing.T) {
	top := files.Canonical(t.TempDir())
	in := events.Instance{Runtime: events.RuntimePi, Home: top + "/home", CreatedAt: time.Now().Add(-time.Minute)}
	current := filepath.Join(top, "moved/sessions/cwd/now_id.jsonl")
	header := fmt.Sprintf(`{"type":"session","id":"id","cwd":%q,"timestamp":%q}`+"\n", in.Home, time.Now().UTC().Format(time.RFC3339))
	if err := os.MkdirAll(filepath.Dir(current), 0o777); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(current, []byte(header), 0o600); err != nil {
		t.Fatal(err)
	}
	env := environ.Env{"HOME=" + top}
	if without, with := transcriptsOf(in, env, ""), transcriptsOf(in, env, current); len(without) != 0 || len(with) != 1 || with[0].path != current {
		t.Fatalf("found %v without it, and %v with it", without, with)
	}
}

func TestAnImportOfClaudeCodeIsFoundAfterTheSessionHasLeftIt(t *testing.T) {
	top := files.Canonical(t.TempDir())
	in := events.Instance{Runtime: events.RuntimeClaude, Home: top + "/home", CreatedAt: time.Now().Add(-time.Minute)}
	line := func(at time.Time) string {
		return fmt.Sprintf(`{"sessionId":"id","cwd":"/elsewhere","timestamp":%q}`+"\n", at.UTC().Format(time.RFC3339))
	}
	// Someone has gone on with the original too.
	text := line(in.CreatedAt.Add(-time.Hour)) + "{}\n" + line(time.Now())
	copied, original := filepath.Join(top, ".claude/projects/home/id.jsonl"), filepath.Join(top, ".claude/projects/elsewhere/id.jsonl")
	for _, path := range []string{copied, original} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	found := transcriptsOf(in, environ.Env{"HOME=" + top}, filepath.Join(filepath.Dir(copied), "fresh.jsonl"))
	if len(found) != 1 || found[0].path != copied || found[0].earlier != 2 {
		t.Fatalf("found %+v", found)
	}
}
