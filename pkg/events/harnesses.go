package events

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The requests about the harnesses themselves.
var (
	SessionHistory  = Query[HistoryRequest, HistoryResult]{Service: Sessions, Name: "history"}
	ListHarnesses   = Query[HarnessListRequest, HarnessList]{Service: Sessions, Name: "harness-list"}
	HarnessSettings = Query[SettingsRequest, SettingList]{Service: Sessions, Name: "harness-config"}
	HarnessPlugins  = Query[HarnessRef, PluginList]{Service: Sessions, Name: "harness-plugins"}
	ChangePlugin    = Command[PluginRequest, PluginList]{Service: Sessions, Name: "harness-plugin"}
	// ChangeSetting is no command, since a command is stored and a value may be a secret.
	ChangeSetting = Query[SettingRequest, HarnessSetting]{Service: Sessions, Name: "harness-set", Once: true}

	ResolveRuntimes = Query[HarnessRef, []ResolvedRuntime]{Service: Resolver, Name: "runtimes", Private: true}
)

// TypeHarnessConfigured is the type of a [HarnessConfigured].
const TypeHarnessConfigured = "oats.harness.configured"

// The error codes of these requests.
const (
	CodeUnknownConversation Code = "E_UNKNOWN_CONVERSATION"
	CodeHarnessFailed       Code = "E_HARNESS_FAILED"
)

// HistoryRequest asks for the conversations that began in Dir.
type HistoryRequest struct {
	Dir string `json:"dir"`
	// Recursive adds those that began below it.
	Recursive bool `json:"recursive,omitempty"`
	// Runtime, if set, is the one harness to look at.
	Runtime string `json:"runtime,omitempty"`
	// Limit, if set, is how many to list.
	Limit int `json:"limit,omitempty"`
}

// HistoryResult lists conversations, the latest written first. Total counts them before the limit.
type HistoryResult struct {
	Dir           string         `json:"dir"`
	Total         int            `json:"total"`
	Conversations []Conversation `json:"conversations"`
}

// Conversation is a session that a harness keeps in its own files.
type Conversation struct {
	ID      string `json:"id"`
	Runtime string `json:"runtime"`
	// Dir is the directory that the harness ran in.
	Dir        string `json:"dir"`
	Transcript string `json:"transcript"`
	// Title is the harness's own or, failing that, the start of the first prompt.
	Title     string    `json:"title"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt"`
	Bytes     int64     `json:"bytes"`
	// Owner is the instance whose conversation it is, and Running says that its harness lives.
	Owner   *Ref `json:"owner,omitempty"`
	Running bool `json:"running,omitempty"`
}

// HarnessListRequest asks about the runtimes of Place. Without a Dir it asks about the built-in ones.
type HarnessListRequest struct {
	Place
	// Runtime, if set, is the one to ask about.
	Runtime string `json:"runtime,omitempty"`
	// NoModels spares the harnesses the slower question.
	NoModels bool `json:"noModels,omitempty"`
}

// HarnessStatus says whether a harness can be launched.
type HarnessStatus string

// The statuses.
const (
	HarnessMissing      HarnessStatus = "missing"
	HarnessUnrunnable   HarnessStatus = "unrunnable"
	HarnessIncompatible HarnessStatus = "incompatible"
	HarnessAvailable    HarnessStatus = "available"
)

// HarnessList is the answer to a [HarnessListRequest].
type HarnessList struct {
	Harnesses []HarnessInfo `json:"harnesses"`
}

// HarnessInfo is what a harness says of itself.
type HarnessInfo struct {
	Name    string        `json:"name"`
	Status  HarnessStatus `json:"status"`
	Path    string        `json:"path,omitempty"`
	Version string        `json:"version,omitempty"`
	// Reason and Remedy are set unless it is available.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Models are as --model takes them. ModelsError says why the harness did not list them.
	Models      []string `json:"models"`
	ModelsError string   `json:"modelsError,omitempty"`
}

// HarnessRef selects a runtime, as Place resolves it. Without a Dir it is the built-in one.
type HarnessRef struct {
	Place
	Runtime string `json:"runtime"`
}

// ResolvedRuntime is a runtime as a spawn would get it. With a Problem, such as a lack of approval, it must not be run.
type ResolvedRuntime struct {
	Runtime
	InheritEnv []string      `json:"inheritEnv,omitempty"`
	Options    LaunchOptions `json:"options"`
	Problem    *Error        `json:"problem,omitempty"`
}

// SettingsRequest asks for a harness's settings, or for those of one of its plugins.
type SettingsRequest struct {
	HarnessRef
	Plugin string `json:"plugin,omitempty"`
	// Key, if set, is the one setting to list, or the part before a dot that several share.
	Key string `json:"key,omitempty"`
}

// SettingList is the answer to a [SettingsRequest], sorted by key.
type SettingList struct {
	Settings []HarnessSetting `json:"settings"`
}

// HarnessSetting is one setting. A secret never has a Value: Present alone says whether it is set.
type HarnessSetting struct {
	Key         string          `json:"key"`
	Type        string          `json:"type"`
	Description string          `json:"description,omitempty"`
	Value       json.RawMessage `json:"value,omitempty"`
	Secret      bool            `json:"secret"`
	Present     bool            `json:"present"`
}

// SettingRequest changes the setting Key.
type SettingRequest struct {
	SettingsRequest
	// Value is as a person types it: JSON for an array or a record.
	Value string `json:"value,omitempty"`
	// Reset, in place of Value, puts the default back.
	Reset bool `json:"reset,omitempty"`
}

// PluginList holds a harness's plugins.
type PluginList struct {
	Plugins []HarnessPlugin `json:"plugins"`
}

// HarnessPlugin is an installed plugin. Source is "package" or "marketplace".
type HarnessPlugin struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description,omitempty"`
	Enabled     bool   `json:"enabled"`
	Source      string `json:"source"`
	Path        string `json:"path,omitempty"`
}

// PluginActions lists what a [PluginRequest] can do.
func PluginActions() []string { return []string{"install", "link", "enable", "disable", "uninstall"} }

// PluginRequest changes a plugin. Plugin is its name; to install, its source; to link, its folder.
type PluginRequest struct {
	HarnessRef
	Action string `json:"action"`
	Plugin string `json:"plugin"`
}

// Check refuses a request that cannot be carried out. A client calls it too, since a command is stored before it is read.
func (r PluginRequest) Check() error {
	if !slices.Contains(PluginActions(), r.Action) || r.Plugin == "" {
		return Errorf(CodeBadArgs, "a plugin is changed with an action and a name").WithRemedy("use one of %s", strings.Join(PluginActions(), ", "))
	} else if u, err := url.Parse(r.Plugin); err == nil && u.User != nil && (strings.Contains(u.User.String(), ":") || strings.Contains(u.Scheme, "http")) {
		return Errorf(CodeBadArgs, "a plugin's source cannot hold a password or a token, since commands are stored").WithRemedy("leave that to a credential helper of git")
	}
	return nil
}

// HarnessConfigured says that a setting or a plugin was changed. It never holds a value.
type HarnessConfigured struct {
	Ref
	Runtime string `json:"runtime"`
	// Action is "set", "reset" or one of [PluginActions].
	Action  string `json:"action"`
	Plugin  string `json:"plugin,omitempty"`
	Key     string `json:"key,omitempty"`
	Summary string `json:"summary"`
}

// Type returns [TypeHarnessConfigured].
func (HarnessConfigured) Type() string { return TypeHarnessConfigured }
