package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"oats.example/oats/pkg/events"
)

func (w *world) sh(dir, script string) string {
	w.t.Helper()
	return w.in(dir, "sh", "-ec", script)
}

const addSubmodule = `git init -q ../lib; cd ../lib; echo lib >lib.txt; git add .; git commit -qm Lib; cd ../repo
git -c protocol.file.allow=always submodule -q add ../lib vendor/lib; git commit -qm Submodule`

const initSubmodule = "git -c protocol.file.allow=always submodule -q update --init; "

// Each case runs before in the repository and work in the tree. After the
// retire and a thorough `git gc`, check must print "kept": in the recovery, and
// again in a tree restored from it. A case without a class needs no recovery.
func TestRetireLosesNoKindOfWork(t *testing.T) {
	t.Parallel()
	const conflict = `echo a >src/pkg0/file0.txt; git commit -qam A; git checkout -q -b side HEAD~; echo b >src/pkg0/file0.txt; git commit -qam B; git checkout -q -; `
	for name, c := range map[string]struct{ before, work, class, check string }{
		"nothing but commits":       {work: "echo kept >f; git add f; git commit -qm F; git commit -q --amend -m G", check: "git show agents/dev-1:f"},
		"clean submodule":           {before: addSubmodule, work: initSubmodule, check: "echo kept"},
		"commit on a detached HEAD": {work: "git checkout -q --detach; echo kept >f; git add f; git commit -qm F", class: events.ClassDetached, check: "git show HEAD:f"},
		"detached commit left behind": {
			work:  "git checkout -q --detach; echo kept >f; git add f; git commit -qm F; git checkout -q agents/dev-1",
			class: events.ClassDetached, check: `git show "$(git for-each-ref --format='%(refname)' refs/heads/recovered)":f`,
		},
		"detached, and the log expired": {
			work:  "git checkout -q --detach; echo kept >f; git add f; git commit -qm F; git reflog expire --expire=now --all",
			class: events.ClassDetached, check: "git show HEAD:f",
		},
		"detached, then rebased away from": {
			work:  "git checkout -q --detach; echo kept >f; git add f; git commit -qm F; git rebase -q main agents/dev-1",
			class: events.ClassDetached, check: `git show "$(git for-each-ref --format='%(refname)' refs/heads/recovered)":f`,
		},
		"a worktree that the agent added": {
			work:  "git worktree add -q --detach extra; cd extra; echo kept >f; git add f; git commit -qm F",
			class: events.ClassNested, check: "git -C extra show HEAD:f",
		},
		"source that is called disposable": {
			before: "echo 'work-modes: {worktree: {retirement-disposable: [src]}}' >oats-config.yaml", work: "echo kept >src/new",
			class: events.ClassUntracked, check: "cat src/new",
		},
		"ignored and disposable": {
			before: "echo 'work-modes: {worktree: {retirement-disposable: [src, out/cache]}}' >oats-config.yaml; echo '*.o' >>.git/info/exclude",
			work:   "touch src/pkg0/a.o; mkdir -p out/cache; touch out/cache/x", check: "echo kept",
		},
		"read-only tree": {work: "echo kept >f; chmod -R a-w .", class: events.ClassUntracked, check: "chmod -R u+w .; git status >/dev/null; cat f"},
		"another branch and a note": {
			work:  "git checkout -q -b other; echo kept >f; git add f; git commit -qm F; echo note >note",
			class: events.ClassUntracked, check: "git rev-parse -q --verify agents/dev-1 >/dev/null; git branch --show-current | grep -q other; git show other:f",
		},
		"only staged":       {work: "echo kept >f; git add f; rm f", class: events.ClassTracked, check: "git show :f"},
		"assume-unchanged":  {work: "git update-index --assume-unchanged src/pkg0/file0.txt; echo kept >src/pkg0/file0.txt", class: events.ClassTracked, check: "cat src/pkg0/file0.txt"},
		"skip-worktree":     {work: "git update-index --skip-worktree src/pkg0/file0.txt; echo kept >src/pkg0/file0.txt", class: events.ClassTracked, check: "cat src/pkg0/file0.txt"},
		"status hides them": {before: "git config status.showUntrackedFiles no", work: "echo kept >'odd \nname'", class: events.ClassUntracked, check: "cat odd*"},
		"split index":       {before: "git config core.splitIndex true", work: "echo kept >f; git add f", class: events.ClassTracked, check: "git show :f"},
		"sparse checkout": {
			before: "mkdir docs; echo d >docs/d; git add docs; git commit -qm D; git sparse-checkout set src agents", work: "test ! -e docs; echo kept >src/f",
			class: events.ClassUntracked, check: "cat src/f",
		},
		"borrowed objects": {
			before: "mv .git/objects ../objects; mkdir -p .git/objects/info; echo \"$PWD/../objects\" >.git/objects/info/alternates", work: "echo kept >f",
			class: events.ClassUntracked, check: "test ! -e .git/objects/info/alternates; git log -p >/dev/null; cat f",
		},
		"merge in progress": {work: conflict + "! git merge -q side", class: events.ClassTracked, check: "git merge --abort; git diff --quiet; echo kept"},
		"rebase in progress": {
			work: conflict + "! git rebase -q side", class: events.ClassTracked,
			check: "echo kept >src/pkg0/file0.txt; git add -u; GIT_EDITOR=: git rebase --continue >/dev/null; git show agents/dev-1:src/pkg0/file0.txt",
		},
		"nested repository":           {work: "git init -q inner; cd inner; echo kept >f; git add f; git commit -qm F; rm f", class: events.ClassNested, check: "git -C inner show HEAD:f"},
		"repository in a tracked dir": {work: "cd src; git init -q; git commit -q --allow-empty -m kept", class: events.ClassNested, check: "git -C src log --format=%s"},
		"edit in a submodule":         {before: addSubmodule, work: initSubmodule + "echo kept >vendor/lib/lib.txt", class: events.ClassNested, check: "git -C vendor/lib diff --name-only | grep -q lib; cat vendor/lib/lib.txt"},
		"stash in a submodule": {
			before: addSubmodule, work: initSubmodule + "cd vendor/lib; echo kept >lib.txt; git stash -q",
			class: events.ClassNested, check: "git -C vendor/lib show stash:lib.txt",
		},
		"file in an empty submodule": {before: addSubmodule, work: "echo kept >vendor/lib/f", class: events.ClassUntracked, check: "cat vendor/lib/f"},
		"locked worktree":            {work: "git worktree lock .; echo kept >f; mkdir ro; touch ro/x; chmod 500 ro", class: events.ClassUntracked, check: "chmod 700 ro; cat f"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.repo, c.before)
			w.sh(w.spawn("--no-launch").Home+"/work", c.work)
			saved := answer[events.RetireResult](w, "retire", "dev-1").WorkRecovery
			if left, _ := filepath.Glob(w.repo + "/.git/worktrees/dev-1*"); len(left) > 0 {
				t.Errorf("git still has %v", left)
			}
			w.sh(w.repo, "git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now")
			if (saved == nil) != (c.class == "") || saved != nil && !slices.Contains(saved.Classes, c.class) {
				t.Fatalf("saved %+v, want the class %q", saved, c.class)
			}
			places := []string{w.repo}
			if saved != nil {
				places = []string{answer[events.SpawnResult](w, "recover", "restore", "dev-1", "--no-launch").Home + "/work", saved.Path + "/repo"}
			}
			for _, place := range places {
				if got := w.sh(place, c.check); got != "kept" {
					t.Errorf("in %s: %q", place, got)
				}
			}
		})
	}
}

