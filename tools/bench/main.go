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
	"slices"
	"text/tabwriter"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/sandbox"
)

func main() {
	program := flag.String("oats", "bin/oats", "the binary to time")
	rounds := flag.Int("rounds", 31, "how often to time each call")
	only := flag.String("run", "", "time only the scenarios that match this regular expression")
	flag.Parse()
	if err := run(*program, *rounds, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// row compares a call with its baseline. Its target is how much longer it may take.
type row struct {
	work, against  string
	oats, baseline series
	target         time.Duration
}

type series []time.Duration

func (s series) median() time.Duration {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[len(s)/2]
}

// bench is one scenario's sandbox. After its first error it does nothing.
type bench struct {
	*sandbox.Sandbox
	rounds int
	repo   string
	err    error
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

// workspace makes a repository with a soul whose harness is a stub that only waits.
func (b *bench) workspace(fileCount int) {
	if b.repo, b.err = b.Repo("repo", fileCount); b.err == nil {
		b.err = b.Write("bin/pi", "#!/bin/sh\nexec sleep 3600\n")
	}
	b.time("oats", "create", "dev", "--work", "worktree")
}

func run(program string, rounds int, only string) error {
	selected, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores; medians of %d rounds\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds)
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
		rows, err := measure(program, rounds, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		for _, r := range rows {
			more, verdict := r.oats.median()-r.baseline.median(), ""
			if r.target > 0 {
				verdict = "under " + millis(r.target) + " more: met"
			}
			if r.target > 0 && more > r.target {
				verdict, missed = "under "+millis(r.target)+" more: MISSED", errors.New("a target was missed")
			}
			if r.against == "" {
				fmt.Fprintf(table, "%s\t%s\t\t\t\t%s\n", r.work, millis(r.oats.median()), verdict)
			} else {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.work, millis(r.oats.median()), r.against, millis(r.baseline.median()), millis(more), verdict)
			}
		}
	}
	return errors.Join(table.Flush(), missed)
}

func measure(program string, rounds int, s scenario) (rows []row, err error) {
	dir, err := os.MkdirTemp("", "oats-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, files.RemoveTree(dir)) }()
	box, err := sandbox.New(dir, program)
	if err != nil {
		return nil, err
	}
	b := &bench{Sandbox: box, rounds: rounds}
	rows = s.run(b)
	return rows, errors.Join(b.err, box.Close())
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", float64(d.Microseconds())/1000) }
