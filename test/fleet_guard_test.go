package test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

type hubKeys struct {
	Fleet     struct{ Seed string }
	Authority struct{ Cert string }
	Admin     string
}

func (f fleet) dialAdmin(options ...nats.Option) (*nats.Conn, error) {
	keys, err := stored.Load[hubKeys](filepath.Join(f.State, "hub", "hub.json"))
	f.check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(keys.Authority.Cert))
	conn, err := nats.Connect("tls://"+keys.Admin, append(options, nats.Timeout(patience), nats.Secure(&tls.Config{RootCAs: roots, ServerName: "oats-hub"}))...)
	if err == nil {
		f.t.Cleanup(conn.Close)
	}
	return conn, err
}

// owner connects with the hub's own keys, and so may do anything there.
func (f fleet) owner() *nats.Conn {
	keys, err := stored.Load[hubKeys](filepath.Join(f.State, "hub", "hub.json"))
	f.check(err)
	account, err := nkeys.FromSeed([]byte(keys.Fleet.Seed))
	f.check(err)
	user, _ := nkeys.CreateUser()
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	signed, err := jwt.NewUserClaims(public).Encode(account)
	f.check(err)
	conn, err := f.dialAdmin(nats.UserJWTAndSeed(signed, string(seed)))
	f.check(err)
	return conn
}

// tap returns a function that gives all that has passed the hub so far.
func (f fleet) tap() func() []*nats.Msg {
	conn, heard := f.owner(), make(chan *nats.Msg, 100_000)
	_, err := conn.ChanSubscribe(">", heard)
	f.check(errors.Join(err, conn.Flush()))
	var all []*nats.Msg
	return func() []*nats.Msg {
		for f.check(conn.Flush()); len(heard) > 0; {
			all = append(all, <-heard)
		}
		return all
	}
}

