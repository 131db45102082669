package bus

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"maps"
	"os"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// access decides who may do what on the bus.
type access struct {
	file    string
	current atomic.Pointer[statedir.Access]
}

func loadAccess(dir statedir.Dir, log *zap.Logger) (*access, error) {
	a := &access{file: dir.Access()}
	saved, err := stored.Load[statedir.Access](a.file)
	switch {
	case err == nil && saved.Host != "":
		a.current.Store(&saved)
		return a, nil
	case errors.Is(err, events.CodeNewerFormat):
		return nil, err
	case !files.Missing(err):
		log.Error("choosing a new host id and new passwords", zap.Error(err))
	}
	return a, a.set(statedir.Access{Host: newHost(), Passwords: map[string]string{statedir.Local: rand.Text()}})
}

// newHost starts with the machine's name, for people, and ends at random, so
// that two state directories never share subjects.
func newHost() events.Host {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	if events.Token(name) != name {
		name = "host"
	}
	return events.Host(name[:min(len(name), 20)] + "-" + events.NewID()[:4])
}

func (a *access) get() statedir.Access {
	current := *a.current.Load()
	current.Passwords = maps.Clone(current.Passwords)
	return current
}

func (a *access) set(next statedir.Access) error {
	err := stored.Save(a.file, next)
	if err == nil {
		a.current.Store(&next)
	}
	return err
}

// Check admits a client and gives it the rights of its role.
func (a *access) Check(c server.ClientAuthentication) bool {
	role := c.GetOpts().Username
	password := a.current.Load().Passwords[role]
	if password == "" || subtle.ConstantTimeCompare([]byte(password), []byte(c.GetOpts().Password)) != 1 {
		return false
	}
	c.RegisterUser(&server.User{Username: role, Permissions: permissions(role)})
	return true
}

func permissions(role string) *server.Permissions {
	switch role {
	case statedir.Local:
		return nil
	case statedir.Operator:
		// Environments travel on the private subjects. Only the services may store facts.
		return &server.Permissions{
			Publish:   &server.SubjectPermission{Deny: []string{"oats.private.>", "oats.evt.>", "oats.live.>"}},
			Subscribe: &server.SubjectPermission{Deny: []string{"oats.private.>"}},
		}
	}
	// Any JetStream right would let an observer write, by naming a stream's subject as its inbox.
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Deny: []string{">"}},
		Subscribe: &server.SubjectPermission{Allow: []string{"oats.live.>"}},
	}
}
