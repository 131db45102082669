package events

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyTextIsOneTokenOfItsOwn(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[a.*> ~\n]{0,4}`), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		if token := Token(a); token == "" || strings.ContainsAny(token, ".*> \t\r\n") || (token == Token(b)) != (a == b) {
			t.Fatalf("%q gives %q, and %q gives %q", a, token, b, Token(b))
		}
	})
}
