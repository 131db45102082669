package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/internal/servers"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// answerLimit is how long a machine that seems to be there has for its roster.
const answerLimit = 5 * time.Second

// machineStatus is the instances of one machine, or why they are not known.
type machineStatus struct {
	Name string `json:"name"`
	// Kind is local, host or server.
	Kind      string              `json:"kind"`
	Reachable bool                `json:"reachable"`
	LastSeen  time.Time           `json:"lastSeen,omitzero"`
	Error     *events.Error       `json:"error,omitempty"`
	Roots     []events.RootRoster `json:"roots"`

	overview func(context.Context) (events.OverviewResult, error)
}

// machines lists this one, the hub's hosts, and the servers. With --host it lists only that.
// A list that cannot be read is a problem, and does not hide the others.
func (a *app) machines(ctx context.Context, c *client.Client) (all []machineStatus, problems []*events.Error) {
	reach := func(c *client.Client) func(context.Context) (events.OverviewResult, error) {
		return func(ctx context.Context) (events.OverviewResult, error) {
			return client.Ask(ctx, c, events.Overview, events.None{})
		}
	}
	if a.host != "" {
		return []machineStatus{{Name: a.host, Kind: "host", overview: reach(c)}}, nil
	}
	fleet, err := c.Hosts(ctx)
	if problem := cmp.Or(events.Classify(err, events.CodeInternal), fleet.Problem); problem != nil {
		problems = append(problems, problem)
	}
	all = []machineStatus{{Name: cmp.Or(fleet.Name, "this machine"), Kind: "local", overview: reach(c)}}
	for _, host := range fleet.Hosts {
		if !host.Self && !host.Left && (host.Online || !host.LastSeen.IsZero()) {
			all = append(all, machineStatus{Name: host.Name, Kind: "host", LastSeen: host.LastSeen, overview: reach(c.On(host.Name))})
		}
	}
	var registered []servers.Server
	registry, err := a.servers()
	if err == nil {
		registered, err = registry.List()
	}
	if err != nil {
		problems = append(problems, events.Classify(err, events.CodeInternal))
	}
	for _, server := range registered {
		all = append(all, machineStatus{Name: server.ID, Kind: "server", overview: func(ctx context.Context) (events.OverviewResult, error) {
			conn, err := registry.Connect(ctx, server.Target, nil)
			if err != nil {
				return events.OverviewResult{}, err
			}
			defer conn.Close()
			return reach(conn.Client)(ctx)
		}})
	}
	return all, problems
}

func (m *machineStatus) read(ctx context.Context) {
	if m.Kind != "local" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, answerLimit)
		defer cancel()
	}
	overview, err := m.overview(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = events.Errorf(events.CodeHostOffline, "%s gave no answer within %s", m.Name, answerLimit)
	}
	m.Reachable, m.Error, m.Roots = err == nil, events.Classify(err, events.CodeInternal), append([]events.RootRoster{}, overview.Roots...)
	if err == nil {
		m.LastSeen = time.Time{}
	}
}

// survey asks all at once. It shows each as it comes, once those before it have come or kept it waiting.
func survey(ctx context.Context, all []machineStatus, show func(machineStatus)) {
	done := make([]chan struct{}, len(all))
	for i := range all {
		done[i] = make(chan struct{})
		go func() {
			defer close(done[i])
			all[i].read(ctx)
		}()
	}
	prompt, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	late, count := make(chan int, len(all)), 0
	for i := range all {
		select {
		case <-done[i]:
		case <-prompt.Done():
		}
		select {
		case <-done[i]:
			show(all[i])
		default:
			count++
			go func() {
				<-done[i]
				late <- i
			}()
		}
	}
	for range count {
		show(all[<-late])
	}
}

func printMachine(p printer, m machineStatus) {
	title := strong(m.Name + map[string]string{"server": " (ssh)", "local": " (this machine)"}[m.Kind])
	if m.Name == "this machine" {
		title = strong(m.Name)
	}
	switch {
	case !m.Reachable && !m.LastSeen.IsZero() && m.Error.Code == events.CodeHostOffline:
		p.line("%s  %s, last seen %s ago", title, bad("unreachable"), age(m.LastSeen))
	case !m.Reachable:
		p.line("%s  %s: %s", title, bad("unreachable"), plain(m.Error.Message))
	}
	shown := !m.Reachable
	for _, root := range m.Roots {
		var nodes []*node
		for _, agent := range root.Agents {
			for _, instance := range agent.Instances {
				nodes = append(nodes, &node{InstanceStatus: instance, root: root.Root})
			}
		}
		if len(nodes) > 0 {
			p.line("%s  %s", title, faint(root.Root))
			printTree(p, nodes)
			shown = true
		}
	}
	if !shown {
		p.line("%s  %s", title, faint("no instances"))
	}
}

// statusOfHosts is `status --all`.
func (a *app) statusOfHosts(ctx context.Context, watch bool) error {
	c, err := a.connect()
	if err != nil {
		return err
	} else if watch {
		return a.watchHosts(ctx, c)
	}
	return a.showMachines(ctx, c, a.out)
}

func (a *app) showMachines(ctx context.Context, c *client.Client, p printer) error {
	all, problems := a.machines(ctx, c)
	for _, problem := range problems {
		if !a.json {
			p.line("%s %s\n", warn("warning:"), problem.Explain())
		}
	}
	first := true
	survey(ctx, all, func(m machineStatus) {
		if a.json || a.host != "" && m.Error != nil {
			return
		} else if !first {
			p.line("")
		}
		first = false
		printMachine(p, m)
	})
	if a.host != "" && all[0].Error != nil {
		return all[0].Error
	} else if !a.json {
		return nil
	}
	raw, err := json.Marshal(map[string]any{"machines": all, "problems": append([]*events.Error{}, problems...)})
	if err == nil {
		_, err = p.w.Write(append(raw, '\n'))
	}
	return err
}

// watchHosts looks again at each event, and whenever a host comes or goes.
func (a *app) watchHosts(ctx context.Context, c *client.Client) error {
	changes, err := c.Changes(ctx)
	hosts, hostsErr := c.HostChanges(ctx)
	if err = cmp.Or(err, hostsErr); err != nil {
		return err
	}
	elsewhere := make(chan struct{}, 1)
	go c.FleetEvents(ctx, client.Filter{Since: time.Now(), Follow: true}, func(events.Message) error { //nolint:errcheck // Without a hub there are none.
		select {
		case elsewhere <- struct{}{}:
		default:
		}
		return nil
	})
	var shown []byte
	for tick := time.Tick(answerLimit); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		case <-hosts:
		case <-elsewhere:
		case <-tick:
		}
		frame, p := &bytes.Buffer{}, a.out
		if p.w = frame; a.out.terminal && !a.json {
			frame.WriteString(ansi.CursorHomePosition + ansi.EraseScreenBelow)
		} else if !a.json {
			frame.WriteString("\n")
		}
		if err = a.showMachines(ctx, c, p); err == nil && ctx.Err() == nil && !slices.Equal(frame.Bytes(), shown) {
			shown = frame.Bytes()
			_, err = a.Stdout.Write(shown)
		}
	}
	return err
}
