package timeline

import (
	"encoding/json"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestNoPartOfASecretIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Secrets are of letters that nothing else has, and so few that they overlap.
		secrets := rapid.SliceOfN(rapid.StringMatching(`[XY"\\]{8,10}`), 1, 3).Draw(t, "secrets")
		var env []string
		for _, secret := range secrets {
			env = append(env, "A="+secret)
		}
		var text, plain string
		for range rapid.IntRange(1, 6).Draw(t, "parts") {
			word := rapid.StringMatching(`[0-9 ]{0,3}`).Draw(t, "word")
			text, plain = text+word+rapid.SampledFrom(secrets).Draw(t, "secret"), plain+word
		}
		input, _ := json.Marshal(map[string]any{text: []string{text}})
		e := NewMask(env, func(string) bool { return true }).entry(events.Entry{Text: text, Input: input})
		if strings.ReplaceAll(e.Text, Masked, "") != plain || strings.ContainsAny(string(e.Input), `XY\`) || !json.Valid(e.Input) {
			t.Fatalf("%q became %q and %s", text, e.Text, e.Input)
		}
	})
}

func TestOnlyLikelySecretsAreMasked(t *testing.T) {
	env := []string{"HOME=/home/someone", "OPENAI_API_KEY=sk-12345678", "OWN_LEVEL=debug", "OWN_PASS=abcd", "OWN_URL=https://u:p@h"}
	mask := NewMask(env, func(name string) bool { return strings.HasPrefix(name, "OWN_") })
	if got := mask.Text(strings.Join(env, " ")); got != "HOME=/home/someone OPENAI_API_KEY=[masked] OWN_LEVEL=debug OWN_PASS=[masked] OWN_URL=[masked]" {
		t.Error(got)
	}
}

func TestPagesHoldEachEntryOnceAndACutLeavesNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "timeline")
	w, err := Open(path, 0, 0, Mask{"XXXXXXXXXXXX"})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	sizes := []int{1, pageSize, 1, maxContent - 4, 1}
	for _, size := range sizes {
		if _, err := w.Add(events.Entry{Text: strings.Repeat("a", size) + "XXXXXXXXXXXX"}); err != nil {
			t.Fatal(err)
		}
	}
	seen, pages := 0, 0
	for page := (Page{More: true}); page.More; pages++ {
		if page, err = Read(path, page.Next, math.MaxInt64); err != nil {
			t.Fatal(err)
		}
		for _, e := range page.Entries {
			if seen++; e.Seq != seen || strings.Contains(e.Text, "X") || e.Truncated != (seen == 4) {
				t.Errorf("entry %d has the number %d, ends in %q, and is truncated: %v", seen, e.Seq, e.Text[len(e.Text)-8:], e.Truncated)
			}
		}
	}
	offset, _ := Tail(path, 1, w.Size)
	if last, _ := Read(path, offset, w.Size); seen != len(sizes) || pages != 3 || len(last.Entries) != 1 || last.Entries[0].Seq != seen {
		t.Errorf("read %d entries on %d pages, and %d as the last", seen, pages, len(last.Entries))
	}
}

func TestJSONChangesOnlyWhereItHasASecret(t *testing.T) {
	for raw, want := range map[string]string{
		`{"z": 1e400, "a": "\u003c"}`:                  `{"z": 1e400, "a": "\u003c"}`,
		`{"z": 1e400, "a": ["my \u003cs3cret\/key>"]}`: `{"a":["my [masked]"],"z":1e400}`,
	} {
		if got := (Mask{"<s3cret/key>"}).JSON([]byte(raw)); string(got) != want {
			t.Errorf("%s became %s", raw, got)
		}
	}
}

func TestEachLineOfASecretIsMasked(t *testing.T) {
	mask := NewMask([]string{"DEPLOY_KEY={\r\n  c2VjcmV0MQ\r\n  c2VjcmV0Mg\r\n}\r\n"}, func(string) bool { return false })
	if got := mask.Text("1|{\n2|  c2VjcmV0MQ\n3|  c2VjcmV0Mg\n4|}"); got != "1|{\n2|  [masked]\n3|  [masked]\n4|}" {
		t.Error(got)
	}
}
