package events

import (
	"encoding/json"
	"time"

	quickjson "github.com/segmentio/encoding/json"
)

// RosterRequest asks for the souls of a root or, with Team, of its whole team.
type RosterRequest struct {
	Place
	Team bool `json:"team,omitempty"`
	// Brief leaves out how each home was composed: its capabilities, skills, instructions and command.
	Brief bool `json:"brief,omitempty"`
}

// RosterResult holds Root and Agents or, for a team, Team and Roots.
type RosterResult struct {
	Root   string       `json:"root,omitempty"`
	Agents []Agent      `json:"agents,omitzero"`
	Team   *Team        `json:"team,omitempty"`
	Roots  []RootRoster `json:"roots,omitzero"`
}

// OverviewResult is every instance that a host has spawned, in whichever workspace. It is brief.
type OverviewResult struct {
	Host  Host         `json:"host"`
	Roots []RootRoster `json:"roots"`
}

// RootRoster is the souls and instances of one root.
type RootRoster struct {
	Root   string  `json:"root"`
	Agents []Agent `json:"agents"`
}

// Agent is a soul with its instances. In JSON the keys of its soul.yaml stand
// beside the other fields.
type Agent struct {
	Keys      map[string]string
	Dir       string
	Instances []InstanceStatus
	// Problem says why the soul cannot be read.
	Problem string
}

// Name returns the soul's name.
func (a Agent) Name() string { return a.Keys["name"] }

// Fields returns what stands beside its instances in JSON.
func (a Agent) Fields() map[string]any {
	flat := map[string]any{}
	for key, value := range a.Keys {
		flat[key] = value
	}
	delete(flat, "instances")
	if flat["dir"] = a.Dir; a.Problem != "" {
		flat["problem"] = a.Problem
	}
	return flat
}

// MarshalJSON flattens the soul's keys into the object.
func (a Agent) MarshalJSON() ([]byte, error) {
	flat := a.Fields()
	flat["instances"] = a.Instances
	return json.Marshal(flat)
}

// UnmarshalJSON reverses [Agent.MarshalJSON].
func (a *Agent) UnmarshalJSON(raw []byte) error {
	var flat map[string]json.RawMessage
	if err := quickjson.Unmarshal(raw, &flat); err != nil {
		return err
	}
	*a = Agent{Keys: map[string]string{}}
	own := map[string]any{"dir": &a.Dir, "instances": &a.Instances, "problem": &a.Problem}
	for key, value := range flat {
		var text string
		if field, ok := own[key]; ok {
			if err := quickjson.Unmarshal(value, field); err != nil {
				return err
			}
		} else if quickjson.Unmarshal(value, &text) == nil {
			a.Keys[key] = text
		}
	}
	return nil
}

// InstanceStatus is an instance and its present state.
type InstanceStatus struct {
	Instance
	// Running says whether the harness process lives. Null means not known.
	Running      *bool        `json:"running"`
	RuntimeState SessionState `json:"runtimeState"`
	RuntimeError string       `json:"runtimeError,omitempty"`
	PID          int          `json:"pid,omitempty"`
	ExitCode     *int         `json:"exitCode,omitempty"`
	Signal       string       `json:"signal,omitempty"`
	// StateReason says what it waits for, or what went wrong with its provider.
	StateReason string `json:"stateReason,omitempty"`
	// Queued and Held are those of its session's queue of messages.
	Queued int    `json:"queued,omitempty"`
	Held   string `json:"held,omitempty"`
	// Busy names the command that is at work on the instance.
	Busy string `json:"busy,omitempty"`
	// Problem says what is wrong with its home.
	Problem            string         `json:"problem,omitempty"`
	RetirePending      *RetirePending `json:"retirePending,omitempty"`
	RollbackIncomplete *Quarantine    `json:"rollbackIncomplete,omitempty"`
	// Retired marks a home that `retire --keep-dir` left.
	Retired bool `json:"retired,omitempty"`
}

// RetirePending marks an instance that has asked to retire itself.
type RetirePending struct {
	Instance    string    `json:"instance"`
	RequestedAt time.Time `json:"requestedAt"`
	Receipt     string    `json:"receipt"`
}

// Quarantine marks a home that stays because its clean-up is incomplete.
type Quarantine struct {
	Instance    string    `json:"instance"`
	Agent       string    `json:"agent"`
	Reason      string    `json:"reason"`
	Incomplete  []string  `json:"incomplete"`
	RetainedFor string    `json:"retainedFor"`
	CreatedAt   time.Time `json:"createdAt"`
}
