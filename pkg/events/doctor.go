package events

// DoctorRequest asks how the config at Place resolves, for Soul if given.
type DoctorRequest struct {
	Place
	Soul string `json:"soul,omitempty"`
}

// DoctorResult is the resolved config with all that needs attention.
type DoctorResult struct {
	SchemaVersion int `json:"schemaVersion"`
	Diagnosis
	Harnesses []Harness `json:"harnesses"`
	// Withheld names the caller's variables that no agent would get.
	Withheld []string `json:"withheldEnv"`
	// Leftovers do no harm, and can be cleared away.
	Leftovers []Problem `json:"leftovers"`
}

// Diagnosis is the resolver's part of a [DoctorResult].
type Diagnosis struct {
	Context         string                 `json:"context"`
	Root            string                 `json:"root,omitempty"`
	Team            *Team                  `json:"team"`
	Chain           []Level                `json:"chain"`
	Layers          map[string]LayerStatus `json:"layers"`
	KernelInjection *Instruction           `json:"kernelInjection"`
	Injects         []Instruction          `json:"injects"`
	Capabilities    []DiagnosedCapability  `json:"capabilities"`
	Runtimes        []Runtime              `json:"runtimes"`
	InheritEnv      []string               `json:"inheritEnv"`
	Trust           []TrustItem            `json:"trust"`

	// Acquired holds every capability that the chain can see, on or off.
	Acquired []AcquiredCapability `json:"acquired"`
	Packages []PackageEntry       `json:"packages"`
	// LockError says why a lock cannot be read.
	LockError               *Problem          `json:"lockError"`
	AdoptedTemplates        []AdoptedTemplate `json:"adoptedTemplates"`
	MissingHostRequirements []Requirement     `json:"missingHostRequirements"`

	ComposedInstructions string        `json:"composedInstructions,omitempty"`
	InstructionBlocks    []Instruction `json:"instructionBlocks,omitempty"`
	Skills               []Skill       `json:"skills,omitempty"`

	Problems []Problem `json:"problems"`
}

// Level is a directory that holds an oats-config.yaml.
type Level struct {
	File      string `json:"file"`
	Level     string `json:"level"`
	LevelKind string `json:"levelKind"`
}

// LayerStatus says which capability fills a layer, and why.
type LayerStatus struct {
	Integration string `json:"integration,omitempty"`
	Provenance  string `json:"provenance"`
}

// DiagnosedCapability is an active capability with its approval.
type DiagnosedCapability struct {
	Capability
	Trust CapabilityTrust `json:"trust"`
}

// AcquiredCapability is a capability in a store, or at a path that a config names.
type AcquiredCapability struct {
	ID      string   `json:"id"`
	Version string   `json:"version"`
	Layer   Optional `json:"layer"`
	Origin  string   `json:"origin"`
	Dir     string   `json:"dir"`
}

// AdoptedTemplate is the template of a package that a level's config began as.
type AdoptedTemplate struct {
	Level    string   `json:"level"`
	Package  string   `json:"package"`
	Template string   `json:"template"`
	Version  string   `json:"version"`
	Source   Optional `json:"source"`
	// Base is the copy of the template as it was adopted.
	Base string `json:"base"`
}

// Problem is something wrong, with its remedy.
type Problem struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}
