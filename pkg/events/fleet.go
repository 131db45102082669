package events

import (
	"encoding/json"
	"strings"
	"time"
)

// Fleet is the service name of requests about the other hosts of a hub.
const Fleet = "fleet"

// The requests to this host's link with the hub.
var (
	ListHosts = Query[None, HostList]{Service: Fleet, Name: "hosts"}
	// ReadFleet reads the events that the other hosts have stored on the hub.
	ReadFleet = Query[PageRequest, Page]{Service: Fleet, Name: "events"}
	// QueueCommand keeps a command until its host can take it.
	QueueCommand = Query[QueueRequest, Queued]{Service: Fleet, Name: "queue"}
	// PostMail carries a letter to the messaging layer of another host.
	PostMail   = Query[Mail, Posted]{Service: Fleet, Name: "post"}
	JoinFleet  = Query[JoinRequest, HostList]{Service: Fleet, Name: "join", Private: true}
	LeaveFleet = Query[LeaveRequest, Left]{Service: Fleet, Name: "leave", Private: true, Once: true}
)

// The requests that stand in for the streams of a [Peer], which only its own clients can reach.
var (
	SubmitToPeer = Query[PeerCommand, Receipt]{Service: Fleet, Name: "submit"}
	ReadPeer     = Query[PageRequest, Page]{Service: Fleet, Name: "read"}
	MailPeer     = Query[Mail, Posted]{Service: Fleet, Name: "mail"}
)

// The error codes of a fleet.
const (
	CodeNotJoined   Code = "E_NOT_JOINED"
	CodeHub         Code = "E_HUB_UNAVAILABLE"
	CodeCredential  Code = "E_HUB_CREDENTIAL"
	CodeUnknownHost Code = "E_UNKNOWN_HOST"
	// CodeHostOffline means that nothing was sent, and CodeHostLost that no answer came.
	CodeHostOffline Code = "E_HOST_UNREACHABLE"
	CodeHostLost    Code = "E_HOST_LOST"
	CodeHostRefused Code = "E_HOST_REFUSED"
	// CodeQueued is no failure: the command waits for its host. Its details are a [Queued].
	CodeQueued  Code = "E_QUEUED"
	CodeExpired Code = "E_EXPIRED"
	// CodeUnknownRecipient refuses a letter.
	CodeUnknownRecipient Code = "E_UNKNOWN_RECIPIENT"
)

// The extension attributes of a fleet.
const (
	// ExtHost is the name of the host on which an event happened. Readers add it.
	ExtHost = "host"
	// ExtExpires is the time, in RFC 3339, after which a command that arrives fails with [CodeExpired].
	ExtExpires = "expires"
)

const peerPrefix = "@."

// Peer is what stands for a host id in the subjects that lead to another host of the fleet.
func Peer(name string) Host { return Host(peerPrefix + name) }

// PeerName reverses [Peer].
func (h Host) PeerName() (name string, is bool) { return strings.CutPrefix(string(h), peerPrefix) }

// HostsChanged is where an empty message says that [ListHosts] has a new answer.
func (h Host) HostsChanged() string { return h.subject("hosts", "changed") }

// CheckHostName refuses what cannot name a host.
func CheckHostName(name string) error {
	if name == "" || len(name) > 40 || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return Errorf(CodeBadArgs, "%q cannot be the name of a host", name).WithRemedy("use up to 40 lower-case letters, digits and dashes")
	}
	return nil
}

// Accepts is what a host does for the others, besides showing them its instances and events.
type Accepts struct {
	Commands bool `json:"acceptsCommands"`
	Mail     bool `json:"acceptsMail"`
}

// FleetHost is a host as this one knows it.
type FleetHost struct {
	Name   string `json:"name"`
	Self   bool   `json:"self,omitempty"`
	Online bool   `json:"online"`
	// LastSeen is absent for a host that was invited and never came.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	Accepts
	// Workspace is where commands that name no directory run.
	Workspace string `json:"workspace,omitempty"`
	ID        Host   `json:"id,omitempty"`
	Version   string `json:"version,omitempty"`
	// Left is set once it has left the hub.
	Left bool `json:"left,omitempty"`
}

// HostList is this host's view of its fleet. Without a hub, Name and Hosts are empty.
type HostList struct {
	Name      string   `json:"name,omitempty"`
	Hub       []string `json:"hub,omitempty"`
	Connected bool     `json:"connected"`
	// Problem says why it is not connected.
	Problem *Error `json:"problem,omitempty"`
	// Unsent counts the commands and letters that the hub does not have yet.
	Unsent int         `json:"unsent"`
	Hosts  []FleetHost `json:"hosts"`
}

