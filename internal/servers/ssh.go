package servers

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/proc"
	"oats.example/oats/internal/shell"
	"oats.example/oats/pkg/events"
)

// sshFailed is the exit status with which ssh reports a failure of its own.
const sshFailed = 255

// remoteWord quotes a path for the server's shell, which expands a leading ~/ and nothing else.
func remoteWord(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return `"$HOME"` + shell.Join(path[1:])
	}
	return shell.Join(path)
}

// searchPath is, for the server's shell, what goes before its PATH.
func (t Target) searchPath() string {
	dirs := filepath.SplitList(t.Path)
	if strings.Contains(t.HerdrPath, "/") {
		dirs = slices.Insert(dirs, 0, filepath.Dir(t.HerdrPath))
	}
	for i, dir := range dirs {
		dirs[i] = remoteWord(dir)
	}
	return strings.Join(dirs, ":")
}

// command is the line that runs oats on the server: ssh has only a shell to give it to.
func (t Target) command(args ...string) string {
	line := remoteWord(t.Effective().OatsPath) + " " + shell.Join(args...)
	if path := t.searchPath(); path != "" {
		return "PATH=" + path + `:"$PATH" ` + line
	}
	return line
}

// Interactive returns the ssh command with which a person runs oats on the server, in a terminal.
func (t Target) Interactive(args ...string) []string {
	return []string{"ssh", "-t", "--", t.SSHHost, t.command(args...)}
}

// masters holds the sockets of the shared connections. Ssh runs in it and is
// given relative names, which fit the limit on a socket's path wherever it lies.
func (r *Registry) masters() string { return filepath.Join(string(r.dir), "ssh") }

// sharing returns the options with which ssh reuses its connection to a host.
// Calls that find none take turns until done is called, so that one makes it.
func (r *Registry) sharing(ctx context.Context, host string) (options []string, done func()) {
	// %C alone would confuse two aliases that differ only in their proxy.
	name := events.Key(host)[:12]
	options = []string{"-o", "ControlMaster=auto", "-o", "ControlPersist=10m", "-o", "ControlPath=" + name + "-%C"}
	entries, _ := os.ReadDir(r.masters()) // If it cannot be read, ssh will say so.
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), name+"-") }) {
		return options, func() {}
	}
	// A ControlPath of the user's may lead to a login that took a password or a second factor.
	config, _ := proc.Run(ctx, proc.Cmd{Argv: []string{"ssh", "-G", "--", host}, Dir: r.masters(), Env: r.env, Limit: 1 << 20, Timeout: 10 * time.Second})
	if text := string(config.Stdout); strings.Contains(text, "\ncontrolpath ") && !strings.Contains(text, "\ncontrolpath none\n") {
		return options[:4], func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(r.masters(), name+".lock"))
	_, _ = lock.TryLockContext(ctx, 5*time.Millisecond) // Without its turn, a call makes a connection of its own.
	return options, func() { _ = lock.Close() }
}

// link is one program on a server, and the ssh that carries its input and output.
type link struct {
	// Reader has what it prints.
	*bufio.Reader
	in, out *os.File
	stderr  errorStream
	host    string
	process *os.Process
	// exited is closed once status is known.
	exited chan struct{}
	status int
}

// start runs a shell line on a server. The caller calls connected once that has answered or failed.
func (r *Registry) start(ctx context.Context, host, line string) (_ *link, connected func(), err error) {
	program, found := r.env.LookPath("ssh")
	if !found {
		return nil, nil, events.Errorf(events.CodeSSH, "ssh is not on the PATH").WithRemedy("install the OpenSSH client")
	} else if err := cmp.Or(r.dir.Create(), os.MkdirAll(r.masters(), 0o700)); err != nil {
		return nil, nil, err
	}
	l := &link{host: host, exited: make(chan struct{})}
	stdin, in, inErr := os.Pipe()
	out, stdout, outErr := os.Pipe()
	defer stdin.Close()
	defer stdout.Close()
	l.in, l.out, l.Reader = in, out, bufio.NewReader(out)
	options, connected := r.sharing(ctx, host)
	// A link that has gone silent is given up after 30 s. The rest undoes what a config may hold for interactive logins.
	for _, option := range strings.Fields("BatchMode=yes ConnectTimeout=15 ServerAliveInterval=10 ServerAliveCountMax=2 ClearAllForwardings=yes RemoteCommand=none") {
		options = append(options, "-o", option)
	}
	cmd := exec.Command(program, append(options, "-T", "--", host, line)...) //nolint:noctx // It ends with its pipes.
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.masters(), r.env, stdin, stdout, &l.stderr, time.Second
	// Ctrl-C must not end it: a viewer still has to say that it leaves.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err = cmp.Or(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		connected()
		return nil, nil, errors.Join(events.Errorf(events.CodeSSH, "cannot start ssh: %v", err), l.Close())
	}
	l.process = cmd.Process
	go func() {
		defer close(l.exited)
		_ = cmd.Wait() // The status says it all.
		l.status = cmd.ProcessState.ExitCode()
	}()
	return l, connected, nil
}

// abort ends ssh at once. A shared connection is another process, and stays.
func (l *link) abort() {
	_ = l.Close()
	_ = l.process.Signal(syscall.SIGTERM) // It may have exited.
}

// broken reports whether it was ssh that failed, and not the program. It waits for the end.
func (l *link) broken() bool {
	<-l.exited
	return l.status == sshFailed || l.status < 0
}

func (l *link) errSSH() *events.Error {
	return events.Errorf(events.CodeSSH, "ssh to %s failed: %s", l.host, cmp.Or(l.stderr.String(), "the connection was lost")).
		WithRemedy("`%s` must work without asking anything: accept its host key, and have your key in an agent", shell.Join("ssh", l.host, "true"))
}

// The methods that make a link a [net.Conn].

func (l *link) Write(p []byte) (int, error)        { return l.in.Write(p) }
func (l *link) Close() error                       { return errors.Join(l.in.Close(), l.out.Close()) }
func (l *link) LocalAddr() net.Addr                { return &net.UnixAddr{Net: "ssh"} }
func (l *link) RemoteAddr() net.Addr               { return &net.UnixAddr{Net: "ssh", Name: l.host} }
func (l *link) SetReadDeadline(t time.Time) error  { return l.out.SetReadDeadline(t) }
func (l *link) SetWriteDeadline(t time.Time) error { return l.in.SetWriteDeadline(t) }
func (l *link) SetDeadline(t time.Time) error {
	return errors.Join(l.SetReadDeadline(t), l.SetWriteDeadline(t))
}

// errorStream keeps the end of what ssh and the server complain of, until it is passed on.
type errorStream struct {
	mu   sync.Mutex
	tail []byte
	to   io.Writer
}

func (s *errorStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.to != nil {
		return s.to.Write(p)
	}
	s.tail = append(s.tail, p...)
	s.tail = s.tail[max(0, len(s.tail)-2048):]
	return len(p), nil
}

func (s *errorStream) passOn(to io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.to, s.tail = to, nil
}

func (s *errorStream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(string(s.tail), "\r", ""), ""))
}
