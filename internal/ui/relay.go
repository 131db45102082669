package ui

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

const (
	// maxMessage leaves room for a task of the largest size, with every byte escaped.
	maxMessage = 8 * events.MaxTask
	// stall is how long a page may read nothing. It then has to reconnect and ask afresh.
	stall = 30 * time.Second
	// maxListed bounds the events or receipts of one answer.
	maxListed = 2000
)

// socket is a page's end of a WebSocket. Its context ends when a write fails.
type socket struct {
	*websocket.Conn
	ctx context.Context
	end context.CancelFunc
}

func accept(w http.ResponseWriter, r *http.Request) (*socket, bool) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, false // It has answered.
	}
	conn.SetReadLimit(maxMessage)
	ctx, end := context.WithCancel(r.Context())
	return &socket{Conn: conn, ctx: ctx, end: end}, true
}

func (s *socket) send(message any) {
	ctx, cancel := context.WithTimeout(s.ctx, stall)
	defer cancel()
	if wsjson.Write(ctx, s.Conn, message) != nil {
		s.end()
	}
}

func (s *Server) serveBus(w http.ResponseWriter, r *http.Request) {
	page, ok := accept(w, r)
	if !ok {
		return
	}
	var work sync.WaitGroup
	work.Go(func() { s.followHosts(page) })
	for {
		var call Call
		if wsjson.Read(page.ctx, page.Conn, &call) != nil {
			break
		}
		work.Go(func() {
			result, err := s.answer(page, call)
			page.send(Frame{ID: call.ID, Result: result, Error: events.Classify(err, events.CodeInternal)})
		})
	}
	page.end()
	work.Wait()
	_ = page.CloseNow()
}

func (s *Server) answer(page *socket, call Call) (any, error) {
	ctx := page.ctx
	c, err := s.clientOf(ctx, call.Host)
	if err != nil {
		return nil, err
	}
	// A route that is built here is never private.
	route := events.Route{Service: call.Service, Name: call.Name}
	routed := events.Token(route.Service) == route.Service && events.Token(route.Name) == route.Name
	progress := client.OnStep(func(step string) { page.send(Frame{ID: call.ID, Step: step}) })
	switch {
	case call.Kind == CallQuery && routed:
		return client.AskRaw(ctx, c, events.Query[json.RawMessage, json.RawMessage](route), call.Data)
	case call.Kind == CallCommand && routed && slices.Contains(events.Services(), route.Service):
		return outcome(c.Submit(ctx, route, call.Data, client.WithID(call.ID), progress))
	case call.Kind == CallHistory:
		return with(call, func(req HistoryRequest) (any, error) { return history(ctx, c, req) })
	case call.Kind == CallReceipts:
		return with(call, func(req ReceiptsRequest) (any, error) {
			return c.Receipts(ctx, client.ReceiptFilter{Failed: req.Failed, Limit: listed(req.Limit)})
		})
	case call.Kind == CallReplay:
		return with(call, func(req ReplayRequest) (any, error) {
			return outcome(c.Replay(ctx, client.ReplayRequest{ID: req.ID, Force: req.Force}, progress))
		})
	}
	return nil, events.Errorf(events.CodeBadArgs, "there is no %s %q of the service %q", call.Kind, call.Name, call.Service).WithRemedy("reload the page")
}

func with[Req any](call Call, answer func(Req) (any, error)) (any, error) {
	var req Req
	if err := json.Unmarshal(call.Data, &req); err != nil {
		return nil, events.Classify(err, events.CodeBadArgs)
	}
	return answer(req)
}

func outcome(receipt events.Receipt, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return receipt.Result, receipt.Err()
}

func listed(limit int) int { return min(max(limit, 1), maxListed) }

func history(ctx context.Context, c *client.Client, req HistoryRequest) ([]events.Message, error) {
	found, limit := []events.Message{}, listed(req.Limit)
	filter := client.Filter{Instance: req.Instance}
	if req.Instance == "" {
		filter.Newest = limit
	}
	err := c.Events(ctx, filter, func(m events.Message) error {
		found = append(found[max(0, len(found)+1-limit):], m)
		return nil
	})
	return found, err
}
