// Package holder is the pty backend. One small process for each session owns
// the terminal and the harness, and outlives the daemon.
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
	"path/filepath"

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

func (d Dir) socket() string { return d.File("sock") }
func (d Dir) record() string { return d.File("session.json") }

// Record is a session as the holder stores it: before the launch, and after the exit.
type Record struct {
	Ref     events.Ref     `json:"ref"`
	Session events.Session `json:"session"`
	// Mark is the value of the session's mark in its processes' environments.
	Mark string `json:"mark"`
	// Swept is set once no process of the session is left.
	Swept bool `json:"swept,omitempty"`
}

// Load reads the record.
func (d Dir) Load() (Record, error) { return stored.Load[Record](d.record()) }

// Save writes the record. Only the holder may, or the daemon once that is gone.
func (d Dir) Save(r Record) error { return stored.Save(d.record(), r) }

// Launch is a harness to start.
type Launch struct {
	Record
	Argv []string `json:"argv"`
	Env  []string `json:"env"`
}

// request is a line to a holder.
type request struct {
	// Launch may come only first, and only on the first connection.
	Launch *Launch `json:"launch,omitempty"`
	Stop   bool    `json:"stop,omitempty"`
	// Await asks for a report once the output has grown past this offset.
	Await *int64 `json:"await,omitempty"`
}

// Report is a line from a holder. One comes on connecting, and one with each change.
type Report struct {
	Protocol int `json:"protocol"`
	Record
	// Env is the harness's environment, which only the holder's memory keeps.
	Env []string `json:"env,omitempty"`
	// Failure says why a launch or a stop did not work.
	Failure string `json:"failure,omitempty"`
}
