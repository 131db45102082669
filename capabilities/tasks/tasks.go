// Package tasks is oats.tasks, a small tasks layer. A team's tasks are one
// file under the state directory, changed under a lock.
//
// It publishes oats.tasks.added, .claimed, .done and .released.
package tasks

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/pkg/events"
)

//go:embed assets
var assets embed.FS

// Capability returns oats.tasks.
func Capability() kit.Capability {
	return kit.Capability{ID: "oats.tasks", Files: assets, Commands: map[string]kit.Command{
		"add": add, "list": list, "board": view, "at-retire": atRetire, "on-retired": onRetired,
		"claim":   move("claim [ID]", "claimed", (*board).claim),
		"done":    move("done ID", "done", (*board).finish),
		"release": move("release ID", "released", (*board).release),
	}}
}

func storeOf(ctx context.Context, r *kit.Run) (kit.Store[board], error) {
	scope, err := r.Scope(ctx)
	if err != nil {
		return "", err
	}
	dir, err := r.StateDir(scope)
	return kit.Store[board](filepath.Join(dir, "tasks.json")), err
}

// change makes one change as whoever runs this, and announces it.
func change(ctx context.Context, r *kit.Run, event string, edit func(*board, actor) (*task, error)) (t *task, err error) {
	who := actor{Name: "operator"}
	if home := r.Home(); home != "" {
		who = actor{Name: filepath.Base(home), Home: home}
	}
	store, err := storeOf(ctx, r)
	if err == nil {
		err = store.Change(func(b *board) (err error) {
			// Under the lock, so that no claim comes after the last release.
			if _, err := instancefile.Read(who.Home); who.Home != "" && err != nil {
				return events.Errorf(events.CodeUnknownInstance, "%s is not an instance: %v", who.Home, err).WithRemedy("`oats status` lists them")
			}
			t, err = edit(b, who)
			return err
		})
	}
	if err == nil {
		announce(ctx, r, event, t)
	}
	return t, err
}

func announce(ctx context.Context, r *kit.Run, event string, t *task) {
	r.Emit(ctx, event, cmp.Or(r.RequestID, events.NewID()), r.Home(), map[string]any{"task": t.ID, "summary": fmt.Sprint(t.ID, " ", r.Summary(t.Title))})
}

func add(ctx context.Context, r *kit.Run) (any, error) {
	const usage = "tasks add TITLE [--body TEXT] [--needs ID,...]"
	title, body, needs := r.Flags.String("title", "", ""), r.Flags.String("body", "", ""), r.Flags.StringSlice("needs", nil, "")
	args, err := r.Parse(usage, 0, 1)
	if err != nil {
		return nil, err
	}
	t := &task{Title: cmp.Or(args[0], *title), Body: *body, CreatedAt: time.Now().UTC(), Request: r.RequestID}
	if strings.TrimSpace(t.Title) == "" || len(t.Title)+len(t.Body) > events.MaxInput {
		return nil, events.Errorf(events.CodeBadArgs, "a task needs a title, and at most 256 KiB of text").WithRemedy("usage: oats %s", usage)
	}
	return change(ctx, r, "added", func(b *board, who actor) (*task, error) {
		t.CreatedBy = who.Name
		return b.add(t, *needs)
	})
}

// move is a command that takes a task from one state to another.
func move(usage, event string, step func(*board, string, actor) (*task, error)) kit.Command {
	return func(ctx context.Context, r *kit.Run) (any, error) {
		id := r.Flags.String("id", "", "")
		args, err := r.Parse("tasks "+usage, 0, 1)
		if err != nil {
			return nil, err
		}
		return change(ctx, r, event, func(b *board, who actor) (*task, error) {
			id := cmp.Or(args[0], *id)
			return b.once(r.RequestID, fmt.Sprintln(event, id, who.Home), func() (*task, error) { return step(b, id, who) })
		})
	}
}

type listing struct {
	Tasks []*task `json:"tasks"`
}

func (l listing) String() string {
	var text strings.Builder
	for _, t := range l.Tasks {
		fmt.Fprintln(&text, t.line())
	}
	return cmp.Or(text.String(), "No tasks.")
}

func load(ctx context.Context, r *kit.Run) (board, error) {
	store, err := storeOf(ctx, r)
	if err != nil {
		return board{}, err
	}
	return store.Load()
}

func list(ctx context.Context, r *kit.Run) (any, error) {
	args, err := r.Parse("tasks list [ID]", 0, 1)
	if err != nil {
		return nil, err
	}
	b, err := load(ctx, r)
	if err == nil && args[0] != "" {
		return b.find(args[0])
	}
	return listing{append([]*task{}, b.Tasks...)}, err
}

func view(ctx context.Context, r *kit.Run) (any, error) {
	if _, err := r.Parse("tasks board", 0, 0); err != nil {
		return nil, err
	}
	b, err := load(ctx, r)
	count := map[string]int{}
	for _, t := range b.Tasks {
		count[t.State]++
	}
	return kit.Page("Tasks", fmt.Sprintf("%d open, %d blocked, %d claimed, %d done", count[open], count[blocked], count[claimed], count[done]), listing{b.Tasks}.String()), err
}

// onRetired releases what was claimed during the retire, unless a namesake has the home by now.
func onRetired(ctx context.Context, r *kit.Run) (any, error) {
	if _, err := instancefile.Read(r.Home()); err == nil {
		return kit.Answer{}, nil
	}
	return atRetire(ctx, r)
}

// atRetire only warns of a board that it cannot change: the operator can still release a task.
func atRetire(ctx context.Context, r *kit.Run) (any, error) {
	store, err := storeOf(ctx, r)
	b, unread := store.Load()
	var held []*task
	if err = cmp.Or(err, unread); err == nil && len(b.heldAt(r.Home())) > 0 {
		err = store.Change(func(b *board) error {
			held = b.heldAt(r.Home())
			for _, t := range held {
				t.State, t.Holder = open, nil
			}
			return nil
		})
	}
	if err != nil {
		return kit.Answer{Warning: "its claims were not released: " + err.Error()}, nil //nolint:nilerr // See above.
	} else if len(held) == 0 {
		return kit.Answer{}, nil
	}
	var ids []string
	for _, t := range held {
		announce(ctx, r, "released", t)
		ids = append(ids, strconv.Itoa(t.ID))
	}
	return kit.Answer{Meta: map[string]any{"released": ids}, Warning: "released its unfinished tasks: " + strings.Join(ids, ", ")}, nil
}
