package client

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// Do publishes a command and waits for its result. If the daemon dies
// meanwhile, Do starts another and still gets the one receipt. Cancelling ctx
// stops the waiting, not the command. With an error, the result is empty
// unless the receipt has one.
func Do[Req, Res any](ctx context.Context, c *Client, command events.Command[Req, Res], req Req, options ...Option) (Res, error) {
	receipt, err := c.Submit(ctx, events.Route(command), req, options...)
	if err == nil {
		err = receipt.Err()
	}
	return decodeResult[Res](receipt.Result, err)
}

// Submit is [Do] for any command. It returns the receipt, whatever its status.
func (c *Client) Submit(ctx context.Context, route events.Route, req any, options ...Option) (events.Receipt, error) {
	r, err := c.newRequest(route, req, options)
	if err != nil {
		return events.Receipt{}, err
	} else if c.via != nil {
		return c.submitToPeer(ctx, r, false)
	}
	var receipt events.Receipt
	// Publishing again after a lost connection is safe: the id is the same.
	err = c.call(ctx, func(ctx context.Context) (err error) {
		receipt, err = c.await(ctx, r)
		return err
	})
	return receipt, err
}

// Send publishes a command and returns once it is stored.
func (c *Client) Send(ctx context.Context, route events.Route, req any, options ...Option) error {
	r, err := c.newRequest(route, req, options)
	if err != nil {
		return err
	} else if c.via != nil {
		_, err = c.submitToPeer(ctx, r, true)
		return err
	}
	return c.call(ctx, func(ctx context.Context) error { return c.publish(ctx, r) })
}

func (c *Client) publish(ctx context.Context, r *request) error {
	msg, err := r.encode(c.host.Command(r.route.Service, r.route.Name), events.CommandTypePrefix)
	if err != nil {
		return err
	}
	if _, err := c.js.PublishMsg(ctx, msg); err != nil {
		return events.Errorf(events.CodeDaemon, "the bus did not store the %s command: %v", r.route.Name, err).
			WithRemedy("see that the disk of $OATS_HOME_DIR has room, then try again")
	}
	return nil
}

func (c *Client) await(ctx context.Context, r *request) (events.Receipt, error) {
	answers := make(chan *nats.Msg, 1)
	deliver := func(m *nats.Msg) {
		select {
		case answers <- m:
		default:
		}
	}
	var sub *nats.Subscription
	var err error
	if c.local {
		sub, err = c.attend(r, deliver)
	} else {
		sub, err = c.conn.Subscribe(events.Live(c.host.Receipt(r.id, "")), deliver)
	}
	if err != nil {
		return events.Receipt{}, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only with the connection.
	// Only a local caller is told of a receipt that was stored earlier.
	if !c.local {
		if receipt, err := c.Receipt(ctx, r.id); !errors.Is(err, events.CodeReceiptUnknown) {
			return r.own(receipt, err)
		}
	}
	if err := c.publish(ctx, r); err != nil {
		return events.Receipt{}, err
	}
	select {
	case <-ctx.Done():
		return events.Receipt{}, context.Cause(ctx)
	case m := <-answers:
		receipt, err := decodeReceipt(m.Data)
		if c.local {
			return receipt, err
		}
		return r.own(receipt, err)
	}
}

// own refuses a receipt that answers another request with the same id.
func (r *request) own(receipt events.Receipt, err error) (events.Receipt, error) {
	if err == nil && receipt.Digest != events.Digest(r.route.Service, r.route.Name, r.payload) {
		return events.Receipt{}, receipt.Reused()
	}
	return receipt, err
}

func decodeReceipt(raw []byte) (events.Receipt, error) {
	m, err := events.Decode(raw)
	if err != nil {
		return events.Receipt{}, err
	}
	if m.Type() == events.TypeError {
		return events.Receipt{}, decodeError(m)
	}
	return events.Data[events.Receipt](m)
}
