package hub

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"oats.example/oats/pkg/events"
)

const invitationPrefix = "oats-invitation-1:"

// Invitation is one host's credential, and how it finds and recognises the hub.
type Invitation struct {
	Name      string   `json:"name"`
	Addresses []string `json:"addresses"`
	Authority string   `json:"authority"`
	JWT       string   `json:"jwt"`
	Seed      string   `json:"seed"`
}

// Text is the invitation as one line. It is a secret.
func (i Invitation) Text() string {
	raw, _ := json.Marshal(i) // Strings always encode.
	return invitationPrefix + base64.RawURLEncoding.EncodeToString(raw)
}

// ParseInvitation reverses [Invitation.Text], even if a mail program has folded the line.
func ParseInvitation(text string) (Invitation, error) {
	var i Invitation
	encoded, found := strings.CutPrefix(strings.Join(strings.Fields(strings.TrimPrefix(text, "\uFEFF")), ""), invitationPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	if found && err == nil && json.Unmarshal(raw, &i) == nil && events.CheckHostName(i.Name) == nil && len(i.Addresses) > 0 {
		if claims, err := jwt.DecodeUserClaims(i.JWT); err == nil && claims.Name == i.Name {
			return i, nil
		}
	}
	return Invitation{}, events.Errorf(events.CodeCredential, "that is not an invitation, or not a whole one").WithRemedy("give the file that `oats hub invite NAME` wrote")
}

// LeafOptions describe a server that is a leaf of the hub, and has neither a port nor a store.
func (i Invitation) LeafOptions(id events.Host) (*server.Options, error) {
	key, err := nkeys.FromSeed([]byte(i.Seed))
	if err != nil {
		return nil, fmt.Errorf("read the host's key: %w", err)
	}
	remote := &server.RemoteLeafOpts{
		TLS: true, TLSConfig: clientTLS(i.Authority), TLSTimeout: handshake.Seconds(), FirstInfoTimeout: handshake,
		SignatureCB: func(nonce []byte) (string, []byte, error) {
			signature, err := key.Sign(nonce)
			return i.JWT, signature, err
		},
	}
	for _, address := range i.Addresses {
		remote.URLs = append(remote.URLs, &url.URL{Scheme: "tls", Host: address})
	}
	return &server.Options{
		ServerName: i.Name + "-" + string(id), DontListen: true, NoSigs: true, NoSystemAccount: true, MaxClosedClients: 1, ConnectErrorReports: 1, ReconnectErrorReports: 1,
		MaxPayload: MaxMessage, MaxPending: 4 * MaxMessage, PingInterval: PingInterval, MaxPingsOut: MaxPings,
		LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{remote}, ReconnectInterval: 300 * time.Millisecond, DialTimeout: 3 * time.Second},
	}, nil
}