func TestRecoveryOnAnotherFileSystem(t *testing.T) {
	w := newWorld(t)
	elsewhere, err := os.MkdirTemp("/dev/shm", "oats-test")
	if err != nil || !errors.Is(os.Link(w.repo+"/.git/HEAD", elsewhere+"/probe"), syscall.EXDEV) {
		t.Skip("this machine has no second file system at /dev/shm")
	}
	t.Cleanup(func() { _ = os.RemoveAll(elsewhere) })
	w.check(errors.Join(os.MkdirAll(w.State, 0o700), os.Symlink(elsewhere, w.State+"/recoveries")))
	w.write("bin/pi", workingStub)
	w.spawn()
	w.until("it is at work", func() bool { return w.read(w.home("dev-1"), "work/agent-note") != "" })
	w.leaveWork("dev-1")
	receipt, err := w.attempt("r", "retire", "dev-1")
	w.check(err)
	w.check(os.RemoveAll(w.repo + "/.git"))
	if w.checkSaved("dev-1", receipt); len(entries(w.home(""))) > 0 {
		t.Fatalf("left behind: %v", entries(w.home("")))
	}
}

func TestHomesLandInOnePlace(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setUp, place string }{
		"linked worktrees": {"git worktree add -q ../one; git worktree add -q ../two", "repo"},
		"bare repository": {
			"git clone -q --bare . ../bare.git; cd ../bare.git; git worktree add -q ../one; git worktree add -q ../trunk main; git worktree add -q ../two", "trunk",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.repo, "git add .; git commit -qm Souls; "+c.setUp)
			homes := filepath.Join(w.Dir, c.place, "agents/dev/instances")
			for i, from := range []string{"one", "two/src", homes + "/dev-1/work"} {
				if home := answer[events.SpawnResult](w, "spawn", "dev", "--dir", filepath.Join(w.Dir, strings.TrimPrefix(from, w.Dir))).Home; home != fmt.Sprint(homes, "/dev-", i+1) {
					t.Fatalf("from %s the home is %s", from, home)
				}
			}
			// `oats run` starts from what the user has checked out, and is found again from there.
			commit := w.commit(w.Dir+"/two", "Feature")
			w.in("two", "oats", "run", "Go on")
			if head := w.in("two", "git", "rev-parse", "agents/pi-go-on"); head != commit {
				t.Errorf("it started from %s", head)
			}
			w.in("one", "oats", "retire", "pi-go-on")
			w.in("two", "oats", "retire", "dev-1")
		})
	}
}

