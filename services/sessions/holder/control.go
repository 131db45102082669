package holder

import (
	"time"

	"oats.example/oats/pkg/events"
)

// control says which viewer owns input and size. It lives in the holder, so
// that it is decided where keys are typed, and outlasts a restart of the daemon.
type control struct {
	id string
	by *events.Controller
}

func (c *control) heldBy(id string) bool { return c.by != nil && c.id == id }

// admits reports whether a viewer's keys and size count.
func (c *control) admits(v events.Viewer) bool {
	return c.heldBy(v.ID) || v.Mode == viewPane && c.by == nil
}

// claim settles what a viewer that joins may do.
func (c *control) claim(v events.Viewer) *events.Error {
	switch {
	case v.Mode == events.ViewObserve || v.Mode == viewPane:
		c.release(v.ID)
	case c.heldBy(v.ID):
	case c.by == nil || v.Mode == events.ViewTake:
		*c = control{id: v.ID, by: &events.Controller{Name: v.Name, Since: time.Now().UTC()}}
	case v.Mode != events.ViewResume:
		return c.conflict().WithRemedy("watch with `oats attach --observe`, or take control with --take")
	}
	return nil
}

func (c *control) release(id string) {
	if c.heldBy(id) {
		*c = control{}
	}
}

func (c *control) conflict() *events.Error {
	return events.Errorf(events.CodeSessionControlled, "the session is controlled by %s, since %s", c.by.Name, c.by.Since.Local().Format(time.TimeOnly)).
		WithDetails(map[string]*events.Controller{"controller": c.by})
}
