package events

import "time"

// Inspect tells a GUI all that it needs to know of a scope, a soul or a home.
var Inspect = Query[Selector, Inspection]{Service: Resolver, Name: "inspect"}

// OperationsAPI is the version of the shapes of inspect, operation, use and soul set.
const OperationsAPI = 1

// KindCapability is the kind of a soul that a capability brings.
const KindCapability = "capability"

// The error codes of a [Selector].
const (
	CodeNotAHome      Code = "E_SESSION_UNKNOWN"
	CodeSoulUnknown   Code = "E_SOUL_UNKNOWN"
	CodeSoulAmbiguous Code = "E_SOUL_AMBIGUOUS"
)

// Selector picks a home, else a soul under Dir, else the scope of Dir. With a
// home, whatever else is set must agree with it. Paths are absolute.
type Selector struct {
	Dir        string `json:"dir,omitempty"`
	Home       string `json:"home,omitempty"`
	Soul       string `json:"soul,omitempty"`
	AgentsRoot string `json:"agentsRoot,omitempty"`
	// From is a directory that stands in for Home if it is one, or lies in one.
	From string `json:"from,omitempty"`
	// Bundled has [Inspect] also list the bundled capabilities that no config names.
	Bundled bool `json:"bundled,omitempty"`
}

// Inspection is the answer to [Inspect].
type Inspection struct {
	OperationsAPI int                   `json:"operationsApi"`
	Kernel        string                `json:"kernel"`
	Scope         InspectedScope        `json:"scope"`
	Selected      Selected              `json:"selected"`
	Souls         []InspectedSoul       `json:"souls"`
	Layers        map[string]LayerState `json:"layers"`
	Capabilities  []InspectedCapability `json:"capabilities"`
	Knowledge     Knowledge             `json:"knowledge"`
	Snapshot      *Snapshot             `json:"snapshot"`
	CurrentConfig *CurrentConfig        `json:"currentConfig"`
	Problems      []InspectedProblem    `json:"problems"`
}

// InspectedScope is the config chain that applies.
type InspectedScope struct {
	Context     string   `json:"context"`
	Workspace   string   `json:"workspace"`
	Team        *Team    `json:"team"`
	Chain       []Level  `json:"chain"`
	AgentsRoots []string `json:"agentsRoots"`
}

// Selected says what was inspected. Source is config or snapshot.
type Selected struct {
	Soul       Optional `json:"soul"`
	AgentsRoot Optional `json:"agentsRoot"`
	Home       Optional `json:"home"`
	Source     string   `json:"source"`
}

// InspectedSoul is a soul. Only a selected one has its instructions.
type InspectedSoul struct {
	Name       string   `json:"name"`
	Kind       string   `json:"kind"`
	Capability Optional `json:"capability"`
	Type       Optional `json:"type"`
	Repo       Optional `json:"repo"`
	Work       string   `json:"work"`
	SoulFields
	AgentsRoot       string        `json:"agentsRoot"`
	Dir              string        `json:"dir"`
	SoulFile         string        `json:"soulFile"`
	InstructionsFile string        `json:"instructionsFile"`
	Editable         Editable      `json:"editable"`
	Instances        []string      `json:"instances"`
	Instructions     *FileContents `json:"instructions,omitempty"`
}

// Editable says what [SetSoul] can change.
type Editable struct {
	Fields       []string `json:"fields"`
	Instructions bool     `json:"instructions"`
	Reason       Optional `json:"reason"`
}

// FileContents is the start of a file, with the digest and size of all of it.
type FileContents struct {
	File      string        `json:"file"`
	Text      *string       `json:"text"`
	SHA256    Optional      `json:"sha256"`
	Bytes     int64         `json:"bytes"`
	Truncated bool          `json:"truncated"`
	Error     Optional      `json:"error"`
	Sources   []Instruction `json:"sources,omitempty"`
}

// LayerState says what fills a layer. Disabled is set when a level says none.
type LayerState struct {
	ID         Optional `json:"id"`
	Level      Optional `json:"level"`
	Provenance Optional `json:"provenance"`
	Disabled   bool     `json:"disabled"`
}

