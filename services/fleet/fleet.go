// Package fleet links this host with the others of a hub. It owns the
// membership, and the commands and letters that have yet to reach the hub.
//
// The leaf node is a second server in the daemon, which shares no subject with
// the host's bus. Only what this package carries over gets from one to the
// other, and it checks each request against the host's own terms.
//
// It answers the queries of [events.Fleet], and all that is addressed to an
// [events.Peer]. It publishes [events.Undelivered].
package fleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// folder is this package's part of the state directory.
type folder string

func (f folder) join(parts ...string) string {
	return filepath.Join(append([]string{string(f)}, parts...)...)
}

func (f folder) membership() string { return f.join("membership.json") }
func (f folder) hosts() string      { return f.join("hosts.json") }
func (f folder) relayed() string    { return f.join("relayed.json") }
func (f folder) outbox() string     { return f.join("outbox") }
func (f folder) letters() string    { return f.join("letters") }

// wroteFrom marks a directory from which mail has been sent.
func (f folder) wroteFrom(dir string) string { return f.join("letters", "from-"+events.Key(dir)) }

// membership is the host's credential, and its terms.
type membership struct {
	hub.Invitation
	events.Accepts
	Workspace string `json:"workspace,omitempty"`
}

type fleet struct {
	*service.Service
	folder   folder
	life     context.Context
	keepPath func(string) error
	// changing lets one join or leave happen at a time.
	changing sync.Mutex
	// member is nil without a hub, and broken says why if that is not the user's choice.
	member atomic.Pointer[member]
	broken atomic.Pointer[events.Error]
}

// Register adds the fleet's handlers to the service that hosts the bus.
// keepPath records the PATH for commands that come without an environment.
func Register(ctx context.Context, s *service.Service, keepPath func(string) error) error {
	f := &fleet{Service: s, folder: folder(filepath.Join(string(s.Dir), "fleet")), life: ctx, keepPath: keepPath}
	s.KeepAwake = func() bool { return f.member.Load() != nil }
	service.Answer(s, events.JoinFleet, f.join)
	service.Answer(s, events.LeaveFleet, f.leave)
	service.Answer(s, events.ListHosts, f.list)
	service.Answer(s, events.ReadFleet, asMember(f, (*member).readFleet))
	service.Answer(s, events.QueueCommand, asMember(f, (*member).queueCommand))
	service.Answer(s, events.PostMail, asMember(f, (*member).post))
	anyPeer := events.Peer("*")
	_, err := s.Client.Conn().Subscribe(anyPeer.Query(events.Route{Service: "*", Name: "*"}), func(msg *nats.Msg) { go f.forward(msg) })
	_, viewErr := s.Client.Conn().Subscribe("oats.term."+string(anyPeer)+".*.in.*", func(msg *nats.Msg) {
		if m := f.member.Load(); m != nil {
			m.carryToSession(msg)
		}
	})
	// A membership that cannot be read must not keep the host from working by itself.
	if terms, unreadable := stored.Load[membership](f.folder.membership()); unreadable == nil {
		f.begin(terms)
	} else if !files.Missing(unreadable) {
		s.Log.Error("cannot read the membership of a hub", zap.Error(unreadable))
		f.broken.Store(events.Errorf(events.CodeDamaged, "%v", unreadable).WithRemedy("join again, with an invitation from `oats hub invite NAME --replace`"))
	}
	return errors.Join(err, viewErr)
}

func (f *fleet) begin(terms membership) *member {
	m := newMember(f.life, f.Service, f.folder, terms)
	f.member.Store(m)
	f.broken.Store(nil)
	return m
}

// joined waits, for a moment at most, until a daemon that has just started has tried the hub.
func (f *fleet) joined() (*member, error) {
	m := f.member.Load()
	if broken := f.broken.Load(); broken != nil {
		return nil, broken
	} else if m == nil {
		return nil, events.Errorf(events.CodeNotJoined, "this machine has joined no hub").WithRemedy("get an invitation with `oats hub invite NAME`, and run `oats host join FILE`")
	}
	m.hurry()
	<-m.tried.Done()
	return m, nil
}

