// Package harness knows how each agent program is started.
package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/proc"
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
	Args func(spec events.LaunchSpec, model string) []string
}

// For returns the adapter of a runtime. One that is not built in gets its
// command as it is, and finds the rest in its environment.
func For(runtime string) Adapter {
	switch runtime {
	case events.RuntimePi:
		return Adapter{
			Install: "npm install -g @earendil-works/pi-coding-agent",
			Providers: strings.Fields("PI_* ANTHROPIC_* OPENAI_* AZURE_OPENAI_* GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_* " +
				"GOOGLE_APPLICATION_CREDENTIALS GROQ_API_KEY CEREBRAS_API_KEY XAI_API_KEY OPENROUTER_API_KEY MISTRAL_API_KEY " +
				"DEEPSEEK_API_KEY ZAI_API_KEY MINIMAX_API_KEY KIMI_API_KEY AI_GATEWAY_API_KEY " + bedrock),
			Model: piModel, Args: piArgs,
		}
	case events.RuntimeClaude:
		return Adapter{
			Install: "npm install -g @anthropic-ai/claude-code",
			Providers: strings.Fields("ANTHROPIC_* CLAUDE_* DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING " +
				"CLOUD_ML_REGION GOOGLE_APPLICATION_CREDENTIALS " + bedrock),
			Model: firstOf("anthropic"), Args: claudeArgs,
		}
	case events.RuntimeCodex:
		return Adapter{
			Install:   "npm install -g @openai/codex",
			Providers: strings.Fields("OPENAI_* AZURE_OPENAI_* CODEX_*"),
			Model:     firstOf("openai", "openai-codex"), Args: codexArgs,
		}
	}
	return Adapter{
		Model: func(_ context.Context, _ []string, _ environ.Env, preferences []string) string { return preferences[0] },
		Args:  func(spec events.LaunchSpec, _ string) []string { return spec.HookArgs },
	}
}

// bedrock leaves out AWS access keys, which open far more than a model. inherit-env passes them.
const bedrock = "AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE AWS_REGION"

func flag(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}

func piArgs(spec events.LaunchSpec, model string) []string {
	return slices.Concat([]string{
		"--no-skills", "--skill", filepath.Join(spec.Home, layout.Skills), "--no-context-files", "--no-prompt-templates",
		"--append-system-prompt", filepath.Join(spec.Home, layout.Instructions), "--approve", "--name", spec.Instance,
	}, flag("--model", model), []string{"@" + layout.Task}, spec.HookArgs)
}

func claudeArgs(spec events.LaunchSpec, model string) []string {
	var yolo []string
	if spec.Yolo {
		yolo = []string{"--dangerously-skip-permissions"}
	}
	return slices.Concat(yolo, flag("--model", model), spec.HookArgs, []string{"--", opening})
}

func codexArgs(spec events.LaunchSpec, model string) []string {
	// Without --no-daemon, later instances would run their commands in the first one's environment.
	args := []string{"--no-daemon", "--cd", spec.Home}
	if spec.Yolo {
		args = append(args, "--yolo")
	}
	// The home is ours, made for this launch, so this launch may trust it.
	args = append(args, "-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, strconv.Quote(spec.Home)))
	return slices.Concat(args, flag("--model", model), spec.HookArgs, []string{"--", opening})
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

// piModel asks pi which of several preferences it can serve.
func piModel(ctx context.Context, program []string, env environ.Env, preferences []string) string {
	for i := 0; i < len(preferences) && len(preferences) > 1; i++ {
		provider, id := split(preferences[i])
		if provider == "" {
			return preferences[i]
		}
		// If pi cannot answer, it lists nothing.
		listed, _ := proc.Run(ctx, proc.Cmd{Argv: append(slices.Clone(program), "--list-models", id), Dir: "/", Env: env, Timeout: 15 * time.Second, Limit: 1 << 20})
		for line := range strings.Lines(string(listed.Stdout)) {
			if columns := strings.Fields(line); len(columns) > 1 && columns[0] == provider && columns[1] == id {
				return preferences[i]
			}
		}
	}
	return preferences[0]
}

func split(preference string) (provider, id string) {
	preference, _, _ = strings.Cut(preference, ":")
	if provider, id, named := strings.Cut(preference, "/"); named {
		return provider, id
	}
	return "", preference
}
