package events

import (
	"encoding/json"
	"maps"
	"strings"
	"time"
)

// The requests that run capability code, or speak for it.
var (
	// RunOperation runs an operation of either kind, durably.
	RunOperation = Command[OperationRequest, OperationResult]{Service: Operations, Name: "operation"}
	// ViewOperation runs a view and stores nothing. For an action it fails with [CodeNotAView].
	ViewOperation = Query[OperationRequest, OperationResult]{Service: Operations, Name: "view"}
	// Deliver runs the command that a capability binds to an event.
	Deliver = Command[Delivery, DeliveryResult]{Service: Operations, Name: "deliver"}
	// Emit publishes an event under the id of a capability.
	Emit = Command[EmitRequest, EmitResult]{Service: Resolver, Name: "emit"}
	// DescribeCommand is [ResolveCommand] without the means to run the command.
	DescribeCommand = Query[CommandQuery, Invocation]{Service: Resolver, Name: "describe"}

	ResolveOperation = Query[OperationQuery, Invocation]{Service: Resolver, Name: "operation", Private: true}
	ResolveCommand   = Query[CommandQuery, Invocation]{Service: Resolver, Name: "command", Private: true}
	// BoundTypes gives each event type that an approved capability binds, and since when.
	BoundTypes   = Query[None, map[string]time.Time]{Service: Resolver, Name: "bound-types", Private: true}
	FindBindings = Query[BindingQuery, []Delivery]{Service: Resolver, Name: "bindings", Private: true}
	// WatchBindings says that [BoundTypes] has a new answer.
	WatchBindings = Query[None, None]{Service: Operations, Name: "watch", Private: true}
)

// The error codes of commands and operations.
const (
	CodeDuplicateNamespace   Code = "E_DUPLICATE_NAMESPACE"
	CodeCapabilityInactive   Code = "E_CAPABILITY_INACTIVE"
	CodeCapabilityBlocked    Code = "E_CAPABILITY_BLOCKED"
	CodeCapabilityRequires   Code = "E_CAPABILITY_REQUIRES"
	CodeOperationUnavailable Code = "E_OPERATION_UNAVAILABLE"
	CodeOperationUnknown     Code = "E_OPERATION_UNKNOWN"
	CodeOperationTimeout     Code = "E_OPERATION_TIMEOUT"
	CodeOperationResult      Code = "E_OPERATION_RESULT"
	CodeOperationFailed      Code = "E_OPERATION_FAILED"
	CodeNotAView             Code = "E_OPERATION_NOT_A_VIEW"
)

// The kinds and contexts of an operation.
const (
	OperationAction = "action"
	OperationView   = "view"
	ContextHome     = "home"
	ContextScope    = "scope"
	// OperationProgram is a typed command that is no action. Its result is [ProgramOutput].
	OperationProgram = "program"
)

// Operation is what a manifest declares under `operations`, with its defaults filled in.
type Operation struct {
	Kind        string         `json:"kind"`
	Command     string         `json:"command"`
	Context     string         `json:"context"`
	Description Optional       `json:"description"`
	Args        []OperationArg `json:"args"`
}

// OperationArg is an argument that an operation takes.
type OperationArg struct {
	Name        string   `json:"name"`
	Flag        string   `json:"flag"`
	Required    bool     `json:"required"`
	Description Optional `json:"description"`
}

// OperationRequest names an operation as layer:name with Args, or as the
// namespaced Command that was typed, with its own arguments.
type OperationRequest struct {
	Selector
	Operation string            `json:"operation,omitempty"`
	Args      map[string]string `json:"args,omitempty"`
	Command   []string          `json:"command,omitempty"`
	// TimeoutSec, if set, shortens the time limit.
	TimeoutSec float64 `json:"timeoutSec,omitempty"`
	// Program, if set, lets Command be one that is no action.
	Program *ProgramCall `json:"program,omitempty"`
}

// ProgramCall is what a typed command would have from its user's terminal, for one that is on another host.
type ProgramCall struct {
	// Selector is that of its [CommandQuery].
	Selector Selector `json:"selector"`
	Cwd      string   `json:"cwd"`
	// Args are all that were typed after the namespace, but for the command's name.
	Args  []string `json:"args"`
	Input []byte   `json:"input,omitempty"`
}

// ProgramOutput is what a [ProgramCall] printed, and the status that it chose.
type ProgramOutput struct {
	Exit   int    `json:"exit"`
	Stdout []byte `json:"stdout"`
	// Stderr is only the end of it.
	Stderr string `json:"stderr,omitempty"`
}

// OperationResult is what a provider answered. Instance and Home name something that it launched.
type OperationResult struct {
	Operation  string           `json:"operation"`
	Kind       string           `json:"kind"`
	Capability string           `json:"capability"`
	Version    string           `json:"version"`
	Argv       []string         `json:"argv"`
	Cwd        string           `json:"cwd"`
	Target     *OperationTarget `json:"target"`
	Result     json.RawMessage  `json:"result"`
	Instance   string           `json:"instance,omitempty"`
	Home       string           `json:"home,omitempty"`
	Stderr     string           `json:"stderr,omitempty"`
}

// OperationTarget is the instance that an operation ran on.
type OperationTarget struct {
	Home     string `json:"home"`
	Instance string `json:"instance"`
}

