package okf

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/merging"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// commit makes one commit of the files that were validated, whatever else the
// harvester did in its tree, and adds it to the soul's branch.
func (w *worker) commit(ctx context.Context, h *harvest, d *delivery) (string, error) {
	g := gitOf(w.Run).In(filepath.Join(h.Harvester, layout.Work)).Setenv("GIT_LITERAL_PATHSPECS", "1")
	var paths []string
	for _, name := range d.Files {
		paths = append(paths, filepath.Join(h.Path, name))
	}
	var err error
	run := func(g git.Git, args ...string) (out string) {
		if err == nil {
			out, err = g.Run(ctx, args...)
		}
		return out
	}
	run(g, "read-tree", h.Spawn.Base)
	run(g.Input(strings.Join(paths, "\x00")+"\x00"), "update-index", "--add", "--remove", "-z", "--stdin")
	tree := run(g, "write-tree")
	message := fmt.Sprintf("%s: what %s learned\n\nPromoted: %s\nDropped: %s\n", harvesterAgent, h.Source.Instance, strings.Join(d.Promoted, ", "), strings.Join(d.Dropped, ", "))
	// A delivery that was cut off has made the commit already.
	commit, found := strings.CutPrefix(run(g, "log", "-1", "--no-show-signature", "--format=%T %P %s %H", "refs/heads/"+h.Spawn.Branch), tree+" "+h.Spawn.Base+" "+kit.Headline(message)+" ")
	if !found {
		commit = run(withIdentity(ctx, g).Input(message), "commit-tree", tree, "-p", h.Spawn.Base)
	}
	run(g, "update-ref", "-m", "okf deliver", "refs/heads/"+h.Spawn.Branch, commit)
	if err != nil {
		return "", err
	}
	if tip, err := g.Tip(ctx, w.soul.branch()); err != nil {
		return "", err
	} else if tip == "" {
		run(g, "branch", "--no-track", w.soul.branch(), commit)
	} else if _, err := merge(ctx, withIdentity(ctx, gitOf(w.Run).In(h.Tree.Top)), h.Tree, h.Spawn.Branch, w.soul.branch()); err != nil {
		return "", err
	}
	return commit, err
}

// withIdentity names the harvester as the author where git knows of nobody.
func withIdentity(ctx context.Context, g git.Git) git.Git {
	if _, err := g.Run(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
			g = g.Setenv(role+"_NAME", harvesterAgent).Setenv(role+"_EMAIL", harvesterAgent+"@localhost")
		}
	}
	return g
}

func merge(ctx context.Context, g git.Git, tree git.Tree, branch, into string) (merging.Merge, error) {
	m, err := merging.Prepare(ctx, g, tree.Common, branch, into)
	if e := events.Classify(err, codeHarvest); e != nil && e.Code == events.CodeLandConflict {
		return m, e.WithRemedy("run `git merge %s` on %s, and settle the conflict", branch, into)
	} else if err != nil || m.How == events.LandUpToDate {
		return m, err
	}
	return m, m.Apply(ctx, g)
}

// unlanded reports whether the soul's branch has knowledge that HEAD lacks. After a squash merge it has none.
func (s soul) unlanded(ctx context.Context, g git.Git, path string) (bool, error) {
	tip, err := g.Tip(ctx, s.branch())
	if err != nil || tip == "" {
		return false, err
	}
	if merged, err := g.Test(ctx, "merge-base", "--is-ancestor", tip, "HEAD"); err != nil || merged {
		return false, err
	}
	// It was landed if HEAD had the same knowledge at any time since, whatever was edited afterwards.
	paths := []string{"--", filepath.Join(path, knowledgeDir), filepath.Join(path, skillsDir)}
	since, err := g.Run(ctx, append([]string{"rev-list", "-100", tip + "..HEAD"}, paths...)...)
	for _, commit := range append([]string{"HEAD"}, strings.Fields(since)...) {
		if same, err := g.Test(ctx, append([]string{"diff-tree", "--quiet", "-r", commit, tip}, paths...)...); err != nil || same {
			return false, err
		}
	}
	return true, err
}

// publish takes a delivery further, as the settings ask. The knowledge is on its branch whatever happens here.
func (w *worker) publish(ctx context.Context, h *harvest, data map[string]any) (err error) {
	switch h.Settings.Delivery {
	case "merge":
		if err = w.onlyKnowledge(ctx, h, "HEAD"); err == nil {
			_, err = land(ctx, w.Run, w.soul, "")
		}
		data["landed"] = err == nil
	case "pr":
		if err = w.onlyKnowledge(ctx, h, "--remotes=origin"); err == nil {
			data["pullRequest"], err = w.propose(ctx, h.Tree)
		}
	}
	return err
}

// onlyKnowledge refuses if the soul's branch would take other work to a place that
// lacks it. The branch began at whatever the user had checked out.
func (w *worker) onlyKnowledge(ctx context.Context, h *harvest, place string) error {
	except := func(dir string) string { return ":(exclude,literal)" + filepath.Join(h.Path, dir) }
	other, err := gitOf(w.Run).In(h.Tree.Top).Run(ctx, "rev-list", "-1", "--full-history", "--no-merges",
		"refs/heads/"+w.soul.branch(), "--not", place, "--", ".", except(knowledgeDir), except(skillsDir))
	if err != nil || other == "" {
		return err
	}
	return events.Errorf(codeHarvest, "%s was left where it is: it would take along %.8s, which is not knowledge", w.soul.branch(), other).
		WithRemedy("merge or push that work first, or do so with this branch yourself")
}

