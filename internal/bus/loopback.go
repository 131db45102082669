package bus

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"

	"oats.example/oats/internal/statedir"
	"oats.example/oats/pkg/events"
)

// IssueURL opens the loopback listener and returns a URL for a role. Port and
// password stay the same from then on. Work that is asked for through the URL
// will use path as its PATH.
func (b *Bus) IssueURL(role, path string) (events.BusURL, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.access.get()
	if b.loopback == nil && b.listenLoopback(next.Port) != nil {
		if err := b.listenLoopback(0); err != nil {
			return events.BusURL{}, err
		}
	}
	address := b.loopback.Addr().(*net.TCPAddr) //nolint:forcetypeassert // It listens on TCP.
	next.Port = address.Port
	if next.Passwords[role] == "" {
		next.Passwords[role] = rand.Text()
	}
	if role == statedir.Operator && path != "" {
		next.Path = path
	}
	issued := url.URL{Scheme: "nats", User: url.UserPassword(role, next.Passwords[role]), Host: address.String()}
	return events.BusURL{URL: issued.String(), Host: next.Host, Role: role}, b.access.set(next)
}

// KeepPath records the PATH for work that comes from outside with no environment.
func (b *Bus) KeepPath(path string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.access.get()
	next.Path = path
	return b.access.set(next)
}

// RevokeURLs closes the loopback listener and its connections, and forgets their passwords.
func (b *Bus) RevokeURLs() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.access.get()
	err := b.access.set(statedir.Access{Host: now.Host, Path: now.Path, Passwords: map[string]string{statedir.Local: now.Passwords[statedir.Local]}})
	if err == nil {
		b.closeLoopback()
	}
	return err
}

func (b *Bus) listenLoopback(port int) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return fmt.Errorf("open the loopback listener: %w", err)
	}
	b.loopback = listener
	go b.accept(listener, true)
	return nil
}

// closeLoopback ignores errors: they can only say that something is closed already.
func (b *Bus) closeLoopback() {
	if b.loopback != nil {
		_ = b.loopback.Close()
		b.loopback = nil
	}
	for conn := range b.remote {
		_ = conn.Close()
	}
}

func (b *Bus) trackRemote(conn net.Conn) (untrack func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remote[conn] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.remote, conn)
	}
}
