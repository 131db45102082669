// Package statedir names what lies under $OATS_HOME_DIR.
package statedir

import (
	"fmt"
	"os"
	"path/filepath"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Variable names the environment variable that moves the directory.
const Variable = "OATS_HOME_DIR"

// Dir is the absolute path of a state directory.
type Dir string

// Find returns the directory at path, else $OATS_HOME_DIR, else ~/.oats.
func Find(path string) (Dir, error) {
	if path == "" {
		path = os.Getenv(Variable)
	}
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", events.Errorf(events.CodeDaemon, "there is no place for state: %v", err).WithRemedy("set HOME or %s", Variable)
		}
		path = filepath.Join(home, ".oats")
	}
	path, err := filepath.Abs(path)
	return Dir(files.Canonical(path)), err
}

// Create makes the directory and closes it to other users.
func (d Dir) Create() error {
	err := os.MkdirAll(string(d), 0o700)
	if err == nil {
		err = os.Chmod(string(d), 0o700)
	}
	if err != nil {
		return events.Errorf(events.CodeDaemon, "cannot use the state directory: %v", err).
			WithRemedy("point %s at a directory that you own", Variable)
	}
	return nil
}

func (d Dir) join(parts ...string) string {
	return filepath.Join(append([]string{string(d)}, parts...)...)
}

// Socket is where the daemon listens.
func (d Dir) Socket() string { return d.join("bus.sock") }

// Store holds the JetStream streams.
func (d Dir) Store() string { return d.join("store") }

// StoreMarks holds how far the store's streams are known to have got.
func (d Dir) StoreMarks() string { return d.join("store.json") }

// Reserve is disk space that is kept for when the disk is full.
func (d Dir) Reserve() string { return d.join("reserve") }

// SetAside is where a damaged store goes. A suffix of "*" matches them all.
func (d Dir) SetAside(suffix string) string { return d.join("store.damaged-" + suffix) }

// Access holds an [Access].
func (d Dir) Access() string { return d.join("bus.json") }

// Daemon holds a [Daemon].
func (d Dir) Daemon() string { return d.join("daemon.json") }

// Lock is the file that the one holder of a role locks.
func (d Dir) Lock(role string) string { return d.join(fmt.Sprintf("%s.lock", role)) }

// The roles of [Dir.Lock], besides the services' names.
const (
	BusRole   = "bus"
	StartRole = "start"
)

// Log is the daemon's log.
func (d Dir) Log() string { return d.join("daemon.log") }

// CrashLog receives the standard error of a daemon that a client started.
func (d Dir) CrashLog() string { return d.join("daemon.stderr") }

// Env is the user's own file of variables for unattended work.
func (d Dir) Env() string { return d.join("env") }

// Trust holds the approvals.
func (d Dir) Trust() string { return d.join("trust.json") }

// Assets holds unpacked instructions and skills, by digest.
func (d Dir) Assets() string { return d.join("assets") }

// Journal holds the commands that a service has in flight.
func (d Dir) Journal(service string) string { return d.join("journal", service) }

// Records holds our own copy of each instance's record.
func (d Dir) Records() string { return d.join("instances") }

// Commits holds how far each work tree's commits have been announced.
func (d Dir) Commits() string { return d.join("commits") }

// Sessions holds a directory for each session.
func (d Dir) Sessions() string { return d.join("sessions") }

// Recoveries holds saved work.
func (d Dir) Recoveries() string { return d.join("recoveries") }

// Scratch holds a service's temporary files. It empties it when it starts.
func (d Dir) Scratch(service string) string { return d.join("tmp", service) }

// Trash holds what is being deleted.
func (d Dir) Trash() string { return d.join("trash") }

// Access is what it takes to reach the bus. It outlives the daemon.
type Access struct {
	Host events.Host `json:"host"`
	// Passwords maps a role to its password.
	Passwords map[string]string `json:"passwords"`
	// Port is that of the loopback listener, once a URL has been issued.
	Port int `json:"port,omitempty"`
	// Path is the PATH of whoever had it issued.
	Path string `json:"path,omitempty"`
}

// The roles on the bus, which are also the user names.
const (
	Local    = "local"
	Operator = "operator"
	Observer = "observer"
)

// Daemon describes the process that hosts the bus.
type Daemon struct {
	PID        int    `json:"pid"`
	Version    string `json:"version"`
	Executable string `json:"executable"`
	// OnDemand is set when a client started it, and so may replace it.
	OnDemand bool `json:"onDemand"`
}
