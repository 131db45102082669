package events

import (
	"encoding/json"
	"time"
)

// The modes of a session. In ModeRPC the harness is driven over its JSON
// protocol, which makes the session a structured one.
const (
	ModeTerminal = "terminal"
	ModeRPC      = "rpc"
)

// Modes lists the modes of a session.
func Modes() []string { return []string{ModeTerminal, ModeRPC} }

// The permission modes of a structured session. No mode asks before a read.
const (
	PermissionFull  = "full"
	PermissionWrite = "write"
	PermissionAsk   = "ask"
)

// Permissions lists the permission modes, the widest first.
func Permissions() []string { return []string{PermissionFull, PermissionWrite, PermissionAsk} }

// ThinkingLevels lists the levels of reasoning effort. A model may have only some.
func ThinkingLevels() []string {
	return []string{"off", "minimal", "low", "medium", "high", "xhigh", "max"}
}

// The requests about a structured session. [Send] prompts and steers it, and [Interrupt] ends its turn.
var (
	ReadTimeline   = Query[TimelineRequest, Timeline]{Service: Sessions, Name: "timeline"}
	AnswerQuestion = Command[AnswerRequest, AnswerResult]{Service: Sessions, Name: "answer"}
	Compact        = Command[CompactRequest, Compacted]{Service: Sessions, Name: "compact"}
	SetModel       = Command[ModelRequest, ModelResult]{Service: Sessions, Name: "model"}

	RecordModel        = Query[ModelResult, None]{Service: Lifecycle, Name: "record-model", Private: true}
	FindImport         = Query[ImportRequest, Conversation]{Service: Sessions, Name: "find-import", Private: true}
	ImportConversation = Query[ImportRequest, None]{Service: Sessions, Name: "import", Private: true}
)

// The error codes of structured sessions.
const (
	CodeNotStructured     Code = "E_NOT_STRUCTURED"
	CodeNoQuestion        Code = "E_NO_QUESTION"
	CodeAgentBusy         Code = "E_AGENT_BUSY"
	CodePolicyRefused     Code = "E_POLICY_REFUSED"
	CodeConversationOwned Code = "E_CONVERSATION_OWNED"
)

// The event types of a structured session. [TypeTimeline] is not stored: see [Host.Timeline].
const (
	TypeTurnEnded = "oats.session.turn"
	TypeTimeline  = "oats.session.timeline"
)

// Timeline is the subject on which each new [TimelineEvent] is published. An empty argument matches anything.
func (h Host) Timeline(workspace, instance string) string {
	return h.subject("term", "timeline", "entry", workspaceOr(workspace, "*"), tokenOr(instance, "*"))
}

// EntryKind says what an [Entry] is, and so which of its fields are set.
type EntryKind string

// The kinds of entry. A reader should pass over one that it does not know.
const (
	// EntryPrompt, EntryReply and EntryReasoning have Text.
	EntryPrompt    EntryKind = "prompt"
	EntryReply     EntryKind = "reply"
	EntryReasoning EntryKind = "reasoning"
	// EntryToolCall has ID, Name and Input. EntryToolResult has the same ID and Name, Status and Text.
	EntryToolCall   EntryKind = "tool-call"
	EntryToolResult EntryKind = "tool-result"
	// EntryImage has Image. It follows the prompt or the result that held it.
	EntryImage EntryKind = "image"
	// EntrySubagent has ID, Name, Status and Text.
	EntrySubagent EntryKind = "subagent"
	// EntryCompaction has Status, and the summary or the error as Text.
	EntryCompaction EntryKind = "compaction"
	// EntryUsage has the Usage of one request to the model that Name names.
	EntryUsage EntryKind = "usage"
	// EntryQuestion has ID and Question. EntryAnswer has the same ID, Status and any Text.
	EntryQuestion EntryKind = "question"
	EntryAnswer   EntryKind = "answer"
	// EntryTurn ends a turn. It has Status, the turn's Usage, and as Text why it failed.
	EntryTurn EntryKind = "turn"
	// EntryNotice has Text, and the Status [EntryFailed] if it reports an error.
	EntryNotice EntryKind = "notice"
)

