package client_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/bus"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// The bus is real, and the services are stand-ins for a restart that outlasts the wait.
func TestAWaitGetsNoMoreTimeAfterARestartHasUsedItUp(t *testing.T) {
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	dir := statedir.Dir(t.TempDir())
	must(os.WriteFile(dir.Reserve(), nil, 0o600))
	b, err := bus.Start(t.Context(), dir, zap.NewNop())
	must(err)
	c, err := client.Open(client.Options{StateDir: string(dir), InProcess: b})
	must(err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		running.Wait()
		c.Close()
		must(b.Close())
	})

	ref := events.Ref{Instance: "dev", Home: "/dev", Workspace: "/"}
	sessions, lifecycle := service.New(events.Sessions, c, dir, zap.NewNop(), ""), service.New(events.Lifecycle, c, dir, zap.NewNop(), "")
	service.Answer(sessions, events.InspectSession, func(ctx context.Context, _ *service.Call, _ events.SessionTarget) (events.SessionInfo, error) {
		// Only a wait that goes on past its time would read this.
		later := events.SessionChanged{Ref: ref, Session: events.Session{State: events.StateWorking, Running: true}}
		err := sessions.Emit(ctx, service.Emission{ID: events.NewID(), Fact: later})
		return events.SessionInfo{Ref: ref, Session: events.Session{State: events.StateStopped, Requested: true}}, err
	})
	service.Answer(lifecycle, events.Settled, func(context.Context, *service.Call, events.Target) (events.None, error) {
		<-t.Context().Done()
		return events.None{}, nil
	})
	for _, s := range []*service.Service{sessions, lifecycle} {
		must(s.Listen(t.Context()))
		running.Go(func() { _ = s.Run(t.Context()) })
	}

	target := events.SessionTarget{Target: events.Target{Home: ref.Home}}
	if info, err := c.AwaitState(client.WaitAtMost(t.Context(), 200*time.Millisecond), target, events.StateWorking); !errors.Is(err, events.CodeTimeout) {
		t.Errorf("the wait ended as %s, with %v", info.State, err)
	}
}
