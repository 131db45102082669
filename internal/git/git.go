// Package git is the one way to call the git program, and knows where git
// keeps a repository's files.
package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

// Git runs git in one place with one environment.
type Git struct {
	env     environ.Env
	dir     string
	options []string
	stdin   []byte
}

// New returns a Git that runs with env, which must hold no git context.
func New(env environ.Env) Git {
	values := map[string]string{"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en"}
	if _, found := env.LookPath("git"); !found {
		values["PATH"] = env.Get("PATH") + ":" + os.Getenv("PATH")
	}
	return Git{env: env.With(values), dir: "/"}
}

// Own returns a Git for reads that no caller is behind.
func Own() Git { return New(environ.Env(os.Environ()).Scrubbed()) }

// In runs git in dir, where it finds the repository by itself.
func (g Git) In(dir string) Git {
	g.dir, g.options = dir, nil
	return g
}

// On runs git on a git directory and, if given, a work tree. It never looks
// further up, whatever has become of the tree's own .git file.
func (g Git) On(gitDir, tree string) Git {
	g.dir, g.options = gitDir, []string{"--git-dir=" + gitDir}
	if tree != "" {
		g.dir, g.options = tree, append(g.options, "--work-tree="+tree)
	}
	return g
}

// Config sets a configuration value for the calls.
func (g Git) Config(setting string) Git {
	g.options = append([]string{"-c", setting}, g.options...)
	return g
}

// Input feeds text to the calls.
func (g Git) Input(text string) Git {
	g.stdin = []byte(text)
	return g
}

// Setenv sets a variable for the calls.
func (g Git) Setenv(name, value string) Git {
	g.env = g.env.With(map[string]string{name: value})
	return g
}

// Result runs git and returns what it printed, warnings included.
func (g Git) Result(ctx context.Context, args ...string) (proc.Result, error) {
	argv := append(append([]string{"git"}, g.options...), args...)
	result, err := proc.Run(ctx, proc.Cmd{Argv: argv, Dir: g.dir, Env: g.env, Stdin: g.stdin, Limit: 1 << 30})
	if err == nil {
		return result, nil
	} else if _, found := g.env.LookPath("git"); !found {
		return result, ErrMissing()
	}
	return result, fmt.Errorf("git %s: %w", args[0], err)
}

// ErrMissing is the error for a PATH without git.
func ErrMissing() *events.Error {
	return events.Errorf(events.CodeNoRepository, "git is not on the PATH").WithRemedy("install git 2.31 or later")
}

// Output runs git and returns its standard output.
func (g Git) Output(ctx context.Context, args ...string) ([]byte, error) {
	result, err := g.Result(ctx, args...)
	return result.Stdout, err
}

// Branch returns the branch that HEAD is on, or "" if it is detached or cannot be read.
func (g Git) Branch(ctx context.Context) string {
	ref, _ := g.Run(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (g Git) Tip(ctx context.Context, branch string) (string, error) {
	out, err := g.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branch)
	for _, line := range Fields(out, '\n') {
		if commit, found := strings.CutSuffix(line, " refs/heads/"+branch); found {
			return commit, err
		}
	}
	return "", err
}

// Run is [Git.Output] as text, without the last line end.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	out, err := g.Output(ctx, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// Test runs a git command that answers yes with 0 and no with 1.
func (g Git) Test(ctx context.Context, args ...string) (bool, error) {
	_, err := g.Output(ctx, args...)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Code == 1 {
		return false, nil
	}
	return err == nil, err
}

// Fields splits output at a separator and drops the empty pieces.
func Fields(out string, separator rune) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == separator })
}
