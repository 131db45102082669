package holder

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"golang.org/x/term"

	"oats.example/oats/internal/screen"
	"oats.example/oats/pkg/events"
)

// PaneCommand is the hidden subcommand of oats that runs [Pane].
const PaneCommand = "hold-pane"

// Pane runs in a backend's pane, and makes that the terminal of one execution.
// It talks to the holder itself, and so needs no daemon. It ends with the harness.
func Pane(dir Dir, execution string) error {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	if _, err := term.MakeRaw(int(os.Stdin.Fd())); err != nil {
		return err
	}
	// The reply comes once the holder has launched.
	c, history, err := Watch(dir, execution, events.Viewer{ID: events.NewID(), Mode: viewPane, Size: screen.SizeOf(os.Stdout), History: true})
	if err != nil {
		return err
	}
	go func() {
		for range resized {
			size, _ := json.Marshal(screen.SizeOf(os.Stdout))
			_ = c.WriteFrame(events.TopicSize, size) // The loop below sees the end.
		}
	}()
	go func() {
		defer c.Close()
		for keys := make([]byte, 4<<10); ; {
			n, err := os.Stdin.Read(keys)
			if errors.Join(err, c.WriteFrame(events.TopicKeys, keys[:n])) != nil {
				return
			}
		}
	}()
	runtime.GOMAXPROCS(1)
	debug.FreeOSMemory()
	for topic, data := events.TopicOutput, history; err == nil; topic, data, err = c.ReadFrame() {
		var status events.ViewStatus
		if topic == events.TopicOutput {
			_, _ = os.Stdout.Write(data) // A pane that is gone ends its input too.
		} else if json.Unmarshal(data, &status) == nil && status.Refused != nil {
			_, _ = os.Stdout.WriteString("\a")
		}
	}
	return nil
}
