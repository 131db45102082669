package harness

import (
	"context"
	_ "embed"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/proc"
	"oats.example/oats/pkg/events"
)

//go:embed assets/bridge.ts
var bridge string

//go:embed assets/guard.ts
var guard string

//go:embed assets/omp.yml
var ompOverlay string

const ompTools = "read bash edit write glob grep ast_grep ast_edit ask debug eval github lsp checkpoint rewind context_notes new_context " +
	"security_scan task hub todo web_search memory_edit retain recall reflect learn manage_skill"

const piProviders = "PI_* ANTHROPIC_* OPENAI_* AZURE_OPENAI_* GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_* " +
	"GOOGLE_APPLICATION_CREDENTIALS GROQ_API_KEY CEREBRAS_API_KEY XAI_API_KEY OPENROUTER_API_KEY MISTRAL_API_KEY " +
	"DEEPSEEK_API_KEY ZAI_API_KEY MINIMAX_API_KEY KIMI_API_KEY AI_GATEWAY_API_KEY " + bedrock

// pi never asks for permission by itself, so yolo changes nothing in a terminal. There its skills come through the bridge.
func pi() Adapter {
	common := func(l Launch, extension string) []string {
		return slices.Concat([]string{
			"--no-skills", "--no-context-files", "--no-prompt-templates", "--append-system-prompt", filepath.Join(l.Home, layout.Instructions),
			"--approve", "--name", l.Instance, "-e", extension,
		}, flag("--session-dir", l.Options.SessionDir), flag("--model", l.ChosenModel), flag("--session", l.Resume.Transcript))
	}
	return Adapter{
		Install: "npm install -g @earendil-works/pi-coding-agent", Providers: strings.Fields(piProviders), Model: piModel, Bridged: true, Adopt: piAdopt,
		Args: func(l Launch) []string {
			return slices.Concat(common(l, l.File("oats.ts", bridge)), when(l.Task, "@"+layout.Task), l.HookArgs)
		},
		Structured: func(l Launch) []string {
			return slices.Concat([]string{"--mode", "rpc", "--skill", filepath.Join(l.Home, layout.Skills)}, common(l, l.File("oats-guard.ts", guard)), l.HookArgs)
		},
	}
}

// omp finds the home's instructions and skills by itself.
func omp() Adapter {
	common := func(l Launch, extension, permission string) []string {
		modes := map[string]string{events.PermissionFull: "yolo", events.PermissionWrite: "write", events.PermissionAsk: "always-ask"}
		return slices.Concat([]string{"--config", l.File("omp.yml", ompSettings(l.Options)), "--no-title", "-e", extension}, flag("--approval-mode", modes[permission]),
			flag("--session-dir", l.Options.SessionDir), flag("--model", l.ChosenModel), flag("--resume", l.Resume.Transcript))
	}
	return Adapter{
		Install: "bun install -g @oh-my-pi/pi-coding-agent", Providers: strings.Fields("OMP_* " + piProviders), Model: first, Bridged: true, Adopt: piAdopt,
		OptionalTools: strings.Fields(ompTools),
		Args: func(l Launch) []string {
			var permission string
			if l.Yolo {
				permission = events.PermissionFull
			} else if l.NoYolo {
				permission = events.PermissionAsk
			}
			return slices.Concat(common(l, l.File("oats.ts", bridge), permission), when(l.Task, "@"+layout.Task), l.HookArgs)
		},
		// Unlike rpc, rpc-ui gives the model its tool for questions.
		Structured: func(l Launch) []string {
			return slices.Concat([]string{"--mode", "rpc-ui"}, common(l, l.File("oats-guard.ts", guard), l.Options.Permission), l.HookArgs)
		},
	}
}

// ompSettings lie over the user's own for one launch.
func ompSettings(o events.LaunchOptions) string {
	settings := ompOverlay
	set := func(key string, value any) {
		text, _ := json.Marshal(value) // Plain values always encode.
		settings += key + ": " + string(text) + "\n"
	}
	if len(o.RoleModels) > 0 {
		set("modelRoles", o.RoleModels)
	}
	if len(o.DisallowedTools) > 0 {
		// A denial reaches subagents too. With xdev, omp would keep `read` and `write` as the way to its other tools.
		denied := map[string]string{}
		for _, tool := range o.DisallowedTools {
			denied[tool] = "deny"
		}
		set("tools", map[string]any{"approval": denied, "xdev": false})
	}
	if o.Permission == events.PermissionAsk || o.Permission == events.PermissionWrite {
		// omp would give a subagent's guard 30 s to get an answer. This is the longest that its timers take.
		set("extensionHandlers", map[string]int{"toolCallTimeoutMs": math.MaxInt32})
	}
	if slices.Contains(o.DisallowedTools, "write") {
		set("astEdit", map[string]bool{"enabled": false}) // Its edits are applied by `write`, which omp would keep for them.
	}
	return settings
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
