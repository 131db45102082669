package events

// The commands that edit a workspace's files, and the query for agent types.
var (
	Use       = Command[UseRequest, UseResult]{Service: Resolver, Name: "use"}
	SetSoul   = Command[SetSoulRequest, SetSoulResult]{Service: Resolver, Name: "soul-set"}
	AddType   = Command[AddTypeRequest, AgentType]{Service: Resolver, Name: "type-add"}
	Eject     = Command[EjectRequest, EjectResult]{Service: Resolver, Name: "eject"}
	ListTypes = Query[Place, []AgentType]{Service: Resolver, Name: "types"}
)

// The error codes of edits.
const (
	CodeNoConfig      Code = "E_NO_CONFIG"
	CodeLayerMismatch Code = "E_LAYER_MISMATCH"
	CodeLayerBound    Code = "E_LAYER_BOUND"
	CodeNotBound      Code = "E_NOT_BOUND"
	CodeSoulReadOnly  Code = "E_SOUL_READONLY"
	CodeEditConflict  Code = "E_EDIT_CONFLICT"
)

// UseRequest binds a capability in the config of Dir: globally, unless Type or Soul is set.
type UseRequest struct {
	Dir string `json:"dir"`
	// Capability is an id, or "none" to switch Layer off.
	Capability string `json:"capability"`
	Layer      string `json:"layer,omitempty"`
	Type       string `json:"type,omitempty"`
	Soul       string `json:"soul,omitempty"`
	Disable    bool   `json:"disable,omitempty"`
	// Inherit takes the binding out, so that the levels further out decide.
	Inherit bool `json:"inherit,omitempty"`
	// Settings are as typed: true, false, numbers and JSON lists or objects keep their type.
	Settings map[string]string `json:"settings,omitempty"`
}

// UseResult describes a changed binding. Level is the kind of the level.
type UseResult struct {
	Capability      Optional      `json:"capability"`
	Action          string        `json:"action"`
	Target          Optional      `json:"target"`
	Layer           Optional      `json:"layer"`
	Level           string        `json:"level"`
	File            string        `json:"file"`
	Settings        Settings      `json:"settings,omitempty"`
	Before          BindingState  `json:"before"`
	After           BindingState  `json:"after"`
	MissingRequires []Requirement `json:"missingRequires,omitempty"`
	EntryRemoved    *bool         `json:"entryRemoved,omitempty"`
	Remaining       []string      `json:"remaining,omitzero"`
	Note            string        `json:"note,omitempty"`
}

// BindingState is what one level says of a target. For `none`, Layer holds what fills the slot.
type BindingState struct {
	Bound     bool       `json:"bound"`
	Enabled   *bool      `json:"enabled"`
	Settings  Settings   `json:"settings"`
	Layer     Optional   `json:"layer"`
	Effective *Effective `json:"effective,omitempty"`
}

// Effective is what the whole chain gives the target. Provenance is text for
// a layer, and a list for an additive capability.
type Effective struct {
	Layer      string   `json:"layer,omitempty"`
	ID         Optional `json:"id"`
	Disabled   bool     `json:"disabled"`
	Capability string   `json:"capability,omitempty"`
	Enabled    bool     `json:"enabled"`
	Provenance any      `json:"provenance"`
	Settings   Settings `json:"settings"`
}

// MaxSetInstructions is the size limit of [SetSoulRequest.Instructions], in bytes.
const MaxSetInstructions = 256 << 10

// SetSoulRequest changes a soul. What is nil stays, and empty text takes a key out.
type SetSoulRequest struct {
	Dir          string  `json:"dir"`
	Soul         string  `json:"soul"`
	AgentsRoot   string  `json:"agentsRoot,omitempty"`
	Runtime      *string `json:"runtime,omitempty"`
	Backend      *string `json:"backend,omitempty"`
	Model        *string `json:"model,omitempty"`
	Description  *string `json:"description,omitempty"`
	Yolo         *bool   `json:"yolo,omitempty"`
	Instructions *string `json:"instructions,omitempty"`
}

// SetSoulResult describes a changed soul.
type SetSoulResult struct {
	Soul             string              `json:"soul"`
	Kind             string              `json:"kind"`
	AgentsRoot       string              `json:"agentsRoot"`
	File             string              `json:"file"`
	InstructionsFile string              `json:"instructionsFile"`
	Changed          []string            `json:"changed"`
	Before           SoulFields          `json:"before"`
	After            SoulFields          `json:"after"`
	Instructions     *InstructionsChange `json:"instructions"`
}

// SoulFields are the keys of a soul.yaml that can be set.
type SoulFields struct {
	Runtime     Optional `json:"runtime"`
	Model       Optional `json:"model"`
	Yolo        *bool    `json:"yolo"`
	Backend     Optional `json:"backend"`
	Description Optional `json:"description"`
}

// InstructionsChange gives the SHA-256 of an AGENTS.md before and after, and its new size.
type InstructionsChange struct {
	Before Optional `json:"before"`
	After  string   `json:"after"`
	Bytes  int      `json:"bytes"`
}

// AddTypeRequest declares an agent type in the config of Dir.
type AddTypeRequest struct {
	Dir         string `json:"dir"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// AgentType is a family of souls. Level is empty for one that only souls name.
type AgentType struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Level       string   `json:"level,omitempty"`
	Souls       []string `json:"souls,omitempty"`
}

// EjectRequest asks for an editable copy of the instructions of a capability, or of "oats".
type EjectRequest struct {
	Dir        string `json:"dir"`
	Capability string `json:"capability"`
}

// EjectResult names the copy, and the config that now points at it.
type EjectResult struct {
	Capability string `json:"capability"`
	Injection  string `json:"injection"`
	File       string `json:"file"`
}
