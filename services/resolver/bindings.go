package resolver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
	"oats.example/oats/services/resolver/config"
)

// kernelTopics begin types that only OATS publishes. Of its other topics, only its own types are reserved.
const kernelTopics = "instance session soul operation schedule receipt command query answer error daemon"

// boundTypes reads the approvals, which know every binding that may run without a look at any workspace.
func (r *resolver) boundTypes(context.Context, *service.Call, events.None) (map[string]time.Time, error) {
	approvals, err := r.trust.Load()
	return approvals.Bound(), err
}

// findBindings lists the commands for an event: those of its instance, else of its soul, else of its workspace.
func (r *resolver) findBindings(ctx context.Context, _ *service.Call, q events.BindingQuery) ([]events.Delivery, error) {
	t, err := r.selectTarget(ctx, events.Selector{Dir: q.Workspace, Soul: q.Agent, From: q.Home})
	if errors.Is(err, events.CodeSoulUnknown) {
		t, err = r.selectTarget(ctx, events.Selector{Dir: q.Workspace})
	}
	if err != nil {
		return nil, err
	}
	subject := events.HookSubject{Ref: q.Ref, Root: cmp.Or(t.soul.Root, t.root), Repo: t.context, Team: t.team()}
	if t.soul.Name != "" {
		subject.Soul = t.soul.SoulDir()
	}
	in := cmp.Or(t.snapshot, &events.Instance{})
	subject.Branch, subject.Work, subject.Runtime, subject.Kind, subject.Backend = in.Branch, in.Work, in.Runtime, in.Kind, in.Backend
	var deliveries []events.Delivery
	for _, activation := range t.activations() {
		found, ok := t.catalog.ByID[activation.ID]
		// One that has changed since its approval gets its delivery, which fails and can be replayed.
		path, approvedOnce := t.approvals.PathOf(found.Level, activation.ID)
		if !ok || !approvedOnce {
			continue
		}
		for _, key := range capability.Names(found.On) {
			if bound := found.On[key]; events.Binds(key, q.Type) && (bound.Agent == "" || bound.Agent == q.Agent) {
				hook := active{Activation: activation, found: found}
				hook.Settings = t.settled(activation)
				deliveries = append(deliveries, events.Delivery{
					On: key, Repeatable: bound.Repeatable, Subject: subject, Path: path, Pending: settingItems(activation, found),
					Hook: events.BoundHook{CapabilityRuntime: hook.runtime(), Meta: in.CapabilityMeta[found.ID]},
				})
			}
		}
	}
	return deliveries, nil
}

// emit publishes an event for a capability that is on and approved where the caller stands.
func (r *resolver) emit(ctx context.Context, call *service.Call, req events.EmitRequest) (events.EmitResult, error) {
	t, err := r.selectTarget(ctx, req.Selector)
	if err != nil {
		return events.EmitResult{}, err
	}
	var speaker config.Activation
	for _, a := range t.activations() {
		if a.ID == req.Capability || req.Capability == "" && strings.HasPrefix(req.Name, a.ID+".") && len(a.ID) > len(speaker.ID) {
			speaker = a
		}
	}
	name := strings.TrimPrefix(req.Name, speaker.ID+".")
	fact := events.Emitted{Ref: t.ref(), EventType: speaker.ID + "." + name, Capability: speaker.ID, Hops: req.Hops, Data: req.Data}
	topic, _, _ := strings.Cut(strings.TrimPrefix(fact.EventType, "oats."), ".")
	switch {
	case speaker.ID == "":
		return events.EmitResult{}, events.Errorf(events.CodeCapabilityInactive, "no capability that is on here can publish %q", req.Name).
			WithRemedy("a type begins with the id of its capability, as in acme.notes.saved")
	case !capability.ValidEventName(name) || strings.HasPrefix(name, "oats.") || slices.Contains(strings.Fields(kernelTopics), topic),
		slices.Contains(events.KernelTypes(), "oats."+strings.TrimPrefix(fact.EventType, "oats.")):
		return events.EmitResult{}, events.Errorf(events.CodeBadArgs, "%s cannot publish %q", speaker.ID, req.Name).WithRemedy("give words with dots between them, as in note.saved")
	}
	if _, err := t.runnable(speaker); err != nil {
		return events.EmitResult{}, err
	}
	call.About(fact.Ref)
	result := events.EmitResult{ID: events.Key(call.ID + " " + fact.EventType), Type: fact.EventType}
	return result, r.Emit(ctx, service.Emission{ID: result.ID, Cause: cmp.Or(req.Cause, call.ID), Fact: fact, MayRepeat: true})
}
