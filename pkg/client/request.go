package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	quickjson "github.com/segmentio/encoding/json"

	"oats.example/oats/pkg/events"
)

// Option adjusts one command or query.
type Option func(*request)

// WithID gives a command its id. A repeat returns the first receipt, and
// another request under the same id is refused.
func WithID(id string) Option { return func(r *request) { r.id = id } }

// CausedBy names the command or event that leads to this one.
func CausedBy(id string) Option { return func(r *request) { r.extensions[events.ExtCause] = id } }

// WithExtension sets an extension attribute of the request's CloudEvent.
func WithExtension(name, value string) Option { return func(r *request) { r.extensions[name] = value } }

// WithEnv offers this environment in place of [Options.Env].
func WithEnv(env []string) Option { return func(r *request) { r.env = env } }

// OnStep has report called, from another goroutine, as each step begins.
func OnStep(report func(step string)) Option { return func(r *request) { r.onStep = report } }

// request is a command or query on its way out.
type request struct {
	route      events.Route
	id         string
	payload    json.RawMessage
	extensions map[string]string
	env        []string
	onStep     func(string)
	// listens is set for a query that is not worth starting a daemon for.
	listens bool
}

func (c *Client) newRequest(route events.Route, payload any, options []Option) (*request, error) {
	r := &request{route: route, extensions: map[string]string{}, env: c.env}
	for _, option := range options {
		option(r)
	}
	if c.lender != "" {
		r.env, r.extensions[events.ExtLender] = nil, c.lender
	}
	if r.id == "" {
		r.id = events.NewID()
	}
	var err error
	r.payload, err = json.Marshal(payload)
	return r, err
}

func (r *request) encode(subject, typePrefix string) (*nats.Msg, error) {
	m, err := events.NewMessage(r.id, "oats:client", typePrefix+r.route.Name, r.payload)
	if err != nil {
		return nil, err
	}
	for name, value := range r.extensions {
		events.SetExtension(&m, name, value)
	}
	return Pack(subject, m)
}

// Pack makes a CloudEvent a NATS message.
func Pack(subject string, m events.Message) (*nats.Msg, error) {
	data, err := m.MarshalJSON()
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{"Content-Type": {events.ContentType}}}, err
}

// attend listens as the caller of r: it hands out the environment, reports
// steps, and passes on the receipt.
func (c *Client) attend(r *request, onReceipt nats.MsgHandler) (*nats.Subscription, error) {
	nonce := r.extensions[events.ExtCaller]
	if nonce == "" {
		nonce = events.NewID()
		r.extensions[events.ExtCaller] = nonce
	}
	prefix := c.host.Caller(nonce, "")
	return c.conn.Subscribe(prefix+"*", func(m *nats.Msg) {
		switch strings.TrimPrefix(m.Subject, prefix) {
		case events.CallerEnv:
			env, _ := json.Marshal(r.env) // Strings always encode.
			_ = m.Respond(env)            // The handler does without it, or asks again.
		case events.CallerStep:
			if r.onStep != nil {
				r.onStep(string(m.Data))
			}
		case events.CallerReceipt:
			onReceipt(m)
		}
	})
}

// Ask sends a query and returns its answer.
func Ask[Req, Res any](ctx context.Context, c *Client, query events.Query[Req, Res], req Req, options ...Option) (Res, error) {
	return decodeResult[Res](AskRaw(ctx, c, query, req, options...))
}

// AskRaw is [Ask] for a caller that only passes the answer on.
func AskRaw[Req, Res any](ctx context.Context, c *Client, query events.Query[Req, Res], req Req, options ...Option) (json.RawMessage, error) {
	r, err := c.newRequest(events.Route(query), req, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var answer events.Message
	try := func(ctx context.Context) (err error) {
		answer, err = c.ask(ctx, r)
		return err
	}
	if c.via != nil {
		answer, err = c.askPeer(ctx, r)
	} else if !r.route.Once {
		err = c.repeater(r)(ctx, try)
	} else if err = c.attempt(ctx, try); errors.Is(err, errLost) || errors.Is(err, context.DeadlineExceeded) {
		err = events.Errorf(events.CodeUnconfirmed, "the %s service did not say how %q ended: %v", r.route.Service, r.route.Name, err)
	}
	if err != nil {
		return nil, err
	}
	if answer.Type() == events.TypeError {
		return nil, decodeError(answer)
	}
	return answer.Data(), nil
}

func (c *Client) repeater(r *request) func(context.Context, func(context.Context) error) error {
	if r.listens {
		return c.Persist
	}
	return c.call
}

func (c *Client) ask(ctx context.Context, r *request) (events.Message, error) {
	if c.local && r.env != nil {
		sub, err := c.attend(r, func(*nats.Msg) {})
		if err != nil {
			return events.Message{}, err
		}
		defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	}
	msg, err := r.encode(c.host.Query(r.route), events.QueryTypePrefix)
	if err != nil {
		return events.Message{}, err
	}
	// A service in a process of its own may still be starting.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		reply, err := c.conn.RequestMsgWithContext(ctx, msg)
		if err == nil {
			return events.DecodeAnswer(reply.Data)
		} else if !errors.Is(err, nats.ErrNoResponders) {
			return events.Message{}, fmt.Errorf("ask the %s service: %w", r.route.Service, err)
		} else if time.Since(start) > max(c.patience, 5*time.Second) {
			return events.Message{}, events.Errorf(events.CodeDaemon, "the %s service is not running", r.route.Service).
				WithRemedy("start it with `oats daemon run --only %s`, or run `oats daemon stop` and try again", r.route.Service)
		}
	}
}

func decodeError(m events.Message) error {
	failure, err := events.Data[events.Error](m)
	if err != nil {
		return err
	}
	return &failure
}

// decodeResult does without encoding/json, which would be most of the cost of a large roster.
func decodeResult[Res any](raw json.RawMessage, err error) (Res, error) {
	var res Res
	if len(raw) > 0 {
		err = cmp.Or(err, quickjson.Unmarshal(raw, &res))
	}
	return res, err
}
