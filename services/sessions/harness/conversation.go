package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"oats.example/oats/internal/files"
)

// Conversation is a harness's own session.
type Conversation struct {
	ID string `json:"id"`
	// Transcript is where the harness keeps it, from the first prompt on.
	Transcript string `json:"transcript"`
}

// Check returns why it cannot be resumed. A harness would pass over damage, or begin anew, without a word.
func (c Conversation) Check() error { return c.check("") }

// CheckCopy is Check for an import that goes on in a copy, which leaves out a byte order mark.
func (c Conversation) CheckCopy() error { return c.check(byteOrderMark) }

const byteOrderMark = "\ufeff"

func (c Conversation) check(ignored string) error {
	if !files.IsFile(c.Transcript) {
		return fmt.Errorf("its transcript %s is missing", c.Transcript)
	}
	f, err := os.Open(c.Transcript)
	if err != nil {
		return err
	}
	defer f.Close()
	// A line that a kill cut short stays in the file, and the next launch writes on after it.
	named, records, reader := false, 0, bufio.NewReader(f)
	// A record whose parent is in no readable line cuts off all that came before it.
	seen, unreadable := map[string]bool{"": true}, 0
	for n := 1; ; n++ {
		line, err := reader.ReadBytes('\n')
		if n == 1 {
			line = bytes.TrimPrefix(line, []byte(ignored))
		}
		if line = bytes.TrimSpace(line); json.Valid(line) {
			named, records = named || bytes.Contains(line, []byte(c.ID)), records+1
			var record struct{ ID, ParentID, UUID, ParentUUID string }
			_ = json.Unmarshal(line, &record) // Codex has none of these.
			if seen[record.ID+record.UUID] = true; unreadable > 0 && !seen[record.ParentID+record.ParentUUID] {
				return fmt.Errorf("its transcript %s is damaged at line %d", c.Transcript, unreadable)
			}
		} else if err == nil && len(line) > 0 && line[0] != '{' {
			return fmt.Errorf("its transcript %s is damaged at line %d", c.Transcript, n)
		} else if len(line) > 0 {
			unreadable = n
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case !named || records < 2:
			return fmt.Errorf("its transcript %s does not hold the conversation %s", c.Transcript, c.ID)
		default:
			return nil
		}
	}
}
