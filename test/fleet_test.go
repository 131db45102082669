package test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/sandbox"
	"oats.example/oats/pkg/events"
)

// fleet is a hub, in a world of its own.
type fleet struct {
	*world
	*sandbox.Hub
}

// host is a member of a fleet, with the default layers on.
type host struct {
	*world
	hub.Invitation
	line *sandbox.Line
}

func newFleet(t *testing.T) fleet {
	t.Helper()
	w := newWorld(t)
	h, err := w.RunHub()
	w.check(err)
	return fleet{w, h}
}

// machine is one more world in the same test.
func (f fleet) machine() *world {
	f.t.Helper()
	w := oddWorld(f.t)
	w.withDefaults()
	return w
}

func (f fleet) host(name string, flags ...string) host {
	f.t.Helper()
	h := host{world: f.machine()}
	var err error
	h.Invitation, err = f.Invite(name)
	f.check(err)
	h.line, err = sandbox.Divert(&h.Invitation)
	f.check(err)
	f.t.Cleanup(h.line.Close)
	f.check(h.Join(h.Invitation, append(flags, "--workspace", h.repo)...))
	return h
}

func (h host) hosts() events.HostList { return answer[events.HostList](h.world, "host", "list") }

// sees waits until the other is known, and online or not.
func (h host) sees(other host, online bool) {
	h.t.Helper()
	h.until(h.Name+" knows how "+other.Name+" is", func() bool {
		return slices.ContainsFunc(h.hosts().Hosts, func(o events.FleetHost) bool { return o.Name == other.Name && o.Online == online && o.ID != "" })
	})
}

func (h host) linked(connected bool) {
	h.t.Helper()
	h.until(h.Name+" knows how the hub is", func() bool { return h.hosts().Connected == connected })
}

type letter struct{ ID, From, To, Subject, Body string }

// letters lists the operator's mail or, given a home, an instance's.
func (w *world) letters(home ...string) []letter {
	args := []string{"mail", "inbox", "--all"}
	if len(home) > 0 {
		args = append(args, "--home", home[0])
	}
	return answer[struct{ Messages []letter }](w, args...).Messages
}

type machineStatus struct {
	Name, Kind, LastSeen string
	Reachable            bool
	Roots                []events.RootRoster
}

func (h host) machines() []machineStatus {
	return answer[struct{ Machines []machineStatus }](h.world, "status", "--all").Machines
}

func TestAHostSpawnsAttachesUploadsOperatesAndRetiresOnAnother(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	b.write("bin/pi", strings.NewReplacer("#!/bin/sh\n", "#!/bin/sh\nenv >\"$HOME/env\"\n",
		"\tquit)", "\ttwo) until [ -e \"$HOME/go\" ]; do sleep 0.02; done; echo released ;;\n\tquit)").Replace(answeringStub))
	a.Env = append(a.Env, "ANTHROPIC_API_KEY=dummy-of-a")
	a.sees(b, true)
	spawned := a.spawn("--host", "b", "--request-id", "first")
	if again := a.spawn("--host", "b", "--request-id", "first"); again.Home != spawned.Home || !strings.HasPrefix(spawned.Home, b.repo) || len(a.instances()) != 0 {
		t.Fatalf("spawned %s, and then %s", spawned.Home, again.Home)
	}
	a.refusal(events.CodeRequestReused, "spawn", "dev", "--host", "b", "--request-id", "first", "--purpose", "other")
	a.untilSays("ready", "logs", "dev-1", "--host", "b")
	if env := b.read(b.Home, "env"); strings.Contains(env, "dummy-of-a") || !strings.Contains(env, "HOME="+b.Home) {
		t.Errorf("the agent's environment:\n%s", env)
	}

	viewer := a.attach("ann", 90, 20, "dev-1", "--host", "b")
	viewer.press("one\r")
	a.shows(viewer.text, "heard <one>")
	b.hasSize(90, 20)
	// What is printed while the link is down is on the screen afterwards.
	viewer.press("two\r")
	b.heard("one\ntwo\n")
	a.line.Cut(true)
	b.write("home/go", "")
	b.untilSays("released", "logs", "dev-1")
	a.line.Cut(false)
	a.shows(viewer.text, "released")
	viewer.press("three\r")
	b.heard("one\ntwo\nthree\n")

	content := strings.Repeat(rand.Text(), 3*events.UploadChunk/26)
	a.write("it's a file.txt", content)
	if path := a.oats("session", "upload", "dev-1", "--host", "b", "--file", filepath.Join(a.Dir, "it's a file.txt")); b.read(path) != content {
		t.Errorf("%s differs", path)
	}
	a.oats("operation", "run", "messaging:send", "--host", "b", "--arg", "to=operator", "--arg", "body=By hand")
	a.contains(a.oats("operation", "run", "messaging:operator-inbox", "--host", "b"), "By hand")
	a.contains(a.oats("status", "--all"), "a (this machine)  no instances", "b  "+b.repo, "dev-1")

	waiting := a.Command(a.repo, "oats", "wait", "dev-1", "--host", "b", "--for", "retired")
	a.check(waiting.Start())
	a.oats("retire", "dev-1", "--host", "b")
	a.check(waiting.Wait())
	a.until("the viewer has ended", viewer.over)
	a.contains(a.oats("receipts", "first", "--host", "b"), "spawn first succeeded")
	a.untilSays("retired", "events", "--all", "--instance", "dev-1")
	if remote, own := a.history("--host", "b", "--type", "instance"), b.history("--type", "instance"); len(own) != 2 || !slices.Equal(idsOf(remote), idsOf(own)) {
		t.Errorf("a reads %v, and b has %v", idsOf(remote), idsOf(own))
	}
}

