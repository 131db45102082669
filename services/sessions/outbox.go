package sessions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

const (
	// outboxDir is in a session's directory, and outlasts each launch.
	outboxDir = "outbox"
	// keptFinished is how many finished messages stay, so that a send which is run again after a crash finds its own.
	keptFinished = 100
)

// message is a file in an outbox.
type message struct {
	events.AgentMessage
	Sequence int    `json:"sequence"`
	Text     string `json:"text,omitempty"`
	Now      bool   `json:"now,omitempty"`
	// Execution is stored before the message is offered to it. No other ever gets it, unless that one refuses.
	Execution string `json:"execution,omitempty"`
}

// outbox is one instance's messages, in order.
type outbox struct {
	dir string
	// wake rouses its courier, and dismiss makes that end.
	wake    chan struct{}
	dismiss context.CancelFunc
	left    chan struct{}
	// settling is held from an event until its state is stored, so that whoever hears of one reads no older state.
	settling sync.Mutex

	mu       sync.Mutex
	messages []message
}

func (o *outbox) file(m message) string {
	return filepath.Join(o.dir, fmt.Sprintf("%012d.json", m.Sequence))
}

// load carries on past a damaged file, which it sets aside.
func (o *outbox) load() error {
	entries, err := os.ReadDir(o.dir)
	for _, entry := range entries {
		if path := filepath.Join(o.dir, entry.Name()); filepath.Ext(path) == ".json" {
			if m, damage := stored.Load[message](path); damage != nil {
				err = errors.Join(err, damage, os.Rename(path, path+".damaged"))
			} else {
				o.messages = append(o.messages, m)
			}
		}
	}
	return err
}

// add stores a message unless it is there already, and has announce called before the courier can see it.
func (o *outbox) add(m message, announce func(events.AgentMessage) error) (events.AgentMessage, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	m.Status, m.QueuedAt = events.MessageQueued, time.Now().UTC()
	for _, earlier := range o.messages {
		if m.Sequence = earlier.Sequence + 1; earlier.ID == m.ID {
			m.QueuedAt = earlier.QueuedAt
			return m.AgentMessage, nil
		}
	}
	if len(o.unfinished()) >= events.MaxQueued {
		return m.AgentMessage, events.Errorf(events.CodeQueueFull, "%d messages wait for %s, which is the limit", events.MaxQueued, m.Instance).
			WithRemedy("`oats messages` says why they are held")
	}
	if err := errors.Join(os.MkdirAll(o.dir, 0o700), stored.Save(o.file(m), m)); err != nil {
		return m.AgentMessage, err
	}
	if err := announce(m.AgentMessage); err != nil {
		return m.AgentMessage, errors.Join(err, files.Remove(o.file(m)))
	}
	o.messages = append(o.messages, m)
	o.rouse()
	return m.AgentMessage, nil
}

// put stores a later state of a message.
func (o *outbox) put(m message) error {
	if m.Status == events.MessageTaken || m.Status == events.MessageSubmitted && m.Final {
		m.Text = ""
	}
	if err := stored.Save(o.file(m), m); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.messages[slices.IndexFunc(o.messages, func(other message) bool { return other.ID == m.ID })] = m
	if len(o.messages)-len(o.unfinished()) > keptFinished && files.Remove(o.file(o.messages[0])) == nil {
		o.messages = o.messages[1:]
	}
	return nil
}

// unfinished is the end of the list, since messages finish in order. The caller holds o.mu.
func (o *outbox) unfinished() []message {
	if i := slices.IndexFunc(o.messages, func(m message) bool { return !m.Final }); i >= 0 {
		return o.messages[i:]
	}
	return nil
}

// settled locks the list at a moment when it agrees with the events.
func (o *outbox) settled() (unlock func()) {
	o.settling.Lock()
	defer o.settling.Unlock()
	o.mu.Lock()
	return o.mu.Unlock
}

// pending may be asked of a nil outbox.
func (o *outbox) pending() []message {
	if o == nil {
		return nil
	}
	defer o.settled()()
	return slices.Clone(o.unfinished())
}

func (o *outbox) list() events.MessageList {
	list := events.MessageList{Messages: []events.AgentMessage{}}
	if o != nil {
		defer o.settled()()
		for _, m := range o.messages {
			list.Messages = append(list.Messages, m.AgentMessage)
		}
	}
	return list
}

func (o *outbox) rouse() {
	if o != nil {
		select {
		case o.wake <- struct{}{}:
		default:
		}
	}
}
