package lifecycle

import (
	"context"
	"slices"

	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (l *lifecycle) status(ctx context.Context, _ *service.Call, req events.RosterRequest) (events.RosterResult, error) {
	r, err := l.roster(ctx, req.Place, req.Team)
	if err != nil {
		return events.RosterResult{}, err
	} else if req.Team && r.Team == nil {
		return events.RosterResult{}, events.Errorf(events.CodeNoTeam, "no config at or above %s names a team", layout.Workspace(r.Roots[0].Root)).
			WithRemedy("add `team: {name: NAME}` to the oats-config.yaml of the folder that holds the team's repositories")
	}
	roots, err := l.rootRosters(ctx, r)
	if err != nil {
		return events.RosterResult{}, err
	} else if req.Team {
		return events.RosterResult{Team: r.Team, Roots: roots}, nil
	}
	return events.RosterResult{Root: roots[0].Root, Agents: roots[0].Agents}, nil
}

// overview lists each root in which we have an instance. A root that cannot be read still shows its instances.
func (l *lifecycle) overview(ctx context.Context, _ *service.Call, _ events.None) (events.OverviewResult, error) {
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
	roots, err := l.rootRosters(ctx, r)
	return events.OverviewResult{Host: l.Client.Host(), Roots: roots}, err
}

// rootRosters puts each instance, with its present state, under its soul.
func (l *lifecycle) rootRosters(ctx context.Context, r roster) ([]events.RootRoster, error) {
	states, err := l.describe(ctx, r.instances)
	if err != nil {
		return nil, err
	}
	byAgent := map[string][]events.InstanceStatus{}
	for i, rec := range r.instances {
		byAgent[rec.agentDir()] = append(byAgent[rec.agentDir()], states[i])
	}
	roots := []events.RootRoster{}
	for _, root := range r.Roots {
		agents := []events.Agent{}
		for _, soul := range root.Souls {
			instances := append([]events.InstanceStatus{}, byAgent[soul.Dir]...)
			slices.SortStableFunc(instances, func(a, b events.InstanceStatus) int { return a.CreatedAt.Compare(b.CreatedAt) })
			agents = append(agents, events.Agent{Keys: soul.Keys, Dir: soul.Dir, Problem: soul.Problem, Instances: instances})
		}
		roots = append(roots, events.RootRoster{Root: root.Root, Agents: agents})
	}
	return roots, nil
}

// settled answers once the start or restart that is at work on a home, if there is one, has ended.
func (l *lifecycle) settled(_ context.Context, _ *service.Call, t events.Target) (events.None, error) {
	l.registry.mu.Lock()
	c := l.registry.claims[t.Home]
	l.registry.mu.Unlock()
	if c != nil && c.command == starting {
		<-c.released
	}
	return events.None{}, nil
}

// describe gives the present state of each instance.
func (l *lifecycle) describe(ctx context.Context, recs []record) ([]events.InstanceStatus, error) {
	targets := make([]events.SessionRef, len(recs))
	for i, rec := range recs {
		targets[i] = rec.session()
	}
	sessions, err := client.Ask(ctx, l.Client, events.ListSessions, targets)
	if err != nil {
		return nil, err
	}
	states := make([]events.InstanceStatus, len(recs))
	for i, rec := range recs {
		session := sessions[i]
		if l.registry.busy(rec.Home) == "" && len(rec.strays(session)) > 0 {
			session = events.Session{State: events.StateUnknown, Running: true, Error: "it was launched under another path or state directory, so it can only be retired"}
		}
		s := events.InstanceStatus{
			Instance: rec.Instance, Problem: rec.Unidentified, Busy: l.registry.busy(rec.Home),
			RuntimeState: session.State, RuntimeError: session.Error, ExitCode: session.ExitCode, Signal: session.Signal,
			StateReason: session.Reason, Queued: session.Queued, Held: session.Held,
			RetirePending: rec.Pending, RollbackIncomplete: rec.Quarantine, Retired: rec.Retired,
		}
		if session.Running {
			s.PID = session.PID
		}
		if session.Running || session.State != events.StateUnknown {
			s.Running = &session.Running
		}
		if !rec.Foreign {
			// The file is shown as it stands. Our record only stands in for it.
			if onDisk, err := instancefile.Read(rec.Home); err == nil {
				s.Instance = onDisk
			} else if s.Busy == "" && rec.Quarantine == nil && l.registry.has(rec.Home) {
				s.Problem = err.Error()
			}
		}
		if session.PaneID != "" {
			setPane(&s.Instance, session.Pane)
		}
		states[i] = s
	}
	return states, nil
}
