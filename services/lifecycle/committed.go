package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"oats.example/oats/internal/git"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/commits"
)

func (l *lifecycle) watch(ctx context.Context, rec record) error {
	switch {
	case rec.Tree.GitDir == "" || rec.Retired || rec.Foreign:
		return nil
	case rec.ownsTree():
		return l.commits.Watch(ctx, rec.Tree, rec.SpawnID)
	}
	return l.commits.Watch(ctx, rec.Tree, "")
}

// unwatch stops watching the tree of an instance that has left it, if that was the last one there.
func (l *lifecycle) unwatch(left record) error {
	if left.Tree.Top == "" || slices.ContainsFunc(l.registry.workingIn(left.Tree), func(rec record) bool { return rec.Home != left.Home }) {
		return nil
	}
	return l.commits.Forget(left.Tree)
}

// announceCommit publishes a commit, and queues the post-commit hooks of each instance in its tree.
func (l *lifecycle) announceCommit(ctx context.Context, c commits.Commit) error {
	users := l.registry.workingIn(c.Tree)
	if len(users) == 0 {
		return nil
	}
	fact := events.Committed{Ref: users[0].ref(), Commit: c.Commit, Summary: c.Summary, Tree: c.Tree.Top}
	if fact.Shared = len(users) > 1 || !users[0].ownsTree(); fact.Shared {
		fact.Ref = events.Ref{Workspace: fact.Workspace}
		for _, rec := range users {
			fact.SharedBy = append(fact.SharedBy, rec.ref())
		}
	}
	announced := false
	var err error
	if !c.MaybeSince.IsZero() {
		err = l.Client.Events(ctx, client.Filter{Since: c.MaybeSince, Type: events.TypeCommitted}, func(m events.Message) error {
			announced = announced || m.ID() == c.ID
			return nil
		})
	}
	if err == nil && !announced {
		err = l.Emit(ctx, service.Emission{ID: c.ID, Cause: cmp.Or(c.Cause, users[0].SpawnID), Fact: fact})
	}
	for _, rec := range users {
		if hooks := rec.hooks(events.HookPostCommit); len(hooks) > 0 && err == nil {
			req := events.PostCommitRequest{Subject: rec.hookSubject(), Hooks: hooks, Commit: c.Commit, Shared: fact.Shared, Path: rec.Path}
			err = l.Client.Send(ctx, events.Route(events.PostCommit), req, client.WithID(postCommitID(c.ID, rec)), client.CausedBy(c.ID))
		}
	}
	return err
}

func postCommitID(commitID string, rec record) string { return events.Key(commitID + rec.Home)[:16] }

// settleCommits announces an instance's last commits, and waits for their hooks.
func (j *job) settleCommits(ctx context.Context) error {
	last, err := j.commits.CatchUp(ctx, j.Rec.Tree)
	if err != nil {
		j.warn("its last commits may not have been announced: %v", err)
	}
	if last == "" || len(j.Rec.hooks(events.HookPostCommit)) == 0 {
		return nil
	}
	// A repeat of an id is answered once the first has its receipt, and an instance's
	// post-commit commands run in order. If there was no first, this one does nothing.
	return j.registry.callOut(j.call, j.Rec.Home, func() error {
		req := events.PostCommitRequest{Subject: j.Rec.hookSubject()}
		_, err := j.Client.Submit(ctx, events.Route(events.PostCommit), req, client.WithID(postCommitID(last, j.Rec)), client.CausedBy(j.call.ID))
		if errors.Is(err, events.CodeRequestReused) {
			return nil
		}
		return err
	})
}

// reportCommit announces a commit that a client names, if it is in the instance's tree and new there.
func (l *lifecycle) reportCommit(ctx context.Context, call *service.Call, req events.CommitRequest) (events.CommitResult, error) {
	rec, err := l.find(ctx, events.Target{Home: req.Home})
	if err != nil {
		return events.CommitResult{}, err
	}
	call.About(rec.ref())
	unknown := events.Errorf(events.CodeUnknownCommit, "%q is not a commit made in the tree of %s since its spawn", req.Commit, rec.name()).
		WithRemedy("give the id of a commit that its HEAD leads to")
	if len(req.Commit) < 7 || strings.Trim(req.Commit, "0123456789abcdef") != "" || rec.Tree.GitDir == "" {
		return events.CommitResult{}, unknown
	}
	args := []string{"log", "--no-show-signature", "--format=%H %s", "HEAD", "--since=" + rec.CreatedAt.Format("2006-01-02T15:04:05Z")}
	if rec.Base != nil {
		args[len(args)-1] = "^" + rec.Base.Commit
	}
	out, err := git.Own().On(rec.Tree.GitDir, "").Run(ctx, args...)
	made := git.Fields(out, '\n')
	i := slices.IndexFunc(made, func(line string) bool { return strings.HasPrefix(line, req.Commit) })
	if err != nil || i < 0 {
		return events.CommitResult{}, errors.Join(err, unknown)
	}
	commit, subject, _ := strings.Cut(made[i], " ")
	known, err := l.commits.Report(ctx, rec.Tree, git.Move{Commit: commit, Summary: subject}, call.ID)
	return events.CommitResult{Commit: commit, Known: known}, err
}
