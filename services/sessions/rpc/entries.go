package rpc

import (
	"bufio"
	"encoding/base64"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"oats.example/oats/pkg/events"
)

// Entries returns what a message adds to a timeline. One that the harness hides from its user adds nothing.
func (m Message) Entries() []events.Entry {
	var first events.Entry
	switch {
	case m.Role == Assistant:
		return m.replyEntries()
	case m.Role == User && !m.Synthetic && m.Attribution != "agent":
		first = events.Entry{Kind: events.EntryPrompt, Text: regexp.MustCompile(`^\[oats [0-9a-f]{8}\] `).ReplaceAllString(m.Text(), "")}
	case m.Role == "toolResult":
		first = events.Entry{Kind: events.EntryToolResult, ID: m.ToolCallID, Name: m.ToolName, Status: events.EntrySucceeded, Text: m.Text()}
		if m.IsError {
			first.Status = events.EntryFailed
		}
	case m.Role == "custom" && m.Display:
		first = events.Entry{Kind: events.EntryNotice, Text: m.Text()}
	default:
		return nil
	}
	entries := []events.Entry{first}
	for _, b := range m.Content {
		if b.Type == "image" {
			entries = append(entries, b.image())
		}
	}
	return entries
}

func (m Message) replyEntries() (entries []events.Entry) {
	for _, b := range m.Content {
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) != "":
			entries = append(entries, events.Entry{Kind: events.EntryReply, Text: b.Text})
		case b.Type == "thinking" && !b.Redacted && strings.TrimSpace(b.Thinking) != "":
			entries = append(entries, events.Entry{Kind: events.EntryReasoning, Text: b.Thinking})
		case b.Type == "toolCall":
			entries = append(entries, events.Entry{Kind: events.EntryToolCall, ID: b.ID, Name: b.Name, Input: b.Arguments})
		case b.Type == "image":
			entries = append(entries, b.image())
		}
	}
	if usage := m.usage(); usage != (events.Usage{}) {
		entries = append(entries, events.Entry{Kind: events.EntryUsage, Name: Model{m.Provider, m.Model}.String(), Usage: &usage})
	}
	return entries
}

func (b block) image() events.Entry {
	data, err := base64.StdEncoding.DecodeString(b.Data)
	if err != nil { // omp's transcripts only refer to an image.
		data = nil
	}
	return events.Entry{Kind: events.EntryImage, Image: &events.Image{MIMEType: b.MIMEType, Data: data}}
}

func (m Message) usage() events.Usage {
	u := m.Usage
	return events.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Cost: u.Cost.Total}
}

// record is a line of a transcript. One of the type custom_message has Content and Display itself.
type record struct {
	Type, Timestamp, Summary string
	Message                  Message
	Content                  content
	Display                  bool
}

// Replay passes on the entries of a transcript. That is a tree, of which
// only the branch that leads to the last record is the conversation.
func Replay(transcript io.ReaderAt, size int64, add func(events.Entry)) error {
	type node struct {
		ID, ParentID   string
		offset, length int64
	}
	nodes, last, offset := map[string]node{}, "", int64(0)
	for lines := bufio.NewReader(io.NewSectionReader(transcript, 0, size)); offset < size; {
		line, err := lines.ReadBytes('\n')
		if err != nil && len(line) == 0 {
			return err
		}
		n := node{offset: offset, length: int64(len(line))}
		if offset += n.length; lenient(line, &n) && n.ID != "" {
			nodes[n.ID], last = n, n.ID
		}
	}
	var branch []node
	for n, found := nodes[last]; found; n, found = nodes[n.ParentID] {
		delete(nodes, n.ID) // So a cycle ends too.
		branch = append(branch, n)
	}
	for _, n := range slices.Backward(branch) {
		line, r := make([]byte, n.length), record{}
		if _, err := io.ReadFull(io.NewSectionReader(transcript, n.offset, n.length), line); err != nil {
			return err
		}
		lenient(line, &r)
		for _, e := range r.entries() {
			e.At, _ = time.Parse(time.RFC3339, r.Timestamp) // Without a time it is still an entry.
			e.Replayed = true
			add(e)
		}
	}
	return nil
}

func (r record) entries() []events.Entry {
	switch r.Type {
	case "compaction":
		return []events.Entry{{Kind: events.EntryCompaction, Status: events.EntrySucceeded, Text: r.Summary}}
	case "custom_message":
		return Message{Role: "custom", Content: r.Content, Display: r.Display}.Entries()
	case "message":
		entries := r.Message.Entries()
		if r.Message.StopReason == "error" {
			entries = append(entries, events.Entry{Kind: events.EntryNotice, Status: events.EntryFailed, Text: r.Message.ErrorMessage})
		}
		return entries
	}
	return nil
}
