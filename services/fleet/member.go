package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/turns"
)

const (
	// headStart is how long the link waits, unless it is needed, so that it takes no time from the call that started the daemon.
	headStart = 100 * time.Millisecond
	// firstTry is how long a call waits for a link that has only just been started.
	firstTry = 5 * time.Second
	// rest is how long a refused credential is left alone.
	rest = 5 * time.Second
	// recheck is the longest that anything waits for a notice which was lost.
	recheck = 5 * time.Second
)

// member is this host for as long as it is in a fleet on the same terms.
type member struct {
	membership
	local  *service.Service
	folder folder
	life   context.Context
	// end returns when all its work has stopped.
	end func()
	// tried ends once the hub has answered, or has had its chance to.
	tried context.Context
	trial context.CancelFunc
	// hurry ends the head start.
	hurry context.CancelFunc

	leaf atomic.Pointer[leaf]
	// linked is rung by each new link to the hub, the others by the notices of that name.
	linked, stirred, posted, queued, changed bell
	roster                                   roster
	exchanges                                exchanges
	views                                    views
	// delivering makes a letter that comes twice wait for itself.
	delivering turns.Turns
}

// newMember returns at once, so that the host never waits for the hub.
func newMember(life context.Context, local *service.Service, f folder, terms membership) *member {
	m := &member{membership: terms, local: local, folder: f}
	m.roster.load(f.hosts())
	var cancel context.CancelFunc
	m.life, cancel = context.WithCancel(life)
	m.tried, m.trial = context.WithTimeout(m.life, firstTry)
	var held context.Context
	held, m.hurry = context.WithTimeout(m.life, headStart)
	var work sync.WaitGroup
	for _, loop := range []func(context.Context){m.stayLinked, m.keepRoster, m.relay, m.emptyOutbox, m.takeQueue} {
		work.Go(func() {
			<-held.Done()
			loop(m.life)
		})
	}
	m.end = func() {
		cancel()
		work.Wait()
	}
	return m
}

func (m *member) stayLinked(ctx context.Context) {
	for {
		l, err := dial(m.Invitation, m.local.Client.Host(), m.stirred.ring)
		if err == nil {
			if err = m.subscribe(l); err == nil {
				m.leaf.Store(l)
				m.watch(ctx, l)
			}
			l.close()
		}
		if err != nil {
			m.local.Log.Error("cannot start the link to the hub", zap.Error(err))
		}
		if m.trial(); !sleep(ctx, rest, nil) {
			return
		}
	}
}

func (m *member) subscribe(l *leaf) (err error) {
	for subject, handler := range map[string]nats.MsgHandler{
		hub.Subject("*", m.Name, topicCall+".>"):     m.hear,
		hub.Subject("*", m.Name, topicReply+".*"):    m.exchanges.hear,
		hub.Notice(m.Name, hub.TopicQueue):           func(*nats.Msg) { m.queued.ring() },
		hub.Notice(hub.Everyone, hub.TopicRoster):    func(*nats.Msg) { m.changed.ring() },
		hub.Notice(hub.Everyone, hub.TopicSeen+".*"): m.hearPresence,
	} {
		sub, failed := l.conn.Subscribe(subject, handler)
		if failed == nil {
			failed = sub.SetPendingLimits(-1, 4*hub.MaxMessage)
		}
		err = errors.Join(err, failed)
	}
	return errors.Join(err, l.conn.Flush())
}

// watch follows the link and who is behind it, until the hub refuses us.
func (m *member) watch(ctx context.Context, l *leaf) {
	var before uint64
	for start := time.Now(); ; {
		stirred, now := m.stirred.next(), l.connection()
		if now != before {
			m.local.Log.Info("the link to the hub has changed", zap.Bool("connected", now != 0))
			m.linked.ring()
			m.announceChange()
		}
		m.look()
		if before = now; now == 0 && l.refusal.Load() {
			m.announceChange()
			return
		} else if now == 0 && l.triedAll() {
			m.trial()
		}
		pause := time.Second
		if now == 0 {
			pause = min(max(time.Since(start)/4, 2*time.Millisecond), 200*time.Millisecond)
		}
		if !sleep(ctx, pause, stirred) {
			return
		}
	}
}

// insist repeats a use of the hub until it succeeds. It reports false if ctx ends first.
func (m *member) insist(ctx context.Context, what string, try func(context.Context, *leaf) error) bool {
	for failures := 0; ctx.Err() == nil; {
		linked, l := m.linked.next(), m.leaf.Load()
		if !l.connected() {
			failures = 0
			sleep(ctx, recheck, linked)
			continue
		}
		// A cluster that is choosing leaders drops requests, so the first tries are short. The later
		// ones leave time for a slow link. An answer that was on its way over the last link never comes.
		attempt, cancel := context.WithCancel(context.WithValue(ctx, patienceKey{}, time.Second<<min(max(failures-12, 0)/2, 6)))
		go func() {
			sleep(attempt, time.Hour, linked)
			cancel()
		}()
		err := try(attempt, l)
		if cancel(); err == nil {
			return true
		} else if failures++; failures == 64 {
			m.local.Log.Warn("cannot "+what+", and will go on trying", zap.Error(err))
		}
		sleep(ctx, min(50*time.Millisecond<<min(failures/16, 7), recheck), linked)
	}
	return false
}

// every runs work at each ring of wake, on each new link, and at the latest after a pause.
func (m *member) every(ctx context.Context, pause time.Duration, wake *bell, what string, work func(context.Context, *leaf) error) {
	for {
		woken, linked := wake.next(), m.linked.next()
		if !m.insist(ctx, what, work) {
			return
		}
		select {
		case <-ctx.Done():
		case <-woken:
		case <-linked:
		case <-time.After(pause):
		}
	}
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, limit time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}

// bell wakes all who took its next ring beforehand.
type bell struct {
	mu   sync.Mutex
	rung chan struct{}
}

func (b *bell) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung == nil {
		b.rung = make(chan struct{})
	}
	return b.rung
}

func (b *bell) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung != nil {
		close(b.rung)
		b.rung = nil
	}
}
