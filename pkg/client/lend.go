package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"oats.example/oats/pkg/events"
)

// Loan offers an environment to the requests of the client at the other end of a [Tunnel].
type Loan struct {
	client *Client

	mu sync.Mutex
	// borrowers are the ids of that client's latest commands.
	borrowers []string
}

const keptBorrowers = 64

// Lend answers for the lender until c is closed.
func (c *Client) Lend(lender string, env func() []string) (*Loan, error) {
	l := &Loan{client: c}
	_, envErr := c.conn.Subscribe(c.host.Caller(lender, events.CallerEnv), func(m *nats.Msg) {
		values, _ := json.Marshal(env()) // Strings always encode.
		_ = m.Respond(values)            // The handler does without it, or asks again.
	})
	_, commandsErr := c.conn.Subscribe(c.host.Command("*", "*"), func(m *nats.Msg) {
		if !bytes.Contains(m.Data, []byte(lender)) {
			return
		}
		command, _ := events.Decode(m.Data) // Even a bad one has its id.
		l.mu.Lock()
		defer l.mu.Unlock()
		l.borrowers = append(l.borrowers[max(0, len(l.borrowers)-keptBorrowers):], command.ID())
	})
	return l, errors.Join(envErr, commandsErr, c.conn.Flush())
}

// Outlast returns once the borrower's commands have their receipts. One that
// waits for its turn when its caller is cut off still needs the environment.
func (l *Loan) Outlast(ctx context.Context) {
	noted := make(chan struct{})
	if conn := l.client.conn; conn.Flush() != nil || conn.Barrier(func() { close(noted) }) != nil {
		return
	}
	<-noted
	l.mu.Lock()
	ids := l.borrowers
	l.mu.Unlock()
	for len(ids) > 0 && l.client.conn.IsConnected() {
		if _, err := l.client.Receipt(ctx, ids[0]); errors.Is(err, events.CodeReceiptUnknown) {
			time.Sleep(100 * time.Millisecond)
		} else {
			ids = ids[1:]
		}
	}
}
