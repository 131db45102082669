// Package sandbox is a scratch machine for the tests, the benchmarks and the
// demo: its own HOME, state directory and PATH, and nothing left afterwards.
package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/statedir"
)

// Sandbox is one scratch machine. Its paths are canonical.
type Sandbox struct {
	Dir, Home, State string
	// Bin comes first on the PATH, and holds links to oats and git.
	Bin string
	// Env is the whole environment of what runs in it.
	Env environ.Env
}

const gitConfig = "[user]\nname = Sandbox\nemail = sandbox@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"

// New sets up a sandbox in the existing directory dir, with program as its oats.
func New(dir, program string) (*Sandbox, error) {
	dir = files.Canonical(dir)
	s := &Sandbox{Dir: dir, Home: filepath.Join(dir, "home"), State: filepath.Join(dir, "state"), Bin: filepath.Join(dir, "bin")}
	// The PATH is minimal, so that no real harness is ever found.
	s.Env = environ.Env{
		"HOME=" + s.Home, statedir.Variable + "=" + s.State, "PATH=" + s.Bin + ":" + filepath.Join(dir, "system"),
		"GIT_CONFIG_NOSYSTEM=1", "LANG=C.UTF-8", "TMUX_TMPDIR=" + dir,
	}
	program, err := filepath.Abs(program)
	if err := errors.Join(err, s.Write(filepath.Join(s.Home, ".gitconfig"), gitConfig), os.MkdirAll(s.Bin, 0o777), os.MkdirAll(filepath.Join(dir, "system"), 0o777)); err != nil {
		return nil, err
	}
	s.Offer(strings.Fields("git sh awk basename cat chmod cp cut date dirname env grep head ln ls mkdir mv printf rm sed seq sleep sort stty tail tee test touch tr wc yes")...)
	return s, os.Symlink(program, filepath.Join(s.Bin, "oats"))
}

// Offer puts programs of the real machine on the sandbox's PATH. It reports whether all were found.
func (s *Sandbox) Offer(programs ...string) bool {
	all := true
	for _, name := range programs {
		path, err := exec.LookPath(name)
		if link := filepath.Join(s.Dir, "system", name); err != nil || !files.Exists(link) && os.Symlink(path, link) != nil {
			all = false
		}
	}
	return all
}

// Write writes a file and its directories. A script is made executable.
func (s *Sandbox) Write(path, content string) error {
	path, mode := files.From(s.Dir, path), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), mode)
}

// Command prepares a program on the sandbox's PATH to run in dir.
func (s *Sandbox) Command(dir, program string, args ...string) *exec.Cmd {
	if path, found := s.Env.LookPath(program); found {
		program = path
	}
	cmd := exec.Command(program, args...) //nolint:noctx // Close ends whatever is left.
	cmd.Dir, cmd.Env = files.From(s.Dir, dir), s.Env
	return cmd
}

// Run runs a program and returns its standard output, trimmed. Its error holds all that it printed.
func (s *Sandbox) Run(dir, program string, args ...string) (string, error) {
	cmd := s.Command(dir, program, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// Repo makes a repository with one commit of count small files, and returns its path.
func (s *Sandbox) Repo(dir string, count int) (string, error) {
	dir = files.From(s.Dir, dir)
	err := os.MkdirAll(dir, 0o777)
	for i := 0; i < count && err == nil; i++ {
		err = s.Write(filepath.Join(dir, fmt.Sprintf("src/pkg%d/file%d.txt", i/20, i)), strings.Repeat(fmt.Sprintf("line of file %d\n", i), 40))
	}
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"commit", "-q", "--allow-empty", "-m", "Start"}} {
		if err == nil {
			_, err = s.Run(dir, "git", args...)
		}
	}
	return dir, err
}

// Close ends the daemon, the holders and the agents: the processes whose
// environment names this sandbox's state directory, and no others.
func (s *Sandbox) Close() error {
	return proc.EndMarked(statedir.Variable, s.Env.Get(statedir.Variable))
}
