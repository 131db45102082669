package yamlfile

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"oats.example/oats/pkg/events"
)

const byteOrderMark = "\ufeff"

// Editor changes single values by splicing lines, so that comments, blank
// lines, line ends and a byte order mark survive. Each edit is read back, and
// refused unless only the addressed value has changed. After the first
// mistake it does nothing.
type Editor struct {
	name string
	code events.Code
	mark string
	// lines keep their ends.
	lines []string
	err   error
}

// Edit begins to edit the content of a file. Mistakes in it get the given code.
func Edit(name string, raw []byte, code events.Code) *Editor {
	text, marked := strings.CutPrefix(string(raw), byteOrderMark)
	e := &Editor{name: name, code: code, lines: slices.Collect(strings.Lines(text))}
	if marked {
		e.mark = byteOrderMark
	}
	if !utf8.Valid(raw) {
		e.err = events.Errorf(code, "%s is not UTF-8, so it cannot be edited in place", name).WithRemedy("save it as UTF-8")
	}
	return e
}

// Bytes returns the edited content, or the first mistake.
func (e *Editor) Bytes() ([]byte, error) { return []byte(e.mark + strings.Join(e.lines, "")), e.err }

// Document parses the content as it now stands.
func (e *Editor) Document() *Document { return e.parse(e.lines) }

func (e *Editor) parse(lines []string) *Document {
	return Parse(e.name, strings.ReplaceAll(strings.Join(lines, ""), "\r\n", "\n"), e.code)
}

// Set gives the key at path a value, and makes the maps that lead to it.
func (e *Editor) Set(value any, path ...string) {
	node, err := newNode(value, path)
	if e.err == nil {
		e.err = err
	}
	e.edit(path, node)
}

// Delete takes the key at path out, if it is there.
func (e *Editor) Delete(path ...string) { e.edit(path, nil) }

// edit deletes when value is nil.
func (e *Editor) edit(path []string, value *yaml.Node) {
	if e.err != nil {
		return
	}
	doc := e.Document()
	doc.Entries() // The top must be a map.
	before := expand(doc.Value)
	if e.err = doc.Err(); e.err != nil {
		return
	}
	after := with(before, path, value)
	want := meaning(after)
	if reflect.DeepEqual(meaning(before), want) && doc.At(path...).Present() == (value != nil) {
		return
	}
	// The parser does not say where a value ends. Trailing comments and blank
	// lines may be part of one, so the shortest reading that holds is taken.
	for slack := range 64 {
		lines, ok := e.splice(doc.node, after, path, slack)
		if !ok {
			break
		}
		if back := e.parse(lines); reflect.DeepEqual(meaning(expand(back.Value)), want) && back.Err() == nil {
			e.lines = lines
			return
		}
	}
	e.err = events.Errorf(e.code, "%s: %s cannot be changed without touching something else", e.name, strings.Join(path, ".")).
		WithRemedy("edit it by hand; an anchor, a repeated key, or braces over several lines may be in the way")
}

// splice returns the lines with one entry of a block map rewritten as it is in after.
func (e *Editor) splice(holder, after *yaml.Node, path []string, slack int) ([]string, bool) {
	end := e.documentEnd(holder)
	if !isBlockMap(holder) {
		return e.replace(end, end, block(path[0], child(after, path[0]), "")), slack == 0
	}
	for depth, key := range path {
		indent, value := strings.Repeat(" ", holder.Content[0].Column-1), child(after, key)
		i := keyIndex(holder, key)
		if i < 0 {
			at := e.trimmed(holder.Content[len(holder.Content)-2].Line, end) + slack
			return e.replace(min(at, end), min(at, end), block(key, value, indent)), at <= end
		}
		if i+2 < len(holder.Content) {
			end = min(end, holder.Content[i+2].Line-1)
		}
		name, old := holder.Content[i], holder.Content[i+1]
		if depth+1 < len(path) && isBlockMap(old) {
			holder, after = old, value
			continue
		}
		if lines := e.itemsAsKeys(old, value, indent+"  "); lines != nil {
			return lines, slack == 0
		}
		to := e.trimmed(max(name.Line, lastTextLine(old)), end) + slack
		if to > end || name.Line > to {
			return nil, false
		}
		return e.replace(name.Line-1, to, rewrite(e.lines[name.Line-1], name, old, value, indent)), !losesComment(old)
	}
	return nil, false
}

