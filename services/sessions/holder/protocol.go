// Package holder is the one small process that, for each session on every
// backend, owns the terminal, the harness and the screen, decides who has
// control, and outlives the daemon.
//
// A holder keeps its files in one directory, which it locks, and speaks lines
// of JSON on a socket there. The daemon takes the lock, opens the socket and
// connects before it starts the holder. So after any crash of the daemon:
//
//   - nobody answers and there is no record: nothing was launched;
//   - a holder answers: it says whether it launched, once it knows;
//   - nobody answers and there is a record: the session has ended.
package holder

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// protocol is the version of the messages. A daemon must go on speaking every
// version that a released holder does.
const protocol = 1

// Dir is a session's directory.
type Dir string

// File names a file in the directory.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

// Socket is where the holder listens.
func (d Dir) Socket() string { return d.File("sock") }

func (d Dir) record() string { return d.File("session.json") }

// Clear removes all files but those named, once the holder is gone. The record goes
// first, so that what a crash leaves is not taken for a session.
func (d Dir) Clear(keep ...string) error {
	entries, err := os.ReadDir(string(d))
	if err := errors.Join(err, files.Remove(d.record())); err != nil && !files.Missing(err) {
		return err
	}
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			if err := files.Remove(d.File(entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Record is a session as the holder stores it: before the launch, and after the exit.
type Record struct {
	Ref     events.Ref     `json:"ref"`
	Session events.Session `json:"session"`
	Backend string         `json:"backend,omitempty"`
	// Mark is the value of the session's mark in its processes' environments.
	Mark string `json:"mark"`
	// Swept is set once no process of the session is left.
	Swept bool `json:"swept,omitempty"`
	// Changes counts those of the state while it ran, and Compactions those of the conversation.
	Changes     int `json:"changes,omitempty"`
	Compactions int `json:"compactions,omitempty"`
	// Taken lists the latest messages that the harness has taken in.
	Taken []string `json:"taken,omitempty"`
	// Lost lists those that it got and never will. Only a driver knows of any.
	Lost []string `json:"lost,omitempty"`
	Driven
	// Refusal says why a driver gave up before it had sent any prompt.
	Refusal *events.Error `json:"refusal,omitempty"`
}

// Execution identifies the launch.
func (r Record) Execution() string { return events.Execution(r.Ref.Home, r.Session.ID) }

// Load reads the record.
func (d Dir) Load() (Record, error) { return stored.Load[Record](d.record()) }

// Save writes the record. Only the holder may, or the daemon once that is gone.
func (d Dir) Save(r Record) error { return stored.Save(d.record(), r) }

// Launch is a harness to start.
type Launch struct {
	Record
	Argv    []string `json:"argv"`
	Env     []string `json:"env"`
	Runtime string   `json:"runtime,omitempty"`
	// Opening says that Argv has a prompt. Silence is the reason to show until the first signal.
	Opening bool    `json:"opening,omitempty"`
	Silence string  `json:"silence,omitempty"`
	History History `json:"history,omitzero"`
	// Drive is set when Argv is a driver, which asks for this.
	Drive json.RawMessage `json:"drive,omitempty"`
}

// request is a line to a holder. The first on a connection says what that is for.
type request struct {
	// Launch may come only first, and only on the first connection. Reports follow.
	Launch *Launch `json:"launch,omitempty"`
	// Follow asks for a report now, and one with each change.
	Follow bool `json:"follow,omitempty"`
	// Stop may come at any time after one of those.
	Stop bool `json:"stop,omitempty"`

	// Each of the rest gets one reply. Execution, if set, must be the holder's.
	Execution string `json:"execution,omitempty"`
	// Await holds the reply until the output has grown past this offset, or has ended.
	Await   *int64       `json:"await,omitempty"`
	Paste   *Paste       `json:"paste,omitempty"`
	Declare *Declaration `json:"declare,omitempty"`
	Deliver *Message     `json:"deliver,omitempty"`
	// Interrupt is the id of the command.
	Interrupt string `json:"interrupt,omitempty"`
	// Hook is the input of one of the harness's hooks.
	Hook json.RawMessage `json:"hook,omitempty"`
	// Bridge gets no reply: the connection then carries signals one way and orders the other.
	Bridge bool `json:"bridge,omitempty"`
	// Drive is the same for a driver, which first gets its configuration and then sends [News].
	Drive  bool       `json:"drive,omitempty"`
	Direct *Directive `json:"direct,omitempty"`
	// View makes the connection carry frames after the reply.
	View *events.Viewer `json:"view,omitempty"`
}

// viewPane is the mode of a backend's pane. It has input and size while nobody
// has control, and the session ends with it.
const viewPane events.ViewMode = "pane"

// Paste is text to submit. A repeat with the same ID types nothing.
type Paste struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	Take bool   `json:"take,omitempty"`
}

// Reply is the state of the session after a request.
type Reply struct {
	Error    *events.Error   `json:"error,omitempty"`
	Session  events.Session  `json:"session"`
	Terminal events.Terminal `json:"terminal"`
	// Offset is how far the output had come when a view began.
	Offset int64 `json:"offset"`
	// Held says why a message or an interrupt was not passed on. Confirms says that the harness reports what it takes in.
	Held     string  `json:"held,omitempty"`
	Confirms bool    `json:"confirms,omitempty"`
	Outcome  Outcome `json:"outcome,omitzero"`
}

// Report is a line from a holder to those who follow it.
type Report struct {
	Protocol int `json:"protocol"`
	Record
	Controller *events.Controller `json:"controller,omitempty"`
	// Hold says why no message can be handed over now. Busy says that one would have to steer.
	Hold string `json:"hold,omitempty"`
	Busy bool   `json:"busy,omitempty"`
	// Env is the harness's environment, which only the holder's memory keeps.
	Env []string `json:"env,omitempty"`
	// Failure says why a launch or a stop did not work.
	Failure string `json:"failure,omitempty"`
}
