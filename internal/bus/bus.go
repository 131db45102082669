// Package bus hosts the embedded NATS server: its store, its streams, the
// unix socket and, on request, a loopback listener.
//
// The store has no lock of its own. The caller must hold the bus lock of the
// state directory from before [Start] until after [Bus.Close].
package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/socket"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// maxMessage holds a task or a hook's output at its limit even after JSON
// escaping, and the roster of many thousand instances.
const maxMessage = 64 << 20

// Bus is a running server.
type Bus struct {
	dir    statedir.Dir
	log    *zap.Logger
	server *server.Server
	access *access
	failed chan struct{}
	fail   func()
	// clients counts the connections from other processes.
	clients atomic.Int32
	visited atomic.Bool

	mu       sync.Mutex
	socket   net.Listener
	loopback net.Listener
	remote   map[net.Conn]struct{}
}

// Start opens the store. Until [Bus.Listen], only this process can connect.
func Start(ctx context.Context, dir statedir.Dir, log *zap.Logger) (*Bus, error) {
	access, err := loadAccess(dir, log)
	if err != nil {
		return nil, err
	}
	b := &Bus{dir: dir, log: log, access: access, remote: map[net.Conn]struct{}{}, failed: make(chan struct{})}
	b.fail = sync.OnceFunc(func() { close(b.failed) })
	b.keepReserve()
	if err = b.open(ctx); !errors.Is(err, errDamaged) {
		return b, err
	}
	if err := b.setAside(err); err != nil {
		return nil, err
	}
	return b, b.open(ctx)
}

func (b *Bus) open(ctx context.Context) error {
	// Marks that cannot be read are as good as none.
	known, err := stored.Load[marks](b.dir.StoreMarks())
	existed, hadReceipts := files.Exists(b.dir.Store()), b.hasReceipts()
	if errors.Is(err, events.CodeNewerFormat) {
		return err
	} else if known != nil && !existed {
		return fmt.Errorf("the bus store: %w: it was deleted", errDamaged)
	}
	s, err := server.NewServer(&server.Options{
		ServerName: string(b.Host()), DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: b.dir.Store(), SyncAlways: true,
		// Stated limits keep the server from deriving its own from the free space of the day.
		JetStreamMaxStore: 1 << 40, JetStreamMaxMemory: 1 << 30,
		MaxPayload: maxMessage, MaxPending: 4 * maxMessage,
		CustomClientAuthentication: b.access,
		// Every CLI call is a connection, and the server would remember 10,000 of them.
		MaxClosedClients: 1,
	})
	if err != nil {
		return err
	}
	log := &serverLog{SugaredLogger: b.log.Named("nats").Sugar()}
	s.SetLogger(log, false, false)
	s.Start()
	b.server = s
	if err := log.explain(existed, func() error { return b.ensureStreams(ctx, known, hadReceipts) }); err != nil {
		s.Shutdown()
		return fmt.Errorf("the bus store: %w", err)
	}
	log.onWriteError(b.fail)
	return nil
}

// Host returns this host's id.
func (b *Bus) Host() events.Host { return b.access.get().Host }

// InProcessConn connects without a socket.
func (b *Bus) InProcessConn() (net.Conn, error) { return b.server.InProcessConn() }

// Listen opens the unix socket, and the loopback port if a URL was issued.
func (b *Bus) Listen() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	listener, err := socket.Listen(b.dir.Socket())
	if err != nil {
		return err
	}
	b.socket = listener
	go b.accept(listener, false)
	if port := b.access.get().Port; port != 0 {
		if err := b.listenLoopback(port); err != nil {
			b.log.Warn("the issued bus URL is out of service; `oats bus url` issues another", zap.Error(err))
		}
	}
	return nil
}

func (b *Bus) accept(listener net.Listener, remote bool) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			b.log.Warn("cannot accept a client", zap.Error(err))
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go b.bridge(conn, remote)
	}
}

// bridge carries one outside connection into the server, which listens on nothing itself.
func (b *Bus) bridge(outside net.Conn, remote bool) {
	defer outside.Close()
	if !files.Exists(b.dir.Store()) {
		b.fail()
		return
	}
	b.clients.Add(1)
	defer b.clients.Add(-1)
	defer b.visited.Store(true)
	if remote {
		defer b.trackRemote(outside)()
	}
	inside, err := b.server.InProcessConn()
	if err != nil {
		return
	}
	// Either side may hang up, which is how a connection ends.
	go func() {
		_, _ = io.Copy(inside, outside)
		_ = inside.Close()
	}()
	_, _ = io.Copy(outside, inside)
	_ = inside.Close()
}

// InUse reports whether another process has been connected since the last call, or has been given a URL.
func (b *Bus) InUse() bool {
	return b.visited.Swap(false) || b.clients.Load() > 0 || b.access.get().Port != 0
}

// Unlisten turns new clients away. Removing the socket tells those that are
// connected that the exit is meant.
func (b *Bus) Unlisten() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeLoopback()
	if b.socket == nil {
		return nil
	}
	listener := b.socket
	b.socket = nil
	return errors.Join(files.Remove(b.dir.Socket()), listener.Close())
}

// Close stops the server and flushes the store.
func (b *Bus) Close() error {
	err := errors.Join(b.Unlisten(), b.withStreams(func(js jetstream.JetStream) error { return b.mark(context.Background(), js, nil) }))
	b.server.Shutdown()
	b.server.WaitForShutdown()
	return err
}
