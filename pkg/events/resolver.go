package events

// The layers. One capability at most fills each.
const (
	LayerKnowledge = "knowledge"
	LayerMessaging = "messaging"
	LayerTasks     = "tasks"
)

// Layers lists the layers.
func Layers() []string { return []string{LayerKnowledge, LayerMessaging, LayerTasks} }

// InitRequest asks for an oats-config.yaml in Dir.
type InitRequest struct {
	Dir string `json:"dir"`
	Raw bool   `json:"raw,omitempty"`
	// Layers maps a layer to a capability id or "none".
	Layers map[string]string `json:"layers,omitempty"`
	// Package is a source to install, and Config names the template of it to adopt.
	Package string `json:"package,omitempty"`
	Config  string `json:"config,omitempty"`
	// Template is a config to start from: a name under `templates`, a path or a git URL.
	Template string `json:"template,omitempty"`
}

// InitResult describes a new config.
type InitResult struct {
	File         string            `json:"file"`
	Level        string            `json:"level"`
	Root         string            `json:"root"`
	Raw          bool              `json:"raw"`
	Adopted      bool              `json:"adopted"`
	Layers       map[string]string `json:"layers"`
	Acquired     []string          `json:"acquired"`
	Activated    []Activation      `json:"activated"`
	Requirements []Requirement     `json:"requirements"`
	Warnings     []string          `json:"warnings,omitempty"`
	// These are set when it began from a package or a template.
	Package      string   `json:"package,omitempty"`
	Version      string   `json:"version,omitempty"`
	Commit       string   `json:"commit,omitempty"`
	Template     string   `json:"template,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
}

// Activation is a capability put into a layer.
type Activation struct {
	Capability string `json:"capability"`
	Layer      string `json:"layer"`
}

// CreateRequest asks for a new soul.
type CreateRequest struct {
	Place
	Name         string `json:"name"`
	Local        bool   `json:"local,omitempty"`
	Description  string `json:"description,omitempty"`
	Type         string `json:"type,omitempty"`
	Repo         string `json:"repo,omitempty"`
	Work         string `json:"work,omitempty"`
	Runtime      string `json:"runtime,omitempty"`
	Model        string `json:"model,omitempty"`
	Yolo         *bool  `json:"yolo,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// IfExists is "keep" or, for a local soul, "rewrite". By default it is an error.
	IfExists string `json:"ifExists,omitempty"`
}

// The values of [CreateRequest.IfExists].
const (
	KeepSoul    = "keep"
	RewriteSoul = "rewrite"
)

// CreateResult describes a new soul. AgentsRoot is set when the root is new too.
type CreateResult struct {
	Agent      string   `json:"agent"`
	Kind       string   `json:"kind"`
	Soul       string   `json:"soul"`
	AgentsRoot string   `json:"agentsRoot,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// TrustItem is something in a workspace that needs approval on this machine.
type TrustItem struct {
	ID string `json:"id"`
	// Scope is the directory that declares it.
	Scope  string `json:"scope"`
	Digest string `json:"digest"`
	// Grants says what approving it allows.
	Grants   string `json:"grants"`
	Approved bool   `json:"approved"`
	// Changed is set when it was approved once, with other content.
	Changed bool `json:"changed,omitempty"`
	// Command is the shell command that approves it.
	Command string `json:"command"`
	// On lists the event types that a capability binds commands to.
	On []string `json:"on,omitempty"`
}

// TrustRequest approves, or with Revoke withdraws, the items that apply at Place.
type TrustRequest struct {
	Place
	IDs    []string `json:"ids,omitempty"`
	All    bool     `json:"all,omitempty"`
	Revoke bool     `json:"revoke,omitempty"`
	// AllCapabilities makes each id that of a package, which stands for its capabilities.
	AllCapabilities bool `json:"allCapabilities,omitempty"`
	// Digest, if set, keeps to the item with this content: the one that a person was shown.
	Digest string `json:"digest,omitempty"`
}

// TrustResult lists the items that changed, and those that needed no change.
type TrustResult struct {
	Approved []TrustItem `json:"approved"`
	Revoked  []TrustItem `json:"revoked,omitempty"`
	Skipped  []TrustItem `json:"skipped"`
	File     string      `json:"file"`
	// These describe the capabilities that were named. The maps are by id.
	Package           string             `json:"package,omitempty"`
	Level             string             `json:"level,omitempty"`
	ApprovedIntegrity map[string]string  `json:"approvedIntegrity,omitempty"`
	ExecutableSurface map[string]Surface `json:"executableSurface,omitempty"`
}

// SoulList holds the souls of a root, which comes first, and of its team.
type SoulList struct {
	Team  *Team       `json:"team,omitempty"`
	Roots []RootSouls `json:"roots"`
}

// RootSouls is a root and its souls, local ones included.
type RootSouls struct {
	Root  string `json:"root"`
	Souls []Soul `json:"souls"`
}

// Soul is an agent directory: the parent of `soul` and `instances`.
type Soul struct {
	Name    string            `json:"name"`
	Kind    string            `json:"kind"`
	Dir     string            `json:"dir"`
	Keys    map[string]string `json:"keys"`
	Problem string            `json:"problem,omitempty"`
	// Capability is set for an agent that a capability brings. Source then holds
	// its soul.yaml and AGENTS.md, and Dir only its homes.
	Capability string `json:"capability,omitempty"`
	Source     string `json:"source,omitempty"`
}

// Plan is all that the resolver decides about a spawn.
type Plan struct {
	Root string `json:"root"`
	Soul Soul   `json:"soul"`
	// Create is set when the soul has to be written first.
	Create *CreateRequest `json:"create,omitempty"`
	Repo   string         `json:"repo"`
	// From is the work tree in which the base is read.
	From string `json:"from"`
	Work string `json:"work"`
	// Scope is what `work` links to in workspace mode.
	Scope   string  `json:"scope,omitempty"`
	Team    *Team   `json:"team,omitempty"`
	Runtime Runtime `json:"runtime"`
	Model   string  `json:"model,omitempty"`
	Backend string  `json:"backend,omitempty"`
	Yolo    *bool   `json:"yolo,omitempty"`

	Options    LaunchOptions `json:"options,omitzero"`
	InheritEnv []string      `json:"inheritEnv,omitempty"`
	Setup      []string      `json:"setup,omitempty"`
	Disposable []string      `json:"disposable,omitempty"`
	Composed

	Unapproved []TrustItem `json:"unapproved"`
	Warnings   []string    `json:"warnings,omitempty"`
}

// Composed is what the config chain gives one soul.
type Composed struct {
	Text              string              `json:"text"`
	Instructions      []Instruction       `json:"instructions"`
	Skills            []Skill             `json:"skills"`
	Expected          []Resource          `json:"expected"`
	Layers            map[string]string   `json:"layers,omitempty"`
	Capabilities      []Capability        `json:"capabilities"`
	CapabilityRuntime []CapabilityRuntime `json:"capabilityRuntime"`
}
