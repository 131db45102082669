package mail

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/events"
)

func (a address) abroad() events.MailAddress {
	return events.MailAddress{Host: a.Host, Name: a.Name, Home: a.Home, Spawned: a.Spawned, Dir: a.Dir}
}

// postAbroad has the kernel carry a letter to another host.
func postAbroad(ctx context.Context, r *kit.Run, l letter, to address) (queued bool, err error) {
	souls, err := kit.Ask(ctx, r, events.ListSouls, events.RosterRequest{Place: r.Place()})
	if err != nil {
		return false, err
	}
	l.Sender.Dir = layout.Workspace(souls.Roots[0].Root)
	posted, err := kit.Ask(ctx, r, events.PostMail, events.Mail{
		ID: l.ID, From: l.Sender.abroad(), To: to.abroad(), Subject: l.Subject, Body: l.Body, ReplyTo: l.ReplyTo, SentAt: l.SentAt,
	})
	return !posted.Delivered, err
}

// receive is [events.ReceiveMail]. The kernel vouches for the sender's host and for the recipient, and for nothing else.
func receive(ctx context.Context, r *kit.Run) (any, error) {
	file := r.Flags.String("file", "", "")
	if _, err := r.Parse("mail receive --file FILE", 0, 0); err != nil {
		return nil, err
	}
	var m events.Mail
	raw, err := os.ReadFile(*file)
	if err == nil {
		err = json.Unmarshal(raw, &m)
	}
	if err != nil || m.From.Host == "" {
		return nil, events.Errorf(events.CodeBadArgs, "--file does not hold a letter from another host").WithRemedy("write with `oats mail send`")
	}
	from := address{Name: strings.Join(strings.Fields(kit.Headline(m.From.Name)), "_"), Home: m.From.Home, Spawned: m.From.Spawned, Host: m.From.Host, Dir: m.From.Dir}
	to := address{Name: m.To.Name, Home: m.To.Home, Spawned: m.To.Spawned}
	l := letter{ID: m.ID, From: from.String(), To: to.Name, Subject: kit.Headline(m.Subject), Body: m.Body, ReplyTo: m.ReplyTo, SentAt: m.SentAt, Sender: from}
	if len(l.ID) != 10 || strings.Trim(l.ID, "0123456789abcdef") != "" {
		l.ID = events.Key(l.ID)[:10]
	}
	if m.Returned != "" {
		l.Subject, l.Body = "Not delivered: "+l.Subject, fmt.Sprintf("Your mail to %s was not delivered: %s.\n\n%s", from, m.Returned, m.Body)
	}
	if err := deliver(ctx, r, m.ID, l, to); err != nil {
		return nil, err
	}
	r.Emit(ctx, "received", l.ID, to.Home, map[string]string{"mail": l.ID, "from": l.From, "to": l.To, "summary": "from " + l.From + ": " + l.Subject})
	return sent{ID: l.ID, To: l.To}, nil
}
