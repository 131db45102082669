package transcripts

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"os"
	"strings"
)

// Entry has the fields of a transcript's line, for all four harnesses.
type Entry struct {
	Type, ID, SessionID, Cwd, Timestamp, Summary string
	// Title and Name are what omp and pi call a conversation.
	Title, Name string
	// IsMeta marks what Claude Code says in the user's place.
	IsMeta           bool
	Message, Payload struct {
		Type, ID, Cwd, Role, Name  string
		Content, Arguments, Output any
	}
}

// Parse takes what it can: a field of an unexpected type leaves the others readable.
func Parse(line []byte) (e Entry) {
	_ = json.Unmarshal(Clean(line), &e)
	return e
}

// Clean drops a line's byte order mark and line end.
func Clean(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))) }

// head yields the first entries of a transcript, as far as it can be read.
func head(path string) iter.Seq[Entry] {
	const lines, longest = 100, 64 << 20
	return func(yield func(Entry) bool) {
		f, err := os.Open(path)
		if err != nil {
			return
		}
		defer f.Close()
		scanner := bufio.NewScanner(f)
		scanner.Buffer(nil, longest)
		for range lines {
			if !scanner.Scan() || !yield(Parse(scanner.Bytes())) {
				return
			}
		}
	}
}

// Title returns the name that a harness gave a conversation at its start or,
// failing that, the start of its first prompt, as one line.
func Title(transcript string) string {
	const longest = 120
	title := ""
	for e := range head(transcript) {
		if title = e.title(); title != "" {
			break
		}
	}
	runes := []rune(strings.Join(strings.Fields(title), " "))
	if len(runes) > longest {
		return string(runes[:longest-1]) + "…"
	}
	return string(runes)
}

func (e Entry) title() string {
	if e.Type == "title" || e.Type == "session_info" {
		return cmp.Or(e.Title, e.Name)
	}
	role, text := e.Said()
	if role != "user" || e.IsMeta || strings.HasPrefix(text, "# AGENTS.md instructions") {
		return ""
	}
	// Harnesses put elements of their own ahead of what the user typed. A file that the user gave counts as typed.
	for {
		text = strings.TrimSpace(text)
		tag, rest, _ := strings.Cut(text, ">")
		name, isTag := strings.CutPrefix(tag, "<")
		name, _, _ = strings.Cut(name, " ")
		inner, after, closed := strings.Cut(rest, "</"+name+">")
		if !isTag || !closed {
			return text
		} else if name == "file" {
			return strings.TrimSpace(cmp.Or(strings.TrimSpace(after), inner))
		}
		text = after
	}
}

// Said returns who speaks in an entry, and the text, tool calls and tool results of it.
func (e Entry) Said() (role, text string) {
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