// JoinRequest makes this host a member of the hub that wrote the invitation.
// A member may leave Invitation out, to change only its terms.
type JoinRequest struct {
	Invitation string `json:"invitation,omitempty"`
	Accepts
	Workspace string `json:"workspace,omitempty"`
}

// LeaveRequest ends the membership. Force gives up what has not reached the hub.
type LeaveRequest struct {
	Force bool `json:"force,omitempty"`
}

// Left names the host that this one was.
type Left struct {
	Name string `json:"name"`
}

// PageRequest asks for a part of a stream.
type PageRequest struct {
	// Stream is [EventStream] or [ReceiptStream]. Subjects begin after the host id.
	Stream   string   `json:"stream,omitempty"`
	Subjects []string `json:"subjects,omitempty"`
	Cursor
	// Since and Newest choose the start while After is 0.
	Since  time.Time `json:"since,omitzero"`
	Newest int       `json:"newest,omitempty"`
	// Wait holds an empty answer back for a while, in case something comes.
	Wait bool `json:"wait,omitempty"`
}

// Cursor is a place in a stream. Epoch tells the stream from one that replaced it.
type Cursor struct {
	After uint64    `json:"after,omitempty"`
	Epoch time.Time `json:"epoch,omitzero"`
}

// Page is a part of a stream, and the place at which the next begins.
type Page struct {
	Messages []Stored `json:"messages"`
	Cursor
	More bool `json:"more,omitempty"`
}

// Stored is a CloudEvent and its place. On the hub it has its Host, and the Epoch of that host's stream.
type Stored struct {
	Sequence uint64          `json:"sequence"`
	Host     string          `json:"host,omitempty"`
	Epoch    time.Time       `json:"epoch,omitzero"`
	Message  json.RawMessage `json:"message"`
}

// PeerCommand is a command on its way to another host.
type PeerCommand struct {
	ID         string            `json:"id"`
	Service    string            `json:"service"`
	Command    string            `json:"command"`
	Request    json.RawMessage   `json:"request"`
	Extensions map[string]string `json:"extensions,omitempty"`
	// Detach asks for an empty receipt as soon as the command is stored.
	Detach bool `json:"detach,omitempty"`
}

// QueueRequest is a command for a host that is offline.
type QueueRequest struct {
	Host string `json:"host"`
	PeerCommand
	ExpiresAt time.Time `json:"expiresAt"`
}

// Queued says that a command waits for its host.
type Queued struct {
	ID        string    `json:"id"`
	Host      string    `json:"host"`
	Command   string    `json:"command"`
	ExpiresAt time.Time `json:"expiresAt"`
	// AtHub is set once the hub has it, so that this host need not stay online.
	AtHub bool `json:"atHub"`
	// MayHaveRun is set if the link broke after the command was sent. It still runs only once.
	MayHaveRun bool `json:"mayHaveRun"`
}

// ReceiveMail is the operation that is given each letter from another host, as
// the path of a [Mail] in its argument "file". It must be safe to repeat.
const ReceiveMail = "messaging:receive"

// MailAddress is an instance or an operator. Name is enough for an instance whose name is unique on its host.
type MailAddress struct {
	Host string `json:"host"`
	Name string `json:"name"`
	Home string `json:"home,omitempty"`
	// Spawned tells an instance from an earlier or later one of its name.
	Spawned time.Time `json:"spawned,omitzero"`
	// Dir is a directory of its workspace.
	Dir string `json:"dir,omitempty"`
}

// Mail is a letter between hosts. The host that receives it sets From.Host, from the sender's credential.
type Mail struct {
	ID      string      `json:"id"`
	From    MailAddress `json:"from"`
	To      MailAddress `json:"to"`
	Subject string      `json:"subject"`
	Body    string      `json:"body"`
	ReplyTo string      `json:"replyTo,omitempty"`
	SentAt  time.Time   `json:"sentAt"`
	// Returned says why the letter could not be delivered, when it comes back.
	Returned string `json:"returned,omitempty"`
}

// Posted says whether a letter is in its inbox already, or still on its way.
type Posted struct {
	Delivered bool `json:"delivered"`
}

// TypeUndelivered is the type of [Undelivered].
const TypeUndelivered = "oats.host.undelivered"

// Undelivered says that this host did not act on a command or letter that had waited for it.
type Undelivered struct {
	Ref
	ID    string `json:"id"`
	From  string `json:"from"`
	Error *Error `json:"error"`
	// File is where a letter is kept.
	File    string `json:"file,omitempty"`
	Summary string `json:"summary"`
}

// Type returns [TypeUndelivered].
func (Undelivered) Type() string { return TypeUndelivered }
