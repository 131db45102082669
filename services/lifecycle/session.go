package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// registerSession adds the requests that lead from an instance to its session.
func (l *lifecycle) registerSession() {
	service.Answer(l.Service, events.Locate, l.locate)
	service.Answer(l.Service, events.FindSession, func(ctx context.Context, _ *service.Call, t events.Target) (events.SessionRef, error) {
		rec, err := l.find(ctx, t)
		ref := rec.session()
		ref.Retiring = rec.Retired || rec.Quarantine != nil || l.registry.busy(rec.Home) == retiring
		return ref, err
	})
	service.Answer(l.Service, events.RecordModel, l.recordModel)
	service.Handle(l.Service, events.SessionStart, l.startHandler(false))
	service.Handle(l.Service, events.SessionRestart, l.startHandler(true))
	service.Handle(l.Service, events.AfterCompaction, service.Handler[events.Compacted, events.None]{
		Run: l.compacted, Recover: l.recoverCompacted, KeepKey: true, Key: func(fact events.Compacted) string { return "compacted " + fact.Home },
	})
	service.Handle(l.Service, events.SessionStop, service.Handler[events.Target, events.SessionInfo]{Run: l.stop, Recover: l.recoverStop})
}

func (l *lifecycle) locate(ctx context.Context, _ *service.Call, t events.Target) (events.Ref, error) {
	rec, err := l.find(ctx, t)
	return rec.ref(), err
}

func (r record) session() events.SessionRef {
	ref := events.SessionRef{Ref: r.ref(), Backend: cmp.Or(r.Backend, events.BackendPTY)}
	if r.Foreign && r.Launched && r.FormatVersion == 0 {
		ref.Foreign = &events.ForeignSession{Tmux: r.Tmux, Herdr: r.SessionTarget}
		if r.Backend == "" && r.Tmux != nil {
			ref.Backend = events.BackendTmux
		}
	}
	return ref
}

func (j *job) sessionState(ctx context.Context) (events.Session, error) {
	sessions, err := client.Ask(ctx, j.Client, events.ListSessions, []events.SessionRef{j.Rec.session()})
	if err != nil {
		return events.Session{}, err
	}
	return sessions[0], nil
}

// herdrSocket is that of the Herdr server which was chosen for it.
func (r record) herdrSocket() string {
	var target events.HerdrTarget
	if r.Foreign || json.Unmarshal(r.SessionTarget, &target) != nil {
		return ""
	}
	return target.Socket
}

func setPane(in *events.Instance, pane events.Pane) {
	if in.Tmux = pane.Tmux; pane.Herdr != nil {
		in.SessionTarget, _ = json.Marshal(pane.Herdr) // Plain values always encode.
	}
}

// recordLaunch stores what a launch has changed in j.Rec, in our record and in instance.json.
func (j *job) recordLaunch() error {
	in := j.Rec.Instance
	return j.amend(in.Home, func(rec *record) {
		rec.Launched, rec.Command, rec.Model, rec.RestartCount = in.Launched, in.Command, in.Model, in.RestartCount
		rec.Tmux, rec.SessionTarget, rec.Policy = in.Tmux, in.SessionTarget, in.Policy
	}, map[string]any{
		"launched": in.Launched, "command": in.Command, "model": in.Model, "restartCount": in.RestartCount,
		"tmux": in.Tmux, "sessionTarget": in.SessionTarget, "permission": in.Permission, "disallowedTools": in.DisallowedTools,
	})
}

// amend changes an instance's record, and sets fields in its instance.json;
// an empty value removes one. The file keeps all others, also those that we do not know.
func (l *lifecycle) amend(home string, change func(*record), set map[string]any) error {
	err := l.registry.update(home, change)
	defer l.registry.writes.Lock(home)()
	file := filepath.Join(home, layout.Record)
	text, readErr := files.ReadText(file, 64<<20)
	var fields map[string]json.RawMessage
	if _, unreadable := instancefile.Read(home); errors.Join(unreadable, readErr, json.Unmarshal([]byte(text), &fields)) != nil {
		return err // A damaged file is left as it is, and our record stands in for it.
	}
	for key, value := range set {
		fields[key], _ = json.Marshal(value) // Plain values always encode.
		if raw := string(fields[key]); raw == `""` || raw == "null" || raw == "0" {
			delete(fields, key)
		}
	}
	return errors.Join(err, files.WriteJSON(file, fields))
}
