package proc

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"oats.example/oats/internal/environ"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func shell(t *testing.T, script string) Cmd {
	mark := t.TempDir()
	t.Cleanup(func() { _ = EndMarked(environ.RunMark, mark) })
	return Cmd{Argv: []string{"sh", "-c", script}, Dir: mark, Env: environ.Env{"PATH=" + os.Getenv("PATH"), environ.RunMark + "=" + mark}, Limit: 1 << 20}
}

func survivors(c Cmd) (n int) {
	for _, p := range processes() {
		if environment(p.pid).Get(environ.RunMark) == c.Dir {
			n++
		}
	}
	return n
}

func TestAProgramThatHangsIsEndedWithItsChildren(t *testing.T) {
	c := shell(t, `trap "" TERM; sleep 600 & sleep 600`)
	c.Timeout = 100 * time.Millisecond
	if _, err := Run(t.Context(), c); !errors.Is(err, ErrTimeout) {
		t.Fatalf("it ended with %v", err)
	}
	for start := time.Now(); survivors(c) > 0; time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("a child lives on")
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	if result, err := Run(t.Context(), shell(t, "yes")); !errors.Is(err, ErrOutput) || len(result.Stdout) > 1<<20 {
		t.Errorf("kept %d bytes, and ended with %v", len(result.Stdout), err)
	}
	_, err := Run(t.Context(), shell(t, "yes | head -c 5000000 >&2; echo the cause >&2; exit 3"))
	if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != 3 || !strings.HasSuffix(err.Error(), "the cause") || len(err.Error()) > 4096 {
		t.Errorf("it ended with %.200v", err)
	}
}

func TestAnExitNamesItsSignal(t *testing.T) {
	_, err := Run(t.Context(), shell(t, "kill -TERM $$"))
	if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != -1 || exit.Signal != syscall.SIGTERM {
		t.Errorf("it ended with %#v", err)
	}
}

func TestAChildLeftOnStdoutIsNeitherAwaitedNorEnded(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := shell(t, "sleep 600 & head -c 300000 /dev/zero")
	if result, err := Run(ctx, c); err != nil || len(result.Stdout) != 300000 {
		t.Fatalf("got %d bytes and %v", len(result.Stdout), err)
	}
	if err := EndMarked(environ.RunMark, c.Dir+"-another"); err != nil || survivors(c) != 1 {
		t.Fatalf("%d are left (%v)", survivors(c), err)
	}
	if err := EndMarked(environ.RunMark, c.Dir); err != nil || survivors(c) != 0 {
		t.Fatalf("%d are left (%v)", survivors(c), err)
	}
}
