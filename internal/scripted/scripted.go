// Package scripted lets tests run the real harnesses without a real model. It
// is a model server on loopback that speaks the three streaming APIs which they
// use, and the settings that point each harness in a sandbox at it.
package scripted

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"oats.example/oats/pkg/events"
)

// The roles of a [Turn].
const (
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
	System    = "system"
)

// Turn is one message of a conversation.
type Turn struct{ Role, Text string }

// Request is a conversation as a harness sent it.
type Request struct {
	Model string
	Turns []Turn
	// Tools names those that pi or omp offers.
	Tools []string
}

// Text joins the turns that have a role.
func (r Request) Text(role string) string {
	var all []string
	for _, turn := range r.Turns {
		if turn.Role == role {
			all = append(all, turn.Text)
		}
	}
	return strings.Join(all, "\n")
}

// Unanswered joins the prompts and tool results since the model last spoke.
func (r Request) Unanswered() (text string) {
	for _, turn := range r.Turns {
		if turn.Role == Assistant {
			text = ""
		} else if turn.Role != System {
			text += turn.Text + "\n"
		}
	}
	return text
}

// Reply is what the model does next.
type Reply struct {
	// Say ends the turn with this text, and Run calls the harness's shell tool.
	Say, Run string
	// Tool has any but Codex call that tool with Arguments, which are JSON. Think is reasoning for pi and omp to show.
	Tool, Arguments, Think string
	// Escalate has Codex ask for permission to Run.
	Escalate bool
	// Fail is an HTTP status to refuse with.
	Fail int
	// Hang answers nothing, until the harness hangs up.
	Hang bool
	// Full tells pi and omp that the context window is used up, which makes them compact.
	Full bool
}

// Script chooses a reply. It must go by the request's content, since harnesses repeat requests.
type Script func(Request) Reply

// Obey follows the last unanswered directive, which is the rest of a line:
//
//	MODEL run COMMAND
//	MODEL escalate COMMAND
//	MODEL call TOOL JSON
//	MODEL say TEXT
//	MODEL think TEXT
//	MODEL flood LINES
//	MODEL fail STATUS
//	MODEL hang
//	MODEL fill
//
// Without one, it reads TASK.md if it was told to, and otherwise says "Done.".
func Obey(r Request) Reply {
	text := r.Unanswered()
	found := regexp.MustCompile(`MODEL (run|escalate|call|say|think|flood|fail|hang|fill) ?(.*)`).FindAllStringSubmatch(text, -1)
	if len(found) == 0 && strings.Contains(text, "Read TASK.md in the current directory") {
		return Reply{Run: "cat TASK.md"}
	} else if len(found) == 0 {
		return Reply{Say: "Done."}
	}
	switch verb, rest := found[len(found)-1][1], found[len(found)-1][2]; verb {
	case "run", "escalate":
		return Reply{Run: rest, Escalate: verb == "escalate"}
	case "fail":
		status, _ := strconv.Atoi(strings.TrimSpace(rest)) // A bad one is raised to 400.
		return Reply{Fail: max(status, http.StatusBadRequest)}
	case "call":
		tool, arguments, _ := strings.Cut(rest, " ")
		return Reply{Tool: tool, Arguments: arguments}
	case "think":
		return Reply{Think: rest, Say: "Thought."}
	case "flood":
		lines, _ := strconv.Atoi(strings.TrimSpace(rest)) // A bad number gives none.
		return Reply{Say: Flood(lines)}
	case "hang":
		return Reply{Hang: true}
	case "fill":
		return Reply{Say: "Full.", Full: true}
	default:
		return Reply{Say: rest}
	}
}

// Flood is a reply of lines that differ, each of 100 bytes.
func Flood(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "é %06d %x %x\n", i, sha256.Sum256([]byte{byte(i), byte(i >> 8)}), fmt.Sprintf("%012d", i))
	}
	return text.String() + "The end."
}

// Aside answers each request that offers no tools: those for a title or a summary.
const Aside = "A scripted summary."

// Model is a running server.
type Model struct {
	// URL has no path.
	URL string

	server   *httptest.Server
	mu       sync.Mutex
	requests []Request
}

// Start serves a script on a free loopback port.
func Start(script Script) *Model {
	m, mux := &Model{}, http.NewServeMux()
	for path, answer := range map[string]api{"chat/completions": completions, "messages": messages, "responses": responses} {
		mux.HandleFunc("POST /v1/"+path, func(w http.ResponseWriter, r *http.Request) { m.serve(w, r, script, answer) })
	}
	m.server = httptest.NewServer(mux)
	m.URL = m.server.URL
	return m
}

// Close ends the server and the requests that hang.
func (m *Model) Close() {
	m.server.CloseClientConnections()
	m.server.Close()
}

// Requests returns what the script has been asked, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request, script Script, answer api) {
	var b body
	raw, _ := io.ReadAll(r.Body) // What is cut short does not parse.
	if err := json.Unmarshal(raw, &b); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request, reply := b.request(), Reply{Say: Aside}
	if len(b.Tools) > 0 {
		m.mu.Lock()
		m.requests = append(m.requests, request)
		m.mu.Unlock()
		reply = script(request)
	}
	switch {
	case reply.Hang:
		<-r.Context().Done()
	case reply.Fail != 0:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Fail)
		_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": "scripted failure"}})
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		answer(w, events.NewID(), b.Model, reply)
	}
}
