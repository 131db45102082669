package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/layout"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
)

// operator is the name of the person who runs a workspace.
const operator = "operator"

// maxDeliveries bounds the tries of a letter whose delivery is cut short each time.
const maxDeliveries = 20

// post delivers a letter while its sender waits if it can, so that a wrong address is an error. Otherwise it queues it.
func (m *member) post(ctx context.Context, mail events.Mail) (events.Posted, error) {
	if err := files.Write(m.folder.wroteFrom(mail.From.Dir), []byte(mail.From.Dir+"\n"), 0o600); err != nil {
		return events.Posted{}, err
	} else if mail.Returned = ""; mail.To.Host == m.Name {
		err := m.deliver(ctx, m.Name, mail)
		return events.Posted{Delivered: err == nil}, err
	}
	host, err := m.find(ctx, mail.To.Host)
	if err != nil {
		return events.Posted{}, err
	}
	query, err := events.NewMessage(events.NewID(), "oats:fleet", events.QueryTypePrefix+events.MailPeer.Name, mail)
	raw, encodeErr := query.MarshalJSON()
	if err := errors.Join(err, encodeErr); err != nil {
		return events.Posted{}, err
	}
	raw, err = m.ask(ctx, host.Name, events.Route(events.MailPeer), raw)
	switch {
	case err == nil:
		return decodePosted(raw)
	case errors.Is(err, events.CodeHostLost):
	case !errors.Is(err, events.CodeHostOffline):
		return events.Posted{}, err
	case host.ID == "" || host.Left:
		return events.Posted{}, absentMember(host)
	case !host.Mail:
		return events.Posted{}, refusesMail(host.Name)
	}
	_, err = m.dispatch(ctx, parcel{To: host.Name, Mail: &mail})
	return events.Posted{}, err
}

func decodePosted(raw []byte) (events.Posted, error) {
	answer, err := events.Decode(raw)
	if err != nil {
		return events.Posted{}, err
	} else if answer.Type() != events.TypeError {
		return events.Data[events.Posted](answer)
	}
	failure, err := events.Data[events.Error](answer)
	return events.Posted{}, cmp.Or(err, error(&failure))
}

// receive takes a letter from another host.
func (m *member) receive(ctx context.Context, from string, mail events.Mail) error {
	if !m.Mail {
		return refusesMail(m.Name)
	} else if mail.ID == "" || len(mail.Body) > events.MaxInput {
		return events.Errorf(events.CodeBadArgs, "a letter needs an id, and may have at most 256 KiB")
	}
	return m.deliver(ctx, from, mail)
}

func (m *member) letterFile(from string, mail events.Mail, suffix string) string {
	return filepath.Join(m.folder.letters(), events.Key(from+" "+mail.ID)+suffix+".json")
}

// deliver hands a letter to the messaging layer of its recipient. The receipts
// of its tries tell whether that has happened already.
func (m *member) deliver(ctx context.Context, from string, mail events.Mail) error {
	mail.From.Host = from
	defer m.delivering.Lock(from + " " + mail.ID)()
	file := m.letterFile(from, mail, "")
	defer files.Remove(file) //nolint:errcheck // It is only a copy.
	local, key := m.local.Client, "mail-"+events.Key(from+" "+mail.ID+" "+mail.Body)
	for try := 1; try <= maxDeliveries; try++ {
		id := fmt.Sprint(key, "-", try)
		receipt, err := local.Receipt(ctx, id)
		fresh := errors.Is(err, events.CodeReceiptUnknown)
		if fresh {
			receipt, err = m.handOver(ctx, id, file, mail)
		}
		if err != nil || receipt.Status == events.Succeeded {
			return err
		} else if receipt.Status == events.Failed && fresh && !receipt.Recovered {
			return receipt.Err()
		}
	}
	return events.Errorf(events.CodeUnconfirmed, "the delivery of the letter failed or was cut short %d times", maxDeliveries).WithRemedy("`oats receipts --failed` on %s says why", m.Name)
}

