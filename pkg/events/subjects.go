// Package events is the public contract of the OATS bus: its subjects,
// CloudEvent types, payloads and error codes. It does no I/O.
//
// A [Command] is durable and ends in exactly one [Receipt]. A [Query] is
// answered at once and stored nowhere. A [Fact] reports something that
// happened. docs/events.md describes the same contract for other languages.
package events

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The JetStream streams.
const (
	CommandStream = "OATS_COMMANDS"
	EventStream   = "OATS_EVENTS"
	ReceiptStream = "OATS_RECEIPTS"
)

// The services, as they appear in subjects and in `oats daemon run --only`.
const (
	Resolver   = "resolver"
	Lifecycle  = "lifecycle"
	Sessions   = "sessions"
	Scheduler  = "scheduler"
	Operations = "operations"
)

// Services lists every service that takes commands.
func Services() []string {
	return []string{Resolver, Sessions, Operations, Lifecycle, Scheduler}
}

// Host is a host id. Every subject carries one, and its methods build them.
type Host string

func (h Host) subject(class string, tokens ...string) string {
	return "oats." + class + "." + string(h) + "." + strings.Join(tokens, ".")
}

// Command is the subject of a durable command. A name of "*" matches them all.
func (h Host) Command(service, name string) string { return h.subject("cmd", service, name) }

// Query is the subject of a query. Private ones carry environments and are
// closed to every client that did not come through the daemon's own socket.
func (h Host) Query(r Route) string {
	if r.Private {
		return h.subject("private", "call", r.Service, r.Name)
	}
	return h.subject("query", r.Service, r.Name)
}

// Caller is where the local caller with this nonce hears of its request.
func (h Host) Caller(nonce, topic string) string {
	return h.subject("private", "caller", Token(nonce), topic)
}

// The topics of [Host.Caller].
const (
	CallerEnv     = "env"
	CallerStep    = "step"
	CallerReceipt = "receipt"
)

// Inbox is the reply prefix of local clients.
const Inbox = "oats.private.inbox"

// Receipt is the stored subject of a receipt. An empty id or status matches any.
func (h Host) Receipt(id string, status Status) string {
	return h.subject("evt", "receipt", tokenOr(id, "*"), tokenOr(string(status), "*"))
}

// Event is the stored subject of a fact. What it lacks is written "_".
func (h Host) Event(f Fact) string {
	about := f.About()
	return h.subject("evt", "event", workspaceOr(about.Workspace, "_"), tokenOr(about.Instance, "_"), typeTokens(f.Type()))
}

// Events matches stored events. An empty argument matches anything.
func (h Host) Events(workspace, instance, eventType string) string {
	tail := ">"
	if eventType != "" {
		tail = typeTokens(eventType)
	}
	return h.subject("evt", "event", workspaceOr(workspace, "*"), tokenOr(instance, "*"), tail)
}

// Stored matches all that is stored of a kind: "event" or "receipt".
func (h Host) Stored(kind string) string { return h.subject("evt", kind, ">") }

// AllLive matches every event and receipt as it is republished.
func (h Host) AllLive() string { return h.subject("live", ">") }

// Live turns a stored subject into the one on which it is republished.
func Live(stored string) string {
	return "oats.live." + strings.TrimPrefix(stored, "oats.evt.")
}

// Token makes any text one subject token. Text of up to 100 ASCII letters,
// digits, "-" and "_" stays as it is; other text becomes "~" and its [Key].
func Token(text string) string {
	unsafe := func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if text == "" || len(text) > 100 || strings.ContainsFunc(text, unsafe) {
		return "~" + Key(text)
	}
	return text
}

// Key is the first 24 hex digits of the SHA-256 of text.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func tokenOr(text, fallback string) string {
	if text == "" {
		return fallback
	}
	return Token(text)
}

func workspaceOr(path, fallback string) string {
	if path == "" {
		return fallback
	}
	return Key(path)
}

func typeTokens(eventType string) string {
	parts := strings.Split(strings.TrimPrefix(eventType, "oats."), ".")
	for i, part := range parts {
		parts[i] = Token(part)
	}
	return strings.Join(parts, ".")
}
