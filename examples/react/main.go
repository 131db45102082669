// Command react prints a line for each instance that is spawned, commits or is
// retired. The bus keeps its place, so it misses nothing while it is down.
//
//	go run ./examples/react                  # through the daemon's socket
//	go run ./examples/react "$(oats bus url)"
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := connect()
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Subscribe(ctx, "example-react", "oats.instance", react); ctx.Err() == nil {
		return err
	}
	return nil
}

func connect() (*client.Client, error) {
	if len(os.Args) > 1 {
		return client.Connect(os.Args[1])
	}
	return client.Open(client.Options{})
}

// react is done with an event when it returns nil. After an error, the next run gets that event again.
func react(m events.Message) error {
	switch m.Type() {
	case events.TypeSpawned:
		e, err := events.Data[events.Spawned](m)
		fmt.Printf("%s started on %s\n", e.Instance, e.Runtime)
		return err
	case events.TypeCommitted:
		e, err := events.Data[events.Committed](m)
		fmt.Printf("%s committed %.8s %q\n", e.Instance, e.Commit, e.Summary)
		return err
	case events.TypeRetired:
		e, err := events.Data[events.Retired](m)
		fmt.Printf("%s retired; unsaved work: %t\n", e.Instance, e.WorkRecovery != nil)
		return err
	}
	return nil
}
