package yamlfile_test

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"oats.example/oats/internal/yamlfile"
	"oats.example/oats/pkg/events"
)

func TestEditsChangeOnlyTheLinesMeant(t *testing.T) {
	for _, c := range []struct {
		name, before, path string
		value              any
		after              string
	}{
		{"comment and spacing", "a:   1   # why\n\n# b\nb: 2\n", "a", "x", "a:   x   # why\n\n# b\nb: 2\n"},
		{"mark and CRLF", "\ufeffa:\r\n    b: 1\r\n# end\r\n", "a.c.d", true, "\ufeffa:\r\n    b: 1\r\n    c:\r\n      d: true\r\n# end\r\n"},
		{"no last line end", "a: 1", "b", 2, "a: 1\nb: 2\n"},
		{"only comments", "# hello\n", "a.b", "C# expert", "# hello\na:\n  b: C# expert\n"},
		{"prose", "description: Reviews: security\nmodel: a\n", "model", nil, "description: Reviews: security\n"},
		{"text that looks like more", "a: 1\n", "a", `say "hi": 🙂`, "a: 'say \"hi\": 🙂'\n"},
		{"text that looks like a number", "a: 1\n", "a", "1.10", "a: \"1.10\"\n"},
		{"block scalar", "a: |\n  one\n  # two\nb: 1\n", "a", "x", "a: x\nb: 1\n"},
		{"after a block scalar", "a: |\n  one\n  # two\n", "b", 1, "a: |\n  one\n  # two\nb: 1\n"},
		{"braces", "a: {b: 1, c: 'x'} # c\n", "a.b", 2, "a: {b: 2, c: 'x'} # c\n"},
		{"braces gain no depth", "a: {b: 1}\n", "a.c.d", 2, "a:\n  b: 1\n  c:\n    d: 2\n"},
		{"alias", "a: &x {b: 1}\nc: *x\n", "c.d", 2, "a: &x {b: 1}\nc:\n  b: 1\n  d: 2\n"},
		{"second document", "a: 1\n---\nb: 2\n", "c", 3, "a: 1\nc: 3\n---\nb: 2\n"},
	} {
		e := yamlfile.Edit("f", []byte(c.before), events.CodeConfigBroken)
		if path := strings.Split(c.path, "."); c.value == nil {
			e.Delete(path...)
		} else {
			e.Set(c.value, path...)
		}
		if got, err := e.Bytes(); err != nil || string(got) != c.after {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.after)
		}
	}
}

func TestEditsThatWouldChangeMoreAreRefused(t *testing.T) {
	for _, c := range []struct {
		before, path, value string
		want                events.Code
	}{
		{"a: &x\n  b: 1\nc: *x\n", "a.b", "2", events.CodeConfigBroken},
		{"a: {\n  b: 1, # why\n  c: 2\n}\n", "a.c", "3", events.CodeConfigBroken},
		{"a: 1\n", "a", "x\nyolo: true", events.CodeUnsafeValue},
		{"a: 1\n", "__proto__", "x", events.CodeUnsafeKey},
	} {
		e := yamlfile.Edit("f", []byte(c.before), events.CodeConfigBroken)
		e.Set(c.value, strings.Split(c.path, ".")...)
		if got, err := e.Bytes(); !errors.Is(err, c.want) || string(got) != c.before {
			t.Errorf("%q: got %q, %v", c.before, got, err)
		}
	}
}

// line is one of a drawn document, with the path of the entry that it belongs to. A comment has none.
type line struct {
	text string
	path []string
}

func drawMap(t *rapid.T, path []string, indent string) (lines []line) {
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d.e"}), 1, 3, rapid.ID).Draw(t, "keys") {
		at := append(slices.Clone(path), key)
		lines = append(lines, line{text: rapid.SampledFrom([]string{"", "# note", indent + "# 🙂: note"}).Draw(t, "filler")})
		if len(path) < 2 && rapid.Bool().Draw(t, "nested") {
			lines = append(lines, line{indent + key + ":", at})
			lines = append(lines, drawMap(t, at, indent+strings.Repeat(" ", rapid.IntRange(1, 4).Draw(t, "indent")))...)
			continue
		}
		values := []string{"", " 1", " x  # why", ` "C# expert"`, " [p, q]", " {a: 1, b: {c: 2}}", " |\n  one\n  # two", " >-\n  one\n    two", "\n- p\n- q"}
		for i, text := range strings.Split(rapid.SampledFrom(values).Draw(t, "value"), "\n") {
			lines = append(lines, line{indent + map[bool]string{true: key + ":"}[i == 0] + text, at})
		}
	}
	return lines
}

// leaves flattens what the YAML library itself reads.
func leaves(value any, path string, into map[string]string) map[string]string {
	if fields, ok := value.(map[string]any); ok {
		for key, field := range fields {
			leaves(field, path+key+"/", into)
		}
	} else if raw, _ := json.Marshal(value); value != nil {
		into[path] = string(raw)
	}
	return into
}

func TestOnlyTheAddressedValueChanges(t *testing.T) {
	read := func(t *rapid.T, text string) map[string]string {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return leaves(value, "", map[string]string{})
	}
	rapid.Check(t, func(t *rapid.T) {
		lines, end := drawMap(t, nil, ""), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		before := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark")
		for _, l := range lines {
			before += l.text + end
		}
		path := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d.e"}), 1, 4).Draw(t, "path")
		value := rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.StringMatching(`[ -~é🙂\t]{0,8}`).AsAny()).Draw(t, "new")
		e, want, key := yamlfile.Edit("f", []byte(before), events.CodeConfigBroken), read(t, before), strings.Join(path, "/")+"/"
		maps.DeleteFunc(want, func(at, _ string) bool {
			return strings.HasPrefix(at, key) || value != nil && strings.HasPrefix(key, at)
		})
		if leaves(value, key, want); value == nil {
			e.Delete(path...)
		} else {
			e.Set(value, path...)
		}
		raw, err := e.Bytes()
		after := string(raw)
		if got := read(t, after); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q became %q (%v): %v, not %v", before, after, err, got, want)
		}
		// Each line of another entry, and each comment outside the addressed one, is still there in its order.
		rest := end + strings.TrimPrefix(after, "\ufeff")
		for i, l := range lines {
			owner := l.path
			if owner == nil {
				owner = lines[i+1].path[:len(lines[i+1].path)-1]
			}
			if n := min(len(owner), len(path)); n > 0 && slices.Equal(owner[:n], path[:n]) && (l.path != nil || len(owner) >= len(path)) {
				continue
			}
			at := strings.Index(rest, end+l.text+end)
			if at < 0 {
				t.Fatalf("%q is gone: %q became %q", l.text, before, after)
			}
			rest = rest[at+len(end+l.text):]
		}
	})
}

func TestPastedTextIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{"```yaml\na: 1\n```\n": "f:1: a Markdown code fence", "a:\u00a01\nb: 2\n": "f:1: a no-break space"} {
		if err := yamlfile.Parse("f", text, events.CodeConfigBroken).Err(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
