package sandbox

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"oats.example/oats/internal/hub"
)

// Hub is a fleet's hub on loopback. Closing its sandbox ends it.
type Hub struct {
	box   *Sandbox
	Nodes []*Node
}

// Node is one process of a hub.
type Node struct {
	// Address is where hosts connect.
	Address string
	// Ready is what its log has once more with each start.
	ready, log string
	command    func() *exec.Cmd
	cmd        *exec.Cmd
}

// freeAddresses lie below the ports that the system hands out, so that a node finds its own free when it comes back.
func freeAddresses(count int) (addresses []string) {
	for len(addresses) < count {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(22_000))
		if listener, err := net.Listen("tcp", address); err == nil { //nolint:noctx // It does not wait.
			defer listener.Close()
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// RunHub starts the embedded hub.
func (s *Sandbox) RunHub() (*Hub, error) {
	n := &Node{Address: freeAddresses(1)[0], ready: "The hub listens", log: filepath.Join(s.Dir, "hub.log")}
	n.command = func() *exec.Cmd { return s.Command(".", "oats", "hub", "run", "--listen", n.Address) }
	return &Hub{box: s, Nodes: []*Node{n}}, n.Start()
}

// RunCluster starts three of the program nats-server on the configuration in the folder deploy. Only node.conf is its own.
func (s *Sandbox) RunCluster(natsServer, deploy string) (*Hub, error) {
	config, err := os.ReadFile(filepath.Join(deploy, "nats-server.conf"))
	if err != nil {
		return nil, err
	}
	addresses := freeAddresses(9)
	hosts, routes, admins := addresses[:3], addresses[3:6], addresses[6:]
	if _, err := s.Run(".", "oats", slices.Concat([]string{"hub", "init", "--admin", admins[0]}, hosts)...); err != nil {
		return nil, err
	}
	h := &Hub{box: s}
	for i := range 3 {
		dir := filepath.Join(s.Dir, fmt.Sprint("node", i))
		own := fmt.Sprintf("HUB_NAME: hub%d\nHUB_HOSTS: %q\nHUB_CLUSTER: %q\nHUB_ADMIN: %q\nHUB_STORE: %q\nHUB_ACCOUNTS: %q\nHUB_ROUTES: [\"tls://%s\"]\n",
			i, hosts[i], routes[i], admins[i], filepath.Join(dir, "store"), filepath.Join(dir, "accounts"), strings.Join(routes, `", "tls://`))
		n := &Node{Address: hosts[i], ready: "Server is ready", log: filepath.Join(dir, "log")}
		n.command = func() *exec.Cmd { return s.Command(dir, natsServer, "-c", "nats-server.conf") }
		if err := errors.Join(os.CopyFS(dir, os.DirFS(filepath.Join(s.State, "hub", "node"))), s.Write(dir+"/nats-server.conf", string(config)), s.Write(dir+"/node.conf", own), n.Start()); err != nil {
			return nil, err
		}
		h.Nodes = append(h.Nodes, n)
	}
	return h, nil
}

// Log is all that the node has printed.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.log) // Before its first start there is none.
	return string(text)
}

// PID is that of the node's present process.
func (n *Node) PID() int { return n.cmd.Process.Pid }

// Start returns once the node listens.
func (n *Node) Start() error {
	starts := strings.Count(n.Log(), n.ready)
	log, err := os.OpenFile(n.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	n.cmd = n.command()
	n.cmd.Stdout, n.cmd.Stderr = log, log
	if err := n.cmd.Start(); err != nil {
		return err
	}
	for start := time.Now(); strings.Count(n.Log(), n.ready) == starts; time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute || strings.HasPrefix(n.Log(), "nats-server: ") {
			return fmt.Errorf("a node of the hub did not start:\n%s", n.Log())
		}
	}
	return nil
}

// Kill ends the node as a power cut would.
func (n *Node) Kill() error {
	err := n.cmd.Process.Kill()
	_ = n.cmd.Wait() // It was killed.
	return err
}

// Invite returns an invitation.
func (h *Hub) Invite(name string, flags ...string) (hub.Invitation, error) {
	text, err := h.box.Run(".", "oats", append([]string{"hub", "invite", name, "--output", "-"}, flags...)...)
	if err != nil {
		return hub.Invitation{}, err
	}
	return hub.ParseInvitation(text)
}

// Join makes the sandbox a host. The invitation is left in its file "invitation".
func (s *Sandbox) Join(i hub.Invitation, flags ...string) error {
	err := s.Write("invitation", i.Text())
	if err == nil {
		_, err = s.Run(".", "oats", append([]string{"host", "join", "invitation"}, flags...)...)
	}
	return err
}

// Line is one host's way to a hub, which can be cut.
type Line struct {
	listeners []net.Listener
	// stalled drops what is sent, and tells nobody.
	stalled atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
	down  bool
}

// Divert makes an invitation lead over a new line.
func Divert(i *hub.Invitation) (*Line, error) {
	l := &Line{}
	i.Addresses = slices.Clone(i.Addresses)
	for n, address := range i.Addresses {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		l.listeners, i.Addresses[n] = append(l.listeners, listener), listener.Addr().String()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				l.carry(conn, address)
			}
		}()
	}
	return l, nil
}

func (l *Line) carry(near net.Conn, address string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var far net.Conn
	if !l.down {
		far, _ = net.Dial("tcp", address) //nolint:noctx // It is loopback, and the node may be dead.
	}
	if far == nil {
		_ = near.Close()
		return
	}
	l.conns = append(l.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			if _, _ = io.Copy(stallable{ends[0], &l.stalled}, ends[1]); !l.stalled.Load() {
				_ = ends[0].Close()
			}
		}()
	}
}

type stallable struct {
	to      io.Writer
	stalled *atomic.Bool
}

func (s stallable) Write(p []byte) (int, error) {
	if s.stalled.Load() {
		return len(p), nil
	}
	return s.to.Write(p)
}

// Stall silences the line until the next [Line.Cut], as a lid that is closed does.
func (l *Line) Stall() { l.stalled.Store(true) }

// Cut ends every connection. With down, new ones are turned away until a Cut without it.
func (l *Line) Cut(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close() // It may have ended.
	}
	l.conns, l.down = nil, down
	l.stalled.Store(false)
}

// Close cuts the line for good.
func (l *Line) Close() {
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
	l.Cut(true)
}
