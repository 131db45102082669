package servers

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Roster is the souls and instances of many servers.
type Roster struct {
	Groups []Group `json:"groups"`
	Bounds Bounds  `json:"bounds"`
	// Warnings name the routes that cannot be read.
	Warnings []string `json:"warnings,omitempty"`
}

// Bounds says how long a roster could take, and how many targets it had no time for.
type Bounds struct {
	BudgetMs           int64 `json:"budgetMs"`
	PerTargetTimeoutMs int64 `json:"perTargetTimeoutMs"`
	ElapsedMs          int64 `json:"elapsedMs"`
	Skipped            int   `json:"skipped"`
}

// Group is one target of a server: that of its registration, or an earlier one that routes still name.
type Group struct {
	ID                  string `json:"id"`
	Server              string `json:"server"`
	Label               string `json:"label"`
	RegistrationPresent bool   `json:"registrationPresent"`
	Target              Target `json:"target"`
	Probe               struct {
		OK    bool          `json:"ok"`
		Error *events.Error `json:"error,omitempty"`
	} `json:"probe"`
	AgentsRoot events.Optional `json:"agentsRoot"`
	Souls      []Soul          `json:"souls"`
	Instances  []Instance      `json:"instances"`
	// RetireFailures lists the homes whose clean-up is incomplete.
	RetireFailures []events.Quarantine `json:"retireFailures"`

	routes []Route
}

// Soul is a soul on a server.
type Soul struct {
	Name        string          `json:"name"`
	Runtime     events.Optional `json:"runtime"`
	Work        events.Optional `json:"work"`
	Backend     events.Optional `json:"backend"`
	Description events.Optional `json:"description"`
	AgentsRoot  string          `json:"agentsRoot"`
}

// Instance is an instance on a server. Running is null when that is not known.
type Instance struct {
	Server             string              `json:"server"`
	Instance           string              `json:"instance"`
	Agent              string              `json:"agent"`
	Home               string              `json:"home"`
	AgentsRoot         string              `json:"agentsRoot"`
	Runtime            events.Optional     `json:"runtime"`
	Backend            events.Optional     `json:"backend"`
	Tmux               *events.TmuxTarget  `json:"tmux,omitempty"`
	SessionTarget      json.RawMessage     `json:"sessionTarget,omitempty"`
	Running            *bool               `json:"running"`
	RuntimeState       events.SessionState `json:"runtimeState"`
	RetirePending      bool                `json:"retirePending"`
	RollbackIncomplete bool                `json:"rollbackIncomplete"`
	SavedRoute         bool                `json:"savedRoute"`
	MissingRemotely    bool                `json:"missingRemotely"`
}

// atOnce is how many targets a roster asks at a time.
const atOnce = 32

// Roster asks one server, or with an empty id all of them. One that fails or
// is slow is reported as that, with the instances that routes name.
func (r *Registry) Roster(ctx context.Context, id string, budget, perTarget time.Duration) (Roster, error) {
	start := time.Now()
	roster, err := r.groups(id)
	if err != nil {
		return roster, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, budget,
		events.Errorf(events.CodeRosterBudget, "the roster's %s were up before it answered", budget).WithRemedy("raise --budget, or choose it with --server"))
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i := range roster.Groups {
		g := &roster.Groups[i]
		asking.Go(func() error {
			ctx, cancel := context.WithTimeoutCause(ctx, perTarget, errSilent(g.Target.SSHHost, perTarget))
			defer cancel()
			err := r.fill(ctx, g)
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			g.Probe.OK, g.Probe.Error = err == nil, events.Classify(err, events.CodeSSH)
			g.addUnseen()
			return nil
		})
	}
	err = asking.Wait()
	roster.Bounds = Bounds{BudgetMs: budget.Milliseconds(), PerTargetTimeoutMs: perTarget.Milliseconds(), ElapsedMs: time.Since(start).Milliseconds()}
	for _, g := range roster.Groups {
		if g.Probe.Error != nil && g.Probe.Error.Code == events.CodeRosterBudget {
			roster.Bounds.Skipped++
		}
	}
	return roster, err
}

