package servers

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jsonfile"
	"oats.example/oats/internal/layout"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// Route says where an instance that was spawned from here lives. It holds even
// when the registration changes or goes.
type Route struct {
	Format   int    `json:"formatVersion"`
	ServerID string `json:"serverId"`
	Target   Target `json:"target"`
	Remote   struct {
		Version       string `json:"version"`
		SchemaVersion int    `json:"schemaVersion"`
		// Host tells the machine from another that the same name leads to later.
		Host events.Host `json:"host,omitempty"`
	} `json:"remote"`
	Instance   string    `json:"instance"`
	Agent      string    `json:"agent"`
	Home       string    `json:"home"`
	AgentsRoot string    `json:"agentsRoot"`
	SpawnedAt  time.Time `json:"spawnedAt"`
}

// pinnedFor is how long a route is kept for a repeat of a request that took it.
const pinnedFor = 30 * 24 * time.Hour

func (r *Registry) routesDir(id string) string { return filepath.Join(string(r.dir), "remote", id) }

// routeFile is where the route of an instance is kept. The name comes from the server, so it is escaped.
func (r *Registry) routeFile(id, instance string) string {
	name := instance
	if strings.ContainsAny(name, "/%\x00") {
		name = url.PathEscape(name)
	}
	return filepath.Join(r.routesDir(id), name+".json")
}

func (r *Registry) pinFile(id, requestID string) string {
	return filepath.Join(r.routesDir(id), "requests", events.Key(requestID))
}

func loadRoute(path string) (route Route, err error) {
	err = jsonfile.File{Path: path, Code: events.CodeRouteUnreadable}.Read(&route)
	if newer := stored.Check(path, route.Format); newer != nil {
		return route, newer
	} else if err == nil && (route.Instance == "" || !filepath.IsAbs(route.Home) || route.Target.check() != nil) {
		err = events.Errorf(events.CodeRouteUnreadable, "%s does not say where its instance is", path)
	}
	if err != nil {
		return route, events.Classify(err, "").WithRemedy("drop it with `oats server forget`; the instance is then looked for by the registration")
	}
	return route, nil
}

// Routes returns the routes of a server that can be read, and why the others cannot.
func (r *Registry) Routes(id string) (routes []Route, unreadable error) {
	routes = []Route{}
	if checkID(id) != nil {
		return routes, nil //nolint:nilerr // No server has such an id.
	}
	entries, _ := os.ReadDir(r.routesDir(id)) // Most servers have none.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		} else if route, err := loadRoute(filepath.Join(r.routesDir(id), entry.Name())); err == nil {
			routes = append(routes, route)
		} else {
			unreadable = errors.Join(unreadable, err)
		}
	}
	return routes, unreadable
}

// FindRoute returns the route of the instance with this home, or else this
// name. A request id that the route is pinned to finds it even after it was dropped.
func (r *Registry) FindRoute(id, instance, home, requestID string) (route Route, found bool, err error) {
	if checkID(id) != nil {
		return route, false, nil //nolint:nilerr // No server has such an id.
	}
	paths := []string{r.pinFile(id, requestID), r.routeFile(id, instance)}
	if home != "" {
		paths[1] = r.routeFile(id, filepath.Base(home))
	}
	for _, path := range paths {
		if !files.Exists(path) {
			continue
		} else if route, err = loadRoute(path); err != nil {
			return route, false, err
		} else if route.ServerID = id; home == "" && route.Instance == instance || home != "" && route.Home == filepath.Clean(home) {
			return route, true, nil
		}
	}
	return Route{}, false, nil
}

// Pin keeps a route for a request, so that its repeat is the same request even once the instance is gone.
func (r *Registry) Pin(route Route, requestID string) error {
	path := r.pinFile(route.ServerID, requestID)
	earlier, _ := os.ReadDir(filepath.Dir(path)) // There may be none yet.
	for _, entry := range earlier {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > pinnedFor {
			os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	if files.Exists(path) {
		return nil
	}
	return save(path, route)
}

// Track saves the route of a new instance, and returns its file. If the name is
// that of another which may still live, the older route stays and is returned.
func (r *Registry) Track(ctx context.Context, id string, conn *Conn, spawned events.SpawnResult) (file string, conflict *Route, err error) {
	path := r.routeFile(id, spawned.Instance)
	if older, err := loadRoute(path); err == nil && (!conn.leadsTo(older) || older.Home != spawned.Home && !conn.lost(ctx, older)) {
		return "", &older, nil
	}
	route := Route{
		Format: stored.Format, ServerID: id, Target: conn.Target.Effective(), Instance: spawned.Instance, Agent: spawned.Agent,
		Home: spawned.Home, AgentsRoot: rootOf(spawned.Home), SpawnedAt: time.Now().UTC(),
	}
	route.Remote.Version, route.Remote.SchemaVersion, route.Remote.Host = conn.Probe.Version, conn.Probe.SchemaVersion, conn.Host()
	// The receipt of a repeat may tell of an instance that has been retired since.
	if conn.lost(ctx, route) {
		return "", nil, nil
	} else if err := save(path, route); err != nil {
		return "", nil, err
	}
	return path, nil, nil
}

// rootOf reads the root from ROOT/SOUL/instances/NAME. Local souls lie beside it.
func rootOf(home string) string {
	root := filepath.Dir(filepath.Dir(filepath.Dir(home)))
	if slices.Contains([]string{layout.LocalAgents, layout.TmpAgents}, filepath.Base(root)) {
		return filepath.Join(layout.Workspace(root), layout.Agents)
	}
	return root
}

// Untrack drops the route of an instance if its server says that the home is gone.
func (r *Registry) Untrack(ctx context.Context, id string, conn *Conn, instance string) error {
	path := r.routeFile(id, instance)
	if route, err := loadRoute(path); err == nil && conn.leadsTo(route) && conn.lost(ctx, route) {
		return files.Remove(path)
	}
	return nil
}

// Forget drops a route, even an unreadable one, and leaves the instance alone.
func (r *Registry) Forget(id, instance string) (Route, error) {
	path := r.routeFile(id, instance)
	if checkID(id) != nil || !files.Exists(path) {
		return Route{}, events.Errorf(events.CodeRouteUnknown, "there is no route to %q on %s", instance, id).WithRemedy("`oats server roster` lists the instances")
	}
	route, _ := loadRoute(path)
	return route, files.Remove(path)
}

func (c *Conn) leadsTo(route Route) bool {
	if route.Remote.Host == "" {
		return route.Target.SSHHost == c.Target.SSHHost
	}
	return route.Remote.Host == c.Host()
}

func (c *Conn) lost(ctx context.Context, route Route) bool {
	_, err := client.Ask(ctx, c.Client, events.Locate, events.Target{Place: events.Place{Dir: route.Target.Workspace}, Home: route.Home})
	return errors.Is(err, events.CodeUnknownInstance)
}

// Verify refuses a connection that has not reached the machine on which the route's instance was spawned.
func (c *Conn) Verify(route Route) error {
	if c.leadsTo(route) {
		return nil
	}
	return events.Errorf(events.CodeRouteChanged, "%s was spawned on the host %s, and ssh %s now leads to %s", route.Instance, route.Remote.Host, c.Target.SSHHost, c.Host()).
		WithRemedy("mend your ssh config; or, if this is the right machine, run `oats server forget %s --instance %s`", route.ServerID, route.Instance)
}
