package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// transcript is a harness's file of one conversation.
type transcript struct {
	path, source, id, cwd string
	began                 time.Time
}

func (t transcript) thread() string { return t.source + ":session:" + t.id }

// entry has the fields of a transcript's line, for all four harnesses.
type entry struct {
	Type, ID, SessionID, Cwd, Timestamp, Summary string
	Message, Payload                             struct {
		Type, ID, Cwd, Role, Name  string
		Content, Arguments, Output any
	}
}

// parse takes what it can: a field of an unexpected type leaves the others readable.
func parse(line []byte) (e entry) {
	_ = json.Unmarshal(line, &e)
	return e
}

func clean(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))) }

// transcriptsOf finds the conversations that began in an instance's home since
// its spawn. The time tells them from those of an earlier instance of that name.
// The session's current transcript, if known, shows where its harness keeps them, whatever env says.
func transcriptsOf(in events.Instance, env environ.Env, current string) (all []transcript) {
	// Harnesses keep their times in milliseconds, and file systems in ticks.
	since, user := in.CreatedAt.Truncate(time.Millisecond), env.Get("HOME")
	agentDir := func(name string) string { return filepath.Join(user, name, "agent") }
	piDir, ompDir := agentDir(".pi"), agentDir(".omp")
	if moved := env.Get("PI_CODING_AGENT_DIR"); moved != "" && in.Runtime == "omp" {
		ompDir = moved
	} else if moved != "" {
		piDir = moved
	}
	for _, place := range [][3]string{
		{"pi", piDir, "sessions/*/*.jsonl"},
		{"omp", ompDir, "sessions/*/*.jsonl"},
		{"cc", cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(user, ".claude")), "projects/*/*.jsonl"},
		{"codex", cmp.Or(env.Get("CODEX_HOME"), filepath.Join(user, ".codex")), "sessions/*/*/*/rollout-*.jsonl"},
	} {
		if current != "" && place[0] == strings.Replace(in.Runtime, events.RuntimeClaude, "cc", 1) {
			place[1] = filepath.Join(current, strings.Repeat("../", 1+strings.Count(place[2], "/")))
		}
		names, _ := fs.Glob(os.DirFS(place[1]), place[2]) // The patterns are valid.
		for _, name := range names {
			t := transcript{source: place[0], path: filepath.Join(place[1], name)}
			if info, err := os.Stat(t.path); err != nil || !info.Mode().IsRegular() || info.ModTime().Before(since.Add(-2*time.Second)) {
				continue
			}
			if t.readHeader(); t.id != "" && !strings.ContainsAny(t.id, "/\x00") && t.cwd != "" && files.Canonical(t.cwd) == in.Home && !t.began.Before(since) {
				all = append(all, t)
			}
		}
	}
	return all
}

// readHeader reads up to the first line that names a directory. A file that cannot be read is nobody's.
func (t *transcript) readHeader() {
	lines := 0
	_, _ = scan(t.path, func(line []byte) (bool, error) {
		e := parse(clean(line))
		if t.cwd = cmp.Or(e.Cwd, e.Payload.Cwd); t.cwd != "" {
			t.id = cmp.Or(e.SessionID, e.Payload.ID, e.ID)
			t.began, _ = time.Parse(time.RFC3339, e.Timestamp)
		}
		lines++
		return t.cwd == "" && lines < 100, nil
	})
}

// said returns who speaks in an entry, and the text, tool calls and tool results of it.
func (e entry) said() (role, text string) {
	m := e.Message
	if e.Type == "response_item" {
		m = e.Payload
	}
	return cmp.Or(m.Role, m.Type, e.Type), flatten([]any{e.Summary, m.Name, m.Content, m.Arguments, m.Output})
}

func flatten(content any) string {
	switch content := content.(type) {
	case string:
		return content
	case []any:
		var parts []string
		for _, part := range content {
			if text := flatten(part); text != "" {
				parts = append(parts, text)
			}
		}
		return strings.Join(parts, "\n")
	case map[string]any:
		if name, isCall := content["name"].(string); isCall {
			arguments := content["input"]
			if arguments == nil {
				arguments = content["arguments"]
			}
			raw, _ := json.Marshal(arguments) // They were decoded from JSON.
			return name + " " + string(raw)
		}
		return flatten([]any{content["text"], content["content"]})
	}
	return ""
}
