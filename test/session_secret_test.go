package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oats.example/oats/pkg/events"
)

// secrets are a provider's key, which its name gives away, and a value that only the config makes one.
const secrets = "dummy-provider dummy-inherited"

// keepSecrets gives them to the sessions that are spawned until the result is called, and to the caller.
func (w *world) keepSecrets() (forget func()) {
	w.t.Helper()
	plain := w.Env
	key, inherited, _ := strings.Cut(secrets, " ")
	w.Env = w.Env.With(map[string]string{"ANTHROPIC_API_KEY": key, "OPENAI_API_KEY": key, "DATABASE": inherited})
	w.write("repo/oats-config.yaml", w.read(w.repo, "oats-config.yaml")+"\ninherit-env: [DATABASE]\n")
	w.oats("trust", "--all")
	return func() { w.Env = plain }
}

func (w *world) wantReason(name, state, want string) {
	w.t.Helper()
	if got := w.await(name, state).Reason; got != want {
		w.t.Errorf("the reason for %s is %q, not %q", state, got, want)
	}
}

func TestAHarnessesWordsAreMasked(t *testing.T) {
	w := newWorld(t)
	w.journalCapability()
	forget := w.keepSecrets()
	agent := w.talker()
	forget()
	w.hook(agent.Home, map[string]string{"hook_event_name": "PostCompact", "compact_summary": "It used " + secrets})
	w.until("the hook's brief is taken", func() bool { return len(w.history("--type", "message.taken")) == 1 })
	if got := w.read(agent.Home, "journal"); !strings.HasSuffix(got, "It used [masked] [masked]\n") {
		t.Errorf("the hook got %q", got)
	}
	w.await(agent.Instance, "idle")

	// The cut at 300 characters would leave the start of the key.
	filler := strings.Repeat("x", 292)
	w.hook(agent.Home, map[string]string{"hook_event_name": "StopFailure", "error": filler + secrets})
	w.wantReason(agent.Instance, "error", filler+"[masked]")
	w.hook(agent.Home, map[string]string{"hook_event_name": "PermissionRequest", "tool_name": secrets})
	w.oats("send", agent.Instance, "Hello.")
	w.held(agent.Instance, "permission to use [masked] [masked]")
	w.wantUnwritten("dummy-", w.State)
}

func TestAProvidersErrorInCodexsTranscriptIsMasked(t *testing.T) {
	w := newWorld(t)
	w.write("bin/codex", hookedStub)
	w.keepSecrets()
	agent := w.spawn("--runtime", "codex")
	transcript := w.await(agent.Instance, "idle").Transcript
	w.write(transcript, fmt.Sprintf(`{"timestamp": %q, "type": "event_msg", "payload": {"type": "task_complete", "error": {"message": "Bad key: %s"}}}`+"\n",
		time.Now().Add(time.Hour).Format(time.RFC3339), secrets))
	w.hook(agent.Home, map[string]string{"hook_event_name": "PostToolUse"}) // It has the holder look, and names no state.
	w.wantReason(agent.Instance, "error", "Bad key: [masked] [masked]")
	w.wantUnwritten("dummy-", w.State)
}

func TestWhatAnAgentSaysOfItselfIsMasked(t *testing.T) {
	w := newWorld(t)
	w.oats("init")
	forget := w.keepSecrets()
	w.write("bin/claude", `#!/bin/sh
said="$ANTHROPIC_API_KEY $DATABASE"
oats instance error --reason "$said"
until test -e gate; do sleep 0.05; done
oats mail send operator "$said" && oats tasks add "$said" && oats send dev-other "$said" && echo x >said
exec sleep 600
`)
	agent := w.spawn("--runtime", "claude")
	forget()
	w.spawn("--purpose", "other", "--no-launch")
	w.wantReason(agent.Instance, "error", "[masked] [masked]")
	w.wantUnwritten("dummy-", w.State)

	w.write(filepath.Join(agent.Home, "gate"), "")
	w.until("it has said them", func() bool { return w.read(agent.Home, "said") != "" })
	// This caller does not know that they are secrets, and the session does.
	w.oats("instance", "waiting", agent.Instance, "--reason", secrets)
	w.wantReason(agent.Instance, "needs-input", "[masked] [masked]")
	if m := answer[events.AgentMessage](w, "send", agent.Instance, secrets); m.Summary != "[masked] [masked]" {
		t.Errorf("the message's summary is %q", m.Summary)
	}
	if all := w.oats("events", "--since", "0", "--json"); strings.Contains(all, "dummy-") {
		t.Errorf("the events hold a secret:\n%s", all)
	}
	if mail := w.oats("mail", "read"); !strings.Contains(mail, secrets) {
		t.Errorf("the mail's body was changed: %s", mail)
	}
}

func TestASecretInATaskIsInNoSummaryAndNoName(t *testing.T) {
	w := newWorld(t)
	w.Env = w.Env.With(map[string]string{"ANTHROPIC_API_KEY": "dummy-provider"})
	w.oats("run", "--detach", "Try dummy-provider now")
	if agent := w.instances()[0]; agent.TaskSummary != "Try [masked] now" || !strings.Contains(w.read(agent.Home, "TASK.md"), "dummy-provider") {
		t.Errorf("the summary is %q, and the task %q", agent.TaskSummary, w.read(agent.Home, "TASK.md"))
	}
	if all := w.oats("events", "--since", "0", "--json"); strings.Contains(all, "dummy-") {
		t.Errorf("the events hold a secret:\n%s", all)
	}
}
