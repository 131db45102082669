package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// claude finds the home's instructions and skills through the links CLAUDE.md and .claude/skills.
func claude() Adapter {
	return Adapter{
		Install: "npm install -g @anthropic-ai/claude-code",
		Providers: strings.Fields("ANTHROPIC_* CLAUDE_* DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING " +
			"CLOUD_ML_REGION GOOGLE_APPLICATION_CREDENTIALS " + bedrock),
		Model: firstOf("anthropic"), Hooked: true, Recalls: true, Admit: claudeAdmit, Adopt: claudeAdopt, Watch: claudeWatch,
		Args: func(l Launch) []string {
			return slices.Concat([]string{"--settings", l.File("claude.json", claudeSettings(l.Yolo))}, flag("--resume", l.Resume.ID),
				when(l.Yolo, "--dangerously-skip-permissions"), flag("--model", l.ChosenModel), l.HookArgs, when(l.Task, "--", opening))
		},
	}
}

func claudeSettings(yolo bool) string {
	hooks := map[string]any{}
	for event := range strings.FieldsSeq(sharedHooks + " PreToolUse PostToolUseFailure StopFailure") {
		hooks[event] = []any{map[string]any{"hooks": []any{map[string]string{"type": "command", "command": hookCommand}}}}
	}
	settings := map[string]any{"hooks": hooks}
	if yolo {
		settings["skipDangerousModePermissionPrompt"] = true // The user has approved yolo already.
	}
	text, _ := files.JSON(settings) // Plain values always encode.
	return string(text)
}

// claudeAdmit records that a home is trusted where Claude Code itself would.
// It takes Claude Code's own lock on that file, which is a directory.
func claudeAdmit(env environ.Env, home string) error {
	const staleLock = 10 * time.Second
	file := filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), env.Get("HOME")), ".claude.json")
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err := os.Mkdir(file+".lock", 0o700); err == nil {
			break
		} else if !errors.Is(err, os.ErrExist) || time.Since(start) > staleLock+time.Second {
			return err
		} else if info, err := os.Stat(file + ".lock"); err == nil && time.Since(info.ModTime()) > staleLock {
			_ = os.Remove(file + ".lock") // Its owner died, or it would have touched it.
		}
	}
	defer os.Remove(file + ".lock")
	raw, err := os.ReadFile(file)
	if err != nil && !files.Missing(err) {
		return err
	}
	if raw, err = withTrue(raw, "projects", home, "hasTrustDialogAccepted"); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return files.Write(files.Canonical(file), raw, 0o600)
}

// withTrue sets one value in nested objects, and keeps all others.
func withTrue(raw json.RawMessage, path ...string) (_ json.RawMessage, err error) {
	if len(path) == 0 {
		return json.RawMessage("true"), nil
	}
	fields := map[string]json.RawMessage{}
	if len(raw) > 0 && string(raw) != "null" {
		if err := json.Unmarshal(raw, &fields); err != nil {
			return nil, err
		}
	}
	if fields[path[0]], err = withTrue(fields[path[0]], path[1:]...); err != nil {
		return nil, err
	}
	return files.JSON(fields)
}

// claudeWatch reads the status that `claude agents` shows. No hook reports Escape, a refusal, or a menu.
func claudeWatch(env environ.Env, pid int) Watcher {
	dir := filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Get("HOME"), ".claude")), "sessions")
	file, launched := filepath.Join(dir, fmt.Sprint(pid, ".json")), time.Now()
	return func(c Conversation) (s Signal, at time.Time) {
		candidates := []string{file}
		if !files.Exists(file) {
			candidates, _ = filepath.Glob(filepath.Join(dir, "*.json")) // Behind a wrapper it has another process id.
		}
		for _, candidate := range candidates {
			var status struct {
				SessionID, Status, WaitingFor string
				StatusUpdatedAt               int64
			}
			raw, _ := os.ReadFile(candidate) // What cannot be read says nothing.
			if json.Unmarshal(raw, &status) != nil || status.SessionID != c.ID || status.StatusUpdatedAt < launched.UnixMilli() {
				continue
			}
			file, at = candidate, time.UnixMilli(status.StatusUpdatedAt)
			switch status.Status {
			case "waiting":
				return Signal{Opens: listed, Reason: status.WaitingFor}, at
			case "busy":
				return Signal{Closes: allDialogs}, at
			}
			return Signal{Closes: allDialogs, State: events.StateIdle, Tentative: true}, at
		}
		return s, at
	}
}
