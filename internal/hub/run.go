package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// RunOptions describe the embedded hub. What is empty stays as it was the last time.
type RunOptions struct {
	Listen string
	// Addresses are what invitations name.
	Addresses []string
	// Ready is called once hosts can connect, and Complain with each of the server's warnings.
	Ready    func(listen string, addresses []string)
	Complain func(string)
}

// Run serves as a hub of one node until ctx ends. Its first run sets it up.
func (d Dir) Run(ctx context.Context, o RunOptions) error {
	lock := flock.New(d.join("run.lock"))
	defer lock.Close()
	log := &Log{Complain: o.Complain}
	var node *server.Server
	defer func() {
		if node != nil {
			node.Shutdown()
			node.WaitForShutdown()
		}
	}()
	if err := d.edit(true, func(s *setup) error {
		if locked, err := lock.TryLock(); err != nil || !locked {
			return cmp.Or(err, error(events.Errorf(events.CodeHub, "the hub is running already, on %s", s.Listen).WithRemedy("invite a host with `oats hub invite NAME`")))
		} else if err := s.choose(o); err != nil {
			return err
		}
		options, err := d.options(s)
		if err == nil {
			node, err = server.NewServer(options)
		}
		if err != nil {
			return err
		}
		node.SetLogger(log, false, false)
		if node.Start(); log.Fatal() != "" || !node.ReadyForConnections(time.Minute) {
			return events.Errorf(events.CodeHub, "the hub cannot start: %s", log.Fatal()).WithRemedy("choose another address with --listen, or see that %s has room", d)
		}
		s.Admin = node.Addr().String()
		if err := s.administer(ctx, func() error { return d.save(s) }, nil); err != nil {
			return err
		}
		o.Ready(s.Listen, s.Addresses)
		return nil
	}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (s *setup) choose(o RunOptions) (err error) {
	if s.Listen == "" && len(s.Addresses) > 0 {
		return events.Errorf(events.CodeHub, "the hub here is the cluster at %s", strings.Join(s.Addresses, ", ")).
			WithRemedy("give an embedded hub a state directory of its own, with %s", statedir.Variable)
	}
	before := s.Listen
	if s.Listen = cmp.Or(o.Listen, before, ":"+DefaultPort); s.Listen[0] == ':' {
		s.Listen = "0.0.0.0" + s.Listen
	}
	if s.Listen, err = withPort(s.Listen, DefaultPort); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(s.Listen) // It was just checked.
	if len(o.Addresses) == 0 && s.Listen == before {
		return nil
	} else if len(o.Addresses) == 0 {
		if net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname() // Without one the address is refused.
		}
		o.Addresses = []string{host}
	}
	s.Addresses, err = withPorts(o.Addresses, port)
	return err
}

// options are those of deploy/hub/nats-server.conf, without the cluster.
func (d Dir) options(s *setup) (*server.Options, error) {
	node, err := s.Authority.forNodes(nil)
	pair, pairErr := node.pair()
	operator, operatorErr := jwt.DecodeOperatorClaims(s.Operator.JWT)
	accounts, accountsErr := server.NewDirAccResolver(d.join("accounts"), 0, time.Hour, server.NoDelete)
	if err := errors.Join(err, pairErr, operatorErr, accountsErr); err != nil {
		return nil, err
	}
	secure := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}
	host, port, _ := net.SplitHostPort(s.Listen)
	number, _ := strconv.Atoi(port)
	return &server.Options{
		ServerName: serverName, NoSigs: true, Host: "127.0.0.1", Port: server.RANDOM_PORT, TLSConfig: secure, TLSTimeout: handshake.Seconds(), AuthTimeout: handshake.Seconds(),
		MaxPayload: MaxMessage, MaxPending: 4 * MaxMessage, PingInterval: PingInterval, MaxPingsOut: MaxPings,
		JetStream: true, JetStreamDomain: Domain, StoreDir: d.join("store"), SyncAlways: true, JetStreamMaxStore: 1 << 40, JetStreamMaxMemory: 1 << 30,
		TrustedOperators: []*jwt.OperatorClaims{operator}, SystemAccount: s.System.Public, AccountResolver: accounts,
		LeafNode: server.LeafNodeOpts{Host: host, Port: number, NoAdvertise: true, TLSConfig: secure, TLSTimeout: handshake.Seconds(), AuthTimeout: handshake.Seconds()},
	}, errors.Join(accounts.Store(s.System.Public, s.System.JWT), accounts.Store(s.Fleet.Public, s.Fleet.JWT))
}

// Log passes on the complaints of a hub or leaf, and drops the rest of what it logs.
type Log struct {
	Complain func(string)
	fatal    atomic.Pointer[string]
}

// Fatal returns the complaint that kept the server from starting, or "".
func (l *Log) Fatal() string { return *cmp.Or(l.fatal.Load(), new("")) }

// Noticef does nothing.
func (*Log) Noticef(string, ...any) {}

// Debugf does nothing.
func (*Log) Debugf(string, ...any) {}

// Tracef does nothing.
func (*Log) Tracef(string, ...any) {}

// Warnf does nothing: the server warns of [MaxMessage] at every start, and of each link that ends.
func (*Log) Warnf(string, ...any) {}

// Errorf complains.
func (l *Log) Errorf(format string, args ...any) { l.Complain(fmt.Sprintf(format, args...)) }

// Fatalf keeps the complaint for [Log.Fatal].
func (l *Log) Fatalf(format string, args ...any) { l.fatal.Store(new(fmt.Sprintf(format, args...))) }
