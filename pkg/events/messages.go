package events

import "time"

// The commands and queries that reach the agent in a session.
var (
	Send         = Command[SendRequest, AgentMessage]{Service: Sessions, Name: "send"}
	Interrupt    = Command[SessionTarget, InterruptResult]{Service: Sessions, Name: "interrupt"}
	ListMessages = Query[Target, MessageList]{Service: Sessions, Name: "messages"}
	// AfterCompaction runs an instance's compacted hooks.
	AfterCompaction = Command[Compacted, None]{Service: Lifecycle, Name: "compacted"}
)

// The event types of messages and conversations. A message's is [TypeMessage], a dot and its status.
const (
	TypeMessage   = "oats.message"
	TypeCompacted = "oats.session.compacted"
)

// The error codes of messages, waits and conversations.
const (
	CodeMessageDropped Code = "E_MESSAGE_DROPPED"
	CodeQueueFull      Code = "E_QUEUE_FULL"
	CodeTimeout        Code = "E_TIMEOUT"
	CodeHistoryLost    Code = "E_HISTORY_LOST"
)

// MaxQueued is how many messages may wait for one instance.
const MaxQueued = 1000

// SignalSocket names the variable that leads a harness's hooks to its holder.
const SignalSocket = "OATS_SIGNAL_SOCKET"

// HarnessConsent begins the id of the trust item that `oats trust --harness` approves.
const HarnessConsent = "harness:"

// ConsentGrants says what [HarnessConsent] allows for a runtime, or "" if that needs none.
func ConsentGrants(runtime string) string {
	return map[string]string{
		RuntimeClaude: "marks each home as a trusted folder in your .claude.json",
		RuntimeCodex:  "launches Codex with --dangerously-bypass-hook-trust, so every enabled hook runs unreviewed, not only those of OATS",
	}[runtime]
}

// MessageStatus is how far a message has come.
type MessageStatus string

// The statuses of a message.
const (
	// MessageQueued is on the disk. MessageHeld is too, and cannot be submitted now.
	MessageQueued MessageStatus = "queued"
	MessageHeld   MessageStatus = "held"
	// MessageSubmitted was handed to the harness, and MessageTaken is in its conversation, by its own word.
	MessageSubmitted MessageStatus = "submitted"
	MessageTaken     MessageStatus = "taken"
	// MessageUnconfirmed may have arrived, and MessageDropped has not. Neither is tried again.
	MessageUnconfirmed MessageStatus = "unconfirmed"
	MessageDropped     MessageStatus = "dropped"
)

// SendRequest queues text for an instance's agent.
type SendRequest struct {
	Target
	Text string `json:"text"`
	// Now steers a busy agent, with this message and those before it.
	Now bool `json:"now,omitempty"`
}

// AgentMessage is the state of a message, and the event that it reached it.
type AgentMessage struct {
	Ref
	// ID is that of the command that sent it.
	ID     string        `json:"message"`
	Status MessageStatus `json:"status"`
	// From is the home of the instance that sent it, if one did.
	From string `json:"from,omitempty"`
	// Reason says why it is held, unconfirmed or dropped, or why it ends as submitted.
	Reason string `json:"reason,omitempty"`
	// Final is set when its status will not change again.
	Final    bool      `json:"final"`
	Summary  string    `json:"summary"`
	QueuedAt time.Time `json:"queuedAt"`
}

// Type returns [TypeMessage] and the status.
func (m AgentMessage) Type() string { return TypeMessage + "." + string(m.Status) }

// MessageList holds an instance's waiting messages and its latest finished ones, oldest first.
type MessageList struct {
	Messages []AgentMessage `json:"messages"`
}

// InterruptResult says whether there was a turn to interrupt.
type InterruptResult struct {
	SessionInfo
	Interrupted bool `json:"interrupted"`
}

// Compacted says that a harness replaced the start of its conversation with a summary. Codex gives none.
type Compacted struct {
	Ref
	Conversation string `json:"conversation"`
	Summary      string `json:"summary,omitempty"`
}

// Type returns [TypeCompacted].
func (Compacted) Type() string { return TypeCompacted }
