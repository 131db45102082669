// Package trust keeps what the user has approved on this machine, and names
// each thing in a workspace that needs approval.
package trust

import (
	"errors"
	"slices"
	"sync"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/resolver/capability"
)

// approval binds an item to its digest.
type approval struct {
	Digest string    `json:"digest"`
	At     time.Time `json:"at"`
	// On and Path are kept for a capability with event bindings: their types,
	// and the PATH with which they run unattended.
	On   []string `json:"on,omitempty"`
	Path string   `json:"path,omitempty"`
}

// Approvals is the store's content, by scope and then by item id.
type Approvals map[string]map[string]approval

// Store is the file of approvals.
type Store struct {
	File string
	mu   sync.Mutex
}

// Load reads the approvals.
func (s *Store) Load() (Approvals, error) {
	approvals, err := stored.Load[Approvals](s.File)
	switch {
	case errors.Is(err, events.CodeNewerFormat):
		return nil, err
	case err != nil && !files.Missing(err):
		return nil, events.Errorf(events.CodeUntrusted, "%v", err).WithRemedy("remove the file, then approve again with `oats trust`")
	case approvals == nil:
		return Approvals{}, nil
	}
	return approvals, nil
}

// Set approves items as they are now, or withdraws their approval.
func (s *Store) Set(items []events.TrustItem, approved bool) error {
	return s.SetFor(items, approved, "")
}

// SetFor is [Store.Set] by a user with this PATH, which event bindings then run with.
func (s *Store) SetFor(items []events.TrustItem, approved bool, path string) error {
	if len(items) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	approvals, err := s.Load()
	if err != nil {
		return err
	}
	for _, item := range items {
		if approvals[item.Scope] == nil {
			approvals[item.Scope] = map[string]approval{}
		}
		granted := approval{Digest: item.Digest, At: time.Now().UTC(), On: item.On}
		if len(item.On) > 0 {
			granted.Path = path
		}
		// Events that wait for a binding are still its own after it is approved anew.
		if earlier := approvals[item.Scope][item.ID]; len(item.On) > 0 && slices.Equal(earlier.On, item.On) {
			granted.At = earlier.At
		}
		if delete(approvals[item.Scope], item.ID); approved {
			approvals[item.Scope][item.ID] = granted
		}
	}
	return stored.Save(s.File, approvals)
}

// Judge says whether an item is approved, and how a user in dir can approve it.
func (a Approvals) Judge(item events.TrustItem, dir string) events.TrustItem {
	known, once := a[item.Scope][item.ID]
	item.Approved = once && known.Digest == item.Digest || item.Scope == capability.Bundled
	item.Changed = once && !item.Approved
	item.Command = shell.Join("oats", "trust", item.ID)
	if !files.Within(item.Scope, dir) {
		item.Command += " " + shell.Join("--dir", item.Scope)
	}
	return item
}

// Holds reports whether an item is approved at a digest.
func (a Approvals) Holds(scope, id, digest string) bool { return a[scope][id].Digest == digest }

// PathOf returns the PATH for the bindings of a capability, if it was ever approved with any.
func (a Approvals) PathOf(scope, id string) (string, bool) {
	return a[scope][id].Path, len(a[scope][id].On) > 0
}

// Bound returns each event type that a capability was approved with, and the earliest such time.
func (a Approvals) Bound() map[string]time.Time {
	since := map[string]time.Time{}
	for _, items := range a {
		for _, item := range items {
			for _, key := range item.On {
				if known, ok := since[key]; !ok || item.At.Before(known) {
					since[key] = item.At
				}
			}
		}
	}
	return since
}

// Why says that an item is not approved.
func Why(item events.TrustItem) string {
	if item.Changed {
		return item.ID + " has changed since it was approved"
	}
	return item.ID + " is not approved on this machine"
}

// Refusal is the error for an item that cannot be done without.
func Refusal(item events.TrustItem) error {
	return events.Errorf(events.CodeUntrusted, "%s: it %s", Why(item), item.Grants).WithRemedy("read it, then run `%s`", item.Command)
}
