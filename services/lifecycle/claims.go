package lifecycle

import (
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/git"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
)

// The commands that claim an instance.
const (
	spawning = "spawn"
	retiring = "retire"
)

func errBusy(c *claim) error {
	return events.Errorf(events.CodeInstanceBusy, "%s is in the middle of its %s", c.rec.name(), c.command).
		WithRemedy("try again when that has finished; a hook cannot change the instance that it runs for")
}

// hold claims a home until the call is settled. The caller holds r.mu.
func (r *registry) hold(call *service.Call, command string, rec record) {
	c := &claim{command: command, call: call, rec: rec, released: make(chan struct{})}
	r.claims[rec.Home] = c
	call.OnSettled(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.claims[rec.Home] == c {
			delete(r.claims, rec.Home)
		}
		close(c.released)
	})
}

// reclaim takes back what a command held when the daemon died.
func (r *registry) reclaim(call *service.Call, command string, rec record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hold(call, command, rec)
}

// reserve claims a new instance, unless its home or its branch is taken. If the
// branch is fixed, no other name would help, and that is an error.
func (r *registry) reserve(call *service.Call, rec record, fixedBranch bool) (reserved bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		_, complete := r.records[c.rec.Home]
		if rec.borrows(c.rec) && (c.command == retiring || !complete) {
			return false, errBusy(c)
		}
		if rec.ownsTree() && c.rec.ownsTree() && c.rec.Tree.Common == rec.Tree.Common && c.rec.Branch == rec.Branch {
			if fixedBranch {
				return false, events.Errorf(events.CodeSpawnFailed, "the branch %s belongs to %s", rec.Branch, c.rec.name()).WithRemedy("choose another --branch")
			}
			return false, nil
		}
	}
	if _, known := r.records[rec.Home]; known || r.claims[rec.Home] != nil || files.Exists(rec.Home) {
		return false, nil
	}
	r.hold(call, spawning, rec)
	return true, nil
}

// acquire claims an instance that exists. It waits for another command, unless
// that is running capability code: this call may come from that very code.
func (r *registry) acquire(call *service.Call, command string, rec record) error {
	for {
		r.mu.Lock()
		c := r.claims[rec.Home]
		if c == nil {
			r.hold(call, command, rec)
		}
		conflict := c != nil && c.callingOut
		r.mu.Unlock()
		if c == nil {
			return nil
		} else if conflict {
			return errBusy(c)
		}
		call.StepAside()
		<-c.released
	}
}

// unstick ends the git that a spawn may be stuck on, which makes the spawn fail and undo itself.
func (r *registry) unstick(home string) {
	r.mu.Lock()
	c := r.claims[home]
	_, complete := r.records[home]
	stuck := c != nil && c.command == spawning && !c.callingOut && !complete
	r.mu.Unlock()
	if stuck {
		_ = c.call.EndSubprocesses() // If one survives, the retire goes on waiting.
	}
}

// callOut runs what may call back into oats, holding no key and no slot.
func (r *registry) callOut(call *service.Call, home string, run func() error) error {
	mark := func(callingOut bool) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.claims[home].callingOut = callingOut
	}
	call.StepAside()
	mark(true)
	defer mark(false)
	return run()
}

// claimOn returns the claim on a home, or nil.
func (r *registry) claimOn(home string) *claim {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.claims[home]
}

// busy names the command that has claimed a home, or "".
func (r *registry) busy(home string) string {
	if c := r.claimOn(home); c != nil {
		return c.command
	}
	return ""
}

// saving reports whether a recovery may still be in the making: a command that
// began before it has claimed an instance of its name.
func (r *registry) saving(id string, created time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		if strings.HasPrefix(id, c.rec.name()+"-") && !created.Before(c.call.Started()) {
			return true
		}
	}
	return false
}

// borrowers returns the instances that work in the home of owner.
func (r *registry) borrowers(owner record) []record {
	return r.present(func(rec record) bool { return rec.borrows(owner) })
}

// workingIn returns the instances that work in a tree.
func (r *registry) workingIn(tree git.Tree) []record {
	return r.present(func(rec record) bool { return rec.Tree.Top == tree.Top && !rec.Retired })
}

// present is [registry.where] with the instances that are still being spawned.
func (r *registry) present(test func(record) bool) []record {
	var found []record
	r.mu.Lock()
	for home, c := range r.claims {
		if _, complete := r.records[home]; !complete && c.command == spawning && test(c.rec) {
			found = append(found, c.rec)
		}
	}
	r.mu.Unlock()
	// One that was completed in between is in both lists.
	complete := r.where(test)
	return append(complete, slices.DeleteFunc(found, func(rec record) bool {
		return slices.ContainsFunc(complete, func(other record) bool { return other.Home == rec.Home })
	})...)
}

func names(recs []record) string {
	list := make([]string, len(recs))
	for i, rec := range recs {
		list[i] = rec.name()
	}
	return strings.Join(list, ", ")
}
