package events

// The queries behind the tools that an agent has over its own descendants.
var (
	ListKin      = Query[Target, Kin]{Service: Lifecycle, Name: "kin"}
	ConfineSpawn = Query[ChildRequest, SpawnRequest]{Service: Lifecycle, Name: "confine"}
)

// CodeOutOfScope refuses an agent what lies beyond itself and its descendants, or is more than it may do itself.
const CodeOutOfScope Code = "E_OUT_OF_SCOPE"

// Kin is an instance and then its descendants, parents before their children, and the souls that it can spawn.
type Kin struct {
	Instances []Relative `json:"instances"`
	// Souls maps each name to its description.
	Souls map[string]string `json:"souls"`
}

// Relative is an instance in a [Kin].
type Relative struct {
	Ref
	// SpawnID is for a [Target] that means no later instance of its name.
	SpawnID string       `json:"spawnId"`
	Parent  string       `json:"parent,omitempty"`
	Task    string       `json:"task,omitempty"`
	Runtime string       `json:"runtime"`
	Branch  string       `json:"branch,omitempty"`
	State   SessionState `json:"state"`
	Reason  string       `json:"reason,omitempty"`
	Queue
}

// ChildRequest is all that the instance at Home may choose of a child. The
// answer is the spawn of one that may do no more than that instance.
type ChildRequest struct {
	Home    string `json:"home"`
	Soul    string `json:"soul"`
	Task    string `json:"task,omitempty"`
	Purpose string `json:"purpose,omitempty"`
	Model   string `json:"model,omitempty"`
	Base    string `json:"base,omitempty"`
}
