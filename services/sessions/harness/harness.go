// Package harness knows each agent program: how it is started and resumed,
// and what its signals mean. It has one adapter for each in pi.go, claude.go and codex.go.
package harness

import (
	"context"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/pkg/events"
)

// opening is the first prompt. The task itself never travels as an argument:
// it may be large, and other users can read a command line.
const opening = "Read TASK.md in the current directory and do what it says."

// Adapter is what differs between harnesses.
type Adapter struct {
	// Install says how to get it.
	Install string
	// Providers names the variables with its credentials and settings. A trailing * matches any ending.
	Providers []string
	// Model picks from a list of `[provider/]id[:thinking]` preferences.
	Model func(ctx context.Context, program []string, env environ.Env, preferences []string) string
	// Args follow the program.
	Args func(Launch) []string
	// Structured, if set, is Args for a session that is driven over the harness's JSON protocol.
	Structured func(Launch) []string
	// OptionalTools are built-in tools that it may not list, since a setting switches them on.
	OptionalTools []string
	// Adopt, if set, copies a transcript for a home, and returns the copy's path. Without it, one is resumed where it is.
	Adopt func(transcript, home, sessionDir string) (string, error)
	// Admit, if set, tells the harness to trust a home. It needs the user's consent.
	Admit func(env environ.Env, home string) error
	// Watch, if set, follows what the harness with a process id writes to its own files.
	Watch func(env environ.Env, pid int) Watcher
	// Bridged harnesses load the bridge. Hooked ones run hooks, and get messages through the terminal.
	Bridged, Hooked bool
	// AlwaysPrompted says that every launch has an opening prompt.
	AlwaysPrompted bool
	// Recalls says that an interrupt or a refusal may put the last prompt back into the editor.
	Recalls bool
	// MenusHideCursor says that the cursor shows exactly while keys go to the editor.
	MenusHideCursor bool
}

// Watcher returns what a harness last wrote, and when. The zero time means no news.
type Watcher func(Conversation) (Signal, time.Time)

// Launch is what an adapter makes arguments of.
type Launch struct {
	events.LaunchSpec
	ChosenModel string
	// Resume, if set, is the conversation to go on with. Task asks for the opening prompt.
	Resume Conversation
	Task   bool
	// File returns the path of a file with this content.
	File func(name, content string) string
}

// Signals reports whether the harness tells of its state by itself.
func (a Adapter) Signals() bool { return a.Bridged || a.Hooked }

// Silence explains a launch of which nothing has been heard yet.
func Silence(runtime string, consent bool) string {
	if events.ConsentGrants(runtime) == "" || consent {
		return ""
	}
	return "it may be at a first-run dialog; answer that in `oats attach`, or spare later launches with `oats trust --harness " + runtime + "`"
}

// For returns the adapter of a runtime. One that is not built in gets its
// command as it is, and finds the rest in its environment.
func For(runtime string) Adapter {
	switch runtime {
	case events.RuntimePi:
		return pi()
	case events.RuntimeOMP:
		return omp()
	case events.RuntimeClaude:
		return claude()
	case events.RuntimeCodex:
		return codex()
	}
	return Adapter{Model: first, Args: func(l Launch) []string { return l.HookArgs }}
}

// bedrock leaves out AWS access keys, which open far more than a model. inherit-env passes them.
const bedrock = "AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE AWS_REGION"

func flag(name, value string) []string { return when(value != "", name, value) }

func when(holds bool, args ...string) []string {
	if !holds {
		return nil
	}
	return args
}

func first(_ context.Context, _ []string, _ environ.Env, preferences []string) string {
	return preferences[0]
}

// firstOf picks the first preference that names no provider, or one of these.
func firstOf(providers ...string) func(context.Context, []string, environ.Env, []string) string {
	return func(_ context.Context, _ []string, _ environ.Env, preferences []string) string {
		for _, preference := range preferences {
			if provider, id := split(preference); provider == "" || slices.Contains(providers, provider) {
				return id
			}
		}
		return ""
	}
}

func split(preference string) (provider, id string) {
	for _, level := range events.ThinkingLevels() {
		preference = strings.TrimSuffix(preference, ":"+level) // Any other colon is part of the id.
	}
	if provider, id, named := strings.Cut(preference, "/"); named {
		return provider, id
	}
	return "", preference
}