func asMember[Req, Res any](f *fleet, answer func(*member, context.Context, Req) (Res, error)) func(context.Context, *service.Call, Req) (Res, error) {
	return func(ctx context.Context, _ *service.Call, req Req) (Res, error) {
		m, err := f.joined()
		if err != nil {
			return *new(Res), err
		}
		return answer(m, ctx, req)
	}
}

func (f *fleet) list(context.Context, *service.Call, events.None) (events.HostList, error) {
	m, err := f.joined()
	if errors.Is(err, events.CodeNotJoined) {
		return events.HostList{Hosts: []events.FleetHost{}}, nil
	} else if err != nil {
		return events.HostList{}, err
	}
	return m.list(), nil
}

func (f *fleet) join(ctx context.Context, call *service.Call, req events.JoinRequest) (events.HostList, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	before := f.member.Load()
	terms, err := f.terms(ctx, before, req)
	if err != nil {
		return events.HostList{}, err
	}
	if err := errors.Join(os.MkdirAll(f.folder.outbox(), 0o700), os.MkdirAll(f.folder.letters(), 0o700)); err != nil {
		return events.HostList{}, err
	}
	// The hub keeps what happens from now on.
	if !files.Exists(f.folder.membership()) {
		page, err := f.Client.Page(ctx, events.PageRequest{Stream: events.EventStream, Newest: 1})
		if err = errors.Join(err, stored.Save(f.folder.relayed(), page.Cursor), files.Remove(f.folder.hosts())); err != nil {
			return events.HostList{}, err
		}
	}
	if path := call.CallerEnv(ctx).Get("PATH"); path != "" && terms.Commands {
		err = f.keepPath(path)
	}
	if err == nil {
		err = stored.Save(f.folder.membership(), terms)
	}
	if err != nil {
		return events.HostList{}, err
	} else if before != nil {
		before.end()
	}
	m := f.begin(terms)
	if m.hurry(); req.Invitation == "" {
		<-m.tried.Done()
	} else {
		m.awaitIntroduction(ctx)
	}
	return m.list(), nil
}

// terms checks a request to join, and its invitation with the hub.
func (f *fleet) terms(ctx context.Context, before *member, req events.JoinRequest) (terms membership, err error) {
	terms = membership{Accepts: events.Accepts{Commands: req.Commands, Mail: req.Mail || req.Commands}, Workspace: req.Workspace}
	if req.Workspace != "" && (!filepath.IsAbs(req.Workspace) || !files.IsDir(req.Workspace)) {
		return terms, events.Errorf(events.CodeBadArgs, "%s is not a directory", req.Workspace).WithRemedy("give the workspace in which other hosts' commands are to run")
	}
	if req.Invitation == "" {
		if before, err = f.joined(); err == nil {
			terms.Invitation = before.Invitation
		}
		return terms, err
	} else if terms.Invitation, err = hub.ParseInvitation(req.Invitation); err != nil {
		return terms, err
	}
	if before != nil && (before.Name != terms.Name || before.Authority != terms.Authority) {
		return terms, events.Errorf(events.CodeBadArgs, "this machine has joined a hub already, as %s", before.Name).WithRemedy("run `oats host leave` first")
	}
	return terms, vet(ctx, terms.Invitation, f.Client.Host())
}

// leave keeps the letters that could not be delivered.
func (f *fleet) leave(ctx context.Context, _ *service.Call, req events.LeaveRequest) (events.Left, error) {
	f.changing.Lock()
	defer f.changing.Unlock()
	var left events.Left
	if m, err := f.joined(); errors.Is(err, events.CodeNotJoined) {
		return left, err
	} else if err == nil {
		if unsent := len(m.unsent()); unsent > 0 && !req.Force {
			return left, events.Errorf(events.CodeHub, "commands or letters (%d) have not reached the hub yet", unsent).WithRemedy("wait until it is back, or give them up with --force")
		}
		left.Name = m.Name
		m.sayFarewell(ctx)
	}
	f.member.Store(nil)
	f.broken.Store(nil)
	err := errors.Join(files.Remove(f.folder.membership()), files.Remove(f.folder.hosts()), files.RemoveTree(f.folder.outbox()))
	return left, errors.Join(err, f.Client.Conn().Publish(f.Client.Host().HostsChanged(), nil))
}
