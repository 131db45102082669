package events

// The event types.
const (
	TypeSpawned       = "oats.instance.spawned"
	TypeCommitted     = "oats.instance.committed"
	TypeRetired       = "oats.instance.retired"
	TypeSessionState  = "oats.session.state"
	TypeSessionExited = "oats.session.exited"
	TypeSoulCreated   = "oats.soul.created"
	TypeCommandFailed = "oats.receipt.failed"
)

// Fact is the payload of an event.
type Fact interface {
	Type() string
	About() Ref
}

// Ref identifies an instance. Its home is unique on the host; its name is not.
type Ref struct {
	Instance  string `json:"instance,omitempty"`
	Home      string `json:"home,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

// About returns r, which makes a struct that embeds it half a [Fact].
func (r Ref) About() Ref { return r }

// Spawned says that an instance exists, with its home and work tree complete.
type Spawned struct {
	Ref
	Repo     string `json:"repo"`
	Work     string `json:"work"`
	Branch   string `json:"branch,omitempty"`
	Runtime  string `json:"runtime"`
	Parent   string `json:"parent,omitempty"`
	Launched bool   `json:"launched"`
}

// Committed says that a commit was made in a work tree.
type Committed struct {
	Ref
	Commit  string `json:"commit"`
	Summary string `json:"summary"`
	Tree    string `json:"tree"`
	// Shared is set when others can commit in the tree too. The event then
	// names no instance, and SharedBy lists those that work there.
	Shared   bool  `json:"shared"`
	SharedBy []Ref `json:"sharedBy,omitempty"`
}

// Retired says that an instance is gone.
type Retired struct {
	Ref
	WorkRecovery *WorkRecovery `json:"workRecovery,omitempty"`
}

// SessionChanged says that a session entered a state.
type SessionChanged struct {
	Ref
	Session
}

// SessionExited says that a harness process ended.
type SessionExited struct {
	Ref
	Session
}

// SoulCreated says that a soul was written.
type SoulCreated struct {
	Ref
	Kind string `json:"kind"`
	Soul string `json:"soul"`
}

// CommandFailed says that a command ended failed or unconfirmed.
type CommandFailed struct {
	Ref
	Receipt string `json:"receipt"`
	Command string `json:"command"`
	Status  Status `json:"status"`
	Error   *Error `json:"error"`
}

// Type returns [TypeSpawned].
func (Spawned) Type() string { return TypeSpawned }

// Type returns [TypeCommitted].
func (Committed) Type() string { return TypeCommitted }

// Type returns [TypeRetired].
func (Retired) Type() string { return TypeRetired }

// Type returns [TypeSessionState].
func (SessionChanged) Type() string { return TypeSessionState }

// Type returns [TypeSessionExited].
func (SessionExited) Type() string { return TypeSessionExited }

// Type returns [TypeSoulCreated].
func (SoulCreated) Type() string { return TypeSoulCreated }

// Type returns [TypeCommandFailed].
func (CommandFailed) Type() string { return TypeCommandFailed }
