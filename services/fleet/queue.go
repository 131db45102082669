package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/hub"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// A parcel is deleted from the sender's outbox only once the hub has it, and
// from the hub only once its host has it. So it may arrive twice, and the
// receipt under its id keeps it from having its effect twice.

// parcel is a command or a letter for a host that is offline.
type parcel struct {
	To      string              `json:"to"`
	Command *events.PeerCommand `json:"command,omitempty"`
	Mail    *events.Mail        `json:"mail,omitempty"`
}

func (m *member) queueCommand(ctx context.Context, req events.QueueRequest) (events.Queued, error) {
	queued := events.Queued{ID: req.ID, Host: req.Host, Command: req.Command, ExpiresAt: req.ExpiresAt}
	host, err := m.find(ctx, req.Host)
	switch {
	case err != nil:
		return queued, err
	case req.ID == "" || req.ExpiresAt.IsZero():
		return queued, events.Errorf(events.CodeBadArgs, "a queued command needs an id and an expiry").WithRemedy("docs/hosts.md lists the fields")
	case host.ID == "" || host.Left:
		return queued, absentMember(host)
	case !host.Commands:
		return queued, refusesCommands(host.Name)
	}
	if req.Extensions == nil {
		req.Extensions = map[string]string{}
	}
	req.Extensions[events.ExtExpires] = req.ExpiresAt.UTC().Format(time.RFC3339Nano)
	queued.AtHub, err = m.dispatch(ctx, parcel{To: req.Host, Command: &req.PeerCommand})
	return queued, err
}

func formerMember(name string) *events.Error {
	return events.Errorf(events.CodeUnknownHost, "%s is no longer in the fleet", name).WithRemedy("it can join again with a new invitation")
}

func absentMember(host events.FleetHost) error {
	return events.Errorf(events.CodeUnknownHost, "%s has not joined the hub, or has left it; nothing was sent", host.Name).WithRemedy("`oats host list` shows the hosts")
}

// dispatch puts a parcel in the outbox, and reports whether the hub took it straight away.
func (m *member) dispatch(ctx context.Context, p parcel) (atHub bool, err error) {
	if problem := m.leaf.Load().problem(); problem != nil && problem.Code == events.CodeCredential {
		return false, problem
	}
	file := filepath.Join(m.folder.outbox(), fmt.Sprintf("%020d-%s.json", time.Now().UnixNano(), events.NewID()))
	if err := stored.Save(file, p); err != nil {
		return false, err
	}
	m.posted.ring()
	for start := time.Now(); files.Exists(file); {
		if !m.leaf.Load().connected() || time.Since(start) > patience || !sleep(ctx, time.Millisecond, nil) {
			return false, nil
		}
	}
	return true, nil
}

func (m *member) unsent() []string {
	entries, _ := os.ReadDir(m.folder.outbox()) // If it cannot be read, nothing could be put there.
	var paths []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
			paths = append(paths, filepath.Join(m.folder.outbox(), name))
		}
	}
	return paths
}

func (m *member) emptyOutbox(ctx context.Context) {
	m.every(ctx, time.Hour, &m.posted, "hand commands and letters to the hub", m.send)
}

// send keeps the order of each host's parcels, and lets no host's full queue hold up another's.
func (m *member) send(ctx context.Context, l *leaf) (failures error) {
	stuck := map[string]bool{}
	for _, file := range m.unsent() {
		p, err := stored.Load[parcel](file)
		if err != nil {
			m.local.Log.Error("setting a parcel aside", zap.Error(errors.Join(err, os.Rename(file, file+".damaged"))))
			continue
		} else if stuck[p.To] {
			continue
		}
		if err = l.put(ctx, p.To, hub.TopicQueue, p); err != nil && m.refresh(ctx, l) == nil {
			if _, known, _ := m.known(p.To); !known {
				err = m.giveUp(ctx, m.Name, p, formerMember(p.To))
			}
		}
		if err == nil {
			err = files.Remove(file)
		}
		stuck[p.To], failures = err != nil, errors.Join(failures, err)
	}
	return failures
}

func (m *member) takeQueue(ctx context.Context) {
	queue := hub.QueuePrefix + m.Name
	m.every(ctx, recheck, &m.queued, "take the commands and letters that wait at the hub", func(attempt context.Context, l *leaf) error {
		for {
			k, err := l.next(attempt, queue, 0)
			if err != nil || k.sequence == 0 {
				return err
			}
			var p parcel
			admitted, err := m.admits(attempt, k.from)
			// Losing the link does not call off what has been taken in hand.
			switch {
			case err != nil, json.Unmarshal(k.data, &p) != nil:
			case admitted:
				err = m.open(ctx, k.from, p)
			default:
				err = m.giveUp(ctx, k.from, p, formerMember(k.from))
			}
			if err == nil {
				err = l.delete(attempt, queue, k.sequence)
			}
			if err != nil {
				return err
			}
		}
	})
}

// open fails only if the parcel is to be tried again.
func (m *member) open(ctx context.Context, from string, p parcel) (err error) {
	if p.Mail != nil {
		err = m.receive(ctx, from, *p.Mail)
	} else if p.Command != nil {
		p.Command.Detach = true
		_, err = m.submit(ctx, from, *p.Command)
	}
	if refusal, final := errors.AsType[*events.Error](err); final && refusal.Code != events.CodeDaemon && ctx.Err() == nil {
		return m.giveUp(ctx, from, p, refusal)
	}
	return err
}

// giveUp announces a parcel that will have no effect. A letter is kept, and goes back to its sender.
func (m *member) giveUp(ctx context.Context, from string, p parcel, why *events.Error) (err error) {
	fact := events.Undelivered{From: from, Error: why}
	if p.Mail != nil {
		fact.ID, fact.Summary = p.Mail.ID, fmt.Sprintf("mail from %s@%s to %s@%s: %s", p.Mail.From.Name, from, p.Mail.To.Name, p.To, why.Message)
		fact.File, err = m.sendBack(ctx, from, *p.Mail, why)
	} else if p.Command != nil {
		fact.ID, fact.Summary = p.Command.ID, fmt.Sprintf("%s from %s: %s", p.Command.Command, from, why.Message)
	}
	if err != nil {
		return err
	}
	return m.local.Emit(ctx, service.Emission{ID: events.Key("undelivered " + from + " " + fact.ID), Fact: fact, MayRepeat: true})
}
