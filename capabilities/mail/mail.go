// Package mail is oats.mail, the messaging layer. A letter is a file under the
// state directory, so it survives the loss of the bus store. The bus carries
// the wake-up, and the event oats.mail.sent, neither of which has its body.
package mail

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/capabilities/kit"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

//go:embed assets
var assets embed.FS

const (
	codeUnknownMail      events.Code = "E_MAIL_UNKNOWN"
	codeUnknownRecipient             = events.CodeUnknownRecipient
)

// Capability returns oats.mail.
func Capability() kit.Capability {
	return kit.Capability{ID: "oats.mail", Files: assets, Commands: map[string]kit.Command{
		"send": send, "reply": reply, "inbox": inbox, "read": read, "roster": roster, "view": view, "receive": receive,
		"at-retire": atRetire, "on-session": onSession, "on-retired": onRetired,
	}}
}

// self is the address of whoever runs this.
func self(r *kit.Run) (address, error) {
	if r.Home() == "" {
		return address{Name: operator}, nil
	}
	in, err := instancefile.Read(r.Home())
	if err != nil {
		return address{}, events.Errorf(events.CodeUnknownInstance, "%s has no address: %v", r.Home(), err).WithRemedy("`oats mail roster` lists the addresses")
	}
	return addressOf(in), nil
}

func ownBox(ctx context.Context, r *kit.Run) (box, error) {
	me, err := self(r)
	if err != nil {
		return "", err
	}
	return boxOf(ctx, r, me)
}

// reachable lists the instances that can read mail.
func reachable(ctx context.Context, r *kit.Run) ([]events.InstanceStatus, error) {
	all, err := r.Instances(ctx)
	return slices.DeleteFunc(all, func(in events.InstanceStatus) bool {
		return !slices.ContainsFunc(in.Capabilities, func(c events.Capability) bool { return c.ID == "oats.mail" })
	}), err
}

// lookUp takes a name, or the home of one of several instances that share a name.
// With @HOST after it, it is left to that host.
func lookUp(ctx context.Context, r *kit.Run, name string) (address, error) {
	if name == operator {
		return address{Name: operator}, nil
	}
	all, err := reachable(ctx, r)
	names, found := []string{operator}, []address{}
	for _, in := range all {
		if names = append(names, in.Instance.Instance); in.Instance.Instance == name || in.Home == name {
			found = append(found, addressOf(in.Instance))
		}
	}
	switch {
	case err != nil:
		return address{}, err
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return address{}, events.Errorf(events.CodeAmbiguousInstance, "%d instances are named %s", len(found), name).WithRemedy("give the home of one, such as %s", found[0].Home)
	}
	if at := strings.LastIndexByte(name, '@'); at > 0 && events.CheckHostName(name[at+1:]) == nil {
		return address{Name: name[:at], Host: name[at+1:]}, nil
	}
	unknown := events.Errorf(codeUnknownRecipient, "%q is retired, has no mail, or never was; nothing was sent", name).WithRemedy("`oats mail roster` lists the addresses")
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return address{}, unknown.WithRemedy("did you mean %q?", nearest)
	}
	return address{}, unknown
}

// bodyFlags adds the flags that give a body, and returns what reads it.
func bodyFlags(r *kit.Run) func(argument string) (string, error) {
	flag, file := r.Flags.String("body", "", ""), r.Flags.String("body-file", "", "")
	return func(argument string) (string, error) {
		body := argument + *flag
		var err error
		if *file == "-" {
			body, err = files.Text(r.Stdin, events.MaxInput)
		} else if *file != "" {
			body, err = files.ReadText(*file, events.MaxInput)
		}
		switch given := slices.DeleteFunc([]string{argument, *flag, *file}, func(s string) bool { return s == "" }); {
		case err != nil:
			return "", events.Errorf(events.CodeBadArgs, "cannot read --body-file: %v", err).WithRemedy("give a text file of at most 256 KiB")
		case len(given) != 1 || strings.TrimSpace(body) == "" || len(body) > events.MaxInput:
			return "", events.Errorf(events.CodeBadArgs, "a mail needs one text, of at most 256 KiB").WithRemedy("give it in quotes, or with --body-file FILE")
		}
		return body, nil
	}
}

// sent says that a letter is stored, not that it was read.
type sent struct {
	ID string `json:"id"`
	To string `json:"to"`
	// Queued is set if it waits for a host that is offline.
	Queued bool `json:"queued,omitempty"`
}

func (s sent) String() string {
	if s.Queued {
		return fmt.Sprintf("Mail %s waits for %s, whose host is offline. If it cannot be delivered, it comes back.", s.ID, s.To)
	}
	return fmt.Sprintf("Mail %s is in the inbox of %s.", s.ID, s.To)
}

