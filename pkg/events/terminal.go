package events

import "time"

// AttachSession joins a viewer to a session's terminal. What follows travels
// on the subjects of [Host.ToViewer] and [Host.FromViewer].
var AttachSession = Query[AttachRequest, Attached]{Service: Sessions, Name: "attach"}

// TypeSessionControl is the type of [ControlChanged].
const TypeSessionControl = "oats.session.control"

// Size is that of a terminal, in cells.
type Size struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// ViewMode says what a viewer wants.
type ViewMode string

// The modes. When another viewer has control, ViewControl is refused, ViewTake
// takes it over, and ViewResume, which is for reconnecting, observes.
const (
	ViewControl ViewMode = "control"
	ViewObserve ViewMode = "observe"
	ViewTake    ViewMode = "take"
	ViewResume  ViewMode = "resume"
)

// Viewer is one who looks at a session.
type Viewer struct {
	// ID is random, and stays the same when the viewer reconnects.
	ID string `json:"id"`
	// Name tells people who it is.
	Name string   `json:"name"`
	Mode ViewMode `json:"mode"`
	// Size, if zero, is taken to be the session's.
	Size Size `json:"size"`
	// History has the lines that scrolled off the screen sent first.
	History bool `json:"history,omitempty"`
}

// AttachRequest asks for a view of a session.
type AttachRequest struct {
	SessionTarget
	Viewer Viewer `json:"viewer"`
	// Link is random, and new for each request. It names the view's subjects.
	Link string `json:"link"`
}

// Attached names the execution that a viewer has joined.
type Attached struct {
	Ref
	Reference string `json:"reference"`
}

// Controller is the viewer that owns a session's input and size.
type Controller struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
}

// Terminal is the state of a running session's terminal.
type Terminal struct {
	Size       Size        `json:"size"`
	Controller *Controller `json:"controller"`
	Viewers    int         `json:"viewers"`
	// Occupant is what reads it: [OccupantHarness] or [OccupantShell].
	Occupant string `json:"occupant"`
}

// The occupants of a terminal.
const (
	OccupantHarness = "harness"
	OccupantShell   = "shell"
)

// ViewStatus is a viewer's standing. It comes first, and again with each change.
type ViewStatus struct {
	InControl  bool        `json:"inControl"`
	Controller *Controller `json:"controller"`
	Size       Size        `json:"size"`
	// Refused says why the viewer's last input went nowhere.
	Refused *Error `json:"refused,omitempty"`
	// Ended is set in the last status, once the harness has exited.
	Ended *Session `json:"ended,omitempty"`
}

// ControlChanged says that a session has another controller, or none.
type ControlChanged struct {
	Ref
	Session    string      `json:"session"`
	Controller *Controller `json:"controller"`
}

// Type returns [TypeSessionControl].
func (ControlChanged) Type() string { return TypeSessionControl }

// ToViewer is a subject on which a viewer hears of its session. A topic of "*" matches them all.
func (h Host) ToViewer(link, topic string) string {
	return h.subject("term", Token(link), "out", topic)
}

// FromViewer is a subject on which a viewer speaks to its session.
func (h Host) FromViewer(link, topic string) string {
	return h.subject("term", Token(link), "in", topic)
}

// PingViewer is where a viewer must answer requests, or lose its view.
func (h Host) PingViewer(link string) string { return h.subject("term", Token(link), "ping") }

// PingInterval is the time between two pings.
const PingInterval = time.Second

// The topics of [Host.ToViewer].
const (
	// TopicOutput has bytes for a terminal.
	TopicOutput = "output"
	// TopicStatus has a [ViewStatus].
	TopicStatus = "status"
)

// The topics of [Host.FromViewer].
const (
	// TopicKeys has bytes from a terminal.
	TopicKeys = "keys"
	// TopicSize has a [Size].
	TopicSize = "size"
	// TopicAck says that one more message has been shown. Without it, few more come.
	TopicAck = "ack"
	// TopicRepaint asks for the whole screen again.
	TopicRepaint = "repaint"
	// TopicLeave ends the view. As a request it is answered once control is given up.
	TopicLeave = "leave"
)
