package lifecycle

import (
	"slices"

	"oats.example/oats/pkg/events"
)

// reach is what an agent may do.
type reach struct {
	runtime, work string
	yolo          *bool
	// prefix may be a sandbox.
	prefix []string
	events.Policy
}

func (r reach) hasYolo() bool { return r.yolo != nil && *r.yolo }

// limited reports whether it has limits that only a structured session keeps.
func (r reach) limited() bool {
	return r.Permission != "" && r.Permission != events.PermissionFull || len(r.DisallowedTools) > 0
}

// free reports whether it is known never to ask.
func (r reach) free() bool {
	return r.Permission == events.PermissionFull || r.Permission == "" && (r.hasYolo() || r.runtime == events.RuntimePi && r.yolo == nil)
}

// within narrows a child's reach to its parent's, or refuses one that cannot be narrowed.
func (r reach) within(parent reach) (reach, error) {
	if len(parent.prefix) > 0 && !slices.Equal(r.prefix, parent.prefix) {
		return r, events.Errorf(events.CodeOutOfScope, "that soul would run outside your command prefix").WithRemedy("choose one that runs as you do, or ask a person to spawn it")
	}
	// These are in order of how much of the user's own files the agent works in.
	shared := []string{events.WorkCheckout, events.WorkWorkspace}
	if r.work == events.WorkAttached || slices.Index(shared, r.work) > slices.Index(shared, parent.work) {
		r.work = events.WorkWorktree
	}
	// Unless the parent is free, a harness of another kind is told to ask, since its defaults may be wider.
	other := r.runtime != parent.runtime
	if r.hasYolo() && !parent.hasYolo() && parent.Permission != events.PermissionFull || !parent.free() && (other || parent.yolo != nil) {
		r.yolo = new(false)
	}
	canAsk := slices.Contains([]string{events.RuntimeClaude, events.RuntimeCodex, events.RuntimeOMP}, r.runtime)
	if other && (parent.limited() || !parent.free() && !canAsk) {
		return r, events.Errorf(events.CodeOutOfScope, "that soul runs on %s, which cannot be held to the limits that you have on %s", r.runtime, parent.runtime).
			WithRemedy("choose a soul that runs on %s, or ask a person to spawn it", parent.runtime)
	}
	if parent.limited() {
		r.Mode, r.DisallowedTools = events.ModeRPC, slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.DisallowedTools, parent.DisallowedTools))))
	}
	widestFirst := events.Permissions()
	switch own := slices.Index(widestFirst, r.Permission); {
	case parent.free():
	case parent.Permission != "":
		r.Permission = widestFirst[max(own, slices.Index(widestFirst, parent.Permission))]
	case r.Permission != "":
		r.Permission = events.PermissionAsk // What the parent's harness lets it do is not known.
	}
	// A permission mode says all that yolo would.
	if r.Permission != "" && !r.free() {
		r.yolo = new(false)
	}
	return r, nil
}
