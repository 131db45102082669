package test

import (
	"regexp"
	"strings"
	"testing"
)

// diligent follows hookedStub's turns, and does what the guide asks for.
const diligent = `	case $OATS_INSTANCE:$1 in
	dev-*:opening) echo Hello >work/GREETING.md && git -C work add . && git -C work commit -qm Greet ;;
	dev-*goodbye*) echo Goodbye >>work/GREETING.md && git -C work commit -qam Part && echo Unsaved >work/idea.txt ;;
	reviewer-*:opening) oats mail send operator "Approved: $(git -C work log -1 --format=%s)" ;;
	esac
	hook Stop`

func TestTheFirstTeamGuideWorksAsWritten(t *testing.T) {
	w := newWorld(t)
	w.write("bin/claude", strings.Replace(hookedStub, "\thook Stop", diligent, 1))
	repo, err := w.Repo("mine", 3)
	w.check(err)
	var out string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(w.read("../docs/first-team.md"), -1) {
		out += w.in(repo, "sh", "-ec", "exec 2>&1\n"+block[1]) + "\n"
	}
	t.Log(out)
	if got := w.read(repo, "GREETING.md"); got != "Hello\nGoodbye\n" {
		t.Errorf("the checkout has the greeting %q", got)
	}
	for _, want := range []string{"+Goodbye", "Approved: Part", "untracked or ignored worktree bytes"} {
		if !strings.Contains(out, want) {
			t.Errorf("nothing showed %q", want)
		}
	}
	if left := w.in(repo, "git", "status", "--porcelain") + w.in(repo, "git", "branch", "--list", "agents/*"); left != "" {
		t.Errorf("the repository is left with %s", left)
	}
}
