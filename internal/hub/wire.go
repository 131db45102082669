// Package hub sets up and runs the NATS server, or cluster, through which the
// hosts of a fleet meet. It owns the hub's keys, the hosts' credentials, and
// the subjects and streams that the hosts may use.
//
// The hub runs none of our code. Every subject that a host may publish on has
// its name as the second token, so the subject says who sent a message.
package hub

import (
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go/jetstream"
)

// MaxMessage is that of a host's own bus.
const MaxMessage = 64 << 20

// A link that is silent for PingInterval times one more than MaxPings is dropped.
const (
	PingInterval = 3 * time.Second
	MaxPings     = 2
)

// Domain is the hub's JetStream domain, and API the prefix of its requests.
const (
	Domain = "hub"
	API    = "$JS." + Domain + ".API."
)

// Mark is the header of all that a host sends. The hub answers a request on
// whichever subject its sender names, but never with this header.
const Mark = "Oats-Fleet"

// Everyone stands for the addressee of what is meant for all.
const Everyone = "_"

// Subject is where one host speaks to another.
func Subject(from, to, topic string) string { return "fleet." + from + "." + to + "." + topic }

// Notice is where the hub speaks to a host.
func Notice(to, topic string) string { return "hub." + to + "." + topic }

// The topics that the hub stores. It gives notice of each message under the same topic.
const (
	TopicEvents = "events"
	TopicSeen   = "seen"
	TopicQueue  = "queue"
)

// TopicRoster is the notice that a host was invited or revoked.
const TopicRoster = "roster"

// The hub's streams. A host is a member for as long as it has a queue.
const (
	EventStream = "FLEET_EVENTS"
	SeenStream  = "FLEET_SEEN"
	QueuePrefix = "FLEET_QUEUE_"
)

// What the hub keeps.
const (
	eventAge    = 30 * 24 * time.Hour
	eventBytes  = 1 << 30
	queueLength = 10_000
)

func sharedStreams() []jetstream.StreamConfig {
	allEvents, allSeen := Subject("*", Everyone, TopicEvents), Subject("*", Everyone, TopicSeen)
	return []jetstream.StreamConfig{
		{
			Name: EventStream, Subjects: []string{allEvents}, MaxAge: eventAge, MaxBytes: eventBytes,
			RePublish: &jetstream.RePublish{Source: allEvents, Destination: Notice(Everyone, TopicEvents), HeadersOnly: true},
		},
		{
			Name: SeenStream, Subjects: []string{allSeen}, MaxMsgsPerSubject: 1,
			RePublish: &jetstream.RePublish{Source: allSeen, Destination: Notice(Everyone, TopicSeen+".{{wildcard(1)}}")},
		},
	}
}

// queueStream turns new messages away when it is full, so they stay with their senders.
func queueStream(host string) jetstream.StreamConfig {
	subject := Subject("*", host, TopicQueue)
	return jetstream.StreamConfig{
		Name: QueuePrefix + host, Subjects: []string{subject}, MaxMsgs: queueLength, Discard: jetstream.DiscardNew,
		RePublish: &jetstream.RePublish{Source: subject, Destination: Notice(host, TopicQueue), HeadersOnly: true},
	}
}

// rights leave out consumers and direct reads: with either, a host could have
// the hub deliver a message of its own making on another's subject.
func rights(host string) jwt.Permissions {
	get := API + "STREAM.MSG.GET."
	return jwt.Permissions{
		Pub: jwt.Permission{Allow: []string{
			Subject(host, "*", ">"), API + "STREAM.NAMES", get + EventStream, get + SeenStream,
			get + QueuePrefix + host, API + "STREAM.MSG.DELETE." + QueuePrefix + host,
		}},
		Sub: jwt.Permission{Allow: []string{Subject("*", host, ">"), Notice(host, ">"), Notice(Everyone, ">")}},
	}
}