// View is the result of a view.
type View struct {
	Summary   string     `json:"summary,omitempty"`
	Documents []Document `json:"documents"`
}

// Document is one part of a view. Kind is markdown or text, and Path is absolute.
type Document struct {
	Label string `json:"label"`
	Kind  string `json:"kind,omitempty"`
	Path  string `json:"path,omitempty"`
	Text  string `json:"text,omitempty"`
}

// Observed is the details of an operation whose outcome is not known.
type Observed struct {
	Unconfirmed bool            `json:"unconfirmed"`
	Exit        *int            `json:"exit"`
	Signal      Optional        `json:"signal"`
	Envelope    json.RawMessage `json:"envelope,omitempty"`
	// Stdout is the end of an output that was not one envelope.
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
}

// OperationQuery asks how to run an operation.
type OperationQuery struct {
	OperationRequest
	ViewOnly bool `json:"viewOnly,omitempty"`
	// Path is the PATH on which requirements are looked for.
	Path string `json:"path"`
}

// CommandQuery asks how to run a namespaced command. Without Command, or with Help, it only asks what there is.
type CommandQuery struct {
	Selector
	Namespace string `json:"namespace"`
	Command   string `json:"command,omitempty"`
	Help      bool   `json:"help,omitempty"`
}

// Invocation is an approved command of a capability, ready to run.
type Invocation struct {
	Capability  string   `json:"capability"`
	Version     string   `json:"version"`
	Description string   `json:"description"`
	Commands    []string `json:"commands"`
	// Operation and Kind are set when it is a declared operation.
	Operation string `json:"operation,omitempty"`
	Kind      string `json:"kind,omitempty"`
	// Argv is the command as a user would type it, and File and Args what runs.
	Argv      []string          `json:"argv,omitempty"`
	File      string            `json:"file,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Cwd       string            `json:"cwd,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	About     Ref               `json:"about"`
}

// TypeOperationFinished is the type of [OperationFinished]. Its subject goes on with the layer and the name.
const TypeOperationFinished = "oats.operation.finished"

// OperationFinished says that an action has run, however it ended.
type OperationFinished struct {
	Ref
	Operation  string `json:"operation"`
	Capability string `json:"capability"`
	Status     Status `json:"status"`
	Receipt    string `json:"receipt"`
	Error      *Error `json:"error,omitempty"`
}

// Type returns [TypeOperationFinished].
func (OperationFinished) Type() string { return TypeOperationFinished }

// EmitRequest asks for an event whose type is the id of Capability, a dot and
// Name. Without Capability, Name must be the whole type.
type EmitRequest struct {
	Selector
	Capability string                     `json:"capability,omitempty"`
	Name       string                     `json:"name"`
	Data       map[string]json.RawMessage `json:"data,omitempty"`
	// Cause is the id of the event that is being handled, and Hops its count of the same.
	Cause string `json:"cause,omitempty"`
	Hops  int    `json:"hops,omitempty"`
}

// EmitResult names a published event.
type EmitResult struct {
	ID   string `json:"id"`
	Type string `json:"type"`
}

// Emitted is an event of a capability. In JSON the keys of Data stand beside
// the other fields, which they cannot replace.
type Emitted struct {
	Ref
	EventType, Capability string
	// Hops counts the bound commands that led to it.
	Hops int
	Data map[string]json.RawMessage
}

// Type returns the type that the capability chose.
func (e Emitted) Type() string { return e.EventType }

// MarshalJSON flattens the data into the object.
func (e Emitted) MarshalJSON() ([]byte, error) {
	flat := map[string]any{}
	for key, value := range e.Data {
		flat[key] = value
	}
	own := map[string]any{"instance": e.Instance, "home": e.Home, "agent": e.Agent, "workspace": e.Workspace, "capability": e.Capability, "hops": e.Hops}
	maps.Copy(flat, own)
	maps.DeleteFunc(flat, func(_ string, value any) bool { return value == "" || value == 0 })
	return json.Marshal(flat)
}

// Binds reports whether a key of a manifest's `on` takes an event type. The
// key is a type or its beginning up to a dot, and "oats." may be left out.
func Binds(key, eventType string) bool {
	return strings.HasPrefix(eventType+".", key+".") || strings.HasPrefix(eventType+".", "oats."+key+".")
}

// BindingQuery asks which commands are bound to an event.
type BindingQuery struct {
	Ref
	Type string `json:"type"`
}

// Delivery is an event for one bound command.
type Delivery struct {
	// On is the key in the manifest.
	On      string      `json:"on"`
	Subject HookSubject `json:"subject"`
	Hook    BoundHook   `json:"hook"`
	// Pending holds the settings that need approval, which is checked when it runs.
	Pending []TrustItem `json:"pending,omitempty"`
	// Path is the PATH of whoever approved the capability.
	Path  string          `json:"path,omitempty"`
	Event json.RawMessage `json:"event,omitempty"`
	// Repeatable has the command run again if the daemon dies under it.
	Repeatable bool `json:"repeatable,omitempty"`
}

// DeliveryResult names the capability whose command ran.
type DeliveryResult struct {
	Capability string   `json:"capability"`
	Warnings   []string `json:"warnings,omitempty"`
}
