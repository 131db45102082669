package test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"oats.example/oats/pkg/events"
)

// newCluster runs three of the stock server on the configuration that we ship.
func newCluster(t *testing.T) fleet {
	t.Helper()
	w := newWorld(t)
	program := filepath.Join(w.Dir, "nats-server")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	h, err := w.RunCluster(program, "../deploy/hub")
	w.check(err)
	return fleet{w, h}
}

// traffic has each host write to the next, and give it a command, again and again.
type traffic struct {
	hosts []host
	mu    sync.Mutex
	// sent counts the rounds of each host.
	sent []int
}

func (tr *traffic) round(i int) error {
	from, to := tr.hosts[i], tr.hosts[(i+1)%len(tr.hosts)]
	tr.mu.Lock()
	n := tr.sent[i]
	tr.mu.Unlock()
	for _, args := range [][]string{
		{"mail", "send", "operator@" + to.Name, fmt.Sprint("letter ", n)},
		{"spawn", "dev", "--no-launch", "--host", to.Name, "--queue"},
	} {
		if _, err := from.Run(from.repo, "oats", append(args, "--request-id", fmt.Sprint(args[0], "-", n))...); err != nil {
			return err
		}
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.sent[i]++
	return nil
}

// during keeps the traffic up from before a fault until after it.
func (tr *traffic) during(fault func()) {
	begun, stop := make(chan struct{}, len(tr.hosts)), make(chan struct{})
	var senders sync.WaitGroup
	for i, h := range tr.hosts {
		senders.Go(func() {
			for rounds, last := 0, false; !last; rounds++ {
				select {
				case <-stop:
					last = true
				default:
					if rounds >= 4 {
						<-stop
						continue
					}
				}
				if err := tr.round(i); err != nil {
					h.t.Error(err)
				}
				if rounds == 0 {
					begun <- struct{}{}
				}
			}
		})
	}
	defer senders.Wait()
	defer close(stop)
	for range tr.hosts {
		<-begun
	}
	fault()
}

func TestThreeHostsOnAClusterLoseNothingAndRunNothingTwice(t *testing.T) {
	f := newCluster(t)
	a, b, c := f.host("a", "--accept-commands"), f.host("b", "--accept-commands"), f.host("c", "--accept-commands")
	tr := &traffic{hosts: []host{a, b, c}, sent: make([]int, 3)}
	for i, h := range tr.hosts {
		h.sees(tr.hosts[(i+1)%3], true)
	}
	follower := a.Command(a.repo, "oats", "events", "--all", "--follow", "--since", "0", "--json")
	followed := &lockedBuffer{}
	follower.Stdout = followed
	a.check(follower.Start())

	// Each node is killed in turn, so every host loses its link and every stream its leader.
	for _, node := range f.Nodes {
		tr.during(func() { f.check(node.Kill()) })
		f.check(node.Start())
	}
	tr.during(func() { b.line.Cut(true) })
	tr.during(func() {
		b.killDaemon()
		b.line.Cut(false)
	})
	tr.during(func() { c.killDaemon() })

	for i, from := range tr.hosts {
		to := tr.hosts[(i+1)%3]
		to.until("all has reached "+to.Name, func() bool {
			return from.hosts().Unsent == 0 && len(to.letters()) >= tr.sent[i] && to.settled("spawn-", tr.sent[i])
		})
		var bodies []string
		for _, l := range to.letters() {
			bodies = append(bodies, l.Body)
		}
		if slices.Sort(bodies); len(bodies) != tr.sent[i] || len(slices.Compact(bodies)) != tr.sent[i] || len(to.instances()) != tr.sent[i] {
			t.Errorf("after %d rounds, %s has the letters %q and %d instances", tr.sent[i], to.Name, bodies, len(to.instances()))
		}
	}
	for _, h := range tr.hosts {
		var own, copied, live []string
		if !eventually(func() bool {
			all, _ := c.Run(c.repo, "oats", "events", "--all", "--since", "0", "--json")
			own, copied, live = idsOf(h.history()), idsFrom(h.Name, all), idsFrom(h.Name, followed.String())
			return slices.Equal(own, live) && slices.Equal(slices.Sorted(slices.Values(own)), slices.Sorted(slices.Values(copied)))
		}) || len(own) < 3*tr.sent[0]/2 {
			t.Errorf("%s has %d events; the hub has %d of them, and a follower got %d", h.Name, len(own), len(copied), len(live))
		}
	}
	t.Logf("rounds of each host: %v", tr.sent)
	f.revokes(b, a, c)
	f.letsNoStrangerIn()
}

// settled reports whether the commands with these ids all succeeded.
func (w *world) settled(prefix string, count int) bool {
	receipts := answer[struct{ Receipts []events.Receipt }](w, "receipts").Receipts
	return count == len(slices.DeleteFunc(receipts, func(r events.Receipt) bool { return !strings.HasPrefix(r.ID, prefix) || r.Status != events.Succeeded }))
}

func idsFrom(host, lines string) (ids []string) {
	for line := range strings.Lines(lines) {
		if m, err := events.Decode([]byte(line)); err == nil && events.Extension(m, events.ExtHost) == host {
			ids = append(ids, m.ID())
		}
	}
	return ids
}

// revokes does so while a node is down, and while a command of the host waits for another.
func (f fleet) revokes(bad, witness, victim host) {
	victim.line.Cut(true)
	bad.sees(victim, false)
	bad.oats("spawn", "dev", "--host", victim.Name, "--queue", "--request-id", "parting")
	bad.until("the hub has its command", func() bool { return bad.hosts().Unsent == 0 })
	f.check(f.Nodes[2].Kill())
	f.oats("hub", "revoke", bad.Name)
	bad.untilSays(string(events.CodeCredential), "host", "list", "--json")
	bad.refusal(events.CodeCredential, "status", "--host", witness.Name)
	bad.refusal(events.CodeCredential, "events", "--all")
	bad.refusal(events.CodeCredential, "mail", "send", "operator@"+witness.Name, "Let me in")
	witness.until("it is off the list", func() bool { return len(witness.hosts().Hosts) == 2 })

	f.check(f.Nodes[2].Start())
	late := bad.Invitation
	late.Addresses = []string{f.Nodes[2].Address}
	_, refusals, linked := f.bareLeaf(late, func(*server.RemoteLeafOpts) {})
	f.until("the node that was down refuses it too", func() bool { return strings.Contains(refusals.String(), "Auth") && !linked() })

	witness.sees(victim, false)
	witness.oats("spawn", "dev", "--no-launch", "--host", victim.Name, "--queue", "--request-id", "after")
	victim.line.Cut(false)
	victim.untilSays("succeeded", "receipts", "after")
	victim.refusal(events.CodeReceiptUnknown, "receipts", "parting")
}
