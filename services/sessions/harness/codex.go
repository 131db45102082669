package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

// reopening is the prompt of a launch without a task. Codex sends no signal before its first.
const reopening = "Your session has been started again. Say so in one line, and wait for the next message."

// codex finds the home's instructions and skills by itself.
func codex() Adapter {
	return Adapter{
		Install: "npm install -g @openai/codex", Providers: strings.Fields("OPENAI_* AZURE_OPENAI_* CODEX_*"),
		Model: firstOf("openai", "openai-codex"), Hooked: true, AlwaysPrompted: true, MenusHideCursor: true, Args: codexArgs, Watch: codexWatch,
	}
}

func codexArgs(l Launch) []string {
	// Without --no-daemon, later instances would run their commands in the first one's environment.
	args := slices.Concat(when(l.Resume.ID != "", "resume"), []string{"--no-daemon", "--cd", l.Home}, when(l.Yolo, "--yolo"))
	// The home is ours, made for this launch, so this launch may trust it.
	args = append(args, "-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, strconv.Quote(l.Home)))
	for event := range strings.FieldsSeq(sharedHooks + " Interrupt") {
		args = append(args, "-c", fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%q}]}]`, event, hookCommand))
	}
	prompt := reopening
	if l.Task {
		prompt = opening
	}
	return slices.Concat(args, when(l.Runtime.Consent, "--dangerously-bypass-hook-trust"), flag("--model", l.ChosenModel), l.HookArgs,
		[]string{"--"}, when(l.Resume.ID != "", l.Resume.ID), []string{prompt})
}

// isSideChat reports whether a transcript is that of a fork which /side has opened
// beside the agent's own conversation. Some versions keep no transcript of one.
func isSideChat(transcript string) bool {
	if !strings.HasPrefix(filepath.Base(transcript), "rollout-") {
		return transcript == ""
	}
	f, err := os.Open(transcript)
	if err != nil {
		return false
	}
	defer f.Close()
	var header struct {
		Payload struct {
			Attached bool `json:"attached_thread"`
		}
	}
	return json.NewDecoder(f).Decode(&header) == nil && header.Payload.Attached
}

// codexWatch reads how the last turn ended from the transcript. No hook reports a provider's error.
func codexWatch(environ.Env, int) Watcher {
	var size int64
	return func(c Conversation) (s Signal, at time.Time) {
		f, err := os.Open(c.Transcript)
		if err != nil {
			return s, at
		}
		defer f.Close()
		end, err := f.Seek(0, io.SeekEnd)
		if err != nil || end == size {
			return s, at
		}
		size = end
		tail, _ := io.ReadAll(io.NewSectionReader(f, max(0, end-256<<10), 256<<10)) // What cannot be read says nothing.
		return lastTurn(tail)
	}
}

func lastTurn(transcript []byte) (Signal, time.Time) {
	for _, line := range slices.Backward(bytes.Split(transcript, []byte("\n"))) {
		var record struct {
			Timestamp time.Time
			Payload   struct {
				Type  string
				Error *struct{ Message string }
			}
		}
		if !bytes.Contains(line, []byte(`"event_msg"`)) || json.Unmarshal(line, &record) != nil {
			continue
		}
		switch p := record.Payload; {
		case p.Type == "task_started":
			return Signal{}, record.Timestamp
		case p.Type == "task_complete" && p.Error != nil:
			return Signal{State: events.StateError, Closes: allDialogs, Reason: cmp.Or(p.Error.Message, "the provider failed")}, record.Timestamp
		case p.Type == "task_complete", p.Type == "turn_aborted":
			return Signal{State: events.StateIdle, Closes: allDialogs}, record.Timestamp
		}
	}
	return Signal{}, time.Time{}
}
