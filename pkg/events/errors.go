package events

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Code classifies an [Error]. It is an error itself, so that
// errors.Is(err, events.CodeBadArgs) works.
type Code string

func (c Code) Error() string { return string(c) }

// The error codes.
const (
	CodeUsage          Code = "E_USAGE"
	CodeBadArgs        Code = "E_BAD_ARGS"
	CodeUnknownCommand Code = "E_UNKNOWN_COMMAND"
	CodeInternal       Code = "E_INTERNAL"
	CodeDamaged        Code = "E_DAMAGED"
	CodeStaleRecord    Code = "E_STALE_RECORD"
	CodeLeftover       Code = "E_LEFTOVER"
	CodeNewerFormat    Code = "E_NEWER_FORMAT"

	CodeDaemon          Code = "E_DAEMON_UNAVAILABLE"
	CodeRequestReused   Code = "E_REQUEST_ID_REUSED"
	CodeReceiptUnknown  Code = "E_RECEIPT_UNKNOWN"
	CodeReplayRefused   Code = "E_REPLAY_REFUSED"
	CodeInterrupted     Code = "E_INTERRUPTED"
	CodeUnconfirmed     Code = "E_UNCONFIRMED"
	CodeNoDeployment    Code = "E_NO_DEPLOYMENT"
	CodeNoCanonicalRoot Code = "E_NO_CANONICAL_ROOT"
	CodeNoRepository    Code = "E_NO_REPOSITORY"
	CodeNoTeam          Code = "E_NO_TEAM"

	CodeConfigBroken     Code = "E_CONFIG_BROKEN"
	CodeConfigExists     Code = "E_CONFIG_EXISTS"
	CodeUnsafeKey        Code = "unsafe-config-key"
	CodeUnsafeValue      Code = "unsafe-config-value"
	CodeUnknownAgent     Code = "E_UNKNOWN_AGENT"
	CodeAmbiguousSoul    Code = "E_AMBIGUOUS_SOUL"
	CodeSoulExists       Code = "E_SOUL_EXISTS"
	CodeSoulBroken       Code = "E_SOUL_BROKEN"
	CodeUntrusted        Code = "E_UNTRUSTED"
	CodeUnknownItem      Code = "E_UNKNOWN_TRUST_ITEM"
	CodeCapabilityBroken Code = "E_CAPABILITY_BROKEN"
	CodeUnknownCap       Code = "E_UNKNOWN_CAPABILITY"
	CodeHookFailed       Code = "E_HOOK_FAILED"

	CodeSpawnFailed       Code = "E_SPAWN_FAILED"
	CodeNoHarness         Code = "E_NO_HARNESS"
	CodeParentNotFound    Code = "E_PARENT_NOT_FOUND"
	CodeRelativeNotFound  Code = "E_RELATIVE_NOT_FOUND"
	CodeRelativeAmbiguous Code = "E_RELATIVE_AMBIGUOUS"

	CodeUnknownInstance   Code = "E_UNKNOWN_INSTANCE"
	CodeAmbiguousInstance Code = "E_AMBIGUOUS_INSTANCE"
	CodeInstanceBusy      Code = "E_INSTANCE_BUSY"
	CodeHomeMismatch      Code = "E_HOME_MISMATCH"
	CodeUnknownCommit     Code = "E_UNKNOWN_COMMIT"
	CodeSessionRunning    Code = "E_SESSION_RUNNING"
	CodeSessionNotRunning Code = "E_SESSION_NOT_RUNNING"

	CodeAttached         Code = "E_ATTACHED_INSTANCES"
	CodeUnidentifiedHome Code = "E_UNIDENTIFIED_INSTANCE_HOME"
	CodeQuiesceFailed    Code = "E_RUNTIME_QUIESCE_FAILED"
	CodePreserveFailed   Code = "E_WORK_PRESERVATION_FAILED"
	CodeRetireIncomplete Code = "E_RETIRE_INCOMPLETE"
	CodeSelfRetireFailed Code = "E_SELF_RETIRE_SCHEDULE_FAILED"
)

// Error is a failure as it crosses the bus and reaches the user.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Remedy says what to do about it.
	Remedy  string          `json:"remedy,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
}

// Errorf returns an error with a code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithRemedy sets the remedy and returns e.
func (e *Error) WithRemedy(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// WithDetails sets the details and returns e. Details that JSON cannot hold
// are left out, so that the error itself still gets through.
func (e *Error) WithDetails(details any) *Error {
	e.Details, _ = json.Marshal(details)
	return e
}

func (e *Error) Error() string { return e.Message }

// Explain returns the message and the remedy as one line.
func (e *Error) Explain() string {
	if e.Remedy == "" {
		return e.Message
	}
	return e.Message + "; " + e.Remedy
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Classify returns err as an [Error], keeping the whole wrapped message.
// An error that has no code gets fallback. Nil stays nil.
func Classify(err error, fallback Code) *Error {
	if err == nil {
		return nil
	}
	classified := Error{Code: fallback}
	if coded, ok := errors.AsType[*Error](err); ok {
		classified = *coded
	}
	classified.Message = err.Error()
	return &classified
}
