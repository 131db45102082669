package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// Invite makes a credential for a host. With replace, the host's earlier one
// is revoked, and what waits for the host stays.
func (d Dir) Invite(ctx context.Context, name string, replace bool, deliver func(Invitation) error) error {
	if err := events.CheckHostName(name); err != nil {
		return err
	}
	return d.edit(false, func(s *setup) error {
		earlier, known := s.Hosts[name]
		if known && !replace {
			return events.Errorf(events.CodeBadArgs, "%s has been invited already", name).WithRemedy("choose another name, or add --replace, which cuts off its present credential")
		} else if known {
			if err := s.revoke(earlier); err != nil {
				return err
			}
		}
		user, err := s.Fleet.user(name, jwt.UserPermissionLimits{Permissions: rights(name), AllowedConnectionTypes: []string{jwt.ConnectionTypeLeafnode}})
		if err != nil {
			return err
		}
		s.Hosts[name] = user.Public
		// The key is on record before it exists anywhere else, so it can always be revoked.
		if err := s.administer(ctx, func() error { return d.save(s) }, func(ctx context.Context, js jetstream.JetStream) error {
			return purge(ctx, js, SeenStream, Subject(name, Everyone, TopicSeen))
		}); err != nil {
			return err
		}
		return deliver(Invitation{Name: name, Addresses: s.Addresses, Authority: s.Authority.Cert, JWT: user.JWT, Seed: user.Seed})
	})
}

// Revoke cuts a host off. It deletes what waits for the host and what the host
// has queued for others, and returns how many commands and letters those were.
func (d Dir) Revoke(ctx context.Context, name string) (dropped uint64, err error) {
	err = d.edit(false, func(s *setup) error {
		public, known := s.Hosts[name]
		if !known {
			return events.Errorf(events.CodeUnknownHost, "the hub has no host %q", name).WithRemedy("%s", suggest.OneOf(name, slices.Sorted(maps.Keys(s.Hosts))))
		} else if err := s.revoke(public); err != nil {
			return err
		} else if err := errors.Join(d.save(s), files.Remove(d.Invitation(name))); err != nil {
			return err
		}
		err := s.administer(ctx, nil, func(ctx context.Context, js jetstream.JetStream) error {
			n, err := dropQueued(ctx, js, name, s.Hosts)
			dropped += n
			return err
		})
		if err != nil {
			return fmt.Errorf("%s may not be cut off yet: %w", name, err)
		}
		delete(s.Hosts, name)
		return d.save(s)
	})
	return dropped, err
}

func dropQueued(ctx context.Context, js jetstream.JetStream, name string, hosts map[string]string) (dropped uint64, err error) {
	for to := range hosts {
		filter := Subject(name, to, TopicQueue)
		if to == name {
			filter = Subject("*", to, TopicQueue)
		}
		queue, err := js.Stream(ctx, QueuePrefix+to)
		if err != nil {
			return dropped, err
		}
		info, err := queue.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err == nil {
			err = queue.Purge(ctx, jetstream.WithPurgeSubject(filter))
		}
		if err != nil {
			return dropped, err
		}
		for _, count := range info.State.Subjects {
			dropped += count
		}
	}
	return dropped, js.DeleteStream(ctx, QueuePrefix+name)
}

func purge(ctx context.Context, js jetstream.JetStream, name, subject string) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

func (s *setup) connect(account identity) (*nats.Conn, error) {
	user, err := account.user("administrator", jwt.UserPermissionLimits{})
	if err != nil {
		return nil, err
	}
	return nats.Connect("tls://"+s.Admin, nats.Secure(clientTLS(s.Authority.Cert)), nats.UserJWTAndSeed(user.JWT, user.Seed), nats.Timeout(handshake), nats.NoReconnect())
}

// administer brings the hub up to date with the set-up, and then calls more.
// Once the hub has answered, and before anything there changes, it calls reached.
func (s *setup) administer(ctx context.Context, reached func() error, more func(context.Context, jetstream.JetStream) error) error {
	system, err := s.connect(s.System)
	if err != nil {
		return events.Errorf(events.CodeHub, "cannot reach the hub at %s: %v", s.Admin, err).WithRemedy("start it, with `oats hub run` or as the cluster of deploy/hub, and try again")
	}
	defer system.Close()
	if reached != nil {
		if err := reached(); err != nil {
			return err
		}
	}
	// A cluster that has just started, or lost a node, is still choosing its leaders.
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err = s.apply(ctx, system, more); err == nil {
			return nil
		} else if ctx.Err() != nil || time.Since(start) > 45*time.Second {
			return events.Errorf(events.CodeHub, "the hub did not take the change: %v", err).WithRemedy("see that all its nodes run, and try again; an invitation then needs --replace")
		}
	}
}

func (s *setup) apply(ctx context.Context, system *nats.Conn, more func(context.Context, jetstream.JetStream) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second+time.Duration(len(s.Hosts))*100*time.Millisecond)
	defer cancel()
	// Each node hears this, and drops the links whose keys it revokes.
	reply, err := system.RequestWithContext(ctx, "$SYS.REQ.CLAIMS.UPDATE", []byte(s.Fleet.JWT))
	if err != nil {
		return err
	}
	var answer server.ServerAPIClaimUpdateResponse
	if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Error != nil {
		return fmt.Errorf("update the account: %s", reply.Data)
	}
	conn, err := s.connect(s.Fleet)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err == nil {
		err = s.ensureStreams(ctx, js)
	}
	if err == nil && more != nil {
		err = more(ctx, js)
	}
	if err != nil {
		return err
	}
	return errors.Join(conn.Publish(Notice(Everyone, TopicRoster), nil), conn.Flush())
}

func (s *setup) ensureStreams(ctx context.Context, js jetstream.JetStream) error {
	wanted := sharedStreams()
	for host := range s.Hosts {
		wanted = append(wanted, queueStream(host))
	}
	names := js.StreamNames(ctx)
	for name := range names.Name() {
		wanted = slices.DeleteFunc(wanted, func(c jetstream.StreamConfig) bool { return c.Name == name })
	}
	err := names.Err()
	for i := 0; i < len(wanted) && err == nil; i++ {
		if s.Listen == "" {
			wanted[i].Replicas = min(len(s.Addresses), 3)
		}
		_, err = js.CreateStream(ctx, wanted[i])
	}
	return err
}
