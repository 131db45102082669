// Package slug turns people's text into names.
package slug

import "strings"

// most keeps a name, with its soul and a counter, within one subject token and one file name.
const most = 44

// Of lowers text and turns each run outside a-z and 0-9 into one "-". Text
// with nothing usable in it gives "agent".
func Of(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return "agent"
	}
	name := strings.Join(words, "-")
	return strings.TrimSuffix(name[:min(len(name), most)], "-")
}
