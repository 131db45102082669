package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// Call is one command or query while it is being handled.
type Call struct {
	ID string

	service *Service
	name    string
	message events.Message
	digest  string
	started time.Time
	// recovered is set when a journal brought it back, and fromBefore whenever
	// it is older than this service, so that its caller may be reconnecting.
	recovered, fromBefore bool
	stepAside             func()
	about                 events.Ref
	replayAs              json.RawMessage
	keepResult            bool
	onSettled             []func()
	journal               journal
	offered               environ.Env
	asked                 sync.Once

	mu    sync.Mutex
	steps []events.Step
}

func (s *Service) newCall(name string, m events.Message) *Call {
	return &Call{ID: m.ID(), service: s, name: name, message: m, started: time.Now().UTC(), stepAside: func() {}}
}

// About names the instance that the receipt is about.
func (c *Call) About(ref events.Ref) { c.about = ref }

// ReplayAs has a failed receipt keep this request in place of the one that
// came, so that a replay means what this run meant.
func (c *Call) ReplayAs(req any) { c.replayAs, _ = json.Marshal(req) }

// KeepResult has the receipt hold the handler's result even if the command
// fails. Unlike an error's details, that is not in the event of the failure.
func (c *Call) KeepResult() { c.keepResult = true }

// Started returns when the command was first taken up.
func (c *Call) Started() time.Time { return c.started }

// Digest identifies the command's request, whatever its id.
func (c *Call) Digest() string { return c.digest }

// Step runs one named part of a command. The caller sees it begin, and the
// receipt records how it went. Steps may run side by side.
func (c *Call) Step(name string, run func() error) error {
	c.boundary("before " + name)
	if subject, ok := c.caller(events.CallerStep); ok {
		_ = c.service.Client.Conn().Publish(subject, []byte(name)) // Progress is a courtesy.
	}
	start := time.Now()
	err := run()
	step := events.Step{Name: name, Millis: float64(time.Since(start).Microseconds()) / 1000}
	if err != nil {
		step.Error = err.Error()
	}
	c.mu.Lock()
	c.steps = append(c.steps, step)
	c.mu.Unlock()
	c.boundary("after " + name)
	return err
}

func (c *Call) boundary(name string) {
	if c.service.AtBoundary != nil {
		c.service.AtBoundary(c.name, name)
	}
}

// StepAside gives up the command's slot and key. It must come before anything
// that may call back into oats or wait for another command.
func (c *Call) StepAside() { c.stepAside() }

// OnSettled has release called once the receipt is stored, before the caller hears of it.
func (c *Call) OnSettled(release func()) { c.onSettled = append(c.onSettled, release) }

// CallerEnv asks the waiting local caller for its environment. It is nil when
// there is no such caller.
func (c *Call) CallerEnv(ctx context.Context) environ.Env {
	c.asked.Do(func() {
		subject, ok := c.caller(events.CallerEnv)
		if lender := events.Extension(c.message, events.ExtLender); lender != "" {
			subject = c.service.Client.Host().Caller(lender, events.CallerEnv)
		} else if !ok {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		reply, err := c.service.Client.Conn().RequestWithContext(ctx, subject, nil)
		for errors.Is(err, nats.ErrNoResponders) && c.fromBefore && time.Since(c.service.started) < 2*time.Second {
			time.Sleep(5 * time.Millisecond)
			reply, err = c.service.Client.Conn().RequestWithContext(ctx, subject, nil)
		}
		if err == nil {
			_ = json.Unmarshal(reply.Data, &c.offered) // A bad answer is no answer.
		}
	})
	return c.offered
}

// Env returns the caller's environment or, without one, that of unattended
// work with the given PATH. With an error it is still usable.
func (c *Call) Env(ctx context.Context, path string) (environ.Env, error) {
	if env := c.CallerEnv(ctx); env != nil {
		return env, nil
	}
	if path == "" {
		access, _ := stored.Load[statedir.Access](c.service.Dir.Access()) // Without it, the daemon's own PATH serves.
		path = access.Path
	}
	return environ.Unattended(c.service.Dir.Env(), path)
}

// ForSubprocess prepares env for programs run on behalf of this command. It
// marks them, so that recovery can end those that a crash leaves running.
func (c *Call) ForSubprocess(env environ.Env) environ.Env {
	return env.Anonymous().With(map[string]string{environ.RunMark: c.mark(), statedir.Variable: string(c.service.Dir)})
}

func (c *Call) mark() string { return events.Key(string(c.service.Dir) + "\x00" + c.ID) }

// Emit publishes a fact that this command caused. A command emits one fact of
// each type about an instance, even if it is run again after a crash.
func (c *Call) Emit(ctx context.Context, fact events.Fact) error {
	id := events.Key(c.ID + "\x00" + fact.Type() + "\x00" + fact.About().Home)
	return c.service.Emit(ctx, Emission{ID: id, Cause: c.ID, Fact: fact, MayRepeat: c.fromBefore})
}

func (c *Call) caller(topic string) (string, bool) {
	nonce := events.Extension(c.message, events.ExtCaller)
	return c.service.Client.Host().Caller(nonce, topic), nonce != ""
}

func (c *Call) tell(messageType string, data any) {
	if subject, ok := c.caller(events.CallerReceipt); ok {
		c.service.tell(subject, messageType, data)
	}
}

// execute runs a job and writes up its receipt.
func (c *Call) execute(ctx context.Context, j job) events.Receipt {
	result, err := func() (raw json.RawMessage, err error) {
		defer c.service.contain(&err)
		res, err := j.run(ctx, c)
		if err != nil && !c.keepResult {
			return nil, err
		}
		raw, unencodable := json.Marshal(res)
		return raw, cmp.Or(err, unencodable)
	}()
	receipt := events.Receipt{
		ID: c.ID, Service: c.service.Name, Command: c.name, Status: events.Succeeded, Instance: c.about.Instance,
		Result: result, Error: events.Classify(err, events.CodeInternal), Steps: c.steps, Digest: c.digest,
		CauseID:   events.Extension(c.message, events.ExtCause),
		ReplayOf:  events.Extension(c.message, events.ExtReplayOf),
		RequestID: events.Extension(c.message, events.ExtRequestID),
		Recovered: c.recovered, StartedAt: c.started, FinishedAt: time.Now().UTC(),
	}
	if err != nil {
		receipt.Status, receipt.Request = events.Failed, j.request
		if c.replayAs != nil {
			receipt.Request = c.replayAs
		}
	}
	if errors.Is(err, events.CodeUnconfirmed) {
		receipt.Status = events.Unconfirmed
	}
	return receipt
}

func (c *Call) settle() {
	if err := c.journal.remove(); err != nil {
		c.service.Log.Error("cannot remove a journal", zap.String("id", c.ID), zap.Error(err))
	}
	for _, release := range slices.Backward(c.onSettled) {
		release()
	}
}
