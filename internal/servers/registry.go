// Package servers reaches other machines over the user's own ssh. It owns the
// registrations in servers.json, the routes of the instances that were spawned
// on them, and both ends of a connection.
//
//	registry, err := servers.Open(env)
//	all, err := registry.List()
//	conn, err := registry.Connect(ctx, all[0].Target, nil)
//	roster, err := client.Ask(ctx, conn.Client, events.Roster, ...)
package servers

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// Target says how to reach a machine, and where to work on it.
type Target struct {
	// SSHHost is a name that ssh knows.
	SSHHost string `json:"sshHost"`
	// Workspace is the directory of a command that names none.
	Workspace string `json:"workspace"`
	OatsPath  string `json:"oatsPath,omitempty"`
	HerdrPath string `json:"herdrPath,omitempty"`
	// Path goes before the PATH of the login.
	Path string `json:"path,omitempty"`
}

// Entry is a registration as it is written.
type Entry struct {
	Target
	Label string `json:"label,omitempty"`
}

// Server is a registration.
type Server struct {
	ID string `json:"id"`
	Entry
}

// Effective returns t with its defaults filled in.
func (t Target) Effective() Target {
	t.OatsPath = cmp.Or(t.OatsPath, "oats")
	return t
}

// Registry is the servers of one state directory. It needs no daemon.
type Registry struct {
	dir statedir.Dir
	// env is what ssh runs with.
	env environ.Env
}

// Open returns the registry of the user whose environment this is.
func Open(env environ.Env) (*Registry, error) {
	dir, err := statedir.Find(env.Get(statedir.Variable))
	return &Registry{dir: dir, env: env.Anonymous()}, err
}

// File is where the registrations are kept.
func (r *Registry) File() string { return filepath.Join(string(r.dir), "servers.json") }

// registrations is the content of [Registry.File]. Other tools read it, so it is not wrapped as private files are.
type registrations struct {
	Format  int              `json:"formatVersion"`
	Servers map[string]Entry `json:"servers"`
}

func (r *Registry) load() (map[string]Entry, error) {
	var saved registrations
	if !files.Exists(r.File()) {
		return map[string]Entry{}, nil
	}
	err := jsonfile.File{Path: r.File(), Code: events.CodeServersUnreadable, Strict: true}.Read(&saved)
	if newer := stored.Check(r.File(), saved.Format); newer != nil {
		return nil, newer
	} else if err != nil {
		return nil, events.Classify(err, "").WithRemedy("mend the file, or delete it and add the servers again; docs/servers.md lists its fields")
	} else if saved.Servers == nil {
		return map[string]Entry{}, nil
	}
	return saved.Servers, nil
}

// List returns the servers in the order of their ids.
func (r *Registry) List() ([]Server, error) {
	entries, err := r.load()
	all := []Server{}
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		all = append(all, Server{id, entries[id]})
	}
	return all, err
}

// Get returns the server with this id.
func (r *Registry) Get(id string) (Server, error) {
	entries, err := r.load()
	if err != nil {
		return Server{}, err
	}
	entry, known := entries[id]
	if !known {
		return Server{}, errUnknown(id, entries)
	}
	return Server{id, entry}, entry.check()
}

func errUnknown(id string, entries map[string]Entry) error {
	err := events.Errorf(events.CodeServerUnknown, "there is no server %q", id)
	if len(entries) == 0 {
		return err.WithRemedy("register it with `oats server add ID --ssh HOST --workspace DIR`")
	}
	return err.WithRemedy("%s", suggest.OneOf(id, slices.Sorted(maps.Keys(entries))))
}

// Add registers a server. It does not contact it.
func (r *Registry) Add(s Server, replace bool) error {
	if err := cmp.Or(checkID(s.ID), s.check()); err != nil {
		return err
	}
	return r.edit(func(entries map[string]Entry) error {
		if _, taken := entries[s.ID]; taken && !replace {
			return events.Errorf(events.CodeServerExists, "there is a server %q already", s.ID).WithRemedy("add --replace to change it")
		}
		entries[s.ID] = s.Entry
		return nil
	})
}

// Remove drops a registration. The routes of its instances stay, and go on working.
func (r *Registry) Remove(id string) error {
	return r.edit(func(entries map[string]Entry) error {
		if _, known := entries[id]; !known {
			return errUnknown(id, entries)
		}
		delete(entries, id)
		return nil
	})
}

func (r *Registry) edit(change func(map[string]Entry) error) error {
	if err := r.dir.Create(); err != nil {
		return err
	}
	lock := flock.New(r.dir.Lock("servers"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	entries, err := r.load()
	if err == nil {
		err = change(entries)
	}
	if err != nil {
		return err
	}
	return save(r.File(), registrations{stored.Format, entries})
}

func save(path string, v any) error {
	text, err := files.JSON(v)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return files.Write(path, text, 0o600)
}

func checkID(id string) error {
	if len(id) > 64 || !regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`).MatchString(id) {
		return events.Errorf(events.CodeServerInvalid, "%q cannot be the id of a server", id).
			WithRemedy("use up to 64 lower-case letters, digits and hyphens, and no hyphen first")
	}
	return nil
}

// check runs before each use too, since the files can be edited.
func (t Target) check() error {
	invalid := func(what, value, remedy string) error {
		return events.Errorf(events.CodeServerInvalid, "%s cannot be %q", what, value).WithRemedy("%s", remedy)
	}
	rooted := func(path string) bool { return filepath.IsAbs(path) || strings.HasPrefix(path, "~/") }
	switch {
	case !regexp.MustCompile(`^\w[\w.:-]*$`).MatchString(t.SSHHost):
		return invalid("the ssh host", t.SSHHost, "give --ssh a host's name or an alias; the user and the port go in ~/.ssh/config")
	case !filepath.IsAbs(t.Workspace):
		return invalid("the workspace", t.Workspace, "give --workspace an absolute path on the server")
	case t.OatsPath != "" && !rooted(t.OatsPath) && !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(t.OatsPath):
		return invalid("the path of oats", t.OatsPath, "give --oats a program's name, or a path on the server that starts with / or ~/")
	case t.HerdrPath != "" && t.HerdrPath != "herdr" && (!rooted(t.HerdrPath) || filepath.Base(t.HerdrPath) != "herdr"):
		return invalid("the path of herdr", t.HerdrPath, "give --herdr a path on the server that starts with / or ~/ and ends in /herdr")
	case slices.ContainsFunc(filepath.SplitList(t.Path), func(dir string) bool { return !rooted(dir) }):
		return invalid("the search path", t.Path, "give --path directories on the server that start with / or ~/, with colons between them")
	}
	for _, path := range []string{t.Workspace, t.OatsPath, t.HerdrPath, t.Path} {
		if strings.ContainsFunc(path, unicode.IsControl) {
			return invalid("a path", path, "leave out its control characters")
		}
	}
	return nil
}
