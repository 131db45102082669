package transcripts

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

func stores(t *testing.T) []Store {
	home := t.TempDir()
	for path, text := range map[string]string{
		".pi/agent/sessions/w/1.jsonl": "\ufeff" + `{"type":"session","id":"pi-1","cwd":"/w"}` + "\r\n" +
			`{"type":"message","message":{"role":"user","content":[{"text":"<file name=\"T\">\nFix\n  it\n</file>"}]}}`,
		"shared/sessions/w/2.jsonl": `{"type":"title","title":"Named"}` + "\n" + `{"type":"session","id":"omp-1","cwd":"/w"}`,
		"shared/sessions/w/3.jsonl": `{"type":"session","id":"pi-12","cwd":"/w"}`,
		".claude/projects/w/4.jsonl": `{"type":"user","isMeta":true,"sessionId":"cc-1","cwd":"/w","message":{"role":"user","content":"Caveat"}}` + "\n" +
			`{"type":"user","message":{"role":"user","content":"<system-reminder>x</system-reminder> a <b> c"}}`,
		".codex/sessions/1/2/3/rollout-5.jsonl": `{"type":"session_meta","payload":{"id":"cx-1","cwd":"/w"}}` + "\n" +
			`{"type":"response_item","payload":{"role":"user","content":[{"text":"<environment_context>x</environment_context>"}]}}` + "\n" +
			`{"type":"response_item","payload":{"role":"user","content":[{"text":"Hello"}]}}`,
		".pi/agent/sessions/w/damaged.jsonl": "\x00\x01{",
	} {
		path = filepath.Join(home, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return Stores(environ.Env{"HOME=" + home, "PI_CODING_AGENT_DIR=" + home + "/shared"})
}

func TestEachHarnessIsRead(t *testing.T) {
	s := stores(t)
	if all := List(append(s, s...), time.Time{}); len(all) != 5 {
		t.Errorf("it lists %v", all)
	}
	for id, want := range map[string][2]string{
		"pi-1": {"pi", "Fix it"}, "pi-12": {"pi", ""}, "omp": {"omp", "Named"}, "cc-1": {"claude", "a <b> c"}, "cx-1": {"codex", "Hello"},
	} {
		if c, err := Find(s, id); err != nil || [2]string{c.Runtime, c.Title} != want || c.Dir != "/w" {
			t.Errorf("%s is %+v, %v", id, c, err)
		}
	}
}

func TestAnUnclearIDIsRefused(t *testing.T) {
	for _, id := range []string{"", "pi-", "nothing"} {
		if c, err := Find(stores(t), id); !errors.Is(err, events.CodeUnknownConversation) {
			t.Errorf("%q gives %+v, %v", id, c, err)
		}
	}
}