// groups lists the targets of the registrations and of the routes.
func (r *Registry) groups(only string) (Roster, error) {
	entries, err := r.load()
	if err != nil {
		return Roster{}, err
	}
	roster := Roster{Groups: []Group{}}
	group := func(id string, t Target) *Group {
		t = t.Effective()
		at := slices.IndexFunc(roster.Groups, func(g Group) bool {
			return g.Server == id && g.Target.SSHHost == t.SSHHost && g.Target.Workspace == t.Workspace
		})
		if at < 0 {
			at, roster.Groups = len(roster.Groups), append(roster.Groups, Group{
				ID: id + ":" + events.Key(t.SSHHost + "\x00" + t.Workspace)[:12], Server: id, Label: cmp.Or(entries[id].Label, id), Target: t,
				Souls: []Soul{}, Instances: []Instance{}, RetireFailures: []events.Quarantine{},
			})
		}
		return &roster.Groups[at]
	}
	ids, _ := files.Subdirs(r.routesDir("")) // Until a spawn is routed there is no such directory.
	for id := range entries {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if only != "" && id != only {
			continue
		} else if entry, registered := entries[id]; registered {
			group(id, entry.Target).RegistrationPresent = true
		}
		routes, unreadable := r.Routes(id)
		if unreadable != nil {
			roster.Warnings = append(roster.Warnings, unreadable.Error())
		}
		for _, route := range routes {
			g := group(id, route.Target)
			g.routes = append(g.routes, route)
		}
	}
	if only != "" && len(roster.Groups) == 0 {
		return roster, errUnknown(only, entries)
	}
	return roster, nil
}

func (r *Registry) fill(ctx context.Context, g *Group) error {
	conn, err := r.Connect(ctx, g.Target, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, route := range g.routes {
		if err := conn.Verify(route); err != nil {
			return err
		}
	}
	listed, unlisted := client.Ask(ctx, conn.Client, events.Roster, events.RosterRequest{Place: events.Place{Dir: g.Target.Workspace}})
	g.AgentsRoot = events.Optional(listed.Root)
	for _, agent := range listed.Agents {
		key := func(name string) events.Optional { return events.Optional(agent.Keys[name]) }
		g.Souls = append(g.Souls, Soul{agent.Name(), key("runtime"), key("work"), key("backend"), key("description"), listed.Root})
		for _, instance := range agent.Instances {
			g.add(listed.Root, instance)
		}
	}
	if len(g.routes) == 0 {
		return unlisted
	}
	// With --dir, some may have been spawned outside the workspace.
	everywhere, err := client.Ask(ctx, conn.Client, events.Overview, events.None{})
	for _, root := range everywhere.Roots {
		for _, agent := range root.Agents {
			for _, instance := range agent.Instances {
				if g.routeTo(instance.Home) >= 0 {
					g.add(root.Root, instance)
				}
			}
		}
	}
	return cmp.Or(unlisted, err)
}

func (g *Group) routeTo(home string) int {
	return slices.IndexFunc(g.routes, func(route Route) bool { return route.Home == home })
}

// add lists an instance, and takes its route from those that are still to be seen.
func (g *Group) add(root string, s events.InstanceStatus) {
	at := g.routeTo(s.Home)
	if at >= 0 {
		g.routes = slices.Delete(g.routes, at, at+1)
	}
	g.Instances = append(g.Instances, Instance{
		Server: g.Server, Instance: s.Instance.Instance, Agent: s.Agent, Home: s.Home, AgentsRoot: root,
		Runtime: events.Optional(s.Runtime), Backend: events.Optional(s.Backend), Tmux: s.Tmux, SessionTarget: s.SessionTarget,
		Running: s.Running, RuntimeState: s.RuntimeState, RetirePending: s.RetirePending != nil, RollbackIncomplete: s.RollbackIncomplete != nil, SavedRoute: at >= 0,
	})
	if s.RollbackIncomplete != nil {
		g.RetireFailures = append(g.RetireFailures, *s.RollbackIncomplete)
	}
}

// addUnseen lists the instances that only a route knows of. They are missing only if the server has answered.
func (g *Group) addUnseen() {
	for _, route := range g.routes {
		g.Instances = append(g.Instances, Instance{
			Server: g.Server, Instance: route.Instance, Agent: route.Agent, Home: route.Home, AgentsRoot: route.AgentsRoot,
			RuntimeState: events.StateUnknown, SavedRoute: true, MissingRemotely: g.Probe.OK,
		})
	}
}
