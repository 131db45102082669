package lifecycle

import (
	"context"

	"oats.example/oats/internal/service"
	"oats.example/oats/pkg/events"
)

// registerSession adds the requests that lead from an instance to its session.
func (l *lifecycle) registerSession() {
	service.Answer(l.Service, events.Locate, l.locate)
}

func (l *lifecycle) locate(ctx context.Context, _ *service.Call, t events.Target) (events.Ref, error) {
	rec, err := l.find(ctx, t)
	return rec.ref(), err
}

func (r record) session() events.SessionRef {
	ref := events.SessionRef{Ref: r.ref()}
	if r.Foreign && r.Launched && r.FormatVersion == 0 {
		ref.Foreign = &events.ForeignSession{Tmux: r.Tmux, Herdr: r.SessionTarget}
	}
	return ref
}
