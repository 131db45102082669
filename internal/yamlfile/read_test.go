package yamlfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"a: C# expert # a comment":                  `{"a":"C# expert"}`,
		`a: "C# expert"`:                            `{"a":"C# expert"}`,
		"a: Reviews: security\nb: 2":                `{"a":"Reviews: security","b":2}`,
		"a: [WIP] thing\nb: @home\nc: *really*":     `{"a":"[WIP] thing","b":"@home","c":"*really*"}`,
		"a: x: y\nb: |\n  keep: this: line\nc: [1]": `{"a":"x: y","b":"keep: this: line\n","c":[1]}`,
		"a: 1\na: 2":                                `{"a":2}`,
		"a: &x {p: 1, q: 1}\nb: {<<: *x, q: 2}":     `{"a":{"p":1,"q":1},"b":{"p":1,"q":2}}`,
		"a:\n  - one\n\n  - TRUE\nd: 2027-01-02":    `{"a":["one",true],"d":"2027-01-02"}`,
		"---\n# only a comment":                     `null`,
	} {
		for _, saved := range []string{text, "\ufeff" + text + "\n", strings.ReplaceAll("\n"+text+"\n\n", "\n", "\r\n")} {
			file := filepath.Join(t.TempDir(), "f.yaml")
			if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if doc := Read(file, events.CodeConfigBroken); string(doc.JSON()) != want || doc.Err() != nil {
				t.Errorf("%q reads as %s (%v), want %s", saved, doc.JSON(), doc.Err(), want)
			}
		}
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nteam:\n\tname: b":     "f:3: a tab is used",
		"name: a\n\nteem: {}":           `f:3: teem is not a known key; did you mean "team"?`,
		"team: &t {<<: *t}":             "too deeply nested",
		"team:\n  __proto__: 1":         "f:2: team.__proto__ is not allowed",
		"- a list":                      "f:1: the file must be a map",
		"name: a\nteam:\n  a: 1\n b: 2": "f:3: did not find expected key",
	} {
		doc := Parse("f", text, events.CodeConfigBroken)
		doc.Fields("name", "team")["team"].Entries()
		if e, ok := errors.AsType[*events.Error](doc.Err()); !ok || !strings.Contains(e.Explain(), want) {
			t.Errorf("%q gives %v, want %q", text, doc.Err(), want)
		}
	}
}

func TestAWrittenLineReadsBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.StringMatching(`[-a1 :#"'\\&*\[{|>~%@]{1,12}`), rapid.StringN(1, 200, -1)).Draw(t, "value")
		line, err := Line("key", value)
		if errors.Is(err, events.CodeUnsafeValue) {
			return
		}
		doc := Parse("f", line+"next: 1\n", events.CodeConfigBroken)
		if fields := doc.Fields("key", "next"); fields["key"].Text() != value || fields["next"].Text() != "1" || errors.Join(err, doc.Err()) != nil {
			t.Fatalf("%q was written as %q (%v)", value, line, errors.Join(err, doc.Err()))
		}
	})
}

func TestAnyTextGivesAValueOrAPlacedError(t *testing.T) {
	pieces := []string{"a", "b:", " ", "\n", "  ", "\t", "- ", "[", "]", "{", "}", "&x ", "*x", "<<: ", "|", "'", `"`, "#", ": ", "? ", "---"}
	rapid.Check(t, func(t *rapid.T) {
		doc := Parse("f", strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), ""), events.CodeConfigBroken)
		if raw := doc.JSON(); len(raw) == 0 || doc.Err() != nil && !strings.HasPrefix(doc.Err().Error(), "f:") {
			t.Fatalf("got %q and %v", raw, doc.Err())
		}
	})
}
