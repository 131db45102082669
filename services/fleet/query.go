package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// forward carries a local client's query to its host, and the answer back.
func (f *fleet) forward(msg *nats.Msg) {
	m, err := f.joined()
	var answer []byte
	if err == nil {
		answer, err = m.ask(m.life, token(msg.Subject, 3), events.Route{Service: token(msg.Subject, 4), Name: token(msg.Subject, 5)}, msg.Data)
	}
	if errors.Is(err, context.Canceled) {
		err = events.Errorf(events.CodeHostLost, "the link to the hub was closed")
	}
	if err != nil {
		answer = envelope(nil, err)
	}
	_ = msg.RespondMsg(&nats.Msg{Data: answer, Header: nats.Header{"Content-Type": {events.ContentType}}}) // The client may have gone.
}

// ask takes a query and returns its answer, both as CloudEvents.
func (m *member) ask(ctx context.Context, to string, route events.Route, query []byte) ([]byte, error) {
	host, err := events.FleetHost{Name: to}, error(nil)
	if to == m.Name || !m.leaf.Load().reaches(to) {
		host, err = m.find(ctx, to)
	}
	if err != nil {
		return nil, err
	}
	answer, err := m.call(to, callQuery+"."+route.Service+"."+route.Name, query, true)(ctx)
	if errors.Is(err, events.CodeHostOffline) {
		err = m.offline(host)
	}
	return answer, err
}

func envelope(result any, failure error) []byte {
	m, err := events.NewMessage(events.NewID(), "oats:fleet", events.TypeAnswer, result)
	if failure = errors.Join(failure, err); failure != nil {
		m, _ = events.NewMessage(events.NewID(), "oats:fleet", events.TypeError, events.Classify(failure, events.CodeInternal)) // An error always encodes.
	}
	raw, _ := m.MarshalJSON()
	return raw
}

func refusesCommands(host string) error { return refusal(host, "commands") }
func refusesMail(host string) error     { return refusal(host, "mail") }

func refusal(host, what string) error {
	return events.Errorf(events.CodeHostRefused, "%s accepts no %s from other hosts", host, what).WithRemedy("its owner can allow that with `oats host join --accept-%s`", what)
}

// answer is the one door through which another host's queries and commands come in.
// Only the payload goes on, under a route that can name no private subject.
func (m *member) answer(ctx context.Context, from string, route events.Route, raw []byte) (any, error) {
	query, err := events.Decode(raw)
	if err != nil {
		return nil, err
	} else if admitted, err := m.admits(ctx, from); !admitted {
		return nil, cmp.Or(hubError(err), error(formerMember(from)))
	}
	local := m.local.Client
	switch {
	case is(route, events.Overview):
		return client.AskRaw(ctx, local, events.Overview, events.None{})
	case is(route, events.Roster) && !m.Commands:
		return with(query, func(req events.RosterRequest) (events.RosterResult, error) { return m.showRoster(ctx, req) })
	case is(route, events.MailPeer):
		return with(query, func(mail events.Mail) (events.Posted, error) {
			err := m.receive(ctx, from, mail)
			return events.Posted{Delivered: err == nil}, err
		})
	case is(route, events.ReadPeer):
		return with(query, func(req events.PageRequest) (events.Page, error) {
			if req.Stream != events.EventStream && !m.Commands {
				return events.Page{}, refusesCommands(m.Name)
			}
			return local.Page(ctx, req)
		})
	// All that follows needs a host that accepts commands.
	case !m.Commands:
		return nil, refusesCommands(m.Name)
	case is(route, events.ListHosts):
		return m.list(), nil
	case is(route, events.SubmitToPeer):
		return with(query, func(c events.PeerCommand) (events.Receipt, error) { return m.submit(ctx, from, c) })
	case !isService(route):
		return nil, events.Errorf(events.CodeHostRefused, "%s answers %s %s only to its own programs", m.Name, route.Service, route.Name).WithRemedy("run it there")
	case is(route, events.AttachSession):
		if _, err := with(query, func(req events.AttachRequest) (events.None, error) { return events.None{}, m.openView(from, req.Link) }); err != nil {
			return nil, err
		}
	}
	// The caller knows whether it may be repeated.
	route.Once = true
	return client.AskRaw(ctx, local, events.Query[json.RawMessage, json.RawMessage](route), query.Data())
}

// showRoster tells no more than the overview does, and looks in no directory that the asker chooses.
func (m *member) showRoster(ctx context.Context, req events.RosterRequest) (events.RosterResult, error) {
	overview, err := client.Ask(ctx, m.local.Client, events.Overview, events.None{})
	for _, root := range overview.Roots {
		if layout.Workspace(root.Root) == req.Dir && !req.Team {
			return events.RosterResult{Root: root.Root, Agents: root.Agents}, nil
		}
	}
	if err == nil && req.Dir == m.Workspace && req.Dir != "" && !req.Team {
		return client.Ask(ctx, m.local.Client, events.Roster, events.RosterRequest{Place: events.Place{Dir: m.Workspace}, Brief: true})
	}
	return events.RosterResult{}, cmp.Or(err, refusesCommands(m.Name))
}

func is[Req, Res any](route events.Route, query events.Query[Req, Res]) bool {
	return route.Service == query.Service && route.Name == query.Name
}

func isService(route events.Route) bool {
	return slices.Contains(events.Services(), route.Service) && events.Token(route.Name) == route.Name
}

func with[Req, Res any](query events.Message, answer func(Req) (Res, error)) (any, error) {
	req, err := events.Data[Req](query)
	if err != nil {
		return nil, events.Classify(err, events.CodeBadArgs)
	}
	return answer(req)
}

// submit runs another host's command. It has no caller here, and so gets the environment of unattended work.
func (m *member) submit(ctx context.Context, from string, c events.PeerCommand) (events.Receipt, error) {
	route, local := events.Route{Service: c.Service, Name: c.Command}, m.local.Client
	if !m.Commands {
		return events.Receipt{}, refusesCommands(m.Name)
	} else if !isService(route) || c.ID == "" {
		return events.Receipt{}, events.Errorf(events.CodeUnknownCommand, "%s has no command %s %s", m.Name, c.Service, c.Command)
	}
	m.local.Log.Info("a command from another host", zap.String("from", from), zap.String("command", c.Command), zap.String("id", c.ID))
	options := []client.Option{client.WithID(c.ID)}
	for _, name := range []string{events.ExtCause, events.ExtReplayOf, events.ExtRequestID, events.ExtExpires} {
		options = append(options, client.WithExtension(name, c.Extensions[name]))
	}
	if c.Detach {
		return events.Receipt{}, local.Send(ctx, route, c.Request, options...)
	}
	var upload events.UploadRequest
	if route.Name == events.Upload.Name && json.Unmarshal(c.Request, &upload) == nil {
		sub, err := m.lend(from, local.Host().UploadSource(upload.SHA256), func() {})
		if err != nil {
			return events.Receipt{}, err
		}
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	}
	return local.Submit(ctx, route, c.Request, options...)
}
