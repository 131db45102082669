package harness

import (
	"cmp"
	"encoding/json"
	"strings"

	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

// hookCommand is the same for every launch, so that a person who has reviewed it in Codex is not asked again.
const hookCommand = `"$OATS_INSTANCE_HOME/` + layout.Bin + `/oats" instance hook`

// sharedHooks are the events that Claude Code and Codex both have.
const sharedHooks = "SessionStart UserPromptSubmit PermissionRequest PostToolUse Stop PreCompact PostCompact"

// hookInput is what Claude Code and Codex give a hook.
type hookInput struct {
	Event      string          `json:"hook_event_name"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Subagent   string          `json:"agent_id"`
	Source     string          `json:"source"`
	Trigger    string          `json:"trigger"`
	Prompt     string          `json:"prompt"`
	Summary    string          `json:"compact_summary"`
	Error      string          `json:"error"`
	Said       string          `json:"last_assistant_message"`
	Tool       string          `json:"tool_name"`
	Input      json.RawMessage `json:"tool_input"`
}

// call tells a tool call from the others that run beside it.
func (in hookInput) call() string {
	var input struct{ Command string }
	_ = json.Unmarshal(in.Input, &input) // Not every tool has a command.
	return in.Tool + " " + events.Key(input.Command)
}

// FromHook reads the input of a hook.
func FromHook(raw []byte) Signal {
	var in hookInput
	_ = json.Unmarshal(raw, &in) // A field of another type leaves the rest readable.
	switch {
	case strings.HasPrefix(in.Event, "PostToolUse"):
		return Signal{Closes: in.call()}
	case in.Session != "" && isSideChat(in.Transcript):
		// Its dialogs show as menus. Nothing here would close one that was refused.
		return Signal{Aside: in.Event == "UserPromptSubmit", sideChat: in.Transcript}
	case in.Event == "PermissionRequest" && in.Tool == "AskUserQuestion":
		return Signal{Opens: in.call(), Reason: "it asks a question"}
	case in.Event == "PermissionRequest":
		return Signal{Opens: in.call(), Reason: "it asks for permission to use " + in.Tool}
	case in.Subagent != "":
		return Signal{}
	}
	switch in.Event {
	case "SessionStart":
		s := Signal{Conversation: &Conversation{ID: in.Session, Transcript: in.Transcript}}
		if in.Source != "compact" {
			s.State, s.Closes = events.StateIdle, allDialogs
		}
		return s
	case "UserPromptSubmit":
		return Signal{
			State: events.StateWorking, Closes: allDialogs, Conversation: &Conversation{ID: in.Session, Transcript: in.Transcript},
			Prompt: &in.Prompt, Notification: strings.HasPrefix(in.Prompt, "<task-notification>"),
		}
	case "PreToolUse", "PreCompact":
		return Signal{State: events.StateWorking, Tool: in.Tool != "", Sent: in.Trigger == "manual"}
	case "Stop", "Interrupt":
		return Signal{State: events.StateIdle, Closes: allDialogs, Tentative: in.Event == "Stop"}
	case "StopFailure":
		return Signal{State: events.StateError, Closes: allDialogs, Reason: cmp.Or(in.Said, in.Error)}
	case "PostCompact":
		if in.Trigger == "manual" {
			return Signal{State: events.StateIdle, Summary: &in.Summary}
		}
		return Signal{Summary: &in.Summary}
	}
	return Signal{}
}
