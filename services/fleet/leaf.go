package fleet

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/hub"
	"oats.example/oats/pkg/events"
)

// leaf is a leaf node of the hub, and our connection to it. The hub tells it
// of every subscription, so it knows who is there without asking.
type leaf struct {
	hub.Invitation
	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream
	// complaint is the server's last, and refusal is set if that was about the credential.
	complaint atomic.Pointer[string]
	refusal   atomic.Bool
	failures  atomic.Int64
}

// dial starts a leaf, which goes on trying the hub by itself. It calls complained each time that fails.
func dial(i hub.Invitation, id events.Host, complained func()) (*leaf, error) {
	l := &leaf{Invitation: i}
	options, err := i.LeafOptions(id)
	if err == nil {
		l.server, err = server.NewServer(options)
	}
	if err != nil {
		return nil, err
	}
	l.server.SetLogger(&hub.Log{Complain: func(text string) {
		l.complaint.Store(&text)
		l.refusal.Store(strings.Contains(text, "Authorization Violation") || strings.Contains(text, "Authentication Revoked"))
		l.failures.Add(1)
		complained()
	}}, false, false)
	l.server.Start()
	l.conn, err = nats.Connect("", nats.InProcessServer(l.server), nats.CustomInboxPrefix(hub.Notice(i.Name, "inbox")), nats.Timeout(time.Minute),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		l.js, err = jetstream.NewWithDomain(l.conn, hub.Domain)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *leaf) close() {
	if l.conn != nil {
		l.conn.Close()
	}
	l.server.Shutdown()
	l.server.WaitForShutdown()
}

func (l *leaf) heard(subject string) bool {
	return l != nil && l.server.Running() && l.server.GlobalAccount().SubscriptionInterest(subject)
}

func (l *leaf) connected() bool { return l.heard(hub.API + "STREAM.NAMES") }

// triedAll reports whether each of the hub's addresses has failed.
func (l *leaf) triedAll() bool { return l.failures.Load() >= int64(len(l.Addresses)) }

func (l *leaf) reaches(host string) bool {
	return l.connected() && l.heard(hub.Subject(l.Name, host, topicCall+".any"))
}

// connection is another number for each link to the hub, and 0 without one.
func (l *leaf) connection() uint64 {
	if !l.connected() {
		return 0
	}
	links, err := l.server.Leafz(nil)
	if err != nil || len(links.Leafs) == 0 {
		return 0
	}
	return links.Leafs[0].ID
}

// problem says why the hub is out of reach, or is nil.
func (l *leaf) problem() *events.Error {
	if l == nil {
		return events.Errorf(events.CodeHub, "the link to the hub has not started").WithRemedy("try again; `oats logs` says if it cannot")
	} else if l.connected() {
		return nil
	} else if l.refusal.Load() {
		return events.Errorf(events.CodeCredential, "the hub refuses the credential of %s; it was revoked or replaced", l.Name).
			WithRemedy("join with a new invitation, or run `oats host leave`")
	}
	why := *cmp.Or(l.complaint.Load(), new("it does not answer"))
	if strings.Contains(why, "x509: ") {
		_, reason, _ := strings.Cut(why, "x509: ")
		reason, _, _ = strings.Cut(reason, " (")
		return events.Errorf(events.CodeHub, "what answers at %s is not the hub of the invitation: %s", strings.Join(l.Addresses, ", "), reason).
			WithRemedy("check the address and this machine's clock; a hub that was set up anew needs new invitations")
	} else if at := strings.LastIndex(why, ": "); at >= 0 {
		why = why[at+2:]
	}
	return events.Errorf(events.CodeHub, "the hub at %s is out of reach (%s)", strings.Join(l.Addresses, ", "), why).WithRemedy("see that it runs, and that its port is open")
}

// vet tries an invitation, and sees that no other machine is using it.
func vet(ctx context.Context, i hub.Invitation, id events.Host) error {
	l, err := dial(i, "joining-"+id, func() {})
	if err != nil {
		return events.Errorf(events.CodeCredential, "the invitation cannot be used: %v", err).WithRemedy("make another with `oats hub invite %s --replace`", i.Name)
	}
	defer l.close()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		user, err := l.presence(ctx, i.Name)
		switch late := time.Since(start) > 20*time.Second; {
		case err == nil && user.ID != "" && user.ID != id && !user.Left:
			return events.Errorf(events.CodeCredential, "another machine (%s) has joined with this invitation", user.ID).
				WithRemedy("each needs its own; to move the name here, make one with `oats hub invite %s --replace`", i.Name)
		case err == nil:
			return nil
		case !l.connected() && (late || l.triedAll() || l.refusal.Load()):
			return cmp.Or(l.problem(), events.Classify(err, events.CodeHub))
		case late:
			return hubError(err)
		}
	}
}

func hubError(err error) error {
	if _, coded := errors.AsType[*events.Error](err); err == nil || coded {
		return err
	}
	return events.Errorf(events.CodeHub, "the hub's store does not answer: %v", err).WithRemedy("see that most of its nodes run, and try again")
}
