// Command demo runs a small team of scripted agents in a scratch folder, and
// prints the timeline as it happens. The agents are a shell script; the bus,
// the worktrees and the terminals are the real ones.
package main

import (
	"bufio"
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/sandbox"
	"oats.example/oats/internal/shell"
)

//go:embed team
var team embed.FS

func main() {
	program := flag.String("oats", "bin/oats", "the binary to show")
	flag.Parse()
	if err := run(*program); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(program string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "oats-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files.RemoveTree(dir)) }()
	box, err := sandbox.New(dir, program)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	workspace, _ := fs.Sub(team, "team") // The name is valid.
	d := &demo{Sandbox: box, err: os.CopyFS(box.Dir+"/shop", workspace)}
	if d.err == nil {
		_, d.err = box.Repo("shop", 0)
	}
	d.play(ctx)
	return d.err
}

// demo does nothing more after its first error.
type demo struct {
	*sandbox.Sandbox
	err error
}

func (d *demo) play(ctx context.Context) {
	d.say("A team of scripted agents, in a scratch repository. No model is called.\n" +
		"The repository's config declares their runtime, so that needs approval first.")
	d.show("oats", "trust", "--all")
	d.say("The lead gets one task. It spawns two coders, and a reviewer into the tree of one.")
	d.show("oats", "spawn", "lead", "--purpose", "checkout", "--task", "Add a cart and payment to the shop")
	d.follow(ctx, "lead-checkout", "exited")
	d.show("oats", "status")
	d.say("The agents wrote to each other, and the lead to you.")
	d.show("oats", "mail", "read")
	d.show("oats", "tasks", "list")
	d.say("A coder wrote a note and committed. That alone had the note harvested into its soul.")
	d.show("oats", "okf", "diff")
	d.show("oats", "okf", "land", "coder")
	d.say("The next coder begins with it.")
	d.show("oats", "spawn", "coder", "--purpose", "refunds", "--no-launch")
	d.show("cat", "agents/coder/instances/coder-refunds/soul/knowledge/lessons/prices.md")
	d.show("oats", "retire", "coder-refunds", "--delete-branch")
	d.say("The daemon can die at any time: the agents go on, and the next command starts another.")
	d.show("oats", "daemon", "stop")
	d.show("oats", "logs", "coder-payment")
	d.say("Landing merges a branch. Retiring saves whatever was not committed.")
	d.show("oats", "land", "coder-cart")
	d.show("oats", "retire", "coder-cart", "--delete-branch")
	d.show("oats", "retire", "coder-payment")
	d.show("oats", "retire", "lead-checkout", "--delete-branch")
	d.show("git", "log", "--oneline", "--all", "--decorate")
	d.say("That is all, and the scratch folder is being removed. In a repository of your own:\n  make install\n  oats run \"a task\"")
}

func (d *demo) say(text string) {
	if d.err == nil {
		fmt.Printf("\n# %s\n", strings.ReplaceAll(text, "\n", "\n# "))
	}
}

func (d *demo) show(program string, args ...string) {
	if d.err != nil {
		return
	}
	fmt.Printf("\n$ %s\n", shell.Join(append([]string{program}, args...)...))
	var out string
	out, d.err = d.Run("shop", program, args...)
	fmt.Println(strings.ReplaceAll(out, d.Dir+"/", ""))
}

// follow prints the live timeline up to the line that has both words.
func (d *demo) follow(ctx context.Context, instance, word string) {
	if d.err != nil {
		return
	}
	fmt.Println("\n$ oats events --follow --since 0")
	cmd := d.Command("shop", "oats", "events", "--follow", "--since", "0")
	out, err := cmd.StdoutPipe()
	if d.err = errors.Join(err, cmd.Start()); d.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(os.Interrupt) })
	defer func() {
		cancel()
		d.err = errors.Join(d.err, cmd.Wait())
	}()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		fmt.Println(strings.ReplaceAll(lines.Text(), d.Dir+"/", ""))
		if fields := strings.Fields(lines.Text()); fields[2] == instance && fields[3] == word {
			return
		}
	}
	d.err = errors.New("the team did not finish")
}
