package scripted

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/sandbox"
)

// settings are each harness's own, below HOME. {URL} is the server's URL.
func settings() map[string]string {
	const provider = `{"providers": {"mock": {"baseUrl": "{URL}/v1", "api": "openai-completions", "apiKey": "dummy",
  "models": [{"id": "m1", "contextWindow": 1000000, "maxTokens": 4096}, {"id": "m2", "contextWindow": 1000000, "maxTokens": 4096},
    {"id": "wise", "contextWindow": 1000000, "maxTokens": 4096, "reasoning": true, "input": ["text", "image"]}]}}}`
	return map[string]string{
		".pi/agent/models.json":   provider,
		".pi/agent/settings.json": `{"defaultProvider": "mock", "defaultModel": "m1", "compaction": {"keepRecentTokens": 1}}`,
		".omp/agent/models.yml":   provider,
		".omp/agent/config.yml": `modelRoles: {default: mock/m1}
startup: {checkUpdate: false}
marketplace: {autoUpdate: "off"}
dev: {autoqa: false}
compaction: {keepRecentTokens: 1}
disabledProviders: [ollama, llama.cpp, lm-studio]
`,
		".claude.json": `{"hasCompletedOnboarding": true}`,
		".codex/config.toml": `model = "m1"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "OPENAI_MOCK_KEY"
request_max_retries = 0
stream_max_retries = 0
`,
	}
}

// Install puts the real harnesses, which `make test-harness` keeps in dir, on
// a sandbox's PATH, with m1 of m as their default model. They try other hosts too,
// so it refuses unless loopback is the only network there is.
func (m *Model) Install(box *sandbox.Sandbox, dir string) error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network interface %s is up; real harnesses run only under `make test-harness`", i.Name)
		}
	}
	for _, name := range []string{"node", "bun", "pi", "omp", "claude", "codex"} {
		program, link := filepath.Join(dir, "node_modules/.bin", name), filepath.Join(box.Bin, name)
		_, missing := os.Stat(program)
		err = errors.Join(err, missing, files.Remove(link), os.Symlink(program, link))
	}
	for path, text := range settings() {
		err = errors.Join(err, box.Write(filepath.Join(box.Home, path), strings.ReplaceAll(text, "{URL}", m.URL)))
	}
	if !box.Offer("bash", "uname") {
		err = errors.Join(err, errors.New("the harnesses need bash and uname"))
	}
	scratch := filepath.Join(box.Dir, "tmp")
	box.Env = box.Env.With(map[string]string{
		"SHELL": "/bin/bash", "TMPDIR": scratch, "PI_OFFLINE": "1", "OPENAI_MOCK_KEY": "dummy", "ANTHROPIC_BASE_URL": m.URL, "ANTHROPIC_AUTH_TOKEN": "dummy",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "1", "CLAUDE_CODE_TMPDIR": scratch, "DISABLE_AUTOUPDATER": "1",
	})
	return errors.Join(err, os.MkdirAll(scratch, 0o700))
}