// The statuses of an entry.
const (
	EntryStarted     = "started"
	EntrySucceeded   = "succeeded"
	EntryFailed      = "failed"
	EntryInterrupted = "interrupted"
	EntryApproved    = "approved"
	EntryDenied      = "denied"
	EntryAnswered    = "answered"
	EntryWithdrawn   = "withdrawn"
)

// Entry is one thing that happened in a structured session. Secret values in it are masked.
type Entry struct {
	// Seq counts from 1 in each execution.
	Seq  int       `json:"seq"`
	At   time.Time `json:"at"`
	Kind EntryKind `json:"kind"`
	// Replayed is set when it was read from the transcript of an earlier execution.
	Replayed bool   `json:"replayed,omitempty"`
	ID       string `json:"id,omitempty"`
	Name     string `json:"name,omitempty"`
	Status   string `json:"status,omitempty"`
	Text     string `json:"text,omitempty"`
	// Truncated is set when some of its content was left out for its size.
	Truncated bool            `json:"truncated,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Image     *Image          `json:"image,omitempty"`
	Usage     *Usage          `json:"usage,omitempty"`
	Question  *Question       `json:"question,omitempty"`
}

// Image is a picture. Data is absent if it is too large, or the transcript does not hold it.
type Image struct {
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data,omitempty"`
}

// Usage counts tokens. Cost is in dollars, by the harness's own price list.
type Usage struct {
	Input      int     `json:"input"`
	Output     int     `json:"output"`
	CacheRead  int     `json:"cacheRead"`
	CacheWrite int     `json:"cacheWrite"`
	Cost       float64 `json:"cost"`
}

// Plus returns the sum.
func (u Usage) Plus(more Usage) Usage {
	return Usage{u.Input + more.Input, u.Output + more.Output, u.CacheRead + more.CacheRead, u.CacheWrite + more.CacheWrite, u.Cost + more.Cost}
}

// The kinds of question. The first two are approved or denied; the others are answered or denied.
const (
	QuestionApproval = "approval"
	QuestionConfirm  = "confirm"
	QuestionChoice   = "choice"
	QuestionText     = "text"
)

// Question is something that a harness waits for an answer to.
type Question struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Title is one line, and Detail whatever else there is to read.
	Title  string `json:"title"`
	Detail string `json:"detail,omitempty"`
	// Tool is set for an approval, and Options for a choice.
	Tool    string   `json:"tool,omitempty"`
	Options []string `json:"options,omitempty"`
}

// Structured is the state of a structured session, as its harness last reported it.
type Structured struct {
	// Model is provider/id.
	Model    string `json:"model,omitempty"`
	Thinking string `json:"thinking,omitempty"`
	// Permission is empty when the harness's own settings decide.
	Permission string `json:"permission,omitempty"`
	// Tools are those that the model was offered at the start.
	Tools []string `json:"tools,omitempty"`
	// Usage is the sum over the timeline.
	Usage Usage `json:"usage"`
	// Pending has the open questions, oldest first.
	Pending []Question `json:"pending,omitempty"`
	// HarnessPID is the process of the harness itself. The session's is that of its driver.
	HarnessPID int `json:"harnessPid,omitempty"`
}

// TimelineRequest asks for the entries after a cursor. Without a cursor it
// asks for all, or for the Last few. With Wait, an answer that would have no
// entries is held until something changes, for a few seconds at most.
type TimelineRequest struct {
	SessionTarget
	Cursor string `json:"cursor,omitempty"`
	Last   int    `json:"last,omitempty"`
	Wait   bool   `json:"wait,omitempty"`
}

