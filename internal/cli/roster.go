package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// node is an instance in the tree of lineage.
type node struct {
	events.InstanceStatus
	root     string
	parent   *node
	children []*node
}

func (n *node) name() string { return n.Instance.Instance }

func printRoster(p printer, roster events.RosterResult) {
	roots := roster.Roots
	if roster.Team == nil {
		roots = []events.RootRoster{{Root: roster.Root, Agents: roster.Agents}}
	}
	var nodes []*node
	var attention [][]styled
	for _, root := range roots {
		for _, agent := range root.Agents {
			if agent.Problem != "" {
				attention = append(attention, []styled{bad("soul " + agent.Name()), plain(agent.Problem)})
			}
			for _, instance := range agent.Instances {
				n := &node{InstanceStatus: instance, root: root.Root}
				if nodes = append(nodes, n); n.concern() != "" {
					attention = append(attention, []styled{bad(n.name()), plain(p.aimed(n.concern()))})
				}
			}
		}
	}
	if len(attention) > 0 {
		p.line("%s", strong("Needs attention"))
		p.table("  ", attention)
		p.line("")
	}
	if len(nodes) == 0 {
		p.line("No instances. Start one with `oats spawn SOUL` or `oats run \"task\"`.")
	} else {
		printTree(p, nodes)
	}
	for _, root := range roots {
		p.line("\n%s %s", faint("Souls in "+root.Root+":"), cmp.Or(join(root.Agents, func(agent events.Agent) string {
			return oneLine(agent.Name()) + strings.TrimPrefix(" ("+agent.Keys["kind"]+")", " (persistent)")
		}), "none yet; make one with `oats create NAME`"))
	}
}

func printTree(p printer, nodes []*node) {
	rows := [][]styled{heading("INSTANCE", "STATE", "AGE", "BRANCH", "TASK")}
	var add func(siblings []*node, indent string, top bool)
	add = func(siblings []*node, indent string, top bool) {
		slices.SortStableFunc(siblings, func(a, b *node) int { return cmp.Or(b.urgency()-a.urgency(), a.CreatedAt.Compare(b.CreatedAt)) })
		for i, n := range siblings {
			branch, below := "├─ ", "│  "
			if top {
				branch, below = "", ""
			} else if i == len(siblings)-1 {
				branch, below = "└─ ", "   "
			}
			rows = append(rows, []styled{plain(indent + branch + n.name()), n.state(), plain(age(n.CreatedAt)), plain(cmp.Or(n.Branch, "-")), plain(n.TaskSummary)})
			add(n.children, indent+below, false)
		}
	}
	add(link(nodes), "", true)
	used := 0
	for column := range 4 {
		widest := slices.MaxFunc(rows, func(a, b []styled) int { return ansi.StringWidth(a[column].text) - ansi.StringWidth(b[column].text) })
		used += ansi.StringWidth(widest[column].text) + 2
	}
	for _, row := range rows {
		row[4].text = p.fit(row[4].text, used)
	}
	p.table("", rows)
}

// link hangs each node under its parent, preferring one in its own root, and
// returns those that have none. A link that would close a circle is left out.
func link(nodes []*node) (tops []*node) {
	byName := map[string][]*node{}
	for _, n := range nodes {
		byName[n.name()] = append(byName[n.name()], n)
	}
	for _, n := range nodes {
		for _, candidate := range byName[n.ParentInstance] {
			if !candidate.descendsFrom(n) && (n.parent == nil || candidate.root == n.root) {
				n.parent = candidate
			}
		}
		if n.parent == nil {
			tops = append(tops, n)
		} else {
			n.parent.children = append(n.parent.children, n)
		}
	}
	return tops
}

func (n *node) descendsFrom(other *node) bool {
	return n == other || n.parent != nil && n.parent.descendsFrom(other)
}

// urgency is 1 if the instance, or one below it, needs attention.
func (n *node) urgency() int {
	if n.concern() != "" || slices.ContainsFunc(n.children, func(child *node) bool { return child.urgency() > 0 }) {
		return 1
	}
	return 0
}

// usualStart is how long a new instance may be starting before that needs attention.
const usualStart = 5 * time.Second

// concern says why an instance needs attention, and what to do.
func (n *node) concern() string {
	logs, retire := shell.Join("oats", "logs", n.name()), shell.Join("oats", "retire", n.name())
	switch {
	case n.Busy != "":
	case n.RollbackIncomplete != nil:
		return fmt.Sprintf("%s; finish with `%s`", strings.Join(n.RollbackIncomplete.Incomplete, "; "), retire)
	case n.Problem != "":
		return fmt.Sprintf("%s; `%s` saves what is left", n.Problem, retire)
	case n.Retired:
	case n.RuntimeError != "":
		return fmt.Sprintf("%s; see `%s`", n.RuntimeError, logs)
	case n.RuntimeState == events.StateNeedsInput, n.RuntimeState == events.StateError, n.ExitCode != nil && *n.ExitCode != 0,
		n.StateReason != "" && n.RuntimeState == events.StateStarting && time.Since(n.CreatedAt) > usualStart:
		return fmt.Sprintf("%s; see `%s`", strings.TrimSuffix(n.state().text+": "+n.StateReason, ": "), logs)
	case n.Held != "" && n.RuntimeState != events.StateWorking && n.RuntimeState != events.StateStarting:
		return "messages: " + queued(events.Queue{Queued: n.Queued, Held: n.Held})
	}
	return ""
}

func (n *node) state() styled {
	switch {
	case n.Busy == "spawn":
		return warn("spawning")
	case n.Busy == "retire", n.RetirePending != nil:
		return warn("retiring")
	case n.RollbackIncomplete != nil:
		return bad("quarantined")
	case n.Retired:
		return faint("retired")
	}
	return sessionState(events.Session{State: n.RuntimeState, Running: n.Running != nil && *n.Running, ExitCode: n.ExitCode, Signal: n.Signal})
}

func sessionState(s events.Session) styled {
	switch {
	case s.Running && s.State == events.StateUnknown:
		return good("running")
	case s.Signal != "":
		return bad("stopped (" + s.Signal + ")")
	case s.ExitCode != nil && *s.ExitCode != 0:
		return bad(fmt.Sprintf("stopped (exit %d)", *s.ExitCode))
	case s.State == events.StateNeedsInput, s.State == events.StateError:
		return bad(string(s.State))
	case s.Running:
		return good(string(s.State))
	}
	return faint(string(s.State))
}
