// Command bench times whole calls of the oats command line against bare git.
// docs/performance.md has the method and the figures.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"text/tabwriter"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/sandbox"
)

func main() {
	program := flag.String("oats", "bin/oats", "the binary to time")
	rounds := flag.Int("rounds", 31, "how often to time each call")
	only := flag.String("run", "", "time only the scenarios that match this regular expression")
	node := flag.String("node", "", "the `program` of OATS for Node, to time beside ours")
	deck := flag.String("deck", "", "the `program` of agent-deck, to time beside ours")
	flag.Parse()
	if err := underReaper(func() error { return run(setup{program: *program, rounds: *rounds, node: *node, deck: *deck}, *only) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// setup is what the flags say of every scenario.
type setup struct {
	program, node, deck string
	rounds              int
}

// bench is one scenario's sandbox. After its first error it does nothing.
type bench struct {
	*sandbox.Sandbox
	setup
	repo string
	err  error
}

// time runs a program in the repository and returns how long that took.
func (b *bench) time(program string, args ...string) time.Duration {
	start := time.Now()
	if b.err == nil {
		_, b.err = b.Run(b.repo, program, args...)
	}
	return time.Since(start)
}

// settle waits until the daemon has deleted what it put off, so that this is
// not charged to the next call. It returns how long that took.
func (b *bench) settle() time.Duration {
	start := time.Now()
	for b.err == nil {
		if left, _ := os.ReadDir(b.State + "/trash"); len(left) == 0 {
			break
		}
		time.Sleep(200 * time.Microsecond)
	}
	return time.Since(start)
}

// waiter is a stub harness.
const waiter = "#!/bin/sh\nexec sleep 3600\n"

// workspace makes a repository with a soul whose harness is a stub that only waits.
func (b *bench) workspace(fileCount int) {
	if b.repo, b.err = b.Repo("repo", fileCount); b.err == nil {
		b.err = b.Write("bin/pi", waiter)
	}
	b.time("oats", "create", "dev", "--work", "worktree")
}

func run(o setup, only string) error {
	selected, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores; medians of %d rounds\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tOATS\tAGAINST\t\tMORE\tTARGET")
	var missed error
	all := scenarios()
	if only != "" {
		all = append(all, slowScenarios()...)
	}
	for _, s := range all {
		if !selected.MatchString(s.name) {
			continue
		}
		rows, err := measure(o, s)
		if err != nil {
			return errors.Join(table.Flush(), fmt.Errorf("%s: %w", s.name, err))
		}
		for _, r := range rows {
			if !r.print(table) {
				missed = errors.New("a target was missed")
			}
		}
	}
	return errors.Join(table.Flush(), missed)
}

func measure(o setup, s scenario) (rows []row, err error) {
	dir, err := os.MkdirTemp("", "oats-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, files.RemoveTree(dir)) }()
	box, err := sandbox.New(dir, o.program)
	if err != nil {
		return nil, err
	}
	b := &bench{Sandbox: box, setup: o}
	rows = s.run(b)
	return rows, errors.Join(b.err, box.Close())
}
