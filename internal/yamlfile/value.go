package yamlfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/events"
)

// Value is a place in a document. The zero Value is one that is absent.
type Value struct {
	doc  *Document
	node *yaml.Node
	path string
	// Key is its key in the map that holds it.
	Key     string
	keyLine int
}

func (v Value) child(key string, node *yaml.Node) Value {
	child := Value{doc: v.doc, node: node, path: strings.Trim(v.path+"."+key, "."), Key: key, keyLine: node.Line}
	if node.Kind == yaml.AliasNode {
		child.node = node.Alias
	}
	if v.doc.visits++; v.doc.visits > 200_000 || len(child.path) > 1000 {
		child.Fail("remove the alias that refers to itself", "is too large or too deeply nested")
		return Value{}
	}
	return child
}

// Fail records a mistake at v, unless an earlier one is known.
func (v Value) Fail(remedy, format string, args ...any) {
	if v.doc != nil && v.doc.err == nil {
		v.doc.err = v.Mistake(remedy, format, args...)
	}
}

// Mistake describes a mistake at a value that is present, and does not record it.
func (v Value) Mistake(remedy, format string, args ...any) *events.Error {
	what := v.path
	if what == "" {
		what = "the file"
	}
	return events.Errorf(v.doc.code, "%s:%d: %.200s %s", v.doc.file, v.keyLine, what, fmt.Sprintf(format, args...)).WithRemedy("%s", remedy)
}

// Present reports whether the key is there at all.
func (v Value) Present() bool { return v.node != nil }

// Empty reports whether v is absent or null.
func (v Value) Empty() bool { return v.node == nil || v.node.Tag == "!!null" }

// IsMap reports whether v is a map.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// IsList reports whether v is a list.
func (v Value) IsList() bool { return v.node != nil && v.node.Kind == yaml.SequenceNode }

// Entries returns a map's values in order. Of a repeated key the last wins,
// and the map's own keys beat merged ones.
func (v Value) Entries() []Value {
	if v.Empty() {
		return nil
	} else if !v.IsMap() {
		v.Fail("write its keys on indented lines, as `key: value`", "must be a map")
		return nil
	}
	var entries []Value
	place := map[string]int{}
	put := func(entry Value, replace bool) {
		if i, seen := place[entry.Key]; !seen {
			place[entry.Key] = len(entries)
			entries = append(entries, entry)
		} else if replace {
			entries[i] = entry
		}
	}
	for pair := range slices.Chunk(v.node.Content, 2) {
		entry := v.child(pair[0].Value, pair[1])
		entry.keyLine = pair[0].Line
		switch {
		case entry.Key == "__proto__" && v.doc.err == nil:
			entry.Fail("choose another key", "is not allowed as a key")
			v.doc.err.Code = events.CodeUnsafeKey
		case pair[0].Tag == "!!merge":
			for _, merged := range entry.merged() {
				put(merged, false)
			}
		case entry.Present():
			put(entry, true)
		}
	}
	return entries
}

func (v Value) merged() []Value {
	if !v.IsList() {
		return v.Entries()
	}
	var entries []Value
	for _, source := range v.Items() {
		entries = append(entries, source.Entries()...)
	}
	return entries
}

// Fields returns a map whose keys must be among those known.
func (v Value) Fields(known ...string) map[string]Value {
	fields := map[string]Value{}
	for _, entry := range v.Entries() {
		if !slices.Contains(known, entry.Key) {
			entry.Fail(suggest.OneOf(entry.Key, known), "is not a known key")
		}
		fields[entry.Key] = entry
	}
	return fields
}

// Items returns a list's values.
func (v Value) Items() []Value {
	if v.Empty() {
		return nil
	} else if !v.IsList() {
		v.Fail("write it as [a, b]", "must be a list")
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child(fmt.Sprint(i), node)
	}
	return items
}

// Text returns a single value as written, or "" if it is empty.
func (v Value) Text() string {
	if v.Empty() {
		return ""
	} else if v.node.Kind != yaml.ScalarNode {
		v.Fail("write it on the key's own line, in quotes if it starts with [ or {", "must be a single value")
	}
	return v.node.Value
}

// Texts returns a list of single values.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Flat returns any value as one string: a list joined by commas, a map as JSON.
func (v Value) Flat() string {
	if v.IsMap() {
		return string(v.JSON())
	} else if !v.IsList() {
		return strings.TrimRight(v.Text(), "\n")
	}
	var parts []string
	for _, item := range v.Items() {
		parts = append(parts, item.Flat())
	}
	return strings.Join(parts, ", ")
}

// OneOf returns a value that must be empty or among those allowed.
func (v Value) OneOf(allowed ...string) string {
	text := v.Text()
	if text != "" && !slices.Contains(allowed, text) {
		v.Fail(suggest.OneOf(text, allowed), "cannot be %q", text)
	}
	return text
}

// Bool returns a truth value, or nil if it is empty.
func (v Value) Bool() *bool {
	switch text := v.Text(); strings.ToLower(text) {
	case "":
	case "true", "yes", "on":
		return new(true)
	case "false", "no", "off":
		return new(false)
	default:
		v.Fail("use true or false", "cannot be %q", text)
	}
	return nil
}

// JSON returns any value as JSON.
func (v Value) JSON() json.RawMessage {
	var value any
	switch {
	case v.IsMap():
		fields := map[string]json.RawMessage{}
		for _, entry := range v.Entries() {
			fields[entry.Key] = entry.JSON()
		}
		value = fields
	case v.IsList():
		items := []json.RawMessage{}
		for _, item := range v.Items() {
			items = append(items, item.JSON())
		}
		value = items
	case v.Empty():
	case !slices.Contains([]string{"!!bool", "!!int", "!!float"}, v.node.Tag) || v.node.Decode(&value) != nil:
		value = v.node.Value
	}
	raw, err := json.Marshal(value)
	if err != nil {
		v.Fail("put it in quotes", "cannot be expressed as JSON")
		return json.RawMessage("null")
	}
	return raw
}
