package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oats.example/oats/internal/servers"
	"oats.example/oats/pkg/events"
)

func TestARouteOutlastsItsRegistration(t *testing.T) {
	p := newPair(t)
	first := p.spawnThere("--purpose", "one")
	other, err := p.server.Repo("other", 1)
	p.check(err)
	p.remote("create", "dev", "--dir", other)
	outside := p.spawnThere("--purpose", "two", "--dir", "../other")
	if filepath.Dir(outside.Home) != filepath.Join(other, "agents/dev/instances") {
		t.Fatalf("--dir led to %s", outside.Home)
	}
	if groups := answer[servers.Roster](p.world, "server", "roster").Groups; len(groups) != 1 || len(groups[0].Souls) != 1 || len(groups[0].Instances) != 2 ||
		groups[0].Instances[1].Home != outside.Home || !groups[0].Instances[1].SavedRoute || !*groups[0].Instances[1].Running {
		t.Fatalf("%+v", groups)
	}

	p.oats("server", "add", "box", "--replace", "--ssh", "far", "--workspace", other, "--path", p.server.Bin)
	twin := p.spawnThere("--purpose", "one", "--request-id", "twin")
	p.contains(p.remote("spawn", "dev", "--purpose", "one", "--request-id", "twin"), "oats --server box retire --home ")
	if twin.RouteConflict == nil || twin.RouteConflict.ExistingHome != first.Home {
		t.Fatalf("%+v", twin)
	}
	p.remote("retire", "--home", twin.Home)
	if got := answer[events.SessionInfo](p.world, onBox("session", "inspect", "dev-one")...); got.Home != first.Home || !got.Running {
		t.Fatalf("%+v", got)
	}

	p.contains(p.oats("server", "remove", "box", "--json"), `"remoteInstancesStillTracked":["dev-one","dev-two"]`)
	p.refusal(events.CodeServerUnknown, onBox("status")...)
	p.remote("session", "stop", "dev-one")
	p.remote("resume", "dev-one")
	if got := answer[events.Ref](p.world, onBox("capture", "--home", first.Home)...); got.Home != first.Home {
		t.Fatalf("%+v", got)
	}
	// The printed line attaches with the server's own oats.
	cmd := p.Command(p.repo, "sh", "-c", p.remote("session", "attach", "--instance", "dev-one", "--print"))
	cmd.Env = p.Env.With(map[string]string{"TERM": "xterm-256color"})
	viewer, err := startTerminal(cmd, 80, 24)
	p.check(err)
	t.Cleanup(func() { _ = viewer.close() })
	p.until("it is attached", func() bool { return viewer.over() || strings.Contains(viewer.text(), "ready") })
	viewer.press(detachKey)
	p.ends(viewer, 0, "Detached from dev-one")

	retired := p.remote("retire", "dev-one", "--request-id", "r1", "--json")
	if again := p.remote("retire", "dev-one", "--request-id", "r1", "--json"); again != retired {
		t.Errorf("the repeat answered\n%s\nand not\n%s", again, retired)
	}
	p.server.in(other, "oats", "retire", "dev-two")
	if groups := answer[servers.Roster](p.world, "server", "roster").Groups; len(groups) != 1 || groups[0].RegistrationPresent || len(groups[0].Instances) != 1 || !groups[0].Instances[0].MissingRemotely {
		t.Fatalf("%+v", groups)
	}
	p.refusal(events.CodeUnknownInstance, onBox("logs", "dev-two")...)
	p.contains(p.oats("server", "roster"), "There is no server")
	p.untouched()
}

func TestARouteNeverLeadsToAnotherMachine(t *testing.T) {
	p := newPair(t)
	spawned := p.spawnThere("--purpose", "one", "--no-launch")
	// The alias now names a second machine, on which the same path is there too.
	second := oddWorld(t)
	p.serve(second.Sandbox, "far")
	p.refusal(events.CodeRouteChanged, onBox("retire", "dev-one")...)
	p.refusal(events.CodeRouteChanged, onBox("capture", "--home", spawned.Home)...)
	if _, err := os.Stat(spawned.Home); err != nil {
		t.Fatal(err)
	}
	p.write(spawned.Snapshot, "{")
	p.refusal(events.CodeRouteUnreadable, onBox("retire", "dev-one")...)
	p.contains(p.oats("server", "forget", "box", "--instance", "dev-one", "--json"), `"forgotten":true`)
	p.refusal(events.CodeRouteUnknown, "server", "forget", "box", "--instance", "dev-one")
}

func TestTheRosterShowsAServerThatIsAwayAsThat(t *testing.T) {
	p := newPair(t)
	p.spawnThere("--no-launch")
	p.oats("server", "add", "slow", "--ssh", "far", "--workspace", "/", "--oats", filepath.Join(p.server.Dir, "silent"))
	p.server.write("silent", "#!/bin/sh\nread -r _\n")
	for flag, code := range map[string]events.Code{"--budget": events.CodeRosterBudget, "--per-target": events.CodeSSH} {
		roster := answer[servers.Roster](p.world, "server", "roster", "--server", "slow", flag, "200")
		if len(roster.Groups) != 1 || roster.Groups[0].Probe.OK || roster.Groups[0].Probe.Error.Code != code || (roster.Bounds.Skipped == 1) != (flag == "--budget") {
			t.Errorf("%s: %+v", flag, roster)
		}
	}
	p.sshd.Cut(true)
	g := answer[servers.Roster](p.world, "server", "roster").Groups[0]
	if g.Probe.OK || len(g.Instances) != 1 || g.Instances[0].Running != nil || g.Instances[0].MissingRemotely {
		t.Errorf("%+v", g)
	}
}
