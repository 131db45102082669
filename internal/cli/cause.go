package cli

import "oats.example/oats/pkg/events"

// newID returns the id for a command that was given none. It tells which run of a trigger, if any, led to it.
func (a *app) newID() string {
	if cause := a.Env.Get(events.CauseVariable); cause != "" {
		return cause + "-" + events.NewID()
	}
	return events.NewID()
}