func (m *member) handOver(ctx context.Context, id, file string, mail events.Mail) (receipt events.Receipt, err error) {
	if mail.To, err = m.locate(ctx, mail.To); err != nil {
		return receipt, err
	}
	raw, _ := json.Marshal(mail) // It was decoded from JSON.
	if err := files.Write(file, raw, 0o600); err != nil {
		return receipt, err
	}
	req := events.OperationRequest{Selector: events.Selector{Home: mail.To.Home}, Operation: events.ReceiveMail, Args: map[string]string{"file": file}}
	if mail.To.Home == "" {
		req.Dir = mail.To.Dir
	}
	return m.local.Client.Submit(ctx, events.Route(events.RunOperation), req, client.WithID(id))
}

// locate completes an address from what this host knows, so that a sender cannot choose a directory.
func (m *member) locate(ctx context.Context, to events.MailAddress) (events.MailAddress, error) {
	overview, err := client.Ask(ctx, m.local.Client, events.Overview, events.None{})
	if err != nil {
		return to, err
	}
	var workspaces []string
	var found []events.MailAddress
	for _, root := range overview.Roots {
		workspaces = append(workspaces, layout.Workspace(root.Root))
		for _, agent := range root.Agents {
			for _, in := range agent.Instances {
				if !in.Retired && (to.Home == "" && in.Instance.Instance == to.Name || in.Home == to.Name || in.Home == to.Home && in.CreatedAt.Equal(to.Spawned)) {
					found = append(found, events.MailAddress{Host: m.Name, Name: in.Instance.Instance, Home: in.Home, Spawned: in.CreatedAt})
				}
			}
		}
	}
	switch {
	case to.Name == operator && to.Home == "":
		return m.locateOperator(to, workspaces)
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return to, events.Errorf(events.CodeAmbiguousInstance, "%d instances on %s are named %s", len(found), m.Name, to.Name).WithRemedy("give the home of one, as in %s@%s", found[0].Home, m.Name)
	}
	return to, events.Errorf(events.CodeUnknownRecipient, "%s has no instance %q; it is retired, or never was", m.Name, to.Name).WithRemedy("`oats status --all` lists them")
}

// locateOperator takes the directory of an answer only if we have sent mail from there.
func (m *member) locateOperator(to events.MailAddress, workspaces []string) (events.MailAddress, error) {
	switch {
	case to.Dir != "" && files.Exists(m.folder.wroteFrom(to.Dir)):
	case m.Workspace != "":
		to.Dir = m.Workspace
	case len(workspaces) == 1:
		to.Dir = workspaces[0]
	default:
		return to, events.Errorf(events.CodeUnknownRecipient, "%s has no one workspace whose operator this could be", m.Name).
			WithRemedy("its owner can name one with `oats host join --workspace DIR`")
	}
	return to, nil
}

// sendBack keeps an undeliverable letter in a file, and returns it to its sender, or else to that one's operator.
func (m *member) sendBack(ctx context.Context, from string, mail events.Mail, why *events.Error) (file string, err error) {
	file = m.letterFile(from, mail, ".undelivered")
	raw, _ := files.JSON(mail) // It was decoded from JSON.
	if err := files.Write(file, raw, 0o600); err != nil {
		return "", err
	}
	back := mail
	back.ID, back.SentAt = mail.ID+"-returned", time.Now().UTC()
	switch _, member, _ := m.known(from); {
	case !member && from != m.Name:
		return file, nil
	case mail.Returned == "":
		back.From, back.To, back.Returned = mail.To, mail.From, why.Message
	case mail.To.Name == operator || !m.Mail || from == m.Name:
		return file, nil
	default:
		back.To = events.MailAddress{Name: operator, Dir: mail.To.Dir}
		return file, m.tryHere(ctx, from, back)
	}
	if back.To.Host = from; from == m.Name {
		return file, m.tryHere(ctx, mail.To.Host, back)
	}
	_, err = m.dispatch(ctx, parcel{To: from, Mail: &back})
	return file, err
}

// tryHere delivers a returned letter on this host. If nobody takes it, its file remains.
func (m *member) tryHere(ctx context.Context, from string, mail events.Mail) error {
	if err := m.deliver(ctx, from, mail); err != nil {
		m.local.Log.Warn("cannot return a letter", zap.String("id", mail.ID), zap.Error(err))
	}
	return ctx.Err()
}
