package harness

import (
	"context"
	_ "embed"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/proc"
)

//go:embed assets/bridge.ts
var bridge string

//go:embed assets/omp.yml
var ompOverlay string

const piProviders = "PI_* ANTHROPIC_* OPENAI_* AZURE_OPENAI_* GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_* " +
	"GOOGLE_APPLICATION_CREDENTIALS GROQ_API_KEY CEREBRAS_API_KEY XAI_API_KEY OPENROUTER_API_KEY MISTRAL_API_KEY " +
	"DEEPSEEK_API_KEY ZAI_API_KEY MINIMAX_API_KEY KIMI_API_KEY AI_GATEWAY_API_KEY " + bedrock

// pi never asks for permission, so yolo changes nothing. Its skills come through the bridge.
func pi() Adapter {
	return Adapter{
		Install: "npm install -g @earendil-works/pi-coding-agent", Providers: strings.Fields(piProviders), Model: piModel, Bridged: true,
		Args: func(l Launch) []string {
			return slices.Concat([]string{
				"--no-skills", "--no-context-files", "--no-prompt-templates", "--append-system-prompt", filepath.Join(l.Home, layout.Instructions),
				"--approve", "--name", l.Instance, "-e", l.File("oats.ts", bridge),
			}, flag("--model", l.ChosenModel), flag("--session", l.Resume.Transcript), when(l.Task, "@"+layout.Task), l.HookArgs)
		},
	}
}

// omp finds the home's instructions and skills by itself.
func omp() Adapter {
	return Adapter{
		Install: "bun install -g @oh-my-pi/pi-coding-agent", Providers: strings.Fields("OMP_* " + piProviders), Model: first, Bridged: true,
		Args: func(l Launch) []string {
			var approval []string
			if l.Yolo || l.NoYolo {
				approval = flag("--approval-mode", map[bool]string{true: "yolo", false: "always-ask"}[l.Yolo])
			}
			return slices.Concat([]string{"--config", l.File("omp.yml", ompOverlay), "--no-title", "-e", l.File("oats.ts", bridge)},
				approval, flag("--model", l.ChosenModel), flag("--resume", l.Resume.Transcript), when(l.Task, "@"+layout.Task), l.HookArgs)
		},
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
