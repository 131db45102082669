package events

import (
	"net/url"
	"strings"
)

// The commands and queries about one instance's session.
var (
	SessionStart   = Command[SessionStartRequest, SessionStarted]{Service: Lifecycle, Name: "session-start"}
	SessionRestart = Command[SessionStartRequest, SessionStarted]{Service: Lifecycle, Name: "session-restart"}
	SessionStop    = Command[Target, SessionInfo]{Service: Lifecycle, Name: "session-stop"}
	SessionInput   = Command[InputRequest, InputResult]{Service: Sessions, Name: "input"}
	SessionSignal  = Command[SignalRequest, SessionInfo]{Service: Sessions, Name: "signal"}
	Upload         = Command[UploadRequest, UploadResult]{Service: Sessions, Name: "upload"}
	InspectSession = Query[SessionTarget, SessionInfo]{Service: Sessions, Name: "inspect"}

	FindSession = Query[Target, SessionRef]{Service: Lifecycle, Name: "find-session", Private: true}
	KeepHooked  = Query[HookedLaunch, None]{Service: Sessions, Name: "keep-hooked", Private: true}
)

// The error codes of sessions.
const (
	CodeSessionControlled  Code = "E_SESSION_CONTROLLED"
	CodeSessionObserving   Code = "E_SESSION_OBSERVING"
	CodeSessionGone        Code = "E_SESSION_GONE"
	CodeSessionUnavailable Code = "E_SESSION_UNAVAILABLE"
	CodeInputFailed        Code = "E_SESSION_INPUT_FAILED"
	CodeStartBusy          Code = "E_SESSION_START_BUSY"
	CodeStartFailed        Code = "E_SESSION_START_FAILED"
	CodeInstanceRetiring   Code = "E_INSTANCE_RETIRING"
	CodeLaunchUnsupported  Code = "E_LAUNCH_COMMAND_UNSUPPORTED"
	CodeUploadTooLarge     Code = "E_UPLOAD_TOO_LARGE"
	CodeUploadFailed       Code = "E_UPLOAD_FAILED"
)

// The size limits of an input and of an upload, and the size of an upload's chunks, in bytes.
const (
	MaxInput    = 256 << 10
	MaxUpload   = 64 << 20
	UploadChunk = 512 << 10
)

// SessionTarget selects an instance's session or, by Reference, one execution of it.
type SessionTarget struct {
	Target
	Reference string `json:"reference,omitempty"`
}

// ReferencePrefix begins every reference, and no instance's name.
const ReferencePrefix = "oats://"

// Execution identifies one launch in one home.
func Execution(home, session string) string { return Key(home + "\x00" + session)[:16] }

// Reference names one execution to another client. It holds identifiers only.
func (h Host) Reference(ref Ref, session string) string {
	return ReferencePrefix + string(h) + "/" + url.PathEscape(ref.Instance) + "/" + Execution(ref.Home, session)
}

// ReferenceHost returns the host of a reference, and whether it is one.
func ReferenceHost(reference string) (Host, bool) {
	rest, ok := strings.CutPrefix(reference, ReferencePrefix)
	parts := strings.Split(rest, "/")
	return Host(parts[0]), ok && len(parts) == 3
}

// SessionInfo describes an instance's session.
type SessionInfo struct {
	Ref
	Backend string `json:"backend"`
	// Present says that the harness runs.
	Present bool `json:"present"`
	Session
	// Reference and Terminal are set while it runs.
	Reference string    `json:"reference,omitempty"`
	Terminal  *Terminal `json:"terminal,omitempty"`
}

// SessionStartRequest launches an instance's harness again, or for the first time.
type SessionStartRequest struct {
	Target
	// Model replaces the recorded one from now on.
	Model string `json:"model,omitempty"`
	// Fresh begins a new conversation, with the task, where the recorded one would be resumed.
	Fresh bool `json:"fresh,omitempty"`
}

// SessionStarted describes a new execution.
type SessionStarted struct {
	SessionInfo
	Model *string `json:"model"`
	// Resumed says that it goes on with the recorded conversation.
	Resumed bool `json:"resumed"`
	// Settled and InFlight list the commands about the instance that a restart
	// found under way: those that it saw end, and those that it did not.
	Settled  []PendingCommand `json:"settled,omitempty"`
	InFlight []PendingCommand `json:"inFlight,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// PendingCommand is a command that was under way. Status is set once it has a receipt.
type PendingCommand struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	Status  Status `json:"status,omitempty"`
}

// HookedLaunch is what spawn hooks added to a launch. Each later launch gets it too.
type HookedLaunch struct {
	Home string            `json:"home"`
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
}

// InputRequest has text pasted into a session, and Enter pressed.
type InputRequest struct {
	SessionTarget
	Text string `json:"text"`
	// Take makes a controller an observer, where it would have the input refused.
	Take bool `json:"take,omitempty"`
}

// InputResult says that the text reached the terminal, not that the harness has read it.
type InputResult struct {
	SessionInfo
	Submitted bool `json:"submitted"`
}

// SignalRequest reports what a running harness is doing.
type SignalRequest struct {
	SessionTarget
	State  SessionState `json:"state"`
	Reason string       `json:"reason,omitempty"`
	// Clear takes back an earlier needs-input.
	Clear bool `json:"clear,omitempty"`
}

// UploadRequest has a file stored in a home. Its content is asked for on [Host.UploadSource].
type UploadRequest struct {
	Target
	Name   string `json:"name"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// UploadResult describes a file that is on the disk. Name is the one that it got.
type UploadResult struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
	Name   string `json:"name"`
	Home   string `json:"home"`
}

// UploadSource is where the sender of an upload answers requests. Each holds
// an offset in decimal, and gets the [UploadChunk] bytes that begin there.
func (h Host) UploadSource(sha256 string) string { return h.subject("upload", Token(sha256)) }

// UploadTooLarge is the refusal of more than [MaxUpload] bytes.
func UploadTooLarge() *Error {
	return Errorf(CodeUploadTooLarge, "the file is larger than the limit of 64 MiB").WithRemedy("compress or split it")
}