// propose pushes the soul's branch, and returns the URL of its open pull request.
func (w *worker) propose(ctx context.Context, tree git.Tree) (events.Optional, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	branch := w.soul.branch()
	if _, err := gitOf(w.Run).In(tree.Top).Run(ctx, "push", "--quiet", "-u", "origin", branch); err != nil {
		return "", events.Errorf(codeHarvest, "%s was not pushed: %v", branch, err).WithRemedy("run `git push -u origin %s`", branch)
	}
	gh := func(args ...string) (string, error) {
		out, err := proc.Run(ctx, proc.Cmd{Argv: append([]string{"gh", "pr"}, args...), Dir: tree.Top, Env: w.Env.Anonymous(), Limit: 1 << 20})
		return strings.TrimSpace(string(out.Stdout)), err
	}
	url, err := gh("list", "--head", branch, "--state", "open", "--json", "url", "--jq", ".[].url")
	if err == nil && url == "" {
		url, err = gh("create", "--fill", "--head", branch)
	}
	if err != nil {
		return "", events.Errorf(codeHarvest, "%s is pushed, but has no pull request: %v", branch, err).WithRemedy("open one from that branch")
	}
	return events.Optional(url), nil
}

type landed struct {
	Soul    string `json:"soul"`
	Branch  string `json:"branch"`
	Into    string `json:"into"`
	How     string `json:"how"`
	Commit  string `json:"commit"`
	Summary string `json:"summary"`
}

func landCommand(ctx context.Context, r *kit.Run) (any, error) {
	into := r.Flags.String("into", "", "")
	args, err := r.Parse("okf land [SOUL] [--into BRANCH]", 0, 1)
	if err != nil {
		return nil, err
	}
	s, err := findSoul(ctx, r, args[0])
	if err != nil {
		return nil, err
	}
	return land(ctx, r, s, *into)
}

// land merges the soul's branch, by default into the one that new instances get the soul from.
func land(ctx context.Context, r *kit.Run, s soul, into string) (landed, error) {
	tree, path := s.committed(ctx, gitOf(r))
	g, result := gitOf(r).In(tree.Top), landed{Soul: s.name(), Branch: s.branch(), Into: into}
	if path == "" {
		return result, events.Errorf(events.CodeNoBranch, "%s is not committed, so its harvests are written in place", s.name()).WithRemedy("there is nothing to land")
	} else if tip, err := g.Tip(ctx, s.branch()); err != nil {
		return result, err
	} else if tip == "" {
		return result, events.Errorf(events.CodeNoBranch, "nothing has been delivered to %s", s.branch()).WithRemedy("`oats okf status` shows the harvests that are on their way")
	}
	if into == "" {
		if result.Into = g.Branch(ctx); result.Into == "" {
			return result, events.Errorf(events.CodeNoBranch, "%s is on no branch", tree.Top).WithRemedy("name one with --into")
		}
	}
	m, err := merge(ctx, g, tree, s.branch(), result.Into)
	result.Summary = fmt.Sprintf("%s in %s, now at %.8s", s.branch(), result.Into, m.To)
	if result.How, result.Commit = m.How, m.To; err == nil && m.How != events.LandUpToDate {
		r.Emit(ctx, "landed", m.To, "", result)
	}
	return result, err
}

// waiting is the knowledge of a soul that is delivered and not landed.
type waiting struct {
	Soul   string `json:"soul"`
	Branch string `json:"branch"`
	Patch  string `json:"patch"`
}

// difference is also a view.
type difference struct {
	events.View
	Souls []waiting `json:"souls"`
}

func (d difference) String() string {
	text := ""
	for _, w := range d.Souls {
		text += w.Patch + "\n"
	}
	return text + d.Summary
}

func diff(ctx context.Context, r *kit.Run) (any, error) {
	args, err := r.Parse("okf diff [SOUL]", 0, 1)
	if err != nil {
		return nil, err
	}
	all, err := souls(ctx, r)
	if err == nil && named(r, args[0]) != "" {
		all = []soul{{}}
		all[0], err = findSoul(ctx, r, args[0])
	}
	d := difference{View: events.View{Summary: "No knowledge waits to be landed.", Documents: []events.Document{}}, Souls: []waiting{}}
	for i := 0; i < len(all) && err == nil; i++ {
		w := waiting{Soul: all[i].name(), Branch: all[i].branch()}
		if w.Patch, err = all[i].patch(ctx, gitOf(r)); w.Patch != "" {
			d.Souls, d.Documents = append(d.Souls, w), append(d.Documents, events.Document{Label: w.Branch, Kind: "text", Text: w.Patch})
			d.Summary = "To merge this, run `oats okf land " + w.Soul + "`."
		}
	}
	if len(d.Souls) > 1 {
		d.Summary = "To merge the knowledge of one soul, run `oats okf land SOUL`."
	}
	return d, err
}

func (s soul) patch(ctx context.Context, g git.Git) (string, error) {
	tree, path := s.committed(ctx, g)
	if path == "" {
		return "", nil
	} else if waits, err := s.unlanded(ctx, g.In(tree.Top), path); err != nil || !waits {
		return "", err
	}
	return g.In(tree.Top).Run(ctx, "diff", "--no-ext-diff", "--no-color", "HEAD...refs/heads/"+s.branch(), "--")
}
