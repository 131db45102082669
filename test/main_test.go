// Package test holds the journeys: tests that use the built binary as a user
// would, with the real bus, real git and real terminals. Harnesses are stubs:
// small scripts on the PATH.
package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"oats.example/oats/internal/sandbox"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// program is the binary under test.
var program string

// patience bounds every wait. No test depends on how long anything takes.
const patience = 60 * time.Second

// waitingStub is a harness that notes its launch, says so, and waits.
const waitingStub = "#!/bin/sh\necho \"$OATS_INSTANCE\" >>\"$HOME/launches\"\necho \"ready $*\"\nexec sleep 600\n"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "oats-test")
	if err == nil {
		program = filepath.Join(dir, "oats")
		err = build(program, "../cmd/oats", "-tags", "crashpoints")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// build uses the race detector whenever the tests themselves do.
func build(output, pkg string, flags ...string) error {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	out, err := exec.Command("go", slices.Concat([]string{"build", "-o", output}, flags, []string{pkg})...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return nil
}

// open makes a sandbox in dir. Its finish ends all that runs there, and reports any race or crash.
func open(dir string) (box *sandbox.Sandbox, finish func() error, err error) {
	if box, err = sandbox.New(dir, program); err != nil {
		return nil, nil, err
	}
	box.Env = append(box.Env, "GORACE=atexit_sleep_ms=0 log_path="+filepath.Join(filepath.Dir(program), "race-"+events.Key(dir)))
	if _, missing := os.Stat(filepath.Join(box.Bin, "pi")); missing != nil {
		err = box.Write("bin/pi", waitingStub)
	}
	return box, func() error {
		err := box.Close()
		reports, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "race-"+events.Key(dir)+".*"))
		for _, file := range append(reports, filepath.Join(box.State, "daemon.stderr")) {
			if text, _ := os.ReadFile(file); strings.Contains(string(text), "goroutine") {
				return fmt.Errorf("%s:\n%s", file, text)
			}
		}
		return err
	}, err
}

// world is a sandbox for a test written in Go, with a repository and a soul named dev.
type world struct {
	*sandbox.Sandbox
	t    *testing.T
	repo string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return worldIn(t, t.TempDir())
}

func worldIn(t *testing.T, dir string) *world {
	t.Helper()
	box, finish, err := open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := finish(); err != nil {
			t.Error(err)
		}
	})
	w := &world{Sandbox: box, t: t}
	w.repo, err = box.Repo("repo", 5)
	w.check(err)
	w.write("repo/agents/dev/soul/soul.yaml", "work: worktree\n")
	w.write("repo/agents/dev/soul/AGENTS.md", "# dev\n")
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(path, content string) {
	w.t.Helper()
	w.check(w.Write(path, content))
}

// read returns a file's text, or "" if there is none.
func (w *world) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

// in runs a program in dir, which must succeed.
func (w *world) in(dir, name string, args ...string) string {
	w.t.Helper()
	out, err := w.Run(dir, name, args...)
	w.check(err)
	return out
}

func (w *world) oats(args ...string) string {
	w.t.Helper()
	return w.in(w.repo, "oats", args...)
}

// answer runs oats with --json, and decodes its result, enveloped or bare.
func answer[T any](w *world, args ...string) T {
	w.t.Helper()
	out := []byte(w.oats(append(args, "--json")...))
	var envelope struct{ Result json.RawMessage }
	if w.check(json.Unmarshal(out, &envelope)); envelope.Result != nil {
		out = envelope.Result
	}
	var result T
	w.check(json.Unmarshal(out, &result))
	return result
}

func (w *world) spawn(args ...string) events.SpawnResult {
	w.t.Helper()
	return answer[events.SpawnResult](w, append([]string{"spawn", "dev"}, args...)...)
}

func (w *world) instances() (all []events.InstanceStatus) {
	w.t.Helper()
	for _, agent := range answer[events.RosterResult](w, "status").Agents {
		all = append(all, agent.Instances...)
	}
	return all
}

// history returns the events that pass `oats events` with these flags.
func (w *world) history(flags ...string) (all []events.Message) {
	w.t.Helper()
	for line := range strings.Lines(w.oats(append([]string{"events", "--since", "0", "--json"}, flags...)...)) {
		m, err := events.Decode([]byte(line))
		w.check(err)
		all = append(all, m)
	}
	return all
}

// client connects to the daemon, which a call of oats starts first so that it has the sandbox's environment.
func (w *world) client() *client.Client {
	w.t.Helper()
	w.oats("receipts")
	c, err := client.Open(client.Options{StateDir: w.State, NoStart: true, Env: w.Env})
	w.check(err)
	w.t.Cleanup(c.Close)
	return c
}

func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	if !eventually(holds) {
		w.t.Fatalf("gave up waiting until %s", what)
	}
}

func eventually(holds func() bool) bool {
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			return false
		}
	}
	return true
}

// need skips a test that lacks an optional program. CI fails on these words.
func (w *world) need(programs ...string) {
	w.t.Helper()
	if !w.Offer(programs...) {
		w.t.Skipf("missing optional program: %s", strings.Join(programs, ", "))
	}
}
