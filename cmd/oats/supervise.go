package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
)

const (
	// idleLimit is how long a daemon that a client started stays with nothing to do.
	idleLimit = 10 * time.Minute
	// drainLimit is how long an exit waits for commands. Their journals cover the rest.
	drainLimit = 10 * time.Second
)

// registerControl answers the requests that are for the host of the bus.
func (d *daemon) registerControl(s *service.Service) {
	service.Answer(s, events.IssueBusURL, func(ctx context.Context, call *service.Call, req events.BusURLRequest) (events.BusURL, error) {
		switch {
		case req.Revoke:
			return events.BusURL{Host: d.bus.Host()}, d.bus.RevokeURLs()
		case req.Observer:
			return d.bus.IssueURL(statedir.Observer, "")
		}
		return d.bus.IssueURL(statedir.Operator, call.CallerEnv(ctx).Get("PATH"))
	})
	service.Answer(s, events.DescribeDaemon, d.describe)
	service.Answer(s, events.StopDaemon, func(ctx context.Context, _ *service.Call, req events.StopDaemonRequest) (events.StopDaemonResult, error) {
		if req.IfIdle && d.inFlight(ctx) {
			return events.StopDaemonResult{}, nil
		}
		d.stop()
		return events.StopDaemonResult{Stopping: true}, nil
	})
}

// listen comes last, so that a client which gets through finds every service there.
func (d *daemon) listen() error {
	self := statedir.Daemon{PID: os.Getpid(), Version: version.Version, Executable: d.program, OnDemand: d.OnDemand}
	if err := stored.Save(d.dir.Daemon(), self); err != nil {
		return err
	}
	d.log.Info("started", zap.Int("pid", self.PID), zap.String("version", self.Version))
	return d.bus.Listen()
}

var errStoreFailed = errors.New("the bus store takes no more writes")

func (d *daemon) watchStore(ctx context.Context) error {
	select {
	case <-d.bus.Failed():
		return errStoreFailed
	case <-ctx.Done():
		return nil
	}
}

func (d *daemon) busy() bool { return slices.ContainsFunc(d.services, (*service.Service).Busy) }

// inFlight also counts the commands that wait in the queue, or that other processes work on.
func (d *daemon) inFlight(ctx context.Context) bool {
	if d.busy() || d.bus == nil {
		return d.busy()
	}
	queue, err := d.services[0].Client.JetStream().Stream(ctx, events.CommandStream)
	return err == nil && queue.CachedInfo().State.Msgs > 0
}

func (d *daemon) idle(ctx context.Context) bool {
	awake := func(s *service.Service) bool { return s.KeepAwake != nil && s.KeepAwake() }
	return d.OnDemand && !d.bus.InUse() && !slices.ContainsFunc(d.services, awake) && !d.inFlight(ctx)
}

// supervise returns when the daemon should exit and has finished what it can.
// Commands are still taken meanwhile, since a hook may be waiting for one.
func (d *daemon) supervise(ctx, life context.Context) error {
	const every = 5 * time.Second
	gone := func() bool { return d.bus != nil && !files.Exists(d.dir.Socket()) }
	service.AwaitQuiet(ctx, every, idleLimit, gone, func() bool { return d.idle(life) })
	for start := time.Now(); life.Err() == nil && !gone() && d.inFlight(life) && time.Since(start) < drainLimit; {
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}
