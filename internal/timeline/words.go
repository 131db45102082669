package timeline

import (
	"encoding/json"
	"fmt"
	"strings"

	"oats.example/oats/pkg/events"
)

// Cut shortens text to a number of bytes, and marks that.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Words describes an entry for people, with a label of at most [LabelWidth]
// letters. Unless full is set, what is long and seldom read is cut short, and
// the usage of a single request gets no label.
func Words(e events.Entry, full bool) (label, text string) {
	brief := func(text string) string {
		text = strings.TrimRight(text, "\n")
		if lines := strings.Split(text, "\n"); !full && len(lines) > 8 {
			return Cut(strings.Join(lines[:6], "\n"), 1000) + fmt.Sprintf("\n… %d more lines", len(lines)-6)
		} else if !full {
			return Cut(text, 1000)
		}
		return text
	}
	switch e.Kind {
	case events.EntryReasoning:
		label, text = "thinking", brief(e.Text)
	case events.EntryToolCall:
		label, text = "tool", e.Name+" "+brief(arguments(e.Input, full))
	case events.EntryToolResult:
		if label, text = "result", brief(e.Text); e.Status == events.EntryFailed {
			label = "error"
		}
	case events.EntryImage:
		label, text = "image", fmt.Sprintf("%s, %d bytes", e.Image.MIMEType, len(e.Image.Data))
	case events.EntrySubagent:
		label, text = "subagent", join(": ", e.Name+" "+e.Status, e.Text)
	case events.EntryCompaction:
		label, text = "compact", join(": ", e.Status, brief(e.Text))
	case events.EntryUsage:
		if full {
			label, text = "usage", e.Name+": "+Tokens(*e.Usage)
		}
	case events.EntryQuestion:
		label, text = "question", Ask(*e.Question)
	case events.EntryAnswer:
		label, text = "answer", join(": ", e.ID+" "+e.Status, e.Text)
	case events.EntryTurn:
		if label, text = "turn", join(": ", e.Status, e.Text); e.Usage != nil && *e.Usage != (events.Usage{}) {
			text += " (" + Tokens(*e.Usage) + ")"
		}
	default:
		label, text = string(e.Kind), strings.TrimRight(e.Text, "\n")
	}
	if e.Truncated {
		text += " (too large to keep whole)"
	}
	return label, text
}

// LabelWidth is that of the longest label.
const LabelWidth = 8

// Ask puts a question in words.
func Ask(q events.Question) string {
	lines := []string{q.Title + " [" + q.ID + "]", q.Detail}
	for i, option := range q.Options {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, option))
	}
	return join("\n", lines...)
}

// Tokens puts usage in words.
func Tokens(u events.Usage) string {
	text := fmt.Sprintf("%d tokens in, %d out", u.Input+u.CacheRead+u.CacheWrite, u.Output)
	if u.Cost > 0 {
		text += fmt.Sprintf(", $%.4f", u.Cost)
	}
	return text
}

// arguments shows a shell command as it is.
func arguments(input json.RawMessage, full bool) string {
	var call struct{ Command string }
	var plain any
	if _ = json.Unmarshal(input, &call); full || call.Command == "" {
		_ = json.Unmarshal(input, &plain)
		call.Command = string(encode(plain))
	}
	return call.Command
}

func join(separator string, parts ...string) (text string) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += separator
		}
		text += part
	}
	return text
}
