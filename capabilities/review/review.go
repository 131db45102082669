// Package review is oats.review: a fresh reviewer for one commit, who reports to the commit's author.
package review

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"path/filepath"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

//go:embed assets
var assets embed.FS

// Capability returns oats.review.
func Capability() kit.Capability {
	return kit.Capability{ID: "oats.review", Files: assets, Commands: map[string]kit.Command{"commit": commit}}
}

func commit(ctx context.Context, r *kit.Run) (any, error) {
	flag := r.Flags.String("commit", "HEAD", "")
	args, err := r.Parse("review commit [COMMIT]", 0, 1)
	var settings struct{ Runtime, Model string }
	if err = cmp.Or(err, r.Settings(&settings)); err != nil {
		return nil, err
	}
	author, err := instancefile.Read(r.Home())
	if err != nil {
		return nil, events.Errorf(events.CodeUnknownInstance, "there is no instance to review for: %v", err).WithRemedy("name its home with --home")
	}
	work, revision := filepath.Join(author.Home, layout.Work), cmp.Or(args[0], *flag)
	short, err := git.New(r.Env.Anonymous()).In(work).Run(ctx, "rev-parse", "--verify", "--short", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, events.Errorf(events.CodeUnknownCommit, "%q is not a commit in %s", revision, work).WithRemedy("`git log` there lists them")
	}
	req := events.SpawnRequest{
		Place: events.Place{Dir: author.Home}, Soul: "reviewer", Purpose: short, Work: events.WorkAttached, WorkDir: work, Parent: author.Instance,
		Runtime: cmp.Or(settings.Runtime, author.Runtime), Model: settings.Model,
		Task: fmt.Sprintf("Review commit %s, and report to %s.\n\nIts task was: %s", short, author.Instance, author.TaskSummary),
	}
	if req.Runtime == author.Runtime {
		req.Model = cmp.Or(req.Model, author.Model)
	}
	spawned, err := kit.Do(ctx, r, events.Spawn, req)
	return map[string]string{"commit": short, "instance": spawned.Instance, "home": spawned.Home}, err
}