func TestTwentySpawnsAtOnce(t *testing.T) {
	w := newFragileWorld(t)
	w.oats("daemon", "stop") // They race to start it, too.
	atOnce := func(args func(i int) []string) {
		errs := make([]error, 20)
		var all sync.WaitGroup
		for i := range errs {
			all.Go(func() { _, errs[i] = w.Run(w.repo, "oats", args(i)...) })
		}
		all.Wait()
		w.check(errors.Join(errs...))
	}
	for _, purpose := range []func(int) string{func(i int) string { return fmt.Sprint("p", i) }, func(int) string { return "same" }, func(int) string { return "" }} {
		atOnce(func(i int) []string { return []string{"spawn", "dev", "--purpose", purpose(i)} })
		names := entries(w.home(""))
		if w.checkSound(names); len(names) != 20 {
			t.Fatalf("%d instances: %v", len(names), names)
		}
		atOnce(func(i int) []string { return []string{"retire", names[i], "--delete-branch"} })
		w.checkSound(nil)
	}
	atOnce(func(int) []string { return []string{"spawn", "dev", "--purpose", "once", "--request-id", "once"} })
	w.checkSound([]string{"dev-once"})
}

func TestEveryCommitIsAnnouncedOnceAndInOrder(t *testing.T) {
	w := newWorld(t)
	tree := w.spawn().Home + "/work"
	_, watched := w.background("oats", "status", "--watch")
	_, followed := w.background("oats", "events", "--follow", "--since", "0")
	w.shows(watched, "dev-1")
	committer, output := w.background("sh", "-ec", `cd "$0"; for i in $(seq 200); do echo $i >f; git add f; git commit -qm "Number $i"; done`, tree)
	w.until("half are announced", func() bool {
		w.oats("diff", "dev-1")
		w.oats("retire", "dev-1", "--dry-run")
		return strings.Contains(followed(), "Number 100")
	})
	w.killDaemon()
	if err := committer.Wait(); err != nil {
		t.Fatalf("%v: %s", err, output())
	}
	w.shows(followed, "Number 200")
	want := strings.Fields(w.in(tree, "git", "rev-list", "--reverse", "main..HEAD"))
	if got := w.announcedCommits(); len(want) != 200 || !slices.Equal(got, want) || strings.Count(followed(), "committed") != 200 {
		t.Fatalf("%d announced and %d followed of %d", len(got), strings.Count(followed(), "committed"), len(want))
	}
	w.oats("retire", "dev-1")
	w.shows(watched, "No instances")
}

func TestOnlyNewCommitsAreAnnounced(t *testing.T) {
	w := newWorld(t)
	w.sh(w.repo, "git config core.logAllRefUpdates false")
	home := w.spawn().Home
	tree := home + "/work"
	w.commit(w.repo, "Upstream")
	want := []string{w.commit(tree, "One"), w.sh(tree, "git commit -q --amend -m Two; git rev-parse HEAD")}
	w.sh(tree, "git rebase -q main; git checkout -q --detach HEAD~; git checkout -q -; git reset -q --hard main")
	w.commit(w.repo, "More")
	w.sh(tree, "git pull -q --ff-only . main")
	want = append(want, w.sh(tree, "git revert --no-edit HEAD >/dev/null; git rev-parse HEAD"))

	// A client may report a commit, which is checked and announced once.
	plumbed := w.sh(tree, `c=$(git commit-tree -p HEAD -m Plumbed HEAD^{tree}); git update-ref HEAD $c; echo $c`)
	c := w.client()
	for _, report := range []struct {
		commit string
		want   string
	}{{plumbed, `"known":false`}, {plumbed[:10], `"known":true`}, {want[2], `"known":true`}, {strings.Repeat("a", 40), "E_UNKNOWN_COMMIT"}} {
		receipt, err := c.Submit(t.Context(), events.Route(events.Commit), events.CommitRequest{Home: home, Commit: report.commit})
		if w.check(err); !strings.Contains(fmt.Sprintf("%s %#v", receipt.Result, receipt.Error), report.want) {
			t.Errorf("reporting %s gave %s %v", report.commit, receipt.Result, receipt.Err())
		}
	}
	if got := w.announcedCommits(); !slices.Equal(got, append(want, plumbed)) {
		t.Fatalf("announced %v, want %v and %s", got, want, plumbed)
	}

	// In a shared tree there is one event, which claims no author. Earlier commits make none.
	w.spawn("--work", "checkout", "--purpose", "a")
	w.spawn("--work", "checkout", "--purpose", "b")
	shared := w.commit(w.repo, "By anyone")
	w.oats("retire", "dev-a")
	history := w.history("--instance", "dev-b", "--type", events.TypeCommitted)
	fact, err := events.Data[events.Committed](history[0])
	if w.check(err); len(history) != 1 || fact.Commit != shared || !fact.Shared || fact.Instance != "" || len(fact.SharedBy) != 2 {
		t.Fatalf("%d events; the first is %+v", len(history), fact)
	}
}

