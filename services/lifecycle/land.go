package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/merging"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/lifecycle/landing"
)

// gitFor returns a git whose processes carry no mark. Recovery must let a
// merge run to its end, rather than leave someone's checkout half updated.
func gitFor(ctx context.Context, call *service.Call, rec record) git.Git {
	env, _ := call.Env(ctx, rec.Path) // Git needs nothing from a bad env file.
	return git.New(env.Anonymous())
}

// baseOf returns where an instance's changes begin. An attached one has its
// owner's base, and one in the user's own checkout has only HEAD.
func (l *lifecycle) baseOf(ctx context.Context, g git.Git, rec record) (events.Base, error) {
	for _, user := range append(l.registry.workingIn(rec.Tree), rec) {
		if user.Base != nil {
			return *user.Base, nil
		}
	}
	from := rec.Tree.GitDir
	if rec.ownsTree() {
		from = rec.Tree.Common
	}
	commit, err := g.On(from, "").Run(ctx, "rev-parse", "--verify", "HEAD")
	return events.Base{Commit: commit, Branch: g.On(from, "").Branch(ctx)}, err
}

func (l *lifecycle) diff(ctx context.Context, call *service.Call, t events.Target) (events.DiffResult, error) {
	rec, err := l.find(ctx, t)
	if err != nil {
		return events.DiffResult{}, err
	}
	tree, found := git.Find(rec.WorkDir)
	if !found || rec.Work == events.WorkWorkspace || !files.IsDir(rec.work()) || rec.ownsTree() && tree.Top != rec.work() {
		return events.DiffResult{}, events.Errorf(events.CodeNoRepository, "%s has no git work tree", rec.name()).WithRemedy("`oats status` shows its state")
	}
	g := gitFor(ctx, call, rec)
	rec.Tree = tree
	d := events.DiffResult{Instance: rec.name(), Shared: !rec.ownsTree() || len(l.registry.workingIn(tree)) > 1}
	if d.Base, err = l.baseOf(ctx, g, rec); err != nil {
		return d, err
	}
	d.Base.Commit = landing.ForkPoint(ctx, g, tree, d.Base)
	d.Files, d.Patch, err = landing.Diff(ctx, g, tree, d.Base.Commit, l.Dir.Scratch(l.Name))
	return d, err
}

// landed is the journal of a land.
type landed struct {
	Ref    events.Ref        `json:"ref"`
	Merge  merging.Merge     `json:"merge"`
	Result events.LandResult `json:"result"`
}

func (l *lifecycle) land(ctx context.Context, call *service.Call, req events.LandRequest) (events.LandResult, error) {
	rec, err := l.find(ctx, req.Target)
	if err != nil {
		return events.LandResult{}, err
	}
	call.About(rec.ref())
	call.ReplayAs(events.LandRequest{Target: rec.target(), Into: req.Into})
	if !rec.ownsTree() || rec.Branch == "" {
		return events.LandResult{}, events.Errorf(events.CodeNoBranch, "%s has no branch of its own", rec.name()).WithRemedy("only an instance in worktree mode has one to land")
	}
	into := cmp.Or(req.Into, cmp.Or(rec.Base, &events.Base{}).Branch)
	if into == "" {
		return events.LandResult{}, events.Errorf(events.CodeNoBranch, "%s is not known to have started from a local branch", rec.name()).WithRemedy("name one with --into")
	}
	// Git may run the user's post-merge hook, and that may call us.
	key := events.Key(rec.Tree.Common + into)
	if call.CallerEnv(ctx).Get("OATS_LANDING") == key {
		return events.LandResult{}, events.Errorf(events.CodeLandBlocked, "this runs from a git hook of a land into %s", into).WithRemedy("land again when that has finished")
	}
	g := gitFor(ctx, call, rec).Setenv("OATS_LANDING", key)
	call.StepAside()
	defer l.landings.Lock(key)()
	j := landed{Ref: rec.ref()}
	var warnings []string
	if err := call.Step("prepare merge", func() (err error) {
		// Each reads a whole work tree.
		var side sync.WaitGroup
		defer side.Wait()
		side.Go(func() { warnings = leftBehind(ctx, g, rec) })
		j.Merge, err = merging.Prepare(ctx, g, rec.Tree.Common, rec.Branch, into)
		return err
	}); err != nil {
		return j.Result, err
	}
	j.Result = events.LandResult{Instance: rec.name(), Branch: rec.Branch, Into: into, How: j.Merge.How, Commit: j.Merge.To, Warnings: warnings}
	if j.Merge.How == events.LandUpToDate {
		return j.Result, nil
	}
	if err := call.Journal(j); err != nil {
		return j.Result, err
	}
	if err := call.Step("move branch", func() error { return j.Merge.Apply(ctx, g) }); err != nil {
		return j.Result, err
	}
	return j.announce(ctx, call), nil
}

// leftBehind says what of an instance's work its branch does not have.
func leftBehind(ctx context.Context, g git.Git, rec record) (warnings []string) {
	g = g.On(rec.Tree.GitDir, rec.Tree.Top).Config("core.fsmonitor=false")
	if status, _ := g.Run(ctx, "status", "--porcelain"); status != "" {
		warnings = append(warnings, fmt.Sprintf("%s has uncommitted changes, which were not landed", rec.name()))
	}
	if on, err := g.Run(ctx, "branch", "--show-current"); err == nil && on != rec.Branch {
		warnings = append(warnings, fmt.Sprintf("%s is now on %s, which was not landed", rec.name(), cmp.Or(on, "a detached HEAD")))
	}
	return warnings
}

func (j landed) announce(ctx context.Context, call *service.Call) events.LandResult {
	if err := call.Emit(ctx, events.Landed{Ref: j.Ref, Branch: j.Result.Branch, Into: j.Result.Into, Commit: j.Result.Commit}); err != nil {
		j.Result.Warnings = append(j.Result.Warnings, "could not announce it: "+err.Error())
	}
	return j.Result
}

// recoverLand reports a merge that went through, and makes one that did not afresh.
func (l *lifecycle) recoverLand(call *service.Call, req events.LandRequest, state json.RawMessage) (func(context.Context) (events.LandResult, error), error) {
	var j landed
	err := json.Unmarshal(state, &j)
	call.About(j.Ref)
	return func(ctx context.Context) (events.LandResult, error) {
		// The git that outlived the daemon holds this lock until it is done.
		for start := time.Now(); j.Merge.Checkout != "" && time.Since(start) < 10*time.Second; time.Sleep(20 * time.Millisecond) {
			if tree, _ := git.At(j.Merge.Checkout); !files.Exists(filepath.Join(tree.GitDir, "index.lock")) {
				break
			}
		}
		if applied, _ := j.Merge.Applied(ctx, git.Own()); applied {
			return j.announce(ctx, call), nil
		}
		return l.land(ctx, call, req)
	}, err
}
