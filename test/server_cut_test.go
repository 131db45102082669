package test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// heldSpawn starts a spawn on the server, and returns once that is under way. It ends after release.
func (p *pair) heldSpawn() (cmd *exec.Cmd, out *bytes.Buffer, release func()) {
	p.server.write("repo/.git/hooks/post-checkout", "#!/bin/sh\necho begun >>\"$HOME/checkouts\"\nuntil [ -e \"$HOME/go\" ]; do sleep 0.02; done\n")
	cmd, out = p.Command(p.repo, "oats", onBox("spawn", "dev", "--json")...), &bytes.Buffer{}
	cmd.Stdout = out
	p.check(cmd.Start())
	p.until("the spawn is under way", func() bool { return p.read(p.server.Home, "checkouts") != "" })
	return cmd, out, func() { p.server.write("home/go", "") }
}

func (p *pair) spawnedOnce() {
	p.t.Helper()
	p.until("the harness runs", func() bool { return p.read(p.server.Home, "launches") != "" })
	receipts := answer[struct{ Receipts []events.Receipt }](p.server, "receipts").Receipts
	if launches := p.read(p.server.Home, "launches"); strings.Count(launches, "\n") != 1 || p.read(p.server.Home, "checkouts") != "begun\n" || len(receipts) != 1 || len(p.server.instances()) != 1 {
		p.t.Errorf("launches %q, and receipts %+v", launches, receipts)
	}
}

func TestACommandOutlivesACutConnection(t *testing.T) {
	p := newPair(t)
	cmd, out, release := p.heldSpawn()
	p.sshd.Cut(false)
	p.until("it has logged in again", func() bool { return p.sshd.Logins() > 1 })
	release()
	p.check(cmd.Wait())
	p.contains(out.String(), `"launched":true`, `"snapshot":"/`)
	p.spawnedOnce()
}

func TestARetryAfterAnOutageGetsTheSameReceipt(t *testing.T) {
	p := newPair(t)
	cmd, out, release := p.heldSpawn()
	p.sshd.Cut(true)
	release()
	var failed struct {
		Error struct {
			Code    events.Code
			Details struct{ RequestID string }
		}
	}
	if cmd.Wait() == nil || json.Unmarshal(out.Bytes(), &failed) != nil || failed.Error.Code != events.CodeSSH || failed.Error.Details.RequestID == "" {
		t.Fatalf("got %s", out)
	}
	p.sshd.Cut(false)
	id := failed.Error.Details.RequestID
	retried := p.spawnThere("--request-id", id)
	var first events.SpawnResult
	p.check(json.Unmarshal(answer[struct{ Receipts []events.Receipt }](p.server, "receipts", id).Receipts[0].Result, &first))
	if retried.Home != first.Home || !retried.Launched || retried.Snapshot == "" {
		t.Errorf("the retry got %+v, and the receipt has %+v", retried, first)
	}
	p.spawnedOnce()
}

func TestViewersAndFollowersOutliveACutAndADaemon(t *testing.T) {
	p := newPair(t)
	name := p.spawnThere().Instance
	viewer := p.attach("user", 80, 24, name, "--server", "box")
	follower := p.terminal("user", 200, 50, onBox("events", "--follow", "--since", "0", "--type", "instance")...)
	p.until("the follower has caught up", func() bool { return strings.Contains(follower.text(), "spawned") })
	for _, mishap := range []func(){func() { p.sshd.Cut(false) }, func() { p.server.oats("daemon", "stop") }} {
		mishap()
		word := rand.Text()
		// Keys that were on their way are lost with the connection.
		p.until("the viewer is heard", func() bool {
			viewer.press(word + "\r")
			return strings.Contains(viewer.text(), word+">") || viewer.over()
		})
	}
	viewer.press(detachKey)
	p.ends(viewer, 0, name)
	p.sshd.Cut(true)
	p.until("the follower says that it is cut off", func() bool { return strings.Contains(follower.text(), "until box is back") })
	p.server.oats("retire", name)
	p.sshd.Cut(false)
	p.until("the follower has seen the end", func() bool { return strings.Contains(follower.text(), "retired") })
	if text := follower.text(); strings.Count(text, "spawned") != 1 {
		t.Errorf("the follower has shown:\n%s", text)
	}
}

func TestAnUploadOutlivesACutConnection(t *testing.T) {
	p := newPair(t)
	spawned := p.spawnThere("--no-launch")
	content := make([]byte, 32<<20)
	_, _ = rand.Read(content)
	p.write("big", string(content))
	// The cut comes as the server asks for the third chunk.
	c := p.server.client()
	asked, err := c.Conn().SubscribeSync("oats.upload.>")
	p.check(err)
	p.check(c.Conn().Flush())
	cmd := p.Command(p.repo, "oats", onBox("session", "upload", spawned.Instance, "--file", "../big")...)
	p.check(cmd.Start())
	for range 3 {
		_, err := asked.NextMsg(patience)
		p.check(err)
	}
	p.sshd.Cut(false)
	p.check(asked.Unsubscribe())
	p.check(cmd.Wait())
	if p.read(spawned.Home, ".oats-attachments", "big") != string(content) || p.read(spawned.Home, ".oats-attachments", "big-2") != "" {
		t.Error("the file did not arrive once and whole")
	}
}

func TestOnlyTheServersLoginOffersAnEnvironmentAndOutlastsTheCaller(t *testing.T) {
	p := newPair(t)
	c := p.server.client()
	commands, err := c.Conn().SubscribeSync(c.Host().Command(events.Lifecycle, events.Spawn.Name))
	p.check(errors.Join(err, c.Conn().Flush()))
	cmd, _, release := p.heldSpawn()
	raw, err := commands.NextMsg(patience)
	p.check(err)
	command, err := events.Decode(raw.Data)
	p.check(err)
	offered := func(by string) string {
		reply, err := c.Conn().Request(c.Host().Caller(events.Extension(command, by), events.CallerEnv), nil, time.Second)
		if err != nil {
			return err.Error()
		}
		return string(reply.Data)
	}
	p.until("the caller has answered that it offers nothing", func() bool { return offered(events.ExtCaller) == "null" })
	p.check(cmd.Process.Kill())
	_ = cmd.Wait()
	p.sshd.Cut(true)
	p.until("the caller is gone", func() bool { return offered(events.ExtCaller) == nats.ErrNoResponders.Error() })
	p.until("the login has answered", func() bool { return strings.Contains(offered(events.ExtLender), "of-the-login") })
	release()
	p.until("the login has ended", func() bool { return offered(events.ExtLender) == nats.ErrNoResponders.Error() })
	p.spawnedOnce()
}
