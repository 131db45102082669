package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// operator is the address of the person who runs the team.
const operator = "operator"

// address is an instance or, with no home, the operator.
type address struct {
	Name string `json:"name"`
	Home string `json:"home,omitempty"`
	// Spawned tells an instance from an earlier or later one of its name.
	Spawned time.Time `json:"spawned,omitzero"`
	// Host is set for another host of the fleet, and Dir is then the workspace there.
	Host string `json:"host,omitempty"`
	Dir  string `json:"dir,omitempty"`
}

func addressOf(in events.Instance) address {
	return address{Name: in.Instance, Home: in.Home, Spawned: in.CreatedAt}
}

func (a address) String() string { return strings.TrimSuffix(a.Name+"@"+a.Host, "@") }

func (a address) key() string {
	if a.Host != "" {
		return a.String()
	} else if a.Home == "" {
		return operator
	}
	return fmt.Sprint(events.Key(a.Home), "-", a.Spawned.UnixNano())
}

type letter struct {
	ID      string    `json:"id"`
	From    string    `json:"from"`
	To      string    `json:"to"`
	Subject string    `json:"subject"`
	Body    string    `json:"body"`
	ReplyTo string    `json:"replyTo,omitempty"`
	SentAt  time.Time `json:"sentAt"`
	Read    bool      `json:"read"`
	// Notice marks what OATS says of the sender, who did not write it.
	Notice bool    `json:"notice,omitempty"`
	Sender address `json:"sender"`
}

func (l letter) String() string {
	return fmt.Sprintf("Mail %s from %s to %s, %s\nSubject: %s\n\n%s", l.ID, l.From, l.To, l.SentAt.Format(time.DateTime+" MST"), l.Subject, l.Body)
}

// box is the folder of one address, with a file for each letter.
type box string

func boxOf(ctx context.Context, r *kit.Run, a address) (box, error) {
	scope, err := r.Scope(ctx)
	if err != nil {
		return "", err
	}
	dir, err := r.StateDir(scope)
	return box(filepath.Join(dir, a.key())), err
}

func (b box) file(id string) string { return filepath.Join(string(b), id+".json") }

func (b box) put(l letter) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	return stored.Save(b.file(l.ID), l)
}

func (b box) get(id string) (letter, error) {
	if strings.Trim(id, "0123456789abcdef") == "" {
		if l, err := stored.Load[letter](b.file(id)); !files.Missing(err) {
			return l, err
		}
	}
	return letter{}, events.Errorf(codeUnknownMail, "you have no mail %q", id).WithRemedy("`oats mail inbox --all` lists yours")
}

// list returns the letters that can be read, oldest first, and says which cannot.
func (b box) list(all bool) (letters []letter, failures error) {
	letters = []letter{}
	entries, err := os.ReadDir(string(b))
	if !files.Missing(err) {
		failures = err
	}
	for _, entry := range entries {
		if id, isLetter := strings.CutSuffix(entry.Name(), ".json"); isLetter && !strings.HasPrefix(id, ".") {
			l, err := b.get(id)
			if failures = errors.Join(failures, err); err == nil && (all || !l.Read) {
				letters = append(letters, l)
			}
		}
	}
	slices.SortFunc(letters, func(a, b letter) int { return cmp.Or(a.SentAt.Compare(b.SentAt), cmp.Compare(a.ID, b.ID)) })
	return letters, failures
}
