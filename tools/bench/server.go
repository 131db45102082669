package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"oats.example/oats/internal/sandbox"
)

// overSSH times calls from a second sandbox, through OpenSSH on loopback, against the same calls made in the first.
func overSSH(b *bench) []row {
	b.workspace(200)
	b.spawn("one")
	program, err := os.Readlink(filepath.Join(b.Bin, "oats"))
	user, userErr := sandbox.New(filepath.Join(b.Dir, "user"), program)
	if b.err = errors.Join(b.err, err, userErr); b.err != nil {
		return nil
	}
	sshd, err := b.ServeSSH(user, "far")
	if b.err = err; err != nil {
		return nil
	}
	far := &bench{Sandbox: user, repo: user.Home}
	far.time("oats", "server", "add", "box", "--ssh", "far", "--workspace", b.repo)
	first := row{work: "status over ssh, with the login", oats: series{far.time("oats", "status", "--server", "box", "--json")}}
	status := row{work: "status over ssh, warm", against: "a local status", target: 30 * time.Millisecond}
	spawn := row{work: "spawn over ssh, warm", against: "a local spawn"}
	for range b.rounds {
		status.oats = append(status.oats, far.time("oats", "status", "--server", "box", "--json"))
		status.baseline = append(status.baseline, b.time("oats", "status", "--json"))
	}
	for range b.rounds {
		spawn.oats = append(spawn.oats, far.time("oats", "spawn", "dev", "--server", "box", "--task", "Wait.", "--json"))
		spawn.baseline = append(spawn.baseline, b.time("oats", "spawn", "dev", "--task", "Wait.", "--json"))
	}
	b.err = errors.Join(b.err, far.err, sshd.Close(), user.Close())
	return []row{first, status, spawn}
}
