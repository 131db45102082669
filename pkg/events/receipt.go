package events

import (
	"encoding/json"
	"time"
)

// Status is how a command ended.
type Status string

// The statuses. Unconfirmed means that the effect cannot be known.
const (
	Succeeded   Status = "succeeded"
	Failed      Status = "failed"
	Unconfirmed Status = "unconfirmed"
)

// Receipt is the one, final answer to a command.
type Receipt struct {
	// ID is the id of the command.
	ID      string `json:"id"`
	Service string `json:"service"`
	Command string `json:"command"`
	Status  Status `json:"status"`
	// Instance names the instance that the command was about, if any.
	Instance string          `json:"instance,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Error    *Error          `json:"error,omitempty"`
	Steps    []Step          `json:"steps,omitempty"`
	// Request is kept when the command did not succeed, for a replay.
	Request json.RawMessage `json:"request,omitempty"`
	// Digest tells a repeat of the request from another with the same id.
	Digest    string `json:"digest"`
	CauseID   string `json:"causeId,omitempty"`
	ReplayOf  string `json:"replayOf,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	// ReplayedBy names the replay that succeeded. Readers add it.
	ReplayedBy string `json:"replayedBy,omitempty"`
	// Recovered is set when the command was settled after a crash.
	Recovered  bool      `json:"recovered,omitempty"`
	StartedAt  time.Time `json:"startedAt"`
	FinishedAt time.Time `json:"finishedAt"`
}

// Err returns the command's failure, or nil.
func (r Receipt) Err() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}

// Step is one named part of a command.
type Step struct {
	Name   string  `json:"name"`
	Millis float64 `json:"ms"`
	Error  string  `json:"error,omitempty"`
}

// LaterRequest holds a command back until a given time.
type LaterRequest struct {
	At      time.Time       `json:"at"`
	ID      string          `json:"id"`
	Service string          `json:"service"`
	Command string          `json:"command"`
	Request json.RawMessage `json:"request"`
}

// LaterResult names the command that was published.
type LaterResult struct {
	Published string `json:"published"`
}

// Digest identifies a request, whatever its id and however its JSON was spaced.
func Digest(service, command string, request json.RawMessage) string {
	return Key(service + "." + command + " " + string(request))
}

// Reused is the refusal of a second, different request under the id of r.
func (r Receipt) Reused() *Error {
	return Errorf(CodeRequestReused, "request id %q was used for another request (%s)", r.ID, r.Command).
		WithRemedy("choose a new request id; `oats receipts ID` shows the first request's outcome")
}