// InspectedCapability keeps the state of a capability's files apart from whether it is switched on.
type InspectedCapability struct {
	ID              string               `json:"id"`
	Package         Optional             `json:"package"`
	Version         Optional             `json:"version"`
	Description     Optional             `json:"description"`
	Layer           Optional             `json:"layer"`
	Command         Optional             `json:"command"`
	Origin          Optional             `json:"origin"`
	Level           Optional             `json:"level"`
	Source          Optional             `json:"source"`
	Dir             Optional             `json:"dir"`
	Health          Health               `json:"health"`
	MissingRequires []Requirement        `json:"missingRequires"`
	Settings        map[string]Setting   `json:"declaredSettings,omitempty"`
	Activation      ActivationState      `json:"activation"`
	Operations      []InspectedOperation `json:"operations"`
}

// Setting is a setting that a manifest declares.
type Setting struct {
	Default     any    `json:"default,omitempty"`
	Values      []any  `json:"values,omitempty"`
	Description string `json:"description,omitempty"`
	// Approve lists the values that someone on this machine must approve.
	Approve []string `json:"approve,omitempty"`
}

// Health is the state of a capability's files. Integrity is the locked digest.
type Health struct {
	Status             string   `json:"status"`
	Code               Optional `json:"code"`
	Detail             Optional `json:"detail"`
	Installed          bool     `json:"installed"`
	Locked             bool     `json:"locked"`
	Trusted            bool     `json:"trusted"`
	Integrity          Optional `json:"integrity"`
	InstalledIntegrity Optional `json:"installedIntegrity"`
}

// ActivationState says whether a capability is on for the selection, and why.
type ActivationState struct {
	Enabled    bool          `json:"enabled"`
	Source     string        `json:"source"`
	Target     Optional      `json:"target"`
	Level      Optional      `json:"level"`
	Provenance []string      `json:"provenance"`
	Settings   Settings      `json:"settings"`
	DeclaredAt []Declaration `json:"declaredAt"`
	Reason     string        `json:"reason,omitempty"`
}

// Declaration is an entry in a config. Slot is a layer or additive.
type Declaration struct {
	Level   string   `json:"level"`
	Slot    string   `json:"slot"`
	Targets []string `json:"targets"`
}

// InspectedOperation is a declared operation, and whether it can run on the selection.
type InspectedOperation struct {
	Name string `json:"name"`
	Operation
	Argv      []string `json:"argv"`
	Available bool     `json:"available"`
	Reason    Optional `json:"reason"`
}

// Knowledge is the provider of the knowledge layer.
type Knowledge struct {
	Provider   Optional             `json:"provider"`
	Version    Optional             `json:"version"`
	Operations []InspectedOperation `json:"operations"`
}

// Snapshot is what a home was given at its spawn.
type Snapshot struct {
	Home         string            `json:"home"`
	Instance     string            `json:"instance"`
	Agent        string            `json:"agent"`
	Runtime      Optional          `json:"runtime"`
	Model        Optional          `json:"model"`
	Yolo         *bool             `json:"yolo"`
	Launched     bool              `json:"launched"`
	CreatedAt    time.Time         `json:"createdAt"`
	Layers       map[string]string `json:"layers"`
	Capabilities []Capability      `json:"capabilities"`
	Instructions *FileContents     `json:"instructions"`
	Drift        []Drift           `json:"drift"`
}

// Drift is a difference between a home and what a spawn would give now. Field is activation, settings or integrity.
type Drift struct {
	ID       string `json:"id"`
	Field    string `json:"field"`
	Snapshot any    `json:"snapshot"`
	Config   any    `json:"config"`
}

// CurrentConfig is what a spawn of a home's soul would give now.
type CurrentConfig struct {
	Layers      map[string]LayerState `json:"layers"`
	Activations []CurrentActivation   `json:"activations"`
}

// CurrentActivation is a capability that the config switches on.
type CurrentActivation struct {
	ID       string   `json:"id"`
	Target   string   `json:"target"`
	Level    string   `json:"level"`
	Settings Settings `json:"settings"`
}

// InspectedProblem is a problem, with the capability that has it, if one does.
type InspectedProblem struct {
	Problem
	Capability string `json:"capability,omitempty"`
}