func idsOf(all []events.Message) (ids []string) {
	for _, m := range all {
		ids = append(ids, m.ID())
	}
	return ids
}

func TestMailCrossesHostsAndComesBackIfItCannotBeDelivered(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a", "--accept-mail"), f.host("b", "--accept-mail")
	writer, reader := a.spawn("--purpose", "w").Home, b.spawn("--purpose", "r").Home
	a.sees(b, true)
	long := strings.Repeat("A line of a long letter.\n", 10_000)
	a.write("long", long)
	for range 2 {
		a.contains(a.in(writer, "oats", "mail", "send", "dev-r@b", "--home", writer, "--body-file", filepath.Join(a.Dir, "long"), "--request-id", "once"), "is in the inbox of dev-r@b")
	}
	got := b.letters(reader)
	if len(got) != 1 || got[0].From != "dev-w@a" || got[0].Body != long {
		t.Fatalf("the reader has %.200v", got)
	}
	b.contains(b.oats("messages", "dev-r"), "Mail from dev-w@a")
	b.oats("mail", "reply", got[0].ID, "Thanks", "--home", reader)
	if got := a.letters(writer); len(got) != 1 || got[0].From != "dev-r@b" || got[0].Body != "Thanks" {
		t.Fatalf("the writer has %v", got)
	}
	a.refusal(events.CodeUnknownRecipient, "mail", "send", "nobody@b", "Hello")
	a.refusal(events.CodeUnknownHost, "mail", "send", "dev-r@nowhere", "Hello")

	b.line.Cut(true)
	a.sees(b, false)
	a.contains(a.oats("mail", "send", "dev-r@b", "Too late", "--home", writer), "waits for dev-r@b")
	b.oats("retire", "dev-r")
	a.oats("retire", "dev-w")
	b.line.Cut(false)
	a.until("the letter is back, with the operator", func() bool {
		return slices.ContainsFunc(a.letters(), func(l letter) bool {
			return l.Subject == "Not delivered: Too late" && strings.HasSuffix(l.Body, "\nToo late")
		})
	})
	b.untilSays(" undelivered mail from dev-w@a to dev-r@b", "events", "--type", events.TypeUndelivered)

	// A letter that has not left yet comes back too, if its host is revoked meanwhile.
	a.line.Cut(true)
	a.linked(false)
	a.oats("mail", "send", "operator@b", "Never left")
	f.oats("hub", "revoke", "b")
	a.line.Cut(false)
	a.untilSays("Not delivered: Never left", "mail", "inbox")
}

func TestTheStatusOfAllShowsTheServersToo(t *testing.T) {
	p := newPair(t)
	p.spawnThere()
	p.contains(p.oats("status", "--all"), "this machine  no instances", "box (ssh)  "+p.server.repo, "dev-1")
	p.sshd.Cut(true)
	p.untilSays("box (ssh)  unreachable", "status", "--all")
}

