// Package yamlfile reads the YAML that people write, says where it is wrong,
// and edits it in place.
//
// Reading a [Value] never fails by itself. The first mistake is kept, with its
// file and line, and [Document.Err] returns it.
package yamlfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// MaxSize is the size limit of a file, in bytes.
const MaxSize = 1 << 20

// Document is a parsed file. Its top is a [Value].
type Document struct {
	Value
	file string
	code events.Code
	err  *events.Error
	// visits bounds the work that aliases can cause.
	visits int
}

// Read parses a file. Mistakes in it get the given code.
func Read(path string, code events.Code) *Document {
	text, err := files.ReadText(path, MaxSize)
	doc := Parse(path, text, code)
	if err != nil {
		doc.err = events.Errorf(code, "%v", err).WithRemedy("restore the file, or remove it")
	}
	return doc
}

// Parse parses text. Its errors call it name.
func Parse(name, text string, code events.Code) *Document {
	doc := &Document{file: name, code: code}
	doc.doc = doc
	var top yaml.Node
	err := yaml.Unmarshal([]byte(text), &top)
	if err != nil {
		err = yaml.Unmarshal([]byte(quoteProse(text)), &top)
	}
	if err != nil {
		doc.err = doc.syntaxError(text, err)
	} else if len(top.Content) > 0 {
		doc.Value = doc.child("", top.Content[0])
	}
	return doc
}

// Err returns the first mistake found so far.
func (d *Document) Err() error {
	if d.err == nil {
		return nil
	}
	return d.err
}

func (d *Document) syntaxError(text string, err error) *events.Error {
	for i, line := range strings.Split(text, "\n") {
		if rest := strings.TrimLeft(line, " \t"); rest != "" && strings.Contains(line[:len(line)-len(rest)], "\t") {
			return events.Errorf(d.code, "%s:%d: a tab is used for indentation", d.file, i+1).WithRemedy("indent with spaces")
		} else if strings.HasPrefix(line, "```") {
			return events.Errorf(d.code, "%s:%d: a Markdown code fence is not YAML", d.file, i+1).WithRemedy("take the ``` lines out")
		} else if key, _, found := strings.Cut(line, ":\u00a0"); found && !strings.ContainsAny(key, ":#") || strings.HasPrefix(rest, "\u00a0") {
			return events.Errorf(d.code, "%s:%d: a no-break space stands in the place of a space", d.file, i+1).WithRemedy("type the line's spaces again")
		}
	}
	line, cause := "1", strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		line, cause, _ = strings.Cut(rest, ": ")
	}
	return events.Errorf(d.code, "%s:%s: %s", d.file, line, cause).WithRemedy("check the indentation, quotes and brackets at or after that line")
}

// quoteProse quotes the values that are prose rather than YAML, such as
// `description: Reviews: security`. OATS for Node writes and reads them.
func quoteProse(text string) string {
	pair := regexp.MustCompile(`^( *)([\w.-]+): +(\S.*?) *$`)
	lines := strings.Split(text, "\n")
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	for i := 0; i < len(lines); i++ {
		m := pair.FindStringSubmatch(lines[i])
		if m == nil {
			continue
		}
		// A value that goes on in deeper lines is real YAML, and those lines are its own.
		first := i
		for next := i + 1; next < len(lines); next++ {
			if rest := strings.TrimSpace(lines[next]); rest == "" || rest[0] == '#' {
				continue
			} else if indent(lines[next]) <= len(m[1]) {
				break
			}
			i = next
		}
		if (i == first || m[3][0] == '&' || m[3][0] == '#') && isProse(m[3], text) {
			lines[first] = fmt.Sprintf("%s%s: %s", m[1], m[2], strconv.Quote(m[3]))
		}
		if m[3][0] == '&' || m[3][0] == '#' {
			i = first // Only an anchor or a comment stands before a nested block.
		}
	}
	return strings.Join(lines, "\n")
}

// isProse reports whether value cannot be YAML, given the anchors in the document.
func isProse(value, document string) bool {
	var probe yaml.Node
	err := yaml.Unmarshal([]byte("key: "+value), &probe)
	if err == nil {
		return false
	}
	_, anchor, unknown := strings.Cut(err.Error(), "unknown anchor '")
	anchor, _, _ = strings.Cut(anchor, "'")
	return !unknown || !strings.Contains(document, "&"+anchor)
}

// FrontMatter splits Markdown into its front matter, if any, and its body.
func FrontMatter(name, text string, code events.Code) (*Document, string) {
	if rest, ok := strings.CutPrefix(text, "---\n"); ok {
		if matter, body, ok := strings.Cut("\n"+rest+"\n", "\n---\n"); ok {
			return Parse(name, matter, code), strings.TrimSpace(body)
		}
	}
	return Parse(name, "", code), text
}

// Line returns `key: value` as one line of YAML that reads back as written.
func Line(key, value string) (string, error) {
	if err := checkSingleLine(key, value); err != nil {
		return "", err
	}
	line := key + ": " + value + "\n"
	var back map[string]yaml.Node
	if yaml.Unmarshal([]byte(line), &back) == nil && back[key].Value == value && back[key].Tag != "!!null" {
		return line, nil
	}
	quoted, err := yaml.Marshal(&yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value})
	return key + ": " + string(quoted), err
}

const lineBreaks = "\r\n\x00\u0085\u2028\u2029"

func checkSingleLine(key, value string) error {
	if strings.ContainsAny(value, lineBreaks) {
		return events.Errorf(events.CodeUnsafeValue, "the %s must be a single line", key).WithRemedy("take the line breaks out")
	}
	return nil
}
