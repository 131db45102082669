package events

import (
	"encoding/json"
	"slices"
	"strings"
)

// The hook events.
const (
	HookScaffold   = "soul-scaffold"
	HookSpawn      = "spawn"
	HookPostCommit = "post-commit"
	HookCompacted  = "compacted"
	HookResume     = "resume"
	HookRetire     = "retire"
)

// HookEvents lists the hook events.
func HookEvents() []string {
	return []string{HookScaffold, HookSpawn, HookPostCommit, HookCompacted, HookResume, HookRetire}
}

// ReservedVariable reports whether no hook may set a variable, or any that starts with this prefix.
func ReservedVariable(name string) bool {
	const (
		prefixes = "OATS_ PI_AGENT_ NODE_ LD_ DYLD_ PYTHON PERL RUBY JAVA_ JDK_JAVA_ DOTNET_ COMPlus_ COREHOST_ LUA_ PHP_ ELECTRON_ GLIBC_"
		names    = "PATH HOME SHELL TMPDIR TMP TEMP PWD OLDPWD SHLVL _ ENV BASH_ENV BASHOPTS SHELLOPTS CDPATH IFS PROMPT_COMMAND PS4 ZDOTDIR _JAVA_OPTIONS GCONV_PATH"
	)
	return slices.Contains(strings.Fields(names), name) ||
		slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// HookRef names one hook of the capability in Dir.
type HookRef struct {
	Dir   string `json:"dir"`
	Store string `json:"store"`
	// ID and Context find it when there is no Dir, as in a home that OATS for Node made.
	ID      string `json:"id"`
	Context string `json:"context"`
	// Event is a hook event, or a key of the manifest's `on`.
	Event string `json:"event"`
	// Also holds further items that must be approved.
	Also []TrustItem `json:"also,omitempty"`
}

// HookProgram is an approved hook as it stands on disk now.
type HookProgram struct {
	// File is empty when the capability has no such hook.
	File string `json:"file,omitempty"`
	// Args is the rest of the command string, which a shell expands.
	Args        string   `json:"args,omitempty"`
	Environment []string `json:"environment,omitempty"`
	Namespaces  []string `json:"namespaces,omitempty"`
}

// HookSubject is the instance, or at scaffold the soul, that a hook serves.
type HookSubject struct {
	Ref
	Soul    string `json:"soul"`
	Root    string `json:"root"`
	Repo    string `json:"repo"`
	Team    *Team  `json:"team,omitempty"`
	Branch  string `json:"branch,omitempty"`
	Work    string `json:"work,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Backend string `json:"backend,omitempty"`
}

// BoundHook is a capability with what its spawn hook returned as meta.
type BoundHook struct {
	CapabilityRuntime
	Meta json.RawMessage `json:"meta,omitempty"`
}

// HookRun asks for one hook to be run.
type HookRun struct {
	Event   string      `json:"event"`
	Subject HookSubject `json:"subject"`
	Hook    BoundHook   `json:"hook"`
	Task    string      `json:"task,omitempty"`
	// Also holds items that must be approved, besides the capability.
	Also []TrustItem `json:"also,omitempty"`
	// Env is the environment to which the hook's variables are added.
	Env []string `json:"env"`
}

// HookOutcome is what a hook answered.
type HookOutcome struct {
	Meta    json.RawMessage   `json:"meta,omitempty"`
	Brief   string            `json:"brief,omitempty"`
	Warning string            `json:"warning,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Failure is set when the hook failed or could not be run.
	Failure *Error `json:"failure,omitempty"`
	// Breach is set when it broke the rules for env or launch, which stops a spawn.
	Breach bool `json:"breach,omitempty"`
}

// Warnings returns what a user should hear of the hook of a capability, when the work goes on.
func (o HookOutcome) Warnings(capability string) []string {
	var warnings []string
	if o.Warning != "" {
		warnings = append(warnings, capability+": "+o.Warning)
	}
	if o.Failure != nil {
		warnings = append(warnings, o.Failure.Explain())
	}
	return warnings
}

// PostCommitRequest asks for an instance's post-commit hooks to be run.
type PostCommitRequest struct {
	Subject HookSubject `json:"subject"`
	Hooks   []BoundHook `json:"hooks"`
	Commit  string      `json:"commit"`
	Shared  bool        `json:"shared,omitempty"`
	// Path is the PATH to use when the instance has no session to take it from.
	Path string `json:"path,omitempty"`
}

// PostCommitResult lists the capabilities whose hooks ran.
type PostCommitResult struct {
	Ran      []string `json:"ran"`
	Warnings []string `json:"warnings,omitempty"`
}
