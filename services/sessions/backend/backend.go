// Package backend says what a session backend does: it gives a session a pane
// in a terminal multiplexer, where that program's own clients can use it.
//
// The harness runs under a holder on every backend, so launching, exits,
// control and recovery are the same on all. The pane runs a program that joins
// it to that holder, and closes when the harness exits. So a pane that a crash
// leaves without a launch goes away by itself.
package backend

import (
	"context"

	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

// Backend opens panes.
type Backend interface {
	// Check says why Open would fail, as far as that is known without starting anything.
	Check(Request) error
	Open(context.Context, Request) (events.Pane, error)
}

// Request describes a pane.
type Request struct {
	events.Ref
	// Execution is unique to the launch.
	Execution string
	// Argv is what the pane runs.
	Argv []string
	// Env is for a server that has to be started. It has the caller's PATH, and no secret.
	Env environ.Env
}

// None is the pty backend, whose sessions have no pane.
type None struct{}

// Check finds nothing wrong.
func (None) Check(Request) error { return nil }

// Open opens nothing.
func (None) Open(context.Context, Request) (events.Pane, error) { return events.Pane{}, nil }
