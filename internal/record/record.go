// Package record keeps the turn record: a private, append-only copy of the
// transcripts that harnesses wrote for instances, with secrets masked. Each line of a
// transcript is one turn, named by its content. The record outlives homes and transcripts.
package record

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// CodeUnknownTurn is for a thread or a turn that the record lacks.
const CodeUnknownTurn events.Code = "E_TURN_UNKNOWN"

// Store is a record on disk.
type Store struct{ Root, Owner string }

// Turn is one line of a transcript.
type Turn struct {
	ID     string `json:"id"`
	Thread string `json:"thread,omitempty"`
	Time   string `json:"ts"`
	// Role and Text are what is said in it, if anything. Bytes is the size of Text.
	Role  string `json:"role,omitempty"`
	Text  string `json:"text,omitempty"`
	Bytes int    `json:"bytes"`
	// Line is the transcript's own, but for secrets.
	Line json.RawMessage `json:"line,omitempty"`
}

const journalFile = "journal.jsonl"

// scan passes each whole line on, and returns their length. A last line with no end may still be being written.
func scan(path string, visit func(line []byte) error) (size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for reader := bufio.NewReader(f); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return size, err
		}
		size += int64(len(line))
		if err := visit(line); err != nil {
			return size, err
		}
	}
}

// readJournal passes over a damaged line: the next capture adds that turn again.
func readJournal(path string) (turns []Turn, size int64, err error) {
	size, err = scan(path, func(line []byte) error {
		turn, err := stored.Decode[Turn](path, line)
		if errors.Is(err, events.CodeNewerFormat) {
			return err
		} else if err == nil {
			turns = append(turns, turn)
		}
		return nil
	})
	if files.Missing(err) {
		err = nil
	}
	return turns, size, err
}

// streamOf returns the part of a stream's name that follows its owner.
func streamOf(thread string) string { return "~" + strings.Replace(thread, ":session:", ".", 1) }

// turns returns those of a thread or, with none, of the whole record.
func (s Store) turns(thread string, keep func(Turn) bool) (all []Turn, err error) {
	streams, _ := files.Subdirs(filepath.Join(s.Root, "streams")) // There are none before the first capture.
	known := thread == ""
	for _, stream := range streams {
		if thread == "" || strings.HasSuffix(stream, streamOf(thread)) {
			turns, _, unread := readJournal(filepath.Join(s.Root, "streams", stream, journalFile))
			all, err, known = append(all, slices.DeleteFunc(turns, func(t Turn) bool { return !keep(t) })...), errors.Join(err, unread), true
		}
	}
	if !known {
		return nil, events.Errorf(CodeUnknownTurn, "the record has no thread %q", thread).WithRemedy("`oats capture --home HOME` lists an instance's threads")
	}
	return all, err
}

// Query selects turns. After is exclusive and Until inclusive; a Limit of 0 is none.
type Query struct {
	Thread, After, Until string
	// Words must all be in a turn's text, in any case. Show is the id of the one turn to take.
	Words   []string
	Show    string
	Limit   int
	IDsOnly bool
}

// Page is the answer to a [Query]. From and To are positions among Total turns, and Remaining counts those that Limit cut.
type Page struct {
	Thread    string `json:"thread,omitempty"`
	Total     int    `json:"total"`
	From      int    `json:"from"`
	To        int    `json:"to"`
	Remaining int    `json:"remaining"`
	Turns     []Turn `json:"turns"`
}

// Recall reads or searches the record.
func (s Store) Recall(q Query) (Page, error) {
	turns, err := s.turns(q.Thread, func(t Turn) bool {
		text := strings.ToLower(t.Text)
		return (q.Show == "" || t.ID == q.Show) && !slices.ContainsFunc(q.Words, func(word string) bool { return !strings.Contains(text, strings.ToLower(word)) })
	})
	page := Page{Thread: q.Thread, Total: len(turns), To: len(turns)}
	past := func(flag, id string, otherwise int) int {
		at := slices.IndexFunc(turns, func(t Turn) bool { return t.ID == id })
		if id == "" {
			return otherwise
		} else if at < 0 && err == nil {
			err = events.Errorf(CodeUnknownTurn, "--%s: no turn %s", flag, id).WithRemedy("--ids-only lists the turns of a thread")
		}
		return at + 1
	}
	past("show", q.Show, 0)
	page.From = past("after", q.After, 0)
	end := max(page.From, past("until", q.Until, len(turns)))
	if page.To = end; q.Limit > 0 {
		page.To = min(end, page.From+q.Limit)
	}
	page.Remaining, page.Turns = end-page.To, append([]Turn{}, turns[page.From:page.To]...)
	for i, t := range page.Turns {
		if q.IDsOnly {
			page.Turns[i] = Turn{ID: t.ID, Time: t.Time, Bytes: t.Bytes}
		} else if q.Show == "" {
			page.Turns[i].Line = nil
		}
	}
	return page, err
}