// The disk is a small tmpfs, which takes root to mount.
func TestFullDisk(t *testing.T) {
	w := newWorld(t)
	disk := filepath.Join(w.Dir, "disk")
	if !w.Offer("mount", "umount") || os.Mkdir(disk, 0o777) != nil || w.Command(w.Dir, "mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk).Run() != nil {
		t.Skip("this user cannot mount a tmpfs")
	}
	t.Cleanup(func() {
		_ = w.Close()
		w.in(w.Dir, "umount", "-l", disk)
	})
	w.sh(w.Dir, "mv repo disk/")
	w.repo, w.State = disk+"/repo", disk+"/state"
	w.Env = w.Env.With(map[string]string{"OATS_HOME_DIR": w.State})
	w.write("bin/pi", workingStub)
	w.spawn("--purpose", "a")
	w.until("it is at work", func() bool { return w.read(w.home("dev-a"), "work/agent-note") != "" })
	w.leaveWork("dev-a")

	// Each command meets the disk full, and then with a little more room each time.
	for _, args := range [][]string{{"spawn", "dev", "--purpose", "b"}, {"retire", "dev-a"}} {
		for room := 0; ; room += 8 << 10 {
			_ = os.WriteFile(disk+"/filler", make([]byte, 24<<20), 0o600)
			info, err := os.Stat(disk + "/filler")
			w.check(errors.Join(err, os.Truncate(disk+"/filler", max(0, info.Size()-int64(room)))))
			_, err = w.Run(w.repo, "oats", append(args, "--request-id", fmt.Sprint(args[0], room))...)
			w.check(os.Remove(disk + "/filler"))
			if err != nil && !strings.Contains(strings.ToLower(err.Error()), "space") && !strings.Contains(err.Error(), "room") && !strings.Contains(err.Error(), "E_INTERRUPTED") {
				t.Fatalf("with %d bytes free, the error does not name the cause: %v", room, err)
			}
			// Whatever the CLI could not wait for is settled now.
			receipt, err := w.attempt(fmt.Sprint(args[0], room), args...)
			if w.check(err); receipt.Status == events.Succeeded && args[0] == "retire" {
				w.checkSaved("dev-a", receipt)
			}
			if receipt.Status == events.Succeeded {
				break
			} else if w.read(w.home("dev-a"), "work/staged") != "dev-a\n" {
				t.Fatalf("with %d bytes free, work was removed: %v", room, receipt.Err())
			}
		}
	}
	if all := w.instances(); len(all) != 1 || !*all[0].Running || len(entries(w.repo+"/.git/worktrees")) != 1 {
		t.Fatalf("in the end there is %+v", all)
	}
}

func TestAnUnreadableDirectoryIsSaved(t *testing.T) {
	w := newWorld(t)
	if os.Getuid() == 0 {
		// Without these two rights, root is held to a file's mode like anyone else.
		w.need("setpriv")
		w.in(w.repo, "setpriv", "--bounding-set=-dac_override,-dac_read_search", "oats", "status")
	}
	w.sh(w.spawn("--no-launch").Home+"/work", "mkdir private; echo kept >private/f; chmod 000 private; chmod a-w .")
	saved := answer[events.RetireResult](w, "retire", "dev-1").WorkRecovery
	if saved == nil || w.sh(saved.Path+"/repo", "chmod 700 private; git status >/dev/null; cat private/f") != "kept" {
		t.Fatalf("saved %+v", saved)
	}
}
