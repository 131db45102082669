package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
)

type object = map[string]any

// body is a request in any of the three APIs.
type body struct {
	Model        string
	System       content
	Instructions content
	Messages     []item
	Input        []item
	Tools        []struct{ Function struct{ Name string } }
}

// item is a message, or a part of one.
type item struct {
	Type, Role, Text string
	Content, Output  content
}

// content is a list of parts, or a string that stands for one.
type content []item

func (c *content) UnmarshalJSON(raw []byte) error {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		*c = content{{Text: text}}
		return nil
	}
	return json.Unmarshal(raw, (*[]item)(c))
}

func (c content) String() string {
	var parts []string
	for _, part := range c {
		parts = append(parts, part.Text+part.Content.String()+part.Output.String())
	}
	return strings.Join(parts, "\n")
}

func (b body) request() Request {
	r := Request{Model: b.Model, Turns: []Turn{{System, b.System.String() + b.Instructions.String()}}}
	for _, tool := range b.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, message := range slices.Concat(b.Messages, b.Input) {
		role := message.Role
		switch {
		case message.Type == "function_call":
			role = Assistant
		case message.Type == "function_call_output", len(message.Content) > 0 && message.Content[0].Type == "tool_result":
			role = Tool
		case role != User && role != Assistant && role != Tool:
			role = System
		}
		r.Turns = append(r.Turns, Turn{role, content{message}.String()})
	}
	return r
}

// api streams a reply.
type api func(w io.Writer, id, model string, reply Reply)

func encode(v any) string {
	raw, _ := json.Marshal(v) // Plain values always encode.
	return string(raw)
}

func event(w io.Writer, name string, data object) {
	data["type"] = name
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, encode(data))
}

// completions is for pi and omp.
func completions(w io.Writer, id, model string, reply Reply) {
	delta, finish := object{"role": Assistant, "content": reply.Say}, "stop"
	if reply.Think != "" {
		delta["reasoning_content"] = reply.Think
	}
	if reply.Run != "" {
		reply.Tool, reply.Arguments = "bash", encode(object{"command": reply.Run})
	}
	if reply.Tool != "" {
		call := object{"name": reply.Tool, "arguments": reply.Arguments}
		delta, finish = object{"role": Assistant, "tool_calls": []object{{"index": 0, "id": "call_" + id, "type": "function", "function": call}}}, "tool_calls"
	}
	used := 10
	if reply.Full {
		used = 995000
	}
	for _, choice := range []object{{"index": 0, "delta": delta}, {"index": 0, "delta": object{}, "finish_reason": finish}} {
		fmt.Fprintf(w, "data: %s\n\n", encode(object{
			"id": id, "object": "chat.completion.chunk", "model": model, "choices": []object{choice},
			"usage": object{"prompt_tokens": used, "completion_tokens": 1, "total_tokens": used + 1},
		}))
	}
	fmt.Fprintf(w, "data: [DONE]\n\n")
}

// messages is for Claude Code.
func messages(w io.Writer, id, model string, reply Reply) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Say}, "end_turn"
	if reply.Run != "" {
		reply.Tool, reply.Arguments = "Bash", encode(object{"command": reply.Run})
	}
	if reply.Tool != "" {
		block, stop = object{"type": "tool_use", "id": "toolu_" + id, "name": reply.Tool, "input": object{}}, "tool_use"
		delta = object{"type": "input_json_delta", "partial_json": reply.Arguments}
	}
	usage := object{"input_tokens": 10, "output_tokens": 1}
	event(w, "message_start", object{"message": object{"id": "msg_" + id, "type": "message", "role": Assistant, "model": model, "content": []object{}, "usage": usage}})
	event(w, "content_block_start", object{"index": 0, "content_block": block})
	event(w, "content_block_delta", object{"index": 0, "delta": delta})
	event(w, "content_block_stop", object{"index": 0})
	event(w, "message_delta", object{"delta": object{"stop_reason": stop}, "usage": usage})
	event(w, "message_stop", object{})
}

// responses is for Codex.
func responses(w io.Writer, id, _ string, reply Reply) {
	output := object{"type": "message", "id": "msg_" + id, "role": Assistant, "content": []object{{"type": "output_text", "text": reply.Say}}}
	if reply.Run != "" {
		// A login shell would set its own PATH.
		arguments := object{"cmd": reply.Run, "login": false, "yield_time_ms": 30000}
		if reply.Escalate {
			arguments["sandbox_permissions"], arguments["justification"] = "require_escalated", "The script says so."
		}
		output = object{"type": "function_call", "call_id": "call_" + id, "name": "exec_command", "arguments": encode(arguments)}
	}
	event(w, "response.created", object{"response": object{"id": id}})
	event(w, "response.output_item.done", object{"item": output})
	event(w, "response.completed", object{"response": object{"id": id}})
}
