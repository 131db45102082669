// Package commits notices new commits in work trees by watching their HEAD
// logs. It installs no git hook, takes no git lock, and catches up on what
// happened while it was not running.
package commits

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// Commit is a new commit in a tree.
type Commit struct {
	git.Move
	// ID is the same each time that this commit in this tree is announced.
	ID   string
	Tree git.Tree
	// Cause is the command that reported it, if any.
	Cause string
	// MaybeSince is set if a crash hides whether it was announced, to the earliest time at which it can have been.
	MaybeSince time.Time
}

// Watcher watches trees.
type Watcher struct {
	dir      string
	log      *zap.Logger
	announce func(context.Context, Commit) error
	notify   *fsnotify.Watcher
	git      git.Git
	// scans bounds the git processes of a catch-up.
	scans chan struct{}

	mu sync.Mutex
	// trees is keyed by HEAD log.
	trees map[string]*watched
}

type watched struct {
	tree git.Tree
	// due holds a token while a scan is waiting to start.
	due chan struct{}

	mu     sync.Mutex
	cursor cursor
	closed bool
}

// NewWatcher returns a watcher that keeps its cursors in dir and runs until ctx
// ends. It announces a tree's commits one at a time, in order.
func NewWatcher(ctx context.Context, dir string, log *zap.Logger, announce func(context.Context, Commit) error) (*Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	w := &Watcher{dir: dir, log: log, announce: announce, notify: notify, git: git.Own(), scans: make(chan struct{}, 4), trees: map[string]*watched{}}
	go w.run(ctx)
	return w, nil
}

func (w *Watcher) run(ctx context.Context) {
	defer w.notify.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-w.notify.Events:
			if t := w.find(event.Name); t != nil {
				w.schedule(ctx, t)
			}
		case err := <-w.notify.Errors:
			w.log.Warn("changes may have been missed; reading every HEAD log", zap.Error(err))
			w.mu.Lock()
			for _, t := range w.trees {
				w.schedule(ctx, t)
			}
			w.mu.Unlock()
		}
	}
}

func (w *Watcher) find(headLog string) *watched {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trees[headLog]
}

func (w *Watcher) file(tree git.Tree) string {
	return filepath.Join(w.dir, events.Key(tree.Top)+".json")
}

// Watch starts to watch a tree, from where it left off if it has been here
// before. madeBy is the id of the spawn that made the tree. Of any other tree,
// the commits made so far are passed over.
func (w *Watcher) Watch(ctx context.Context, tree git.Tree, madeBy string) error {
	t := &watched{tree: tree, due: make(chan struct{}, 1)}
	t.mu.Lock()
	defer t.mu.Unlock()
	w.mu.Lock()
	known := w.trees[tree.HeadLog()] != nil
	if !known {
		w.trees[tree.HeadLog()] = t
	}
	w.mu.Unlock()
	if known {
		return nil
	}
	err := errors.Join(tree.KeepHeadLog(), w.notify.Add(filepath.Dir(tree.HeadLog())))
	saved, loadErr := stored.Load[cursor](w.file(tree))
	switch {
	case errors.Is(loadErr, events.CodeNewerFormat):
		t.closed = true
		return loadErr
	case loadErr == nil && (madeBy == "" || madeBy == saved.Nonce):
		t.cursor = saved
	case madeBy != "":
		t.cursor = cursor{Nonce: madeBy}
	default:
		t.cursor = cursor{Nonce: events.NewID(), Stamp: tree.HeadStamp()}
		moves, movesErr := w.git.Moves(ctx, tree, 1)
		if len(moves) > 0 {
			t.cursor.Last = moves[0]
		}
		err = errors.Join(err, movesErr, stored.Save(w.file(tree), t.cursor))
	}
	w.schedule(ctx, t)
	return err
}

// Forget stops watching a tree for good.
func (w *Watcher) Forget(tree git.Tree) error {
	w.mu.Lock()
	t := w.trees[tree.HeadLog()]
	if t != nil && t.tree == tree {
		delete(w.trees, tree.HeadLog())
		_ = w.notify.Remove(filepath.Dir(tree.HeadLog())) // It is gone already if the directory is.
	}
	w.mu.Unlock()
	if t != nil && t.tree == tree {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.closed = true
	}
	return files.Remove(w.file(tree))
}

// schedule scans in the background. A burst of changes makes at most two scans.
func (w *Watcher) schedule(ctx context.Context, t *watched) {
	select {
	case t.due <- struct{}{}:
	default:
		return
	}
	go func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		<-t.due
		if err := w.scan(ctx, t); err != nil && ctx.Err() == nil {
			w.log.Warn("cannot read new commits", zap.String("tree", t.tree.Top), zap.Error(err))
		}
	}()
}

// CatchUp returns once every commit so far in a tree has been announced. It
// also returns the [Commit.ID] of the newest, if there has been any.
func (w *Watcher) CatchUp(ctx context.Context, tree git.Tree) (last string, err error) {
	t := w.find(tree.HeadLog())
	if t == nil || t.tree != tree {
		return "", nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	err = w.scan(ctx, t)
	if n := len(t.cursor.Seen); n > 0 {
		last = t.id(t.cursor.Seen[n-1])
	}
	return last, err
}

// Report announces a commit that a client has seen, unless it is known.
func (w *Watcher) Report(ctx context.Context, tree git.Tree, move git.Move, cause string) (known bool, err error) {
	t := w.find(tree.HeadLog())
	if t == nil {
		return false, errors.New("the tree is not being watched")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := w.scan(ctx, t); err != nil || slices.Contains(t.cursor.Seen, move.Commit) {
		return err == nil, err
	}
	return false, w.deliver(ctx, t, []git.Move{move}, cause, t.cursor.Stamp, t.cursor.Last)
}

func (t *watched) id(commit string) string { return events.Key(t.cursor.Nonce + t.tree.Top + commit) }

func (w *Watcher) scan(ctx context.Context, t *watched) error {
	stamp := t.tree.HeadStamp()
	if t.closed || stamp == t.cursor.Stamp || t.tree.HeadLogEmpty() {
		return nil
	}
	w.scans <- struct{}{}
	moves, err := t.cursor.unread(ctx, w.git, t.tree)
	<-w.scans
	// Git writes the log just before the branch, so a first commit may not show yet.
	if err != nil || len(moves) == 0 {
		return err
	}
	newest := moves[0]
	slices.Reverse(moves)
	return w.deliver(ctx, t, slices.DeleteFunc(moves, func(m git.Move) bool { return !m.MakesCommit() }), "", stamp, newest)
}

// deliver announces commits, and then moves the cursor on to stamp and last.
func (w *Watcher) deliver(ctx context.Context, t *watched, moves []git.Move, cause, stamp string, last git.Move) error {
	maybeSince := t.cursor.Announcing
	if len(moves) > 0 && maybeSince.IsZero() {
		t.cursor.Announcing = time.Now()
		if err := stored.Save(w.file(t.tree), t.cursor); err != nil {
			return err
		}
	}
	for _, move := range moves {
		if slices.Contains(t.cursor.Seen, move.Commit) {
			continue
		}
		if err := w.announce(ctx, Commit{Move: move, ID: t.id(move.Commit), Tree: t.tree, Cause: cause, MaybeSince: maybeSince}); err != nil {
			return err
		}
		t.cursor.remember(move.Commit)
	}
	t.cursor.Stamp, t.cursor.Last, t.cursor.Announcing = stamp, last, time.Time{}
	return stored.Save(w.file(t.tree), t.cursor)
}