// post sends a letter. With the same key it can be repeated.
func post(ctx context.Context, r *kit.Run, key string, l letter, to address) (result sent, err error) {
	l.ID, l.From, l.To, l.SentAt = events.Key(key + to.key())[:10], l.Sender.Name, to.String(), time.Now().UTC()
	l.Subject = r.Summary(cmp.Or(l.Subject, l.Body))
	if result = (sent{ID: l.ID, To: l.To}); to.Host != "" {
		result.Queued, err = postAbroad(ctx, r, l, to)
	} else {
		err = deliver(ctx, r, key, l, to)
	}
	if err != nil {
		return sent{}, err
	}
	r.Emit(ctx, "sent", l.ID, r.Home(), map[string]string{"mail": l.ID, "from": l.From, "to": l.To, "summary": "to " + l.To + ": " + l.Subject})
	return result, nil
}

// postOnce sends what someone has written. A request id stands for one letter to one recipient.
func postOnce(ctx context.Context, r *kit.Run, l letter, to address) (sent, error) {
	if r.RequestID == "" {
		return post(ctx, r, events.NewID(), l, to)
	}
	scope, err := r.Scope(ctx)
	if err != nil {
		return sent{}, err
	}
	dir, err := r.StateDir("requests")
	if err != nil {
		return sent{}, err
	}
	digest := events.Key(strings.Join([]string{l.Sender.key(), to.key(), l.ReplyTo, l.Subject, l.Body}, "\x00"))
	if err := kit.Store[string](filepath.Join(dir, events.Key(scope+"\x00"+r.RequestID)+".json")).Change(func(first *string) error {
		if *first = cmp.Or(*first, digest); *first != digest {
			return events.Receipt{ID: r.RequestID, Command: "mail send"}.Reused()
		}
		return nil
	}); err != nil {
		return sent{}, err
	}
	return post(ctx, r, r.RequestID, l, to)
}

// deliver stores a letter and wakes its recipient.
func deliver(ctx context.Context, r *kit.Run, key string, l letter, to address) error {
	b, err := boxOf(ctx, r, to)
	if err != nil {
		return err
	}
	earlier, err := b.get(l.ID)
	if errors.Is(err, codeUnknownMail) {
		err = b.put(l)
	} else if err == nil && earlier.Body != l.Body {
		err = events.Receipt{ID: key, Command: "mail send"}.Reused()
	}
	if err != nil || to.Home == "" {
		return err
	}
	wake := fmt.Sprintf("Mail from %s: %q. Read it with `oats mail read %s`.", l.From, l.Subject, l.ID)
	if err := r.Tell(ctx, to.Home, l.ID, wake); errors.Is(err, events.CodeInstanceRetiring) || errors.Is(err, events.CodeUnknownInstance) {
		return errors.Join(events.Errorf(codeUnknownRecipient, "%s is retiring; nothing was sent", to.Name).WithRemedy("write to another"), files.Remove(b.file(l.ID)))
	} else if err != nil {
		r.Warn(fmt.Errorf("the mail is stored, but %s was not woken: %w", to.Name, err))
	}
	return nil
}

func send(ctx context.Context, r *kit.Run) (any, error) {
	to, subject, bodyOf := r.Flags.String("to", "", ""), r.Flags.String("subject", "", ""), bodyFlags(r)
	args, err := r.Parse("mail send TO [TEXT | --body-file FILE] [--subject SUBJECT]", 0, 2)
	if err != nil {
		return nil, err
	} else if *to != "" {
		args = []string{*to, strings.TrimSpace(args[0] + " " + args[1])}
	}
	l := letter{Subject: *subject}
	if l.Body, err = bodyOf(args[1]); err != nil {
		return nil, err
	} else if l.Sender, err = self(r); err != nil {
		return nil, err
	}
	recipient, err := lookUp(ctx, r, args[0])
	if err != nil {
		return nil, err
	}
	return postOnce(ctx, r, l, recipient)
}

func reply(ctx context.Context, r *kit.Run) (any, error) {
	bodyOf := bodyFlags(r)
	args, err := r.Parse("mail reply ID [TEXT | --body-file FILE]", 1, 2)
	if err != nil {
		return nil, err
	}
	l := letter{ReplyTo: args[0]}
	if l.Body, err = bodyOf(args[1]); err != nil {
		return nil, err
	} else if l.Sender, err = self(r); err != nil {
		return nil, err
	}
	b, err := boxOf(ctx, r, l.Sender)
	if err != nil {
		return nil, err
	}
	original, err := b.get(args[0])
	if err != nil {
		return nil, err
	}
	recipient := original.Sender
	if recipient.Host == "" {
		recipient, err = lookUp(ctx, r, cmp.Or(original.Sender.Home, operator))
	}
	if errors.Is(err, codeUnknownRecipient) || err == nil && recipient.key() != original.Sender.key() {
		return nil, events.Errorf(codeUnknownRecipient, "%s has retired since it wrote; nothing was sent", original.From).WithRemedy("`oats mail roster` lists the addresses")
	} else if err != nil {
		return nil, err
	}
	l.Subject, original.Read = "Re: "+strings.TrimPrefix(original.Subject, "Re: "), true
	result, err := postOnce(ctx, r, l, recipient)
	if err == nil {
		r.Warn(b.put(original))
	}
	return result, err
}
