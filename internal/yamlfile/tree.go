package yamlfile

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"oats.example/oats/pkg/events"
)

// At returns the value at a path of keys, which may be absent.
func (v Value) At(path ...string) Value {
	if len(path) == 0 {
		return v
	} else if v.IsMap() {
		for _, entry := range v.Entries() {
			if entry.Key == path[0] {
				return entry.At(path[1:]...)
			}
		}
	}
	return Value{}
}

// newNode refuses what would alter the structure of a file.
func newNode(value any, path []string) (*yaml.Node, error) {
	for _, key := range path {
		if key == "" || key == "__proto__" || key == "<<" || strings.ContainsAny(key, lineBreaks) {
			return nil, events.Errorf(events.CodeUnsafeKey, "%q is not allowed as a key", key).WithRemedy("choose another name")
		}
	}
	if text, ok := value.(string); ok {
		return textNode(text), checkSingleLine(path[len(path)-1], text)
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	doc := Parse(strings.Join(path, "."), string(raw), events.CodeUnsafeValue)
	node := expand(doc.Value)
	unquote(node)
	return node, doc.Err()
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func unquote(node *yaml.Node) {
	node.Style = 0
	for _, inner := range node.Content {
		unquote(inner)
	}
}

// expand copies a value as the reader sees it: without aliases, merges or repeated keys.
func expand(v Value) *yaml.Node {
	if !v.Present() {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	node := &yaml.Node{Kind: v.node.Kind, Tag: v.node.Tag, Value: v.node.Value, Style: v.node.Style}
	if v.IsMap() {
		for _, entry := range v.Entries() {
			node.Content = append(node.Content, textNode(entry.Key), expand(entry))
		}
	} else if v.IsList() {
		for _, item := range v.Items() {
			node.Content = append(node.Content, expand(item))
		}
	}
	return node
}

// with returns a copy of a tree with the value at path, or without that key if value is nil.
func with(node *yaml.Node, path []string, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	i := keyIndex(node, path[0])
	if i < 0 && value == nil {
		return node
	}
	changed := &yaml.Node{Kind: yaml.MappingNode}
	if node.Kind == yaml.MappingNode {
		changed.Content = slices.Clone(node.Content)
	}
	if i < 0 {
		i, changed.Content = len(changed.Content), append(changed.Content, textNode(path[0]), &yaml.Node{})
	}
	if changed.Content[i+1] = with(changed.Content[i+1], path[1:], value); changed.Content[i+1] == nil {
		changed.Content = slices.Delete(changed.Content, i, i+2)
	}
	return changed
}

// keyIndex finds the last use of a key, which is the one that counts.
func keyIndex(node *yaml.Node, key string) int {
	for i := len(node.Content) - 2; i >= 0 && node.Kind == yaml.MappingNode; i -= 2 {
		if node.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func child(node *yaml.Node, key string) *yaml.Node {
	if i := keyIndex(node, key); i >= 0 {
		return node.Content[i+1]
	}
	return nil
}

func isBlockMap(node *yaml.Node) bool {
	return node != nil && node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle == 0
}

func nests(node *yaml.Node) bool {
	return slices.ContainsFunc(node.Content, func(inner *yaml.Node) bool { return len(inner.Content) > 0 })
}

// block renders an entry as indented lines. A nil value has none.
func block(key string, value *yaml.Node, indent string) []string {
	head := indent + inline(textNode(key), true) + ":"
	if value == nil {
		return nil
	} else if value.Kind != yaml.MappingNode || len(value.Content) == 0 {
		return []string{head + " " + inline(value, false)}
	}
	lines := []string{head}
	for pair := range slices.Chunk(value.Content, 2) {
		lines = append(lines, block(pair[0].Value, pair[1], indent+"  ")...)
	}
	return lines
}

// inline renders a value on one line. Inside braces more text needs quotes.
func inline(node *yaml.Node, inBraces bool) string {
	var parts []string
	switch {
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, inline(pair[0], true)+": "+inline(pair[1], true))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, inline(item, true))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case node.Tag == "!!null":
		return "null"
	case node.Tag != "!!str", node.Style == 0 && isPlain(node.Value) && (!inBraces || !strings.ContainsAny(node.Value, ",[]{}:?")):
		return node.Value
	}
	// Single quotes need no escapes, which OATS for Node would not read.
	if quoted := strconv.Quote(node.Value); len(quoted) == len(node.Value)+2 && node.Style != yaml.SingleQuotedStyle ||
		strings.ContainsFunc(node.Value, func(r rune) bool { return r == '\'' || !strconv.IsPrint(r) }) {
		return quoted
	}
	return "'" + node.Value + "'"
}

func isPlain(text string) bool {
	var back map[string]yaml.Node
	return yaml.Unmarshal([]byte("key: "+text), &back) == nil && back["key"].Value == text && back["key"].Tag == "!!str"
}
