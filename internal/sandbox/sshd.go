package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"oats.example/oats/internal/shell"
)

// ErrNoSSH says that OpenSSH's server or client is not installed.
var ErrNoSSH = errors.New("missing optional program: sshd, ssh, ssh-keygen")

// SSHServer is OpenSSH's server on a loopback port, with keys of its own. It
// holds the port itself and gives each connection to an sshd, as inetd does, so
// that it can count and cut them.
type SSHServer struct {
	// Config is the ssh config of the client's sandbox.
	Config string

	listener net.Listener
	serving  sync.WaitGroup

	mu       sync.Mutex
	accepted []*net.TCPConn
	down     bool
}

// ServeSSH lets client log in to s as the host alias. The login has the environment that s has now.
func (s *Sandbox) ServeSSH(client *Sandbox, alias string) (*SSHServer, error) {
	sshd, noServer := exec.LookPath("sshd")
	if noServer != nil {
		sshd, noServer = exec.LookPath("/usr/sbin/sshd")
	}
	ssh, noClient := exec.LookPath("ssh")
	if noServer != nil || noClient != nil || !s.Offer("ssh-keygen") {
		return nil, ErrNoSSH
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // Debian's sshd wants it of root, and leaves it to its service to make.
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	server := &SSHServer{Config: filepath.Join(client.Home, ".ssh", "config"), listener: listener}
	// Ssh finds its config by the password file, not by HOME.
	wrapper := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", shell.Join(ssh, "-F", server.Config))
	if err := errors.Join(s.configureSSH(server, client, alias), client.Write("bin/ssh", wrapper)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server.serving.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			server.serve(conn, s.Command(".", sshd, "-i", "-f", "sshd/config", "-E", "sshd/log"))
		}
	})
	return server, nil
}

func (s *Sandbox) configureSSH(server *SSHServer, client *Sandbox, alias string) error {
	quoted := func(text string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"` }
	file := func(name string) string { return quoted(filepath.Join(s.Dir, "sshd", name)) }
	config := "HostKey " + file("host") + "\nAuthorizedKeysFile " + file("user.pub") +
		"\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nSetEnv"
	for _, variable := range s.Env {
		config += " " + quoted(variable)
	}
	me, err := user.Current()
	if err == nil {
		err = s.Write("sshd/config", config+"\n")
	}
	for _, key := range []string{"host", "user"} {
		if err == nil {
			_, err = s.Run("sshd", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
		}
	}
	if err != nil {
		return err
	}
	hostKey, err := os.ReadFile(filepath.Join(s.Dir, "sshd", "host.pub"))
	earlier, _ := os.ReadFile(server.Config) // Another server may have been set up before.
	_, port, _ := net.SplitHostPort(server.listener.Addr().String())
	return errors.Join(err, s.Write("sshd/known", alias+" "+string(hostKey)), client.Write(server.Config, fmt.Sprintf(
		"Host %s\nHostName 127.0.0.1\nPort %s\nUser %s\nIdentityFile %s\nIdentitiesOnly yes\nIdentityAgent none\nHostKeyAlias %[1]s\nUserKnownHostsFile %[5]s\nGlobalKnownHostsFile /dev/null\n\n%s",
		alias, port, me.Username, file("user"), file("known"), earlier)))
}

func (s *SSHServer) serve(conn *net.TCPConn, sshd *exec.Cmd) {
	s.mu.Lock()
	defer s.mu.Unlock()
	socket, err := conn.File()
	if err == nil {
		defer socket.Close()
	}
	if sshd.Stdin, sshd.Stdout = socket, socket; s.down || err != nil || sshd.Start() != nil {
		_ = conn.Close()
		return
	}
	s.accepted = append(s.accepted, conn)
	s.serving.Go(func() { _, _ = sshd.Wait(), conn.Close() }) // A client that hangs up makes it fail.
}

// Logins counts the connections so far.
func (s *SSHServer) Logins() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accepted)
}

// Cut ends every connection under sshd's feet. With down, new ones are turned away until a Cut without it.
func (s *SSHServer) Cut(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	for _, conn := range s.accepted {
		_, _ = conn.CloseWrite(), conn.CloseRead() // It may have ended.
	}
}

// Close ends the server, and with it the clients' shared connections.
func (s *SSHServer) Close() error {
	err := s.listener.Close()
	s.Cut(true)
	s.serving.Wait()
	return err
}
