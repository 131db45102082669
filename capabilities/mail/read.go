package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/pkg/events"
)

// letters is printed in full, or else a line each.
type letters struct {
	Messages []letter `json:"messages"`
	full     bool
}

func (ls letters) String() string {
	var text strings.Builder
	for _, l := range ls.Messages {
		if ls.full {
			fmt.Fprintf(&text, "%s\n\n", l)
		} else {
			fmt.Fprintf(&text, "%s  %-6s  %s  %s\n", l.ID, map[bool]string{true: "read", false: "unread"}[l.Read], l.From, l.Subject)
		}
	}
	return cmp.Or(text.String(), "No unread mail.")
}

// own lists the caller's letters. A damaged one hides no other.
func own(ctx context.Context, r *kit.Run, all bool) (box, []letter, error) {
	b, err := ownBox(ctx, r)
	if err != nil {
		return b, nil, err
	}
	found, err := b.list(all)
	r.Warn(err)
	return b, found, nil
}

func inbox(ctx context.Context, r *kit.Run) (any, error) {
	all := r.Flags.Bool("all", false, "")
	if _, err := r.Parse("mail inbox [--all]", 0, 0); err != nil {
		return nil, err
	}
	_, found, err := own(ctx, r, *all)
	return letters{Messages: found}, err
}

func read(ctx context.Context, r *kit.Run) (any, error) {
	args, err := r.Parse("mail read [ID]", 0, 1)
	if err != nil {
		return nil, err
	}
	b, found, err := own(ctx, r, false)
	if err == nil && args[0] != "" {
		found = make([]letter, 1)
		found[0], err = b.get(args[0])
	}
	if err != nil {
		return nil, err
	}
	for i := range found {
		found[i].Read = true
		err = errors.Join(err, b.put(found[i]))
	}
	r.Warn(err)
	return letters{Messages: found, full: true}, nil
}

// view shows the newest letters first, and marks none as read.
func view(ctx context.Context, r *kit.Run) (any, error) {
	const most = 50
	if _, err := r.Parse("mail view", 0, 0); err != nil {
		return nil, err
	}
	_, found, err := own(ctx, r, true)
	v, unread := events.View{Documents: []events.Document{}}, 0
	for i := len(found) - 1; i >= 0; i-- {
		if !found[i].Read {
			unread++
		}
		if len(v.Documents) < most {
			v.Documents = append(v.Documents, events.Document{Label: found[i].From + ": " + found[i].Subject, Kind: "text", Text: found[i].String()})
		}
	}
	v.Summary = fmt.Sprintf("%d unread of %d", unread, len(found))
	return v, err
}

type member struct {
	Name   string              `json:"name"`
	Soul   string              `json:"soul,omitempty"`
	State  events.SessionState `json:"state,omitempty"`
	Parent string              `json:"parent,omitempty"`
}

// members is also a view.
type members struct {
	events.View
	Members []member `json:"members"`
}

func (m members) String() string { return m.Documents[0].Text }

func roster(ctx context.Context, r *kit.Run) (any, error) {
	if _, err := r.Parse("mail roster", 0, 0); err != nil {
		return nil, err
	}
	all, err := reachable(ctx, r)
	m, text := members{Members: []member{{Name: operator}}}, operator+"\n"
	for _, in := range all {
		m.Members = append(m.Members, member{in.Instance.Instance, in.Agent, in.RuntimeState, in.ParentInstance})
		text += fmt.Sprintf("%s  %s  %s\n", in.Instance.Instance, in.RuntimeState, in.TaskSummary)
	}
	m.View = kit.Page("Addresses", fmt.Sprintf("%d addresses", len(m.Members)), text)
	return m, err
}