// itemsAsKeys turns a block list into the map of its items line by line, so
// that its comments stay. It returns nil if value is anything else.
func (e *Editor) itemsAsKeys(list, value *yaml.Node, indent string) []string {
	if list.Kind != yaml.SequenceNode || list.Style&yaml.FlowStyle != 0 || value == nil || value.Kind != yaml.MappingNode || len(value.Content) != 2*len(list.Content) {
		return nil
	}
	lines := slices.Clone(e.lines)
	for _, item := range list.Content {
		entry, line := block(item.Value, child(value, item.Value), indent), strings.TrimRight(lines[item.Line-1], "\r\n")
		if len(entry) != 1 {
			return nil
		}
		lines[item.Line-1] = entry[0] + asWritten(line, item.LineComment) + lines[item.Line-1][len(line):]
	}
	return lines
}

// asWritten returns a line's comment with the space before it.
func asWritten(line, comment string) string {
	if comment == "" || !strings.Contains(line, comment) {
		return ""
	}
	return line[len(strings.TrimRight(line[:strings.LastIndex(line, comment)], " \t")):]
}

// documentEnd is the number of lines up to the end of the first document.
func (e *Editor) documentEnd(top *yaml.Node) int {
	for i, line := range e.lines {
		if top != nil && i >= top.Line && (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) && strings.TrimSpace(line[3:min(4, len(line))]) == "" {
			return i
		}
	}
	return len(e.lines)
}

// trimmed moves end back over comments and blank lines, but not before least.
func (e *Editor) trimmed(least, end int) int {
	for ; end > least; end-- {
		if line := strings.TrimSpace(e.lines[end-1]); line != "" && line[0] != '#' {
			break
		}
	}
	return end
}

// lastTextLine is the last line of a | scalar that ends a value, whose text may look like comments.
func lastTextLine(node *yaml.Node) int {
	if n := len(node.Content); n > 0 {
		return lastTextLine(node.Content[n-1])
	} else if node.Style&yaml.LiteralStyle == 0 {
		return 0
	}
	return node.Line + strings.Count(strings.TrimRight(node.Value, "\n"), "\n") + min(1, len(node.Value))
}

// replace gives the new lines the line end of their neighbour.
func (e *Editor) replace(from, to int, with []string) []string {
	lines, lineEnd := slices.Clone(e.lines[:from]), "\n"
	for _, line := range e.lines[:min(from+1, len(e.lines))] {
		if strings.HasSuffix(line, "\n") {
			lineEnd = line[len(strings.TrimRight(line, "\r\n")):]
		}
	}
	if from > 0 && !strings.HasSuffix(lines[from-1], "\n") {
		lines[from-1] += lineEnd
	}
	for _, line := range with {
		lines = append(lines, line+lineEnd)
	}
	return append(lines, e.lines[to:]...)
}

// rewrite renders an entry anew, and keeps its key and its comment as they are written.
func rewrite(line string, name, old, value *yaml.Node, indent string) []string {
	if value == nil {
		return nil
	}
	line = strings.TrimRight(line, "\r\n")
	head := regexp.MustCompile(`^( *(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|.*?) *:)(\s+|$)`).FindStringSubmatch(line)
	if head == nil {
		return nil // Reading it back refuses this.
	}
	comment, gap := asWritten(line, name.LineComment+old.LineComment), " "
	if len(head[0]) < len(line)-len(comment) {
		gap = head[2]
	}
	// OATS for Node reads only one level of braces, so none is added.
	keepBraces := old.Style&yaml.FlowStyle != 0 && len(old.Content) > 0 && (nests(old) || !nests(value))
	if value.Kind != yaml.MappingNode || len(value.Content) == 0 || keepBraces {
		return []string{head[1] + gap + inline(value, false) + comment}
	}
	return append([]string{head[1] + comment}, block(name.Value, value, indent)[1:]...)
}

// losesComment reports whether braces that are about to be rewritten hold a comment.
func losesComment(node *yaml.Node) bool {
	return node.Style&yaml.FlowStyle != 0 && slices.ContainsFunc(node.Content, func(n *yaml.Node) bool {
		return n.HeadComment+n.LineComment+n.FootComment != "" || losesComment(n)
	})
}

// meaning is a tree as plain data, in which an empty map and null are the same.
func meaning(node *yaml.Node) any {
	var plain any
	switch {
	case node.Kind == yaml.ScalarNode && node.Tag != "!!null":
		return [2]string{node.Tag, node.Value}
	case node.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, meaning(item))
		}
		return items
	case len(node.Content) > 0:
		fields := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			fields[pair[0].Value] = meaning(pair[1])
		}
		plain = fields
	}
	return plain
}

// Typed reads what a user typed as the value of a setting: a truth value, a
// number or a JSON list or object if it is written as one, else text.
func Typed(text string) any {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	switch value.(type) {
	case bool, []any, map[string]any:
		return value
	case float64:
		// Text such as 1.10 or a long id would not survive as a number.
		if back, _ := json.Marshal(value); string(back) == text {
			return json.RawMessage(text)
		}
	}
	return text
}
