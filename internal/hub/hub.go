package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// The usual port for hosts, and where a stock server takes its administrator.
const (
	DefaultPort  = "7422"
	DefaultAdmin = "127.0.0.1:4222"
)

// Dir is the folder with a hub's keys.
type Dir string

// Find returns the hub's folder in this user's state directory.
func Find() (Dir, error) {
	state, err := statedir.Find("")
	return Dir(filepath.Join(string(state), "hub")), err
}

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Node holds the files that each node of a stock cluster needs.
func (d Dir) Node() string { return d.join("node") }

// Invitation is the usual place of a host's invitation.
func (d Dir) Invitation(host string) string { return d.join(host + ".invitation") }

// setup is all that is kept of a hub.
type setup struct {
	keys
	// Addresses are where hosts reach the nodes, and Admin where we reach one.
	Addresses []string `json:"addresses"`
	Admin     string   `json:"admin"`
	// Listen is set for the embedded hub.
	Listen string `json:"listen,omitempty"`
	// Hosts maps each name to its public key.
	Hosts map[string]string `json:"hosts"`
}

// edit lets one process at a time use the set-up, which it must save itself.
func (d Dir) edit(create bool, use func(*setup) error) error {
	if !create && !files.Exists(d.join("hub.json")) {
		return events.Errorf(events.CodeHub, "no hub is set up on this machine").WithRemedy("start one with `oats hub run`, or run this where the hub is")
	} else if err := errors.Join(statedir.Dir(filepath.Dir(string(d))).Create(), os.MkdirAll(string(d), 0o700)); err != nil {
		return err
	}
	lock := flock.New(d.join("edit.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	s, err := stored.Load[setup](d.join("hub.json"))
	if files.Missing(err) {
		s.Hosts = map[string]string{}
		s.keys, err = newKeys()
	}
	if err != nil {
		return err
	}
	return use(&s)
}

func (d Dir) save(s *setup) error { return stored.Save(d.join("hub.json"), s) }

// withPort checks an address, and completes it.
func withPort(address, port string) (string, error) {
	host, given, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	port = cmp.Or(given, port)
	name := strings.Trim(strings.ToLower(host), "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || !name && net.ParseIP(host) == nil {
		return "", events.Errorf(events.CodeBadArgs, "%q is not an address", address).WithRemedy("write HOST or HOST:PORT, as in hub.example.com:%s", DefaultPort)
	}
	return net.JoinHostPort(host, port), nil
}

func withPorts(addresses []string, port string) (all []string, err error) {
	all = make([]string, len(addresses))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = withPort(addresses[i], port)
	}
	return all, err
}

// Init sets up a hub of stock servers, one at each address, and writes the
// files of [Dir.Node]. A repeat keeps the keys, and so the hosts.
func (d Dir) Init(addresses []string, admin string) error {
	addresses, err := withPorts(addresses, DefaultPort)
	if err != nil {
		return err
	} else if admin, err = withPort(admin, "4222"); err != nil {
		return err
	}
	return d.edit(true, func(s *setup) error {
		if s.Listen != "" {
			return events.Errorf(events.CodeHub, "%s holds an embedded hub", d).WithRemedy("give the cluster a state directory of its own, with %s", statedir.Variable)
		}
		s.Addresses, s.Admin = addresses, admin
		node, err := s.Authority.forNodes(addresses)
		if err = errors.Join(err, d.save(s), os.MkdirAll(d.Node(), 0o700)); err != nil {
			return err
		}
		// The fleet's account is left out: a node would load it over a revocation of the same second.
		trust := fmt.Sprintf("operator: %q\nsystem_account: %q\nresolver_preload: {%[2]q: %q}\n", s.Operator.JWT, s.System.Public, s.System.JWT)
		for name, text := range map[string]string{"trust.conf": trust, "ca.pem": s.Authority.Cert, "cert.pem": node.Cert, "key.pem": node.Key} {
			err = errors.Join(err, files.Write(filepath.Join(d.Node(), name), []byte(text), 0o600))
		}
		return err
	})
}
