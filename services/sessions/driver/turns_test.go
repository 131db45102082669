package driver

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"oats.example/oats/internal/timeline"
	"oats.example/oats/services/sessions/holder"
	"oats.example/oats/services/sessions/rpc"
)

// deaf is a stand-in for a holder.
type deaf struct{ link }

func (deaf) Tell(holder.News) error { return nil }

// prompted returns a driver that has sent a prompt to a stand-in for a harness, which says nothing by itself.
func prompted(t *testing.T) (*driver, *process) {
	t.Helper()
	p := &process{input: make(chan rpc.Command, 16), waiting: map[string]chan rpc.Frame{}}
	p.Context, p.fail = context.WithCancelCause(t.Context())
	entries, err := timeline.Open(filepath.Join(t.TempDir(), "timeline"), 0, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = entries.Close() })
	d := &driver{link: deaf{}, console: &console{out: io.Discard}, timeline: entries, harness: p, ready: true, started: true}
	d.do(func() { d.prompt("Hello.") })
	return d, p
}

// failsAfter wants a harness to live for most of a time, and to have been failed at its end.
func failsAfter(t *testing.T, p *process, limit time.Duration, reason string) {
	t.Helper()
	if time.Sleep(limit - time.Second); p.Err() != nil {
		t.Fatalf("it was failed early: %v", context.Cause(p))
	}
	time.Sleep(2 * time.Second)
	if cause := context.Cause(p); cause == nil || !strings.Contains(cause.Error(), reason) {
		t.Fatalf("it was failed with %v", cause)
	}
}

func TestAHarnessThatIgnoresAnInterruptFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, p := prompted(t)
		d.hear(p, rpc.Frame{Type: "agent_start"})
		time.Sleep(time.Hour) // A run may take any time.
		d.interrupt()
		failsAfter(t, p, patience, "did not answer abort")
	})
}

func TestAHarnessThatNeverBeginsARunFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, p := prompted(t)
		d.hear(p, rpc.Frame{Type: "extension_ui_request", ID: "1", Method: "confirm", Title: "Go on?"})
		time.Sleep(time.Hour) // So may an answer.
		d.typed("y")
		failsAfter(t, p, runLimit, "did nothing with the prompt")
	})
}