// Timeline is a page of entries, and the state of the session.
type Timeline struct {
	Ref
	Entries []Entry `json:"entries"`
	// Cursor leads to the entries that follow. More says that there are some already.
	Cursor string `json:"cursor"`
	More   bool   `json:"more,omitempty"`
	// Reset says that the cursor was of an earlier execution: these entries replace all that were read before.
	Reset   bool    `json:"reset,omitempty"`
	Session Session `json:"session"`
	Structured
}

// TimelineEvent is a new entry.
type TimelineEvent struct {
	Ref
	Session string `json:"session"`
	Entry   Entry  `json:"entry"`
}

// Type returns [TypeTimeline].
func (TimelineEvent) Type() string { return TypeTimeline }

// TurnEnded says how a turn ended: succeeded, failed or interrupted.
type TurnEnded struct {
	Ref
	Session string `json:"session"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Usage   *Usage `json:"usage,omitempty"`
	// Summary is the same in a few words.
	Summary string `json:"summary"`
}

// Type returns [TypeTurnEnded].
func (TurnEnded) Type() string { return TypeTurnEnded }

// The decisions on a question.
const (
	DecisionApprove = "approve"
	DecisionDeny    = "deny"
	DecisionAnswer  = "answer"
)

// AnswerRequest settles a question.
type AnswerRequest struct {
	SessionTarget
	// Question is its id. It may be left out when only one is open.
	Question string `json:"question,omitempty"`
	Decision string `json:"decision"`
	// Text goes with [DecisionAnswer]. For a choice it is an option, or its number from 1.
	Text string `json:"text,omitempty"`
	// Take makes a controller an observer, where it would have the answer refused.
	Take bool `json:"take,omitempty"`
}

// AnswerResult says that the harness was given an answer. Status is that of the [EntryAnswer].
type AnswerResult struct {
	Ref
	Question Question `json:"question"`
	Status   string   `json:"status"`
}

// CompactRequest has an idle agent's conversation replaced with a summary.
type CompactRequest struct {
	SessionTarget
	// Instructions say what the summary should keep.
	Instructions string `json:"instructions,omitempty"`
}

// ModelRequest changes the model, the thinking level, or both.
type ModelRequest struct {
	SessionTarget
	// Model is [provider/]id.
	Model    string `json:"model,omitempty"`
	Thinking string `json:"thinking,omitempty"`
}

// ModelResult is what the harness reported after the change.
type ModelResult struct {
	Ref
	Model    string `json:"model"`
	Thinking string `json:"thinking"`
}

// Preference returns the model and its level as a launch takes them.
func (r ModelResult) Preference() string { return r.Model + ":" + r.Thinking }

// Policy is how a session is driven, and what its agent may do there.
type Policy struct {
	// Mode is [ModeRPC] for a structured session. The rest needs one.
	Mode            string   `json:"mode,omitempty"`
	Permission      string   `json:"permission,omitempty"`
	DisallowedTools []string `json:"disallowedTools,omitempty"`
}

// LaunchOptions are what the config says of a runtime, beyond its command. They may hold secrets.
type LaunchOptions struct {
	Policy
	Prefix []string          `json:"prefix,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// SessionDir is where the harness keeps its transcripts.
	SessionDir string `json:"sessionDir,omitempty"`
	// Timeout bounds a turn of a structured session.
	Timeout    time.Duration     `json:"timeout,omitempty"`
	RoleModels map[string]string `json:"roleModels,omitempty"`
	MCPServers []MCPServer       `json:"mcpServers,omitempty"`
}

// MCPServer is a program that serves tools over its standard input and output.
type MCPServer struct {
	Name    string            `json:"name"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
}

// ImportRequest names a past conversation, for the instance in Ref to go on with.
type ImportRequest struct {
	Ref
	ID string `json:"id"`
	// Env and SessionDir lead to the harnesses' transcripts.
	Env        []string `json:"env"`
	SessionDir string   `json:"sessionDir,omitempty"`
}
