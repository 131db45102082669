package lifecycle

import (
	"cmp"
	"context"
	"slices"

	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

func (l *lifecycle) registerKin() {
	service.Answer(l.Service, events.ListKin, l.kin)
	service.Answer(l.Service, events.ConfineSpawn, l.confine)
}

// kin goes by our records, so that no edit of an instance.json adopts another's instance.
func (l *lifecycle) kin(ctx context.Context, _ *service.Call, t events.Target) (events.Kin, error) {
	kin := events.Kin{Souls: map[string]string{}}
	self, err := l.find(ctx, t)
	if err != nil {
		return kin, err
	}
	r, err := l.teamOf(ctx, self)
	if err != nil {
		return kin, err
	}
	for _, root := range slices.Backward(r.Roots) {
		for _, soul := range root.Souls {
			kin.Souls[soul.Name] = soul.Keys["description"]
		}
	}
	family := r.descend(self)
	refs := make([]events.SessionRef, len(family))
	for i, rec := range family {
		refs[i] = rec.session()
	}
	sessions, err := client.Ask(ctx, l.Client, events.ListSessions, refs)
	for i, s := range sessions {
		rec := family[i]
		kin.Instances = append(kin.Instances, events.Relative{
			Ref: rec.ref(), SpawnID: rec.target().SpawnID, Parent: rec.ParentInstance, Task: rec.TaskSummary, Runtime: rec.Runtime, Branch: rec.Branch,
			State: s.State, Reason: cmp.Or(s.Reason, s.Error), Queue: s.Queue,
		})
	}
	return kin, err
}

// descend returns an instance and its descendants. A parent's name counts only if it leads to that one alone.
func (r roster) descend(from record) []record {
	children := map[string][]record{}
	for _, rec := range r.instances {
		if !rec.Foreign && !rec.Retired && rec.Home != from.Home {
			children[rec.ParentInstance] = append(children[rec.ParentInstance], *rec)
		}
	}
	family := []record{from}
	for i := 0; i < len(family); i++ {
		for _, child := range children[family[i].name()] {
			if meant := r.resolve(child.ParentInstance, child.Root); len(meant) == 1 && meant[0].Home == family[i].Home {
				family = append(family, child)
			}
		}
	}
	return family
}

// confine spells out in a request what a child may do, since a request outranks the soul and the config.
func (l *lifecycle) confine(ctx context.Context, _ *service.Call, req events.ChildRequest) (events.SpawnRequest, error) {
	parent, err := l.find(ctx, events.Target{Home: req.Home})
	if err != nil {
		return events.SpawnRequest{}, err
	}
	spawn := events.SpawnRequest{
		Place: events.Place{Dir: layout.Workspace(parent.Root), Root: parent.Root}, Parent: parent.name(), RelativeRoot: parent.Root,
		Soul: req.Soul, Task: req.Task, Purpose: req.Purpose, Model: req.Model, Base: req.Base,
	}
	if err := checkRequest(spawn); err != nil {
		return spawn, err
	}
	runtimes, err := client.Ask(ctx, l.Client, events.ResolveRuntimes, events.HarnessRef{Place: events.Place{Dir: parent.Repo}, Runtime: parent.Runtime})
	if err != nil {
		return spawn, err
	}
	own := reach{parent.Runtime, parent.Work, parent.Yolo, runtimes[0].Options.Prefix, parent.Policy}
	if own.limited() {
		spawn.Mode = events.ModeRPC // A soul's permission mode shows only in that.
	}
	plan, err := client.Ask(ctx, l.Client, events.PlanSpawn, spawn)
	if err != nil {
		return spawn, err
	}
	child, err := reach{plan.Runtime.Name, plan.Work, plan.Yolo, plan.Options.Prefix, plan.Options.Policy}.within(own)
	spawn.Runtime, spawn.Work, spawn.Yolo, spawn.Policy = child.runtime, child.work, child.yolo, child.Policy
	return spawn, err
}
