package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"oats.example/oats/internal/hub"
	"oats.example/oats/pkg/events"
)

// Each use of the hub's streams is one request that can be repeated. With no
// consumer to restore, a host is up to date as soon as its link is back.

const (
	// patience is how long the hub may take with a request, unless its context says otherwise.
	patience = 3 * time.Second
	// slowLink is the rate, in bytes a second, for which a large request gets more time.
	slowLink = 32 << 10
)

type patienceKey struct{}

func (l *leaf) request(ctx context.Context, size int, send func(context.Context) error) error {
	if problem := l.problem(); problem != nil {
		return problem
	}
	limit, _ := ctx.Value(patienceKey{}).(time.Duration)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(limit, patience)+time.Duration(size)*time.Second/slowLink)
	defer cancel()
	return send(ctx)
}

func marked(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{hub.Mark: {"1"}}}
}

// put returns once the hub has stored v.
func (l *leaf) put(ctx context.Context, to, topic string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return l.request(ctx, len(data), func(ctx context.Context) error {
		_, err := l.js.PublishMsg(ctx, marked(hub.Subject(l.Name, to, topic), data), jetstream.WithRetryAttempts(0))
		return err
	})
}

func (l *leaf) api(ctx context.Context, name string, req, res any) error {
	data, _ := json.Marshal(req) // The server's own types encode.
	return l.request(ctx, len(data), func(ctx context.Context) error {
		reply, err := l.conn.RequestWithContext(ctx, hub.API+name, data)
		if err != nil {
			return err
		}
		var status server.ApiResponse
		if err := json.Unmarshal(reply.Data, &status); err != nil {
			return err
		} else if status.Error != nil {
			return status.Error
		}
		return json.Unmarshal(reply.Data, res)
	})
}

// kept is a message on the hub. Its sequence is 0 if there is none, and its data empty unless a host sent it.
type kept struct {
	sequence uint64
	from     string
	at       time.Time
	data     []byte
}

func (l *leaf) get(ctx context.Context, stream string, req server.JSApiMsgGetRequest) (kept, error) {
	var res server.JSApiMsgGetResponse
	err := l.api(ctx, "STREAM.MSG.GET."+stream, req, &res)
	if failure, is := errors.AsType[*server.ApiError](err); is && failure.ErrCode == uint16(server.JSNoMessageFoundErr) {
		return kept{}, nil
	} else if err != nil || res.Message == nil {
		return kept{}, err
	}
	k := kept{sequence: res.Message.Sequence, from: token(res.Message.Subject, 1), at: res.Message.Time}
	if strings.Contains(string(res.Message.Header), "\r\n"+hub.Mark+":") {
		k.data = res.Message.Data
	}
	return k, nil
}

// next returns the first message after a sequence number.
func (l *leaf) next(ctx context.Context, stream string, after uint64) (kept, error) {
	return l.get(ctx, stream, server.JSApiMsgGetRequest{Seq: after + 1, NextFor: ">"})
}

func (l *leaf) delete(ctx context.Context, stream string, sequence uint64) error {
	return l.api(ctx, "STREAM.MSG.DELETE."+stream, server.JSApiMsgDeleteRequest{Seq: sequence, NoErase: true}, &struct{}{})
}

// members names the hosts that have been invited and not revoked.
func (l *leaf) members(ctx context.Context) (names []string, err error) {
	for offset := 0; ; {
		var res server.JSApiStreamNamesResponse
		err := l.api(ctx, "STREAM.NAMES", server.ApiPagedRequest{Offset: offset}, &res)
		for _, stream := range res.Streams {
			if name, is := strings.CutPrefix(stream, hub.QueuePrefix); is && events.CheckHostName(name) == nil {
				names = append(names, name)
			}
		}
		if offset += len(res.Streams); err != nil || offset >= res.Total || len(res.Streams) == 0 {
			return names, err
		}
	}
}

// presence returns what a host last said of itself, which may be nothing.
func (l *leaf) presence(ctx context.Context, name string) (events.FleetHost, error) {
	k, err := l.get(ctx, hub.SeenStream, server.JSApiMsgGetRequest{LastFor: hub.Subject(name, hub.Everyone, hub.TopicSeen)})
	return readPresence(name, k.data, k.at), err
}

func readPresence(name string, data []byte, at time.Time) events.FleetHost {
	var host events.FleetHost
	if json.Unmarshal(data, &host) != nil {
		return events.FleetHost{Name: name}
	}
	host.Name, host.LastSeen, host.Self, host.Online = name, at, false, false
	return host
}

// token returns one of a subject's tokens, and tail all from that one on.
func token(subject string, n int) string {
	first, _, _ := strings.Cut(tail(subject, n), ".")
	return first
}

func tail(subject string, n int) string {
	for range n {
		_, subject, _ = strings.Cut(subject, ".")
	}
	return subject
}
