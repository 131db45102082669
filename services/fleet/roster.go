package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/internal/version"
	"oats.example/oats/pkg/events"
)

// heartbeat is how exact the last-seen time of a host is, for those that were not there to see it go.
const heartbeat = 30 * time.Second

// roster is what we know of the other hosts. Its file serves while the hub is away.
type roster struct {
	mu    sync.Mutex
	hosts map[string]events.FleetHost
	// current is set once the hub has heard of us, and we of the others.
	current bool
}

func (r *roster) load(file string) {
	// The hub has it all again.
	if r.hosts, _ = stored.Load[map[string]events.FleetHost](file); r.hosts == nil {
		r.hosts = map[string]events.FleetHost{}
	}
}

// edit saves and announces any change but that of a last-seen time.
func (m *member) edit(change func(hosts map[string]events.FleetHost)) {
	r := &m.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	before := maps.Clone(r.hosts)
	change(r.hosts)
	l := m.leaf.Load()
	for name, host := range r.hosts {
		if host.Online = l.reaches(name); host.Online {
			host.LastSeen = time.Now().UTC()
		} else if before[name].LastSeen.After(host.LastSeen) {
			host.LastSeen = before[name].LastSeen
		}
		r.hosts[name] = host
	}
	if m.life.Err() != nil || maps.EqualFunc(before, r.hosts, func(a, b events.FleetHost) bool {
		a.LastSeen = b.LastSeen
		return a == b
	}) {
		return
	}
	if err := stored.Save(m.folder.hosts(), r.hosts); err != nil {
		m.local.Log.Warn("cannot save the list of hosts", zap.Error(err))
	}
	m.announceChange()
}

// look sees who is online now.
func (m *member) look() { m.edit(func(map[string]events.FleetHost) {}) }

func (m *member) announceChange() {
	_ = m.local.Client.Conn().Publish(m.local.Client.Host().HostsChanged(), nil) // A listener that reconnects asks anyway.
}

func (m *member) self() events.FleetHost {
	return events.FleetHost{Name: m.Name, Accepts: m.Accepts, Workspace: m.Workspace, ID: m.local.Client.Host(), Version: version.Version}
}

func (m *member) list() events.HostList {
	problem, self := m.leaf.Load().problem(), m.self()
	self.Self, self.Online, self.LastSeen = true, true, time.Now().UTC()
	list := events.HostList{Name: m.Name, Hub: m.Addresses, Connected: problem == nil, Problem: problem, Unsent: len(m.unsent()), Hosts: []events.FleetHost{self}}
	m.look()
	m.roster.mu.Lock()
	defer m.roster.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.roster.hosts)) {
		list.Hosts = append(list.Hosts, m.roster.hosts[name])
	}
	return list
}

func (m *member) known(name string) (host events.FleetHost, known bool, all []string) {
	m.roster.mu.Lock()
	defer m.roster.mu.Unlock()
	host, known = m.roster.hosts[name]
	return host, known, append(slices.Sorted(maps.Keys(m.roster.hosts)), m.Name)
}

// find asks the hub about a name that is new to us, since the notice of it may be on its way.
func (m *member) find(ctx context.Context, name string) (events.FleetHost, error) {
	host, known, all := m.known(name)
	if !known && m.refresh(ctx, m.leaf.Load()) == nil {
		host, known, all = m.known(name)
	}
	if !known {
		return host, events.Errorf(events.CodeUnknownHost, "the fleet has no other host %q", name).WithRemedy("%s", suggest.OneOf(name, all))
	}
	return host, nil
}

// admits keeps a revoked host out even while a node that was down has yet to learn of the revocation.
func (m *member) admits(ctx context.Context, from string) (bool, error) {
	if _, known, _ := m.known(from); known || from == m.Name {
		return true, nil
	}
	err := m.refresh(ctx, m.leaf.Load())
	_, known, _ := m.known(from)
	return known, err
}

// refresh reads the members from the hub, and the presence of each.
func (m *member) refresh(ctx context.Context, l *leaf) error {
	names, err := l.members(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == m.Name })
	found := make([]events.FleetHost, len(names))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, name := range names {
		reads.Go(func() (err error) {
			found[i], err = l.presence(ctx, name)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	m.edit(func(hosts map[string]events.FleetHost) {
		maps.DeleteFunc(hosts, func(name string, _ events.FleetHost) bool { return !slices.Contains(names, name) })
		for _, host := range found {
			// What was heard meanwhile is newer than nothing.
			if host.ID != "" || hosts[host.Name].ID == "" {
				hosts[host.Name] = host
			}
		}
	})
	return nil
}

// keepRoster says that we are here. It reads the others anew only when it may have missed something.
func (m *member) keepRoster(ctx context.Context) {
	var read uint64
	var changed <-chan struct{}
	m.every(ctx, heartbeat, &m.changed, "exchange presence with the hub", func(ctx context.Context, l *leaf) error {
		select {
		case <-changed:
			read = 0
		default:
		}
		changed = m.changed.next()
		connection := l.connection()
		if err := l.put(ctx, hub.Everyone, hub.TopicSeen, m.self()); err != nil {
			return err
		} else if read == connection {
			_, _, known := m.known("")
			if names, err := l.members(ctx); err != nil || slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(known))) {
				return err
			}
		}
		if err := m.refresh(ctx, l); err != nil {
			return err
		}
		read = connection
		m.roster.mu.Lock()
		defer m.roster.mu.Unlock()
		m.roster.current = true
		m.trial()
		return nil
	})
}

func (m *member) hearPresence(msg *nats.Msg) {
	name := token(msg.Subject, 3)
	if msg.Header.Get(hub.Mark) == "" || name == m.Name {
		return
	}
	m.edit(func(hosts map[string]events.FleetHost) {
		if _, member := hosts[name]; member {
			hosts[name] = readPresence(name, msg.Data, time.Now().UTC())
		} else {
			m.changed.ring()
		}
	})
}

// awaitIntroduction gives a host that has just joined the time to meet the others.
func (m *member) awaitIntroduction(ctx context.Context) {
	for start := time.Now(); time.Since(start) < 20*time.Second && sleep(ctx, 2*time.Millisecond, nil); {
		m.roster.mu.Lock()
		current := m.roster.current
		if m.roster.mu.Unlock(); current {
			return
		}
	}
}

// sayFarewell ends the member, and frees its invitation for another machine if the hub is there to hear it.
func (m *member) sayFarewell(ctx context.Context) {
	gone := events.FleetHost{ID: m.local.Client.Host(), Left: true}
	if err := m.leaf.Load().put(ctx, hub.Everyone, hub.TopicSeen, gone); err != nil {
		m.local.Log.Info("left without telling the hub", zap.Error(err))
	}
	m.end()
}

// offline says why a host cannot be called.
func (m *member) offline(host events.FleetHost) error {
	why, remedy := "it was last seen "+host.LastSeen.Local().Format(time.DateTime), "`oats host list` shows when it is back; with --queue, any change but an upload waits for it"
	switch problem := m.leaf.Load().problem(); {
	case problem != nil && problem.Code == events.CodeCredential:
		return problem
	case problem != nil:
		why = problem.Message
	case host.Left:
		why = "it has left the hub"
	case host.LastSeen.IsZero():
		why = "it has not joined yet"
	}
	return events.Errorf(events.CodeHostOffline, "%s is unreachable: %s", host.Name, why).WithRemedy("%s", remedy).WithDetails(host)
}
