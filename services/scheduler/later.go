package scheduler

import (
	"context"
	"slices"
	"time"

	"oats.example/oats/internal/service"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// horizon is short because a command that waits keeps the daemon from exiting or being replaced.
const horizon = 10 * time.Second

// registerLater adds the command that publishes another when that is due. The waiting is as durable as any command.
func registerLater(s *service.Service) {
	later := func(ctx context.Context, call *service.Call, req events.LaterRequest) (events.LaterResult, error) {
		switch {
		case !slices.Contains(events.Services(), req.Service):
			return events.LaterResult{}, events.Errorf(events.CodeBadArgs, "there is no service %q", req.Service).
				WithRemedy("%s", suggest.OneOf(req.Service, events.Services()))
		case req.ID == "" || events.Token(req.Command) != req.Command || time.Until(req.At) > horizon:
			return events.LaterResult{}, events.Errorf(events.CodeBadArgs, "a delayed command needs an id, a name and a time within %s", horizon).
				WithRemedy("set id, command and at")
		}
		call.StepAside()
		time.Sleep(time.Until(req.At))
		// After a crash this publishes the same id again, which is still one command.
		route := events.Route{Service: req.Service, Name: req.Command}
		return events.LaterResult{Published: req.ID}, s.Client.Send(ctx, route, req.Request, client.WithID(req.ID), client.CausedBy(call.ID))
	}
	service.Handle(s, events.Later, service.Handler[events.LaterRequest, events.LaterResult]{Run: later})
}
