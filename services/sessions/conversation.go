package sessions

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/sessions/harness"
	"oats.example/oats/services/sessions/holder"
)

// converse decides which conversation a launch is for, and makes its arguments.
// One that never had a prompt has no transcript, and nothing to lose.
func (ss *sessions) converse(spec events.LaunchSpec, adapter harness.Adapter, shown *events.Launch) (holder.Launch, error) {
	var failures error
	l := harness.Launch{LaunchSpec: spec, ChosenModel: shown.ChosenModel, File: func(name, content string) string {
		path, err := ss.unpack(name, content)
		failures = errors.Join(failures, err)
		return path
	}}
	history, err := ss.history(spec)
	if shown.Earlier = history.ID; !history.Tasked {
		shown.Earlier = ""
	}
	if err == nil && history.Begun && !spec.Fresh {
		l.Resume, shown.Resumes, err = history.Conversation, true, history.Check()
	} else {
		history = holder.History{Tasked: history.Tasked && !spec.Fresh}
	}
	if err != nil && !spec.Fresh {
		return holder.Launch{}, events.Errorf(events.CodeHistoryLost, "cannot resume the conversation of %s: %v", spec.Instance, err).
			WithRemedy("restore the file, or begin a new conversation with `%s`", shell.Join("oats", "session", "start", spec.Instance, "--fresh"))
	}
	l.Task = !history.Tasked
	args := adapter.Args
	if spec.Options.Mode == events.ModeRPC {
		args = adapter.Structured
	}
	argv := args(l)
	return holder.Launch{
		Argv: argv, Runtime: spec.Runtime.Name, History: history,
		Opening: l.Task || adapter.AlwaysPrompted, Silence: harness.Silence(spec.Runtime.Name, spec.Runtime.Consent),
	}, failures
}

// history is empty until a harness has named its conversation.
func (ss *sessions) history(spec events.LaunchSpec) (holder.History, error) {
	if !spec.Again && !spec.Imported {
		return holder.History{}, nil
	}
	history, err := stored.Load[holder.History](ss.dirOf(spec.Home).File(holder.HistoryFile))
	if files.Missing(err) && ss.find(spec.Home).state().Conversation == "" {
		return history, nil
	} else if history.Unheard {
		return history, errors.New("its hooks never ran, so it is not known whether it began its task")
	}
	return history, err
}

// unpack keeps a file that harnesses load in a folder named for its content, so an upgrade never changes one in use.
func (ss *sessions) unpack(name, content string) (string, error) {
	path := filepath.Join(string(ss.Dir), "harness", events.Key(content)[:12], name)
	if text, _ := os.ReadFile(path); string(text) == content {
		return path, nil
	}
	return path, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), files.Write(path, []byte(content), 0o600))
}

// precede does what comes just before a launch. It may be repeated.
func (ss *sessions) precede(ctx context.Context, spec events.LaunchSpec, launch holder.Launch) error {
	if admit := harness.For(spec.Runtime.Name).Admit; admit != nil && spec.Runtime.Consent {
		if err := admit(launch.Env, spec.Home); err != nil {
			// The dialog then shows, which a person can answer.
			ss.Log.Warn("cannot have a harness trust a home", zap.String("home", spec.Home), zap.Error(err))
		}
	}
	if spec.Fresh {
		if err := files.Remove(ss.dirOf(spec.Home).File(holder.HistoryFile)); err != nil {
			return err
		}
	}
	if spec.Nudge == "" {
		return nil
	}
	text, err := literal(spec.Nudge)
	if err == nil {
		defer ss.opening.Lock(spec.Home)()
		_, err = ss.post(ctx, message{AgentMessage: events.AgentMessage{Ref: spec.Ref, ID: events.Key(spec.ID)[:16], Summary: summarize(text, launch.Env)}, Text: text})
	}
	if err != nil {
		ss.Log.Warn("cannot queue a resume nudge", zap.String("home", spec.Home), zap.Error(err))
	}
	return nil
}
