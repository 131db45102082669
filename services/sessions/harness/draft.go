package harness

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Draft tells from a viewer's keys whether there may be text in the harness's
// editor, which a paste would join. When in doubt, there is.
type Draft struct {
	// Row, if set, is how many characters fit in a row of an editor in which Ctrl-U deletes only one.
	Row int

	// typed counts characters. It is huge when the keys cannot be counted.
	typed   int
	pasting bool
	// moved is set once the cursor may have left the end of the text. Ctrl-U leaves what comes after it.
	moved bool
	keys  *regexp.Regexp
}

const uncounted = 1 << 30

// keyPattern matches one key or one report of the terminal. Its groups are the
// code and the modifiers in the kitty protocol, then the same in xterm's.
const keyPattern = `(?s)\x1b\[(\d+)[\d:]*(?:;(\d*)(?::[12])?(?:;[\d:]*)?)?u|\x1b\[27;(\d+);(\d+)~|\x1b\[M...|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_].*?(?:\a|\x1b\\)|\x1bO.|\x1b[^\x1b]?|.`

// Open reports whether a paste has to wait.
func (d *Draft) Open() bool { return d.typed > 0 }

// Clear says that the editor is empty.
func (d *Draft) Clear() { d.typed, d.moved = 0, false }

// Doubt says that the harness itself may have put text there.
func (d *Draft) Doubt() { d.typed = uncounted }

// Answered says that a dialog has closed. A single key was its answer.
func (d *Draft) Answered() {
	if d.typed == 1 {
		d.Clear()
	}
}

// Pressed tells of the keys that do more than edit.
type Pressed struct {
	// Send is Enter, or a control key that a user may have bound in its place.
	Send  bool
	CtrlC bool
}

// Type takes keys. If sends is set, Enter empties the editor; otherwise only
// the harness can say so, since Enter may also add a line or open a menu.
func (d *Draft) Type(input []byte, sends bool) (pressed Pressed) {
	if d.keys == nil {
		d.keys = regexp.MustCompile(keyPattern)
	}
	for _, match := range d.keys.FindAllStringSubmatch(string(input), -1) {
		key := plainKey(match)
		first, _ := utf8.DecodeRuneInString(key)
		if !d.pasting {
			pressed.CtrlC = pressed.CtrlC || key == "\x03"
			pressed.Send = pressed.Send || key == "\x1b\r" || first < ' ' && !strings.ContainsRune("\x03\b\x1b", first)
		}
		switch {
		case key == "\x1b[200~" || key == "\x1b[201~":
			d.pasting = key == "\x1b[200~"
			d.Doubt()
		case d.pasting:
		case key == "\x03", key == "\x15" && !d.moved && d.typed < cmp.Or(d.Row, uncounted/2), sends && (key == "\r" || key == "\n"):
			d.Clear()
		case key == "\x7f" || key == "\b":
			d.typed = max(0, d.typed-1)
		case key == "\x1b[A" || key == "\x1bOA" || strings.Contains("\x07\x10\x12\x16\x19\n", key), key == "\r" && d.Open():
			d.Doubt() // History, the clipboard, another editor, or a line that Ctrl-U would not reach.
		case movesBack(key):
			d.moved = d.Open()
		case !unicode.IsControl(first):
			d.typed++
		}
	}
	return pressed
}

// movesBack knows Ctrl-A, Ctrl-B, Alt-B, and Left and Home with any modifiers.
func movesBack(key string) bool {
	sequence := strings.HasPrefix(key, "\x1b[") || strings.HasPrefix(key, "\x1bO")
	return sequence && strings.ContainsAny(key[len(key)-1:], "DH") || slices.Contains([]string{"\x01", "\x02", "\x1bb", "\x1b[1~"}, key)
}

// plainKey turns a key in an extended encoding into what a plain terminal sends.
func plainKey(match []string) string {
	const control, keypadEnter = 4, 57414
	code, err := strconv.Atoi(match[1] + match[4])
	modifiers, _ := strconv.Atoi(match[2] + match[3])
	if code == keypadEnter {
		return "\r"
	} else if err != nil || unicode.Is(unicode.Co, rune(code)) {
		return match[0]
	} else if max(modifiers-1, 0)&control != 0 {
		code &= 0x1f
	}
	return string(rune(code))
}

// IsEscape reports whether input is the Escape key, in any encoding.
func IsEscape(input []byte) bool {
	key := string(input)
	return key == "\x1b" || strings.HasPrefix(key, "\x1b[27u") || strings.HasPrefix(key, "\x1b[27;1u") || strings.HasPrefix(key, "\x1b[27;1:1u")
}
