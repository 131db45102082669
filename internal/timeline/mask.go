package timeline

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"oats.example/oats/pkg/events"
)

// Masked stands where a secret was.
const Masked = "[masked]"

// Configured is the variable of a session that names those which the config or a hook has added.
const Configured = "OATS_MASKED"

// Mask is a list of secret values.
type Mask []string

// Secrets returns the mask of an environment, or of several that are joined.
func Secrets(env []string) Mask {
	var configured []string
	for _, entry := range env {
		if names, found := strings.CutPrefix(entry, Configured+"="); found {
			configured = append(configured, strings.Fields(names)...)
		}
	}
	return NewMask(env, func(name string) bool { return slices.Contains(configured, name) })
}

// NewMask takes the secrets from NAME=value entries. A short value would match
// ordinary words, so it needs 8 bytes and either to be configured or to have a
// name that tells; with both, 4 bytes are enough.
func NewMask(env []string, configured func(name string) bool) (m Mask) {
	telling := regexp.MustCompile(`(?i)KEY|TOKEN|SECRET|PASS|CREDENTIAL`)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if chosen, named := configured(name), telling.MatchString(name); len(value) >= 8 && (chosen || named) || len(value) >= 4 && chosen && named {
			// A tool may print it as JSON, and an approval shows arguments so.
			quoted := encode(value)
			m = append(m, value, string(quoted[1:len(quoted)-1]))
			// A tool that reads a key from a file numbers its lines, or shows only some.
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); len(line) >= 8 {
					m = append(m, line)
				}
			}
		}
	}
	slices.Sort(m)
	return slices.Compact(m)
}

// Text replaces each stretch of text that secrets cover, even if they overlap.
func (m Mask) Text(text string) string {
	var spans [][2]int
	for _, secret := range m {
		for from := 0; ; from++ {
			i := strings.Index(text[from:], secret)
			if i < 0 {
				break
			}
			from += i
			spans = append(spans, [2]int{from, from + len(secret)})
		}
	}
	if spans == nil {
		return text
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var out strings.Builder
	end := 0
	for _, span := range spans {
		if span[0] >= end {
			out.WriteString(text[end:span[0]] + Masked)
		}
		end = max(end, span[1])
	}
	return out.String() + text[end:]
}

// Question masks a question, and cuts it to what a report can carry.
func (m Mask) Question(q events.Question) events.Question {
	q.Title, q.Detail, q.Tool, q.Options = Cut(m.Text(q.Title), 1<<10), Cut(m.Text(q.Detail), 16<<10), m.Text(q.Tool), slices.Clone(q.Options)
	for i, option := range q.Options {
		q.Options[i] = Cut(m.Text(option), 1<<10)
	}
	return q
}

func (m Mask) entry(e events.Entry) events.Entry {
	e.Text, e.Name = m.Text(e.Text), m.Text(e.Name)
	if len(e.Input) > 0 {
		e.Input = encode(m.value(decode(e.Input)))
	}
	return e
}

// JSON masks the strings, keys and numbers of a value, however they are escaped. One without a secret stays byte for byte.
func (m Mask) JSON(raw []byte) []byte {
	if len(m) == 0 {
		return raw
	}
	v := decode(raw)
	plain := encode(v)
	if masked := encode(m.value(v)); !bytes.Equal(masked, plain) {
		return masked
	}
	return raw
}

func (m Mask) value(v any) any {
	switch v := v.(type) {
	case string:
		return m.Text(v)
	case json.Number:
		if masked := m.Text(v.String()); masked != v.String() {
			return masked
		}
	case []any:
		for i, item := range v {
			v[i] = m.value(item)
		}
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, item := range v {
			masked[m.Text(key)] = m.value(item)
		}
		return masked
	}
	return v
}

func decode(raw []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&v) // What is no JSON becomes null.
	return v
}

func encode(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // Plain values always encode.
	return bytes.TrimSpace(out.Bytes())
}