func TestACommandForAnOfflineHostFailsOrWaitsUntilItExpires(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.host("a"), f.host("b", "--accept-commands"), f.host("c")
	a.sees(b, true)
	// A host that falls silent is given up on, and then refused at once.
	b.line.Stall()
	if all := a.machines(); len(all) != 3 || all[1].Reachable || all[1].LastSeen == "" || !all[2].Reachable {
		t.Fatalf("status shows %+v", all)
	}
	a.sees(b, false)
	b.line.Cut(true)
	a.contains(a.oats("status", "--all"), "b  unreachable, last seen")
	a.refusal(events.CodeHostOffline, "spawn", "dev", "--host", "b", "--purpose", "never")

	a.refusal(events.CodeBadArgs, "run", "--host", "b", "--queue", "10m")
	queue := func(purpose, flag string) events.Queued {
		return answer[struct{ Queued events.Queued }](a.world, "spawn", "dev", "--host", "b", "--purpose", purpose, "--request-id", purpose, flag).Queued
	}
	queue("late", "--queue=1ms")
	if first, again := queue("kept", "--queue"), queue("kept", "--queue"); !first.AtHub || again.ID != "kept" {
		t.Fatalf("queued %+v and %+v", first, again)
	}
	// The hub keeps them across its own restart, and needs their sender no more.
	a.oats("daemon", "stop")
	f.check(f.Nodes[0].Kill())
	f.check(f.Nodes[0].Start())
	b.line.Cut(false)
	b.untilSays("succeeded", "receipts", "kept")
	b.contains(b.oats("receipts", "late"), string(events.CodeExpired))
	if all := b.instances(); len(all) != 1 || all[0].Instance.Instance != "dev-kept" {
		t.Fatalf("b has %+v", all)
	}
	c.line.Cut(true)
	a.sees(c, false)
	a.refusal(events.CodeHostRefused, "spawn", "dev", "--host", "c", "--queue")
}

func TestAHostWorksWhileTheHubIsAwayAndCatchesUp(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	a.sees(b, true)
	follower := b.terminal("ben", 200, 50, "events", "--all", "--follow", "--since", "0")
	f.check(f.Nodes[0].Kill())
	a.oats("daemon", "stop")
	a.spawn("--purpose", "alone")
	a.oats("mail", "send", "operator@b", "While it was away")
	a.contains(a.oats("spawn", "dev", "--host", "b", "--queue"), "on this machine until the hub takes it")
	a.contains(a.oats("status", "--all"), "out of reach", "dev-alone", "b  unreachable, last seen")
	a.refusal(events.CodeHub, "events", "--all")
	a.refusal(events.CodeHub, "host", "leave")
	// Even with its bus store gone, the host has what it has yet to send.
	a.killDaemon()
	a.check(os.RemoveAll(filepath.Join(a.State, "store")))
	a.spawn("--purpose", "anew")

	f.check(f.Nodes[0].Start())
	b.shows(follower.text, "dev-anew@a")
	b.until("the letter and the command have come", func() bool { return len(b.letters()) == 1 && len(b.instances()) == 1 })
	a.until("nothing waits", func() bool { return a.hosts().Unsent == 0 })
	a.oats("host", "leave")
	b.untilSays("left", "host", "list")
	a.refusal(events.CodeNotJoined, "status", "--host", "b")
	// A follower does not bring a stopped daemon back.
	b.oats("daemon", "stop")
	if status := answer[events.DaemonStatus](b.world, "daemon", "status"); status.Running || follower.over() {
		t.Errorf("the daemon: %+v; the follower:\n%s", status, follower.text())
	}
	if _, err := os.Stat(filepath.Join(a.State, "fleet", "membership.json")); err == nil {
		t.Error("the credential is still there")
	}
}

func TestACommandOutlivesItsLinkAndBothDaemons(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	b.write("repo/.git/hooks/post-checkout", "#!/bin/sh\necho begun >>\"$HOME/checkouts\"\nuntil [ -e \"$HOME/go\" ]; do sleep 0.02; done\n")
	a.sees(b, true)
	cmd, out := a.Command(a.repo, "oats", "spawn", "dev", "--host", "b"), &lockedBuffer{}
	cmd.Stdout, cmd.Stderr = out, out
	a.check(cmd.Start())
	b.until("the spawn is under way", func() bool { return b.read(b.Home, "checkouts") != "" })
	b.line.Cut(true)
	a.killDaemon()
	b.write("home/go", "")
	b.until("the harness runs", func() bool { return b.read(b.Home, "launches") != "" })
	b.until("it has its receipt", func() bool { return strings.Contains(b.oats("receipts"), " spawn ") })
	b.killDaemon()
	b.line.Cut(false)
	b.linked(true)
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), "Started dev-1") || b.read(b.Home, "checkouts") != "begun\n" || len(b.instances()) != 1 {
		t.Fatalf("the spawn ended with %v:\n%s", err, out)
	}
}
