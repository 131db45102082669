package hub

import (
	"errors"
	"net"
	"reflect"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func hostNames() *rapid.Generator[string] { return rapid.StringMatching(`[a-z0-9][a-z0-9-]{0,5}`) }

func TestAnInvitationSurvivesFoldingButNotCutting(t *testing.T) {
	k, err := newKeys()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := hostNames().Draw(t, "name")
		user, err := k.Fleet.user(name, jwt.UserPermissionLimits{Permissions: rights(name)})
		want := Invitation{Name: name, Addresses: []string{"hub.example.com:7422"}, Authority: k.Authority.Cert, JWT: user.JWT, Seed: user.Seed}
		text := want.Text()
		at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
		got, parseErr := ParseInvitation(rapid.SampledFrom([]string{"", "\uFEFF", " "}).Draw(t, "start") + text[:at] + "\r\n " + text[at:] + "\n")
		if err != nil || parseErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v: %v", got, errors.Join(err, parseErr))
		}
		renamed := want
		renamed.Name += "x"
		for _, bad := range []string{text[:at], renamed.Text()} {
			if _, err := ParseInvitation(bad); !errors.Is(err, events.CodeCredential) {
				t.Fatalf("%q was read with %v", bad, err)
			}
		}
	})
}

func TestTwoHostsShareOnlyWhatIsForEveryone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(hostNames(), 2, 2, rapid.ID).Draw(t, "names")
		a, b := rights(names[0]), rights(names[1])
		for _, mine := range append(a.Pub.Allow, a.Sub.Allow...) {
			shared := strings.HasPrefix(mine, Notice(Everyone, "")) || strings.HasSuffix(mine, "NAMES") || strings.HasSuffix(mine, "GET."+EventStream) || strings.HasSuffix(mine, "GET."+SeenStream)
			others := b.Sub.Allow
			if a.Pub.Allow.Contains(mine) {
				others = b.Pub.Allow
			}
			for _, theirs := range others {
				if !shared && server.SubjectsCollide(mine, theirs) {
					t.Fatalf("%s meets %s", mine, theirs)
				}
			}
		}
	})
}

func TestAnAddressIsCompletedOrRefused(t *testing.T) {
	for given, want := range map[string]string{
		"hub.example.com": "hub.example.com:7422", "10.0.0.1:1": "10.0.0.1:1", "::1": "[::1]:7422", "[::1]": "[::1]:7422", "[::1]:9": "[::1]:9",
		"": "", ":1": "", "a:0": "", "a:70000": "", "tls://a": "", "tls://a:1": "", "a b": "", "me@a": "",
	} {
		if got, err := withPort(given, DefaultPort); got != want || (err == nil) != (want != "") {
			t.Errorf("%q became %q: %v", given, got, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if address, err := withPort(rapid.StringMatching(`[a:.\[\]1/ ]{0,8}`).Draw(t, "address"), DefaultPort); err == nil {
			if again, _ := withPort(address, "1"); again != address {
				t.Fatalf("%q became %q", address, again)
			} else if _, _, err := net.SplitHostPort(address); err != nil {
				t.Fatal(err)
			}
		}
	})
}
