package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// journal is the file of one command in flight: a line for each state that it
// has reached. It does not depend on the bus store.
type journal struct {
	mu   sync.Mutex
	path string
	// size is the length of its whole lines. A failed write is overwritten by the next.
	size int64
}

// entry is a line of a journal. Only the first has the command.
type entry struct {
	Name    string          `json:"name,omitempty"`
	Command *events.Message `json:"command,omitempty"`
	Started time.Time       `json:"started,omitzero"`
	Steps   []events.Step   `json:"steps,omitempty"`
	State   json.RawMessage `json:"state"`
}

const journalSuffix = ".jsonl"

// Journal writes the command's state to the disk. It must come before each
// effect that [Handler.Recover] has to know of.
func (c *Call) Journal(state any) error {
	j := &c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	c.mu.Lock()
	e := entry{Steps: slices.Clone(c.steps)}
	c.mu.Unlock()
	if j.size == 0 {
		j.path = filepath.Join(c.service.Dir.Journal(c.service.Name), events.Key(c.ID)+journalSuffix)
		e.Name, e.Command, e.Started = c.name, &c.message, c.started
	}
	var err error
	if e.State, err = json.Marshal(state); err == nil {
		err = j.append(e)
	}
	if err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

func (j *journal) append(e entry) error {
	line, err := stored.Encode(e)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(line, j.size)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil && j.size == 0 {
		err = files.Sync(filepath.Dir(j.path))
	}
	if err == nil {
		j.size += int64(len(line))
	}
	return err
}

func (j *journal) remove() error {
	if j.path == "" {
		return nil
	}
	return files.Remove(j.path)
}

// readJournal merges the command of the first line with the state of the
// last. A line that a crash cut short was never relied on, and is ignored.
func readJournal(path string) (merged entry, size int64, err error) {
	raw, err := os.ReadFile(path)
	for line := range bytes.Lines(raw) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		e, err := stored.Decode[entry](path, line)
		if err != nil {
			return merged, size, err
		}
		if size == 0 {
			merged = e
		}
		merged.Steps, merged.State = e.Steps, e.State
		size += int64(len(line))
	}
	return merged, size, err
}

// recoverAll queues the recovery of each journal, and carries on past a broken one.
func (s *Service) recoverAll(ctx context.Context) error {
	entries, err := os.ReadDir(s.Dir.Journal(s.Name))
	for _, file := range entries {
		path := filepath.Join(s.Dir.Journal(s.Name), file.Name())
		if filepath.Ext(path) != journalSuffix {
			continue
		}
		if err := s.recoverOne(ctx, path); errors.Is(err, events.CodeNewerFormat) {
			return err
		} else if err != nil {
			s.Log.Error("setting a journal aside", zap.String("path", path), zap.Error(errors.Join(err, os.Rename(path, path+".damaged"))))
		}
	}
	return err
}

func (s *Service) recoverOne(ctx context.Context, path string) (err error) {
	defer s.contain(&err)
	e, size, err := readJournal(path)
	if err != nil {
		return err
	} else if size == 0 {
		return files.Remove(path)
	}
	call := s.newCall(e.Name, *e.Command)
	call.recovered, call.fromBefore, call.started, call.steps = true, true, e.Started, e.Steps
	call.journal.path, call.journal.size = path, size
	j := s.decode(e.Name, *e.Command, nil)
	if j.recover == nil {
		return fmt.Errorf("command %q cannot be read", e.Name)
	}
	finish, err := j.recover(call, e.State)
	if err != nil {
		return err
	}
	j.run = func(ctx context.Context, call *Call) (any, error) {
		// Hooks and git may have outlived the crash. The step records one that will not die.
		_ = call.Step("end leftover processes", call.EndSubprocesses)
		return finish(ctx)
	}
	s.enqueue(ctx, call, j, func() {})
	return nil
}

// EndSubprocesses kills whatever still runs with the mark of [Call.ForSubprocess].
func (c *Call) EndSubprocesses() error { return proc.EndMarked(environ.RunMark, c.mark()) }