// bareLeaf is a stock leaf node with a credential, and none of the daemon's manners.
func (f fleet) bareLeaf(i hub.Invitation, change func(*server.RemoteLeafOpts)) (conn *nats.Conn, refusals *lockedBuffer, linked func() bool) {
	options, err := i.LeafOptions("bare")
	f.check(err)
	change(options.LeafNode.Remotes[0])
	leaf, err := server.NewServer(options)
	f.check(err)
	refusals = &lockedBuffer{}
	leaf.SetLogger(&hub.Log{Complain: func(text string) { _, _ = refusals.Write([]byte(text)) }}, false, false)
	leaf.Start()
	f.t.Cleanup(leaf.Shutdown)
	conn, err = nats.Connect("", nats.InProcessServer(leaf), nats.Timeout(patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	f.check(err)
	f.t.Cleanup(conn.Close)
	return conn, refusals, func() bool { return leaf.GlobalAccount().SubscriptionInterest(hub.API + "STREAM.NAMES") }
}

func (f fleet) letsNoStrangerIn() {
	f.t.Helper()
	i, err := f.Invite("stranger")
	f.check(err)
	_, refusals, linked := f.bareLeaf(i, func(remote *server.RemoteLeafOpts) { remote.SignatureCB = nil })
	if f.shows(refusals.String, "Authorization Violation"); linked() {
		f.t.Error("a leaf with no credential is linked")
	}
	for _, options := range [][]nats.Option{nil, {nats.UserJWTAndSeed(i.JWT, i.Seed)}} {
		if _, err := f.dialAdmin(options...); !errors.Is(err, nats.ErrAuthorization) {
			f.t.Errorf("the client port answered %v", err)
		}
	}
}

func TestNothingPrivateReachesTheHub(t *testing.T) {
	f := newFleet(t)
	heard := f.tap()
	a, b := f.host("a"), f.host("b", "--accept-commands")
	a.Env, b.Env = append(a.Env, "ANTHROPIC_API_KEY=dummy-secret"), append(b.Env, "ANTHROPIC_API_KEY=dummy-secret")
	a.sees(b, true)
	a.spawn("--purpose", "here")
	a.spawn("--purpose", "there", "--host", "b")
	a.oats("receipts", "--host", "b")
	b.untilSays("spawned", "events", "--all", "--instance", "dev-here")
	if _, err := client.Ask(t.Context(), a.client().On("b"), events.SessionEnv, events.Ref{}); !errors.Is(err, events.CodeHostRefused) {
		t.Errorf("a private call ended with %v", err)
	}
	calls := 0
	for _, m := range heard() {
		if strings.Contains(m.Subject, ".call.") {
			calls++
		}
		if strings.HasPrefix(m.Subject, "oats.") || strings.Contains(m.Subject, ".OATS_") || strings.Contains(string(m.Data), "dummy-secret") {
			t.Errorf("the hub saw %s: %.200s", m.Subject, m.Data)
		}
	}
	if calls == 0 {
		t.Error("the tap heard no call")
	}
	// Not even the hub's owner finds anyone on those subjects.
	owner := f.owner()
	for _, subject := range []string{"$JS.API.STREAM.INFO." + events.EventStream, b.client().Host().Query(events.Route(events.SessionEnv))} {
		if reply, err := owner.Request(subject, nil, patience/60); err == nil && !strings.Contains(string(reply.Data), "stream not found") {
			t.Errorf("%s answered %s", subject, reply.Data)
		}
	}
}

func TestAHostThatAcceptsNoCommandsRunsNothing(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b")
	b.answering()
	a.sees(b, true)
	before := b.oats("receipts", "--json")
	for _, args := range [][]string{
		{"spawn", "dev"}, {"retire", "dev-1"}, {"send", "dev-1", "Hello"}, {"session", "input", "dev-1", "--text", "x"}, {"logs", "dev-1"}, {"diff", "dev-1"},
		{"session", "upload", "dev-1", "--file", filepath.Join(a.Dir, "invitation")}, {"operation", "run", "messaging:roster"}, {"doctor"}, {"receipts"}, {"spawn", "dev", "--queue"},
		{"mail", "inbox"}, {"mail", "--help"}, {"tasks", "add", "x", "--queue"}, {"host", "list"},
	} {
		a.refusal(events.CodeHostRefused, append(args, "--host", "b")...)
	}
	a.refusal(events.CodeHostRefused, "mail", "send", "dev-1@b", "Hello")
	target := events.SessionTarget{Target: events.Target{Place: events.Place{Dir: b.repo}, Instance: "dev-1"}}
	if _, err := a.client().On("b").NewView(target, events.Viewer{Name: "ann", Mode: events.ViewTake}).Run(t.Context(), &recorder{}); !errors.Is(err, events.CodeHostRefused) {
		t.Errorf("a view ended with %v", err)
	}
	a.contains(a.oats("status", "--host", "b"), "dev-1")
	a.refusal(events.CodeHostRefused, "status", "--host", "b", "--dir", b.Home)

	// The host says no itself, even to what the hub has let through.
	request, _ := json.Marshal(events.SpawnRequest{Place: target.Place, Soul: "dev"})
	parcel, _ := json.Marshal(map[string]any{"to": "b", "command": events.PeerCommand{ID: "planted", Service: events.Lifecycle, Command: "spawn", Request: request}})
	_, err := f.owner().RequestMsg(&nats.Msg{Subject: hub.Subject("b", "b", hub.TopicQueue), Data: parcel, Header: nats.Header{hub.Mark: {"1"}}}, patience)
	f.check(err)
	b.untilSays("accepts no commands", "events", "--type", events.TypeUndelivered)
	if after := b.oats("receipts", "--json"); after != before {
		t.Errorf("b has run something:\n%s", after)
	}

	b.oats("host", "join", "--accept-commands")
	a.untilSays("ready", "logs", "dev-1", "--host", "b")
	// Nor does it serve a name that is not in the fleet, such as one that was revoked.
	owner, query := f.owner(), `{"specversion": "1.0", "id": "1", "source": "test", "type": "oats.query.overview"}`
	replies, err := owner.SubscribeSync(hub.Subject("b", "gone", ">"))
	f.check(errors.Join(err, owner.PublishMsg(&nats.Msg{Subject: hub.Subject("gone", "b", "call.query.lifecycle.overview"), Data: []byte(query), Header: nats.Header{hub.Mark: {"1"}}})))
	for reply := (&nats.Msg{}); len(reply.Data) == 0; {
		reply, err = replies.NextMsg(patience)
		if f.check(err); len(reply.Data) > 0 {
			f.contains(string(reply.Data), "no longer in the fleet")
		}
	}
	viewer := a.attach("ann", 80, 24, "dev-1", "--host", "b")
	b.oats("host", "join", "--accept-commands=false")
	viewer.press("too late\r")
	a.ends(viewer, 1, string(events.CodeHostRefused))
	b.heard("")
}

func TestNoHostSpeaksOrListensAsAnother(t *testing.T) {
	f := newFleet(t)
	a, b := f.host("a"), f.host("b", "--accept-commands")
	i, err := f.Invite("c")
	f.check(err)
	heard := f.tap()
	conn, _, linked := f.bareLeaf(i, func(*server.RemoteLeafOpts) {})
	f.until("the leaf is linked", linked) // After the subscriptions, it would seem so at once.
	overheard := make(chan *nats.Msg, 1000)
	for _, subject := range []string{">", "fleet.>", hub.Subject("*", "b", ">"), hub.Subject("a", "b", "call.query.lifecycle.overview"), hub.Notice("b", ">")} {
		_, err := conn.ChanSubscribe(subject, overheard)
		f.check(err)
	}
	a.sees(b, true)
	subjects := []string{
		hub.Subject("a", "b", "call.query.lifecycle.overview"), hub.Subject("a", "b", hub.TopicQueue), hub.Subject("a", hub.Everyone, hub.TopicEvents), hub.Notice(hub.Everyone, "seen.a"),
		hub.API + "STREAM.MSG.GET." + hub.QueuePrefix + "b", hub.API + "STREAM.DELETE." + hub.EventStream, hub.API + "CONSUMER.CREATE." + hub.EventStream, hub.Subject("c", "b", "last"),
	}
	var passed []string
	// A leaf drops a message for which it has yet to learn of a listener.
	f.until("its own message has passed", func() bool {
		for _, subject := range subjects {
			f.check(conn.PublishMsg(&nats.Msg{Subject: subject, Data: []byte("from c"), Header: nats.Header{hub.Mark: {"1"}}}))
		}
		passed = nil
		for _, m := range heard() {
			if string(m.Data) == "from c" {
				passed = append(passed, m.Subject)
			}
		}
		return slices.Contains(passed, "fleet.c.b.last")
	})
	if len(slices.Compact(passed)) != 1 {
		t.Errorf("the hub passed %v", passed)
	}
	a.oats("status", "--host", "b")
	own := make(chan *nats.Msg, 1)
	_, err = conn.ChanSubscribe(hub.Notice("c", "last"), own)
	f.check(err)
	owner := f.owner()
	f.until("it has heard what came after that call", func() bool { return owner.Publish(hub.Notice("c", "last"), nil) == nil && len(own) > 0 })
	for len(overheard) > 0 {
		if m := <-overheard; len(m.Data) > 0 && string(m.Data) != "from c" && !strings.HasPrefix(m.Subject, hub.Notice(hub.Everyone, "")) {
			t.Errorf("c overheard %s", m.Subject)
		}
	}
	f.letsNoStrangerIn()
}

func TestAnInvitationServesOneMachineUntilItIsReplaced(t *testing.T) {
	f := newFleet(t)
	a, other := f.host("a"), f.machine()
	other.refusal(events.CodeCredential, "host", "join", filepath.Join(a.Dir, "invitation"))
	other.write("half", a.Text()[:500])
	other.refusal(events.CodeCredential, "host", "join", filepath.Join(other.Dir, "half"))
	if e := other.refusal(events.CodeBadArgs, "host", "join", a.Text()); strings.Contains(e.Explain(), a.Text()[30:]) {
		t.Error("the error repeats the secret")
	}
	f.refusal(events.CodeBadArgs, "hub", "invite", "a")
	f.refusal(events.CodeBadArgs, "hub", "invite", "a.*")
	f.refusal(events.CodeUnknownHost, "hub", "revoke", "b")
	f.refusal(events.CodeHub, "hub", "run")
	other.refusal(events.CodeHub, "hub", "invite", "b")

	// A hub with other keys is not this one.
	elsewhere, err := f.machine().RunHub()
	f.check(err)
	astray := a.Invitation
	astray.Addresses = []string{elsewhere.Nodes[0].Address}
	if err := other.Join(astray); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("joining the wrong hub ended with %v", err)
	}

	fresh, err := f.Invite("a", "--replace")
	f.check(err)
	a.untilSays(string(events.CodeCredential), "host", "list", "--json")
	other.write("folded", "\uFEFF"+fresh.Text()[:70]+"\r\n"+fresh.Text()[70:]+"\r\n")
	other.oats("host", "join", filepath.Join(other.Dir, "folded"))
}
