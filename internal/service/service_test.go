package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"oats.example/oats/internal/bus"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

type task struct {
	Key string `json:"key"`
	N   int    `json:"n"`
}

var work = events.Command[task, int]{Service: events.Scheduler, Name: "work"}

// serve runs one command, keyed by task.Key, on a real bus.
func serve(t *testing.T, run func(context.Context, *Call, task) (int, error)) *client.Client {
	dir := statedir.Dir(t.TempDir())
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.WriteFile(dir.Reserve(), nil, 0o600))
	b, err := bus.Start(t.Context(), dir, zap.NewNop())
	must(err)
	c, err := client.Open(client.Options{StateDir: string(dir), InProcess: b})
	must(err)
	s := New(work.Service, c, dir, zap.NewNop(), "")
	Handle(s, work, Handler[task, int]{Run: run, Key: func(req task) string { return req.Key }})
	Answer(s, events.Query[task, int](work), func(_ context.Context, _ *Call, req task) (int, error) { return req.N, nil })
	must(s.Listen(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { _ = s.Run(t.Context()) })
	t.Cleanup(func() {
		for running.Wait(); s.Busy(); {
			time.Sleep(time.Millisecond)
		}
		c.Close()
		must(b.Close())
	})
	return c
}

func TestCommandsWithOneKeyRunOnceAndInOrder(t *testing.T) {
	var mu sync.Mutex
	ran := map[string][]int{}
	c := serve(t, func(_ context.Context, _ *Call, req task) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		ran[req.Key] = append(ran[req.Key], req.N)
		return req.N, nil
	})
	round := 0
	rapid.Check(t, func(t *rapid.T) {
		round++
		want, sent := map[string][]int{}, map[string]task{}
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 12).Draw(t, "commands, with repeats") {
			req, id := task{Key: fmt.Sprint(round, "/", n%3), N: n}, fmt.Sprint(round, "/", n)
			if err := c.Send(t.Context(), events.Route(work), req, client.WithID(id)); err != nil {
				t.Fatal(err)
			}
			if _, repeat := sent[id]; !repeat {
				want[req.Key], sent[id] = append(want[req.Key], n), req
			}
		}
		for id, req := range sent {
			if n, err := client.Do(t.Context(), c, work, req, client.WithID(id)); n != req.N || err != nil {
				t.Fatalf("%s answered %d, %v", id, n, err)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		for key := range want {
			if !slices.Equal(ran[key], want[key]) {
				t.Fatalf("%s ran %v, want %v", key, ran[key], want[key])
			}
		}
	})
}

func TestSlotsAreBoundedAndQueriesNeverQueue(t *testing.T) {
	var running atomic.Int32
	full, stepAside, finish := make(chan struct{}), make(chan struct{}), make(chan struct{})
	c := serve(t, func(_ context.Context, call *Call, req task) (int, error) {
		if req.N == slots {
			select {
			case <-stepAside:
				return req.N, nil
			default:
				return 0, errors.New("it ran without a slot")
			}
		}
		if running.Add(1) == slots {
			close(full)
		}
		<-stepAside
		call.StepAside()
		<-finish
		return 0, nil
	})
	defer close(finish)
	for n := range slots {
		if err := c.Send(t.Context(), events.Route(work), task{Key: fmt.Sprint(n), N: n}); err != nil {
			t.Fatal(err)
		}
	}
	<-full
	// This one needs both a slot and the key of another.
	late := task{Key: "0", N: slots}
	err := errors.Join(c.Send(t.Context(), events.Route(work), late, client.WithID("late")), c.Send(t.Context(), events.Route(work), task{N: slots}, client.WithID("free")))
	if n, askErr := client.Ask(t.Context(), c, events.Query[task, int](work), task{N: 7}); n != 7 || errors.Join(err, askErr) != nil {
		t.Errorf("the query gave %d, %v", n, errors.Join(err, askErr))
	}
	close(stepAside)
	for id, req := range map[string]task{"late": late, "free": {N: slots}} {
		if _, err := client.Do(t.Context(), c, work, req, client.WithID(id)); err != nil {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestAPanicIsAFailedReceipt(t *testing.T) {
	c := serve(t, func(context.Context, *Call, task) (int, error) { panic("boom") })
	if _, err := client.Do(t.Context(), c, work, task{}); !errors.Is(err, events.CodeInternal) {
		t.Fatalf("it ended with %v", err)
	}
}

func TestAJournalCutAnywhereReadsAsItsLastWholeState(t *testing.T) {
	s := &Service{Name: "s", Dir: statedir.Dir(t.TempDir())}
	m, err := events.NewMessage("id", "test", "test", task{})
	call, ends := s.newCall("work", m), []int64{}
	err = errors.Join(err, os.MkdirAll(s.Dir.Journal("s"), 0o700))
	for n := range 3 {
		err = errors.Join(err, call.Journal(n))
		ends = append(ends, call.journal.size)
	}
	whole, readErr := os.ReadFile(call.journal.path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	cut := filepath.Join(t.TempDir(), "cut")
	for size := range int64(len(whole) + 1) {
		want := ""
		for n, end := range ends {
			if size >= end {
				want = fmt.Sprint(n)
			}
		}
		err := os.WriteFile(cut, whole[:size], 0o600)
		if e, _, readErr := readJournal(cut); errors.Join(err, readErr) != nil || string(e.State) != want || want != "" && e.Command.ID() != "id" {
			t.Fatalf("cut at %d it reads as %q (%v), want %q", size, e.State, readErr, want)
		}
	}
}

func TestQuietMustLastTheWholeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		AwaitQuiet(t.Context(), time.Minute, 10*time.Minute, func() bool { return false }, func() bool { return time.Since(start) != 9*time.Minute })
		if waited := time.Since(start); waited != 19*time.Minute {
			t.Fatalf("it returned after %s", waited)
		}
	})
}
