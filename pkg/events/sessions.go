package events

import (
	"encoding/json"
	"time"
)

// SessionState is what a session is doing. It comes from the process and
// from the harness's own signals, never from its screen.
type SessionState string

// The states. A harness that lives and has sent no signal is StateUnknown.
const (
	StateNotLaunched SessionState = "not-launched"
	StateStarting    SessionState = "starting"
	StateWorking     SessionState = "working"
	StateIdle        SessionState = "idle"
	StateNeedsInput  SessionState = "needs-input"
	StateError       SessionState = "error"
	StateStopped     SessionState = "stopped"
	StateUnknown     SessionState = "unknown"
)

// The session backends. BackendPTY is built in.
const (
	BackendPTY   = "pty"
	BackendTmux  = "tmux"
	BackendHerdr = "herdr"
)

// Backends lists the session backends.
func Backends() []string { return []string{BackendPTY, BackendTmux, BackendHerdr} }

// The built-in runtimes.
const (
	RuntimePi     = "pi"
	RuntimeClaude = "claude"
	RuntimeCodex  = "codex"
	RuntimeOMP    = "omp"
)

// Runtimes lists the built-in runtimes in the order in which `oats run` tries them.
func Runtimes() []string { return []string{RuntimePi, RuntimeClaude, RuntimeCodex, RuntimeOMP} }

// Session is the state of an instance's harness.
type Session struct {
	// ID is the id of the command that launched it.
	ID      string       `json:"session,omitempty"`
	State   SessionState `json:"state"`
	Running bool         `json:"running"`
	PID     int          `json:"pid,omitempty"`
	// Mode is [ModeRPC] for a structured session, and otherwise absent.
	Mode string `json:"mode,omitempty"`
	// Reason says what it waits for, or what went wrong with its provider.
	Reason string `json:"reason,omitempty"`
	// Conversation is the harness's own id for its session, and Transcript its file.
	Conversation string `json:"conversation,omitempty"`
	Transcript   string `json:"transcript,omitempty"`
	// ExitCode is 128 plus the signal's number when a signal ended it. It is
	// absent when nobody saw the exit, as after a reboot.
	ExitCode *int   `json:"exitCode,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// Requested is set when OATS stopped it.
	Requested bool      `json:"requested,omitempty"`
	Error     string    `json:"error,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Pane
	Queue
}

// Queue counts the messages that an agent has yet to take in. Held says why the first is not submitted.
type Queue struct {
	Queued int    `json:"queued,omitempty"`
	Held   string `json:"held,omitempty"`
}

// Pane is where a backend other than pty shows a session.
type Pane struct {
	PaneID     string       `json:"paneId,omitempty"`
	TerminalID string       `json:"terminalId,omitempty"`
	Tmux       *TmuxTarget  `json:"tmux,omitempty"`
	Herdr      *HerdrTarget `json:"sessionTarget,omitempty"`
}

// HerdrTarget is a Herdr pane. Before a launch only Backend and Socket are set.
type HerdrTarget struct {
	Backend     string `json:"backend"`
	Socket      string `json:"socket"`
	Protocol    int    `json:"protocol,omitempty"`
	WorkspaceID string `json:"workspaceId,omitempty"`
	PaneID      string `json:"paneId,omitempty"`
	TerminalID  string `json:"terminalId,omitempty"`
}

// Runtime is a harness. Command is a custom runtime's argument list, or
// another binary for a built-in one.
type Runtime struct {
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"`
	// Consent is set when `oats trust --harness` holds for it.
	Consent bool `json:"consent,omitempty"`
}

// HarnessSearch asks which of the runtimes are on the PATH of Env.
type HarnessSearch struct {
	Runtimes []Runtime `json:"runtimes"`
	Env      []string  `json:"env"`
}

// Harness is a runtime's program: its Path if found, else how to Install it.
type Harness struct {
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	Install string `json:"install,omitempty"`
	// Providers names the variables that it gets beyond the allow-list.
	Providers []string `json:"providerEnv,omitempty"`
}

// LaunchSpec is all that it takes to start an instance's harness.
type LaunchSpec struct {
	Ref
	// ID makes a launch happen at most once.
	ID      string  `json:"id"`
	Root    string  `json:"root"`
	Runtime Runtime `json:"runtime"`
	Model   string  `json:"model,omitempty"`
	Yolo    bool    `json:"yolo,omitempty"`
	Backend string  `json:"backend,omitempty"`
	// NoYolo is set when yolo was turned off, and not just left unsaid.
	NoYolo  bool          `json:"noYolo,omitempty"`
	Options LaunchOptions `json:"options,omitzero"`
	// Imported is set for a first launch that goes on with a past conversation.
	Imported bool `json:"imported,omitempty"`
	// Fresh begins a new conversation. Nudge is queued for the agent.
	Fresh bool   `json:"fresh,omitempty"`
	Nudge string `json:"nudge,omitempty"`
	// HerdrSocket, if set, is that of the Herdr server to use.
	HerdrSocket string `json:"herdrSocket,omitempty"`
	// Env is the caller's whole environment, which the allow-list filters.
	Env        []string `json:"env"`
	InheritEnv []string `json:"inheritEnv,omitempty"`
	// HookArgs and HookEnv come from spawn hooks. Again takes those that were kept.
	Again    bool              `json:"again,omitempty"`
	HookArgs []string          `json:"hookArgs,omitempty"`
	HookEnv  map[string]string `json:"hookEnv,omitempty"`
}

// Launch shows a launch without any variable's value.
type Launch struct {
	Argv []string `json:"argv"`
	// ChosenModel is the one of the model preferences that the harness gets.
	ChosenModel string   `json:"chosenModel,omitempty"`
	Passed      []string `json:"passedEnv"`
	Withheld    []string `json:"withheldEnv"`
	// Earlier is the recorded conversation, and Resumes says that the launch goes on with it.
	Earlier string `json:"earlier,omitempty"`
	Resumes bool   `json:"resumes,omitempty"`
}

// SessionRef identifies an instance's session.
type SessionRef struct {
	Ref
	Backend string `json:"backend,omitempty"`
	// Retiring is set from the start of a retire on.
	Retiring bool `json:"retiring,omitempty"`
	// Foreign is set for a session that OATS for Node launched.
	Foreign *ForeignSession `json:"foreign,omitempty"`
}

// ForeignSession is where OATS for Node says that it launched a harness.
type ForeignSession struct {
	Tmux  *TmuxTarget     `json:"tmux,omitempty"`
	Herdr json.RawMessage `json:"herdr,omitempty"`
}

// StopRequest ends a session and all its processes. Forget also drops its
// state and output.
type StopRequest struct {
	SessionRef
	Forget bool `json:"forget,omitempty"`
}

// OutputRequest asks for a session's terminal output from Offset on. With
// Wait, an answer that would be empty is held for a few seconds.
type OutputRequest struct {
	Home   string `json:"home"`
	Offset int64  `json:"offset,omitempty"`
	Wait   bool   `json:"wait,omitempty"`
}

// Output is a piece of terminal output. Next is the offset that follows it.
type Output struct {
	Data    []byte  `json:"data"`
	Next    int64   `json:"next"`
	Session Session `json:"session"`
}
