package okf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/capabilities/okf/bundle"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// spawnID differs with the parent, since a spawn is tried again without one.
func (h *harvest) spawnID() string { return events.Key(h.ID + h.Spawn.Parent)[:16] }

// draft is the copy of the soul that the harvester edits, relative to its home.
func (h *harvest) draft() string {
	if h.Path == "" {
		return "draft"
	}
	return filepath.Join(layout.Work, h.Path)
}

// start gives a harvest its harvester. The launch is a step of its own, so that the snapshot is in the home first.
func (w *worker) start(ctx context.Context, h *harvest) error {
	if h.Spawn == nil {
		if err := w.plan(ctx, h); err != nil {
			return err
		}
	}
	if h.Before == nil {
		if err := w.spawn(ctx, h); err != nil {
			return err
		} else if err := w.furnish(h); err != nil {
			return err
		}
	}
	req := events.SessionStartRequest{Target: events.Target{Place: h.Spawn.Place, Home: h.Harvester}}
	if _, err := kit.Do(ctx, w.Run, events.SessionStart, req, kit.Once(h.ID, "start")); err != nil {
		return err
	}
	w.emit(ctx, "started", h, map[string]any{"summary": fmt.Sprintf("%s has %d notes to judge", filepath.Base(h.Harvester), len(h.Notes))})
	h.Launched, w.started[h.ID] = true, h
	return w.save(h)
}

func (w *worker) plan(ctx context.Context, h *harvest) (err error) {
	g, from := gitOf(w.Run), h.Source
	req := &events.SpawnRequest{
		Place: events.Place{Dir: filepath.Dir(w.soul.Dir)}, Soul: harvesterAgent, Purpose: from.Instance, NoLaunch: true,
		Repo: from.Repo, Work: events.WorkWorktree, Branch: harvesterAgent + "/" + w.soul.name() + "-" + h.ID[:8],
		Runtime: cmp.Or(h.Settings.Runtime, from.Runtime), Model: h.Settings.Model,
	}
	if req.Runtime == from.Runtime {
		req.Model = cmp.Or(req.Model, from.Model)
	}
	if !homeGone(from.Home) {
		req.Parent = from.Instance
	}
	if h.Tree, h.Path = w.soul.committed(ctx, g); h.Path != "" {
		req.Repo = h.Tree.Top
		req.Base, err = w.soul.base(ctx, g.In(h.Tree.Top), h.Path)
	}
	req.Task, h.Spawn = h.briefing(w.soul), req
	if err != nil {
		return err
	}
	return w.save(h)
}

// base is where a harvest begins: after the knowledge that waits to be landed, if any does.
func (s soul) base(ctx context.Context, g git.Git, path string) (string, error) {
	waits, err := s.unlanded(ctx, g, path)
	tip, unread := g.Tip(ctx, s.branch())
	if err = errors.Join(err, unread); err != nil || waits {
		return tip, err
	}
	head, err := g.Run(ctx, "rev-parse", "HEAD")
	if err != nil || tip == "" {
		return head, err
	} else if merged, err := g.Test(ctx, "merge-base", "--is-ancestor", tip, head); err != nil || merged {
		return head, err
	}
	// The branch was squashed or rebased into HEAD. Joining the two lets it move on with no conflict and no forced push.
	return withIdentity(ctx, g).Run(ctx, "commit-tree", head+"^{tree}", "-p", head, "-p", tip, "-m", harvesterAgent+": catch up with what was landed")
}

// spawn lets the source be the parent if it can, and does without if that is just retiring.
func (w *worker) spawn(ctx context.Context, h *harvest) error {
	spawned, err := kit.Do(ctx, w.Run, events.Spawn, *h.Spawn, client.WithID(h.spawnID()))
	if err != nil && !cutOff(ctx, err) && h.Spawn.Parent != "" {
		h.Spawn.Parent = ""
		if err := w.save(h); err != nil {
			return err
		}
		return w.spawn(ctx, h)
	} else if err != nil {
		return err
	}
	h.Harvester = spawned.Home
	in, err := instancefile.Read(h.Harvester)
	if err == nil && !slices.ContainsFunc(in.Capabilities, func(c events.Capability) bool { return c.ID == id }) {
		return events.Errorf(codeHarvest, "%s is not on for %s, which then cannot deliver", id, harvesterAgent).WithRemedy("switch it on for that soul too, in oats-config.yaml")
	}
	return err
}

// furnish puts the snapshot and the draft in the harvester's home, and notes how the draft began.
func (w *worker) furnish(h *harvest) (err error) {
	draft := filepath.Join(h.Harvester, h.draft())
	for name, text := range h.Notes {
		err = errors.Join(err, put(filepath.Join(h.Harvester, notesDir, name), content{text, 0o644}))
	}
	if h.Path == "" {
		given, unread := readSoul(w.soul.Dir)
		err = errors.Join(err, unread)
		for name, c := range given {
			err = errors.Join(err, put(filepath.Join(draft, name), c))
		}
	}
	given, unread := readSoul(draft)
	if err = errors.Join(err, unread, bundle.Scaffold(filepath.Join(draft, knowledgeDir), "", time.Now())); err != nil {
		return err
	}
	h.Before = digests(given)
	if h.Known, err = problems(draft); err != nil {
		return err
	}
	return w.save(h)
}

func put(path string, c content) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return files.Write(path, c.data, c.mode)
}

func (h *harvest) briefing(s soul) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Harvest what %s learned into the soul %s. Follow the skill memory-harvest.\n\nSoul to edit: %s\n", h.Source.Instance, s.name(), h.draft())
	for _, name := range h.names() {
		fmt.Fprintf(&text, "Note: %s\n", filepath.Join(notesDir, name))
	}
	for _, window := range h.Windows {
		fmt.Fprintf(&text, "Turns to read: %s\n", window.command())
	}
	return text.String() + "\nEnd with `oats okf deliver`, giving each note as --promoted NAME.md or --dropped NAME.md."
}
