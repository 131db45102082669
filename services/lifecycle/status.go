package lifecycle

import (
	"context"
	"slices"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// status answers with an [events.RosterResult].
func (l *lifecycle) status(ctx context.Context, _ *service.Call, req events.RosterRequest) (events.Encoded, error) {
	r, err := l.roster(ctx, req.Place, req.Team)
	switch {
	case err != nil:
		return nil, err
	case !req.Team:
		return l.encodeRoster(ctx, r, nil, req.Brief)
	case r.Team == nil:
		return nil, events.Errorf(events.CodeNoTeam, "no config at or above %s names a team", layout.Workspace(r.Roots[0].Root)).
			WithRemedy("add `team: {name: NAME}` to the oats-config.yaml of the folder that holds the team's repositories")
	}
	return l.encodeRoster(ctx, r, map[string]any{"team": r.Team}, req.Brief)
}

// overview answers with an [events.OverviewResult]. A root that cannot be read still shows its instances.
func (l *lifecycle) overview(ctx context.Context, _ *service.Call, _ events.None) (events.Encoded, error) {
	var r roster
	for _, path := range l.registry.roots() {
		root := events.RootSouls{Root: path}
		list, err := client.Ask(ctx, l.Client, events.ListSouls, events.RosterRequest{Place: events.Place{Dir: layout.Workspace(path), Root: path}})
		if err == nil && len(list.Roots) > 0 && list.Roots[0].Root == path {
			root = list.Roots[0]
		}
		r.instances = append(r.instances, l.instancesOf(&root)...)
		r.Roots = append(r.Roots, root)
	}
	return l.encodeRoster(ctx, r, map[string]any{"host": l.Client.Host()}, true)
}

// encodeRoster puts each instance, with its present state, under its soul.
// With a head the roots stand beside its fields; without, there is just the one root.
func (l *lifecycle) encodeRoster(ctx context.Context, r roster, head map[string]any, brief bool) (events.Encoded, error) {
	statuses, err := l.describe(ctx, r.instances, brief)
	if err != nil {
		return nil, err
	}
	byAgent, size := map[string][]int{}, 4<<10
	for i := range r.instances {
		dir := r.instances[i].agentDir()
		byAgent[dir], size = append(byAgent[dir], i), size+len(statuses[i])+1
	}
	out := splicer{text: make([]byte, 0, size)}
	writeRoot := func(i int) {
		root := r.Roots[i]
		out.object(map[string]any{"root": root.Root}, "agents", len(root.Souls), func(i int) {
			soul := root.Souls[i]
			own := byAgent[soul.Dir]
			slices.SortStableFunc(own, func(a, b int) int { return r.instances[a].CreatedAt.Compare(r.instances[b].CreatedAt) })
			agent := events.Agent{Keys: soul.Keys, Dir: soul.Dir, Problem: soul.Problem}
			out.object(agent.Fields(), "instances", len(own), func(i int) { out.text = append(out.text, statuses[own[i]]...) })
		})
	}
	if head == nil {
		writeRoot(0)
	} else {
		out.object(head, "roots", len(r.Roots), writeRoot)
	}
	return out.text, out.err
}

// settled answers once the start or restart that is at work on a home, if there is one, has ended.
func (l *lifecycle) settled(_ context.Context, _ *service.Call, t events.Target) (events.None, error) {
	if c := l.registry.claimOn(t.Home); c != nil && c.command == starting {
		<-c.released
	}
	return events.None{}, nil
}

// describe gives the JSON of each instance's present status.
func (l *lifecycle) describe(ctx context.Context, recs []*record, brief bool) ([][]byte, error) {
	targets := make([]events.SessionRef, len(recs))
	for i := range recs {
		targets[i] = recs[i].session()
	}
	sessions, err := client.Ask(ctx, l.Client, events.ListSessions, targets)
	statuses := make([][]byte, len(recs))
	for i := 0; i < len(recs) && err == nil; i++ {
		rec, session, busy := recs[i], sessions[i], l.registry.busy(recs[i].Home)
		if busy == "" && len(rec.strays(session)) > 0 {
			session = events.Session{State: events.StateUnknown, Running: true, Error: "it was launched under another path or state directory, so it can only be retired"}
		}
		s := events.InstanceStatus{
			Problem: rec.Unidentified, Busy: busy,
			RuntimeState: session.State, RuntimeError: session.Error, ExitCode: session.ExitCode, Signal: session.Signal,
			StateReason: session.Reason, Queued: session.Queued, Held: session.Held,
			RetirePending: rec.Pending, RollbackIncomplete: rec.Quarantine, Retired: rec.Retired,
		}
		if session.Running {
			s.PID = session.PID
		}
		if running := session.Running; running || session.State != events.StateUnknown {
			s.Running = &running
		}
		statuses[i], err = l.encodeStatus(rec, s, session.Pane, brief)
	}
	return statuses, err
}
