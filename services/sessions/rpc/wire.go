package rpc

import (
	"encoding/json"
	"strings"
)

// Frame is a line from a harness. Type says which of the fields it has.
type Frame struct {
	Type, ID string
	chunk

	// A response has these, and Data.
	Command, Error string
	Success        bool

	// Message is a [Message] in the frames of a run, and text in a notice or a dialog.
	Message json.RawMessage
	// IsTerminal is false when omp means to go on after an agent_end.
	IsTerminal *bool
	Aborted    bool
	// Result, Reason and ErrorMessage end a compaction.
	Result               *Summary
	Reason, ErrorMessage string
	Skipped              bool
	Attempt, MaxAttempts int

	// A request of an extension has these. Timeout is in milliseconds.
	Method, Title, Placeholder, Prefill, TargetID string
	Options                                       []string
	Timeout                                       int
	StatusKey, StatusText, NotifyType             string
	// Level and Text are those of a notice, and of a command's output.
	Level, Text string

	// ToolName and Arguments are those of a call to a host tool.
	ToolName  string
	Arguments json.RawMessage
	// Payload describes a subagent.
	Payload struct{ ID, Agent, Description, Status string }
}

type chunk struct {
	ChunkID                  string
	Index, Count, ByteLength int
	// Data is a piece in base64, or what a response returns.
	Data json.RawMessage
}

// Words returns a Message that is text.
func (f Frame) Words() (text string) {
	lenient(f.Message, &text)
	return text
}

// Said returns a Message that is part of the conversation.
func (f Frame) Said() (m Message) {
	lenient(f.Message, &m)
	return m
}

// Handled reports whether the frame says that a prompt was dealt with, and begins no run.
func (f Frame) Handled() bool {
	var data struct {
		Disposition  string
		AgentInvoked *bool
	}
	lenient(f.Data, &data)
	return f.Type == "prompt_result" || data.Disposition == "handled" || data.AgentInvoked != nil && !*data.AgentInvoked
}

// Summary is the result of a compaction.
type Summary struct{ Summary string }

// Message is one part of a conversation.
type Message struct {
	Role    string
	Content content
	// Synthetic, Attribution and Display tell what the harness hides from its user.
	Synthetic   bool
	Attribution string
	Display     bool

	Provider, Model          string
	StopReason, ErrorMessage string
	Usage                    struct {
		Input, Output, CacheRead, CacheWrite int
		Cost                                 struct{ Total float64 }
	}

	ToolCallID, ToolName string
	IsError              bool
}

// The roles of messages.
const (
	User      = "user"
	Assistant = "assistant"
)

type block struct {
	Type, Text, Thinking string
	Redacted             bool
	ID, Name             string
	Arguments            json.RawMessage
	MIMEType, Data       string
}

// content is a list of blocks, or a string that stands for one.
type content []block

func (c *content) UnmarshalJSON(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		*c = content{{Type: "text", Text: text}}
	} else {
		lenient(raw, (*[]block)(c))
	}
	return nil
}

// Text joins the text that a message has.
func (m Message) Text() string {
	var parts []string
	for _, b := range m.Content {
		if b.Type == "text" {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// Model names a model.
type Model struct{ Provider, ID string }

func (m Model) String() string { return strings.Trim(m.Provider+"/"+m.ID, "/") }

// State is the answer to get_state.
type State struct {
	Model                     Model
	ThinkingLevel             string
	IsStreaming, IsCompacting bool
	SessionID, SessionFile    string
}

// Command is a line to a harness.
type Command struct {
	ID   string `json:"id,omitempty"`
	Type string `json:"type"`

	ProtocolVersion    int        `json:"protocolVersion,omitempty"`
	Message            string     `json:"message,omitempty"`
	StreamingBehavior  string     `json:"streamingBehavior,omitempty"`
	CustomInstructions string     `json:"customInstructions,omitempty"`
	Provider           string     `json:"provider,omitempty"`
	ModelID            string     `json:"modelId,omitempty"`
	Level              string     `json:"level,omitempty"`
	Tools              []HostTool `json:"tools,omitempty"`

	// These answer a dialog.
	Value     *string `json:"value,omitempty"`
	Confirmed *bool   `json:"confirmed,omitempty"`
	Cancelled bool    `json:"cancelled,omitempty"`

	// These answer a call to a host tool.
	Result  *ToolResult `json:"result,omitempty"`
	IsError bool        `json:"isError,omitempty"`
}

// HostTool is a tool that omp offers its model, and has us run.
type HostTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Parameters  any    `json:"parameters"`
	LoadMode    string `json:"loadMode"`
}

// ToolResult is what a host tool returns.
type ToolResult struct {
	Content []ToolContent `json:"content"`
}

// ToolContent is text or an image.
type ToolContent struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	MIMEType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`
}
