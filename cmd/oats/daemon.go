package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/oklog/run"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"

	"oats.example/oats/internal/bus"
	"oats.example/oats/internal/cli"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/fleet"
	"oats.example/oats/services/lifecycle"
	"oats.example/oats/services/operations"
	"oats.example/oats/services/scheduler"
	"oats.example/oats/services/sessions"
)

// registration puts a service's handlers on its place on the bus.
func registration(name string) func(context.Context, *service.Service) error {
	return map[string]func(context.Context, *service.Service) error{
		events.Resolver: registerResolver, events.Lifecycle: lifecycle.Register, events.Sessions: sessions.Register,
		events.Scheduler: scheduler.Register, events.Operations: operations.Register,
	}[name]
}

// daemon is the bus, some services, or both.
type daemon struct {
	cli.DaemonOptions
	dir     statedir.Dir
	program string
	log     *zap.Logger
	// locks are held until the process ends.
	locks []*flock.Flock
	// bus is nil if another process hosts it.
	bus      *bus.Bus
	services []*service.Service
	// stop begins an orderly exit.
	stop func()
}

func runDaemon(ctx context.Context, program string, o cli.DaemonOptions) error {
	dir, err := statedir.Find("")
	if err != nil {
		return err
	}
	// The heap is small, so the default would collect during nearly every spawn.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(100 << 20)
	d := &daemon{DaemonOptions: o, dir: dir, program: program}
	ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	// The services outlive the signal: they finish what is in flight.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	err = d.start(life)
	if o.OnDemand {
		// The client that started us may be gone, which must not end us.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		_ = json.NewEncoder(os.Stdout).Encode(d.report(err))
	}
	if err != nil {
		return err
	}
	var group run.Group
	for _, s := range d.services {
		group.Add(func() error { return s.Run(life) }, func(error) { end() })
	}
	group.Add(func() error { return d.supervise(ctx, life) }, func(error) { d.stop() })
	if d.bus != nil {
		group.Add(func() error { return d.watchStore(life) }, func(error) { end() })
	}
	// An exit that leaves the socket is taken for a crash, so waiting clients start a new daemon.
	if err = group.Run(); errors.Is(err, errStoreFailed) {
		d.log.Error("stopped", zap.Error(err))
		return err
	} else if d.bus != nil {
		err = errors.Join(err, d.bus.Unlisten())
	}
	// Closing the bus under a command would make it fail, and undo what a restart can finish.
	if d.bus != nil && !d.busy() {
		err = errors.Join(err, d.bus.Close())
	}
	d.log.Info("stopped", zap.Error(err))
	return err
}

// report says to the client that started us how that went.
func (d *daemon) report(err error) *events.Error {
	e := events.Classify(err, events.CodeDaemon)
	if e != nil && e.Remedy == "" {
		e.Message = "the daemon cannot start: " + e.Message
		e.Remedy = "see that " + string(d.dir) + " has room and is yours; a command that was stored is settled once the daemon starts"
	}
	return e
}

func (d *daemon) start(ctx context.Context) error {
	if err := d.dir.Create(); err != nil {
		return err
	}
	d.log = d.openLog()
	options := client.Options{StateDir: string(d.dir), NoStart: true, Patience: time.Minute}
	if err := d.hostOrJoin(ctx); err != nil {
		return err
	} else if d.bus != nil {
		options.InProcess = d.bus
	}
	for _, name := range events.Services() {
		if len(d.Only) > 0 && !slices.Contains(d.Only, name) {
			continue
		}
		// A service that runs in a process of its own is left to that.
		if locked, err := d.lock(name); err != nil {
			return err
		} else if !locked && len(d.Only) > 0 {
			return events.Errorf(events.CodeDaemon, "the %s service is running already", name).WithRemedy("stop it first; `oats daemon stop` stops the usual daemon")
		} else if !locked {
			continue
		}
		if err := d.startService(ctx, name, options, registration(name)); err != nil {
			return err
		}
	}
	if d.bus == nil {
		return nil
	}
	if err := d.startService(ctx, events.Daemon, options, d.registerHost); err != nil {
		return err
	}
	return d.listen()
}

// registerHost adds what belongs to the one process that hosts the bus.
func (d *daemon) registerHost(ctx context.Context, s *service.Service) error {
	d.registerControl(s)
	return fleet.Register(ctx, s, d.bus.KeepPath)
}

func (d *daemon) startService(ctx context.Context, name string, o client.Options, register func(context.Context, *service.Service) error) error {
	c, err := client.Open(o)
	if err != nil {
		return err
	}
	s := service.New(name, c, d.dir, d.log, d.program)
	s.AtBoundary = crashPoint()
	d.services = append(d.services, s)
	if err := register(ctx, s); err != nil {
		return err
	}
	return s.Listen(ctx)
}

func (d *daemon) lock(role string) (bool, error) {
	lock := flock.New(d.dir.Lock(role))
	locked, err := lock.TryLock()
	if locked {
		d.locks = append(d.locks, lock)
	}
	return locked, err
}

// hostOrJoin opens the bus if no other process has it. It waits for one that is starting or exiting.
func (d *daemon) hostOrJoin(ctx context.Context) error {
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(2 * time.Millisecond) {
		if locked, err := d.lock(statedir.BusRole); err != nil {
			return err
		} else if locked {
			d.bus, err = bus.Start(ctx, d.dir, d.log)
			return err
		}
		if status, _ := client.DaemonStatus(string(d.dir)); !status.Running {
			continue
		} else if len(d.Only) == 0 || slices.Contains(d.Only, cli.BusOnly) {
			return events.Errorf(events.CodeDaemon, "a daemon is running already, as process %d", *status.PID).WithRemedy("stop it with `oats daemon stop`")
		}
		return nil
	}
	return events.Errorf(events.CodeDaemon, "another daemon holds %s and does not answer", d.dir.Lock(statedir.BusRole)).
		WithRemedy("end the process that %s names", d.dir.Daemon())
}

// openLog gives the file to the daemon that clients start, and to a whole one
// in the foreground. Separate services would rotate it under each other.
func (d *daemon) openLog() *zap.Logger {
	var sinks []zapcore.WriteSyncer
	if len(d.Only) == 0 {
		sinks = append(sinks, zapcore.AddSync(&lumberjack.Logger{Filename: d.dir.Log(), MaxSize: 4, MaxBackups: 1}))
	}
	if !d.OnDemand {
		sinks = append(sinks, zapcore.Lock(os.Stderr))
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.NewMultiWriteSyncer(sinks...), zap.InfoLevel))
}
