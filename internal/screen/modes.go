package screen

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/charmbracelet/x/ansi"
)

// Modes is what a program has changed about its terminal, other than the
// text. The zero value is a terminal as a shell leaves it.
type Modes struct {
	alternate bool
	// flipped has a bit for each of the switches that is not as it starts.
	flipped uint32
	// settings holds the sequence that last changed each.
	settings [settingCount]string
	// keyboard is the stack of kitty keyboard flags of the main and of the alternate screen.
	keyboard [2]string
}

// The DEC private modes that need a name.
const (
	originMode    = 6
	wrapMode      = 7
	cursorMode    = 25
	marginsMode   = 69
	syncedOutput  = 2026
	resizeReports = 2048
)

// switches lists the DEC private modes that are restored and undone.
func switches() []int {
	return []int{9, 1000, 1001, 1002, 1003, 1, 5, originMode, wrapMode, 12, cursorMode, 66, marginsMode, 1004, 1005, 1006, 1015, 1016, 2004, syncedOutput, 2027, 2031, resizeReports}
}

// mouseBits are those of the first switches, of which at most one is on.
const mouseBits = 1<<5 - 1

func bit(mode int) uint32 {
	if i := slices.Index(switches(), mode); i >= 0 {
		return 1 << i
	}
	return 0
}

func startsOn(mode int) bool { return mode == wrapMode || mode == cursorMode }

const (
	keypad = iota
	otherKeys
	cursorShape
	title
	foreground
	background
	cursorColour
	insert
	charset
	region
	settingCount
)

// undoing returns what takes back a setting. A title has no default to go back to.
func undoing(setting int) string {
	return [settingCount]string{
		keypad: "\x1b>", otherKeys: "\x1b[>4m", cursorShape: "\x1b[0 q", foreground: "\x1b]110\a", background: "\x1b]111\a",
		cursorColour: "\x1b]112\a", insert: "\x1b[4l", charset: "\x1b(B", region: "\x1b7\x1b[r\x1b8",
	}[setting]
}

func (m *Modes) set(setting int, sequence []byte, changed bool) {
	if m.settings[setting] = ""; changed {
		m.settings[setting] = string(sequence)
	}
}

func (m *Modes) note(sequence []byte) {
	switch sequence[1] {
	case '[':
		m.noteCSI(parseCSI(sequence), sequence)
	case ']':
		number, _, _ := bytes.Cut(bytes.TrimRight(sequence[2:], "\a\x1b\\"), []byte(";"))
		switch n := string(number); n {
		case "0", "2":
			m.set(title, sequence, len(sequence) < 1<<10)
		case "10", "11", "12", "110", "111", "112":
			m.set(foreground+int(n[len(n)-1]-'0'), sequence, len(n) == 2)
		}
	case '=', '>':
		m.set(keypad, sequence, sequence[1] == '=')
	case '(':
		m.set(charset, sequence, sequence[2] == '0')
	case 'c':
		*m = Modes{}
	}
}

func (m *Modes) noteCSI(c csi, sequence []byte) {
	switch c.name {
	case "?h", "?l":
		for _, mode := range c.params {
			m.flip(mode, c.name == "?h")
		}
	case "h", "l":
		if slices.Contains(c.params, 4) {
			m.set(insert, []byte("\x1b[4h"), c.name == "h")
		}
	case ">m":
		if c.param(0) == 4 || c.param(0) == 0 {
			m.set(otherKeys, sequence, c.param(1) > 0)
		}
	case " q":
		m.set(cursorShape, sequence, c.param(0) > 0)
	case "r":
		if c.param(1) == 0 || max(1, c.param(0)) < c.param(1) {
			m.set(region, sequence, c.param(0) > 1 || c.param(1) > 0)
		}
	case "!p":
		*m = m.forDrawing()
		m.flipped &^= bit(1) | bit(cursorMode)
		m.settings[keypad] = ""
	case ">u", "<u", "=u":
		m.noteKeyboard(c)
	}
}

func switchesScreen(mode int) bool { return mode == 47 || mode == 1047 || mode == 1049 }

func (m *Modes) flip(mode int, on bool) {
	if switchesScreen(mode) {
		if m.alternate = on; !on {
			m.keyboard[1] = ""
		}
	} else if bit(mode)&mouseBits != 0 {
		m.flipped &^= mouseBits
	}
	if m.flipped &^= bit(mode); on != startsOn(mode) {
		m.flipped |= bit(mode)
	}
}

func (m *Modes) noteKeyboard(c csi) {
	const depth = 16
	stack, flags := &m.keyboard[0], byte(c.param(0)&31)
	if m.alternate {
		stack = &m.keyboard[1]
	}
	switch n := len(*stack); c.name {
	case "<u":
		*stack = (*stack)[:max(0, n-max(1, c.param(0)))]
	case ">u":
		*stack = (*stack)[max(0, n+1-depth):] + string(rune(flags))
	default:
		var top byte
		if n > 0 {
			top, *stack = (*stack)[n-1], (*stack)[:n-1]
		}
		*stack += string(rune([]byte{flags, flags, top | flags, top &^ flags}[min(c.param(1), 3)]))
	}
}

// BracketsPaste reports whether the program wants pasted text marked as such.
func (m Modes) BracketsPaste() bool { return m.flipped&bit(2004) != 0 }

// HidesCursor reports whether the cursor is hidden. While a frame is being drawn, that is not settled.
func (m Modes) HidesCursor() (hidden, settled bool) {
	return m.flipped&bit(cursorMode) != 0, m.flipped&bit(syncedOutput) == 0
}

// forDrawing leaves out the modes that change where and how text lands.
func (m Modes) forDrawing() Modes {
	m.flipped &^= bit(originMode) | bit(wrapMode) | bit(marginsMode)
	m.settings[insert], m.settings[charset], m.settings[region] = "", "", ""
	return m
}

// to returns what changes a terminal from m to next.
func (m Modes) to(next Modes) (out []byte) {
	if m.alternate && !next.alternate {
		out = append(restack(out, m.keyboard[1], ""), ansi.ResetModeAltScreenSaveCursor...)
	}
	if !m.alternate || !next.alternate {
		out = restack(out, m.keyboard[0], next.keyboard[0])
	}
	if next.alternate && !m.alternate {
		out = append(out, ansi.SetModeAltScreenSaveCursor...)
	}
	if next.alternate {
		out = restack(out, m.keyboard[1], next.keyboard[1])
	}
	// Turning one mouse mode off turns them all off, so that comes first.
	for _, flipped := range []uint32{m.flipped &^ next.flipped, next.flipped &^ m.flipped} {
		for i, mode := range switches() {
			if on := next.flipped&(1<<i) != 0 != startsOn(mode); flipped&(1<<i) != 0 {
				out = fmt.Appendf(out, "\x1b[?%d%s", mode, map[bool]string{true: "h", false: "l"}[on])
			}
		}
	}
	for setting, sequence := range next.settings {
		if sequence == "" && m.settings[setting] != "" {
			out = append(out, undoing(setting)...)
		} else if sequence != m.settings[setting] {
			out = append(out, sequence...)
		}
	}
	return out
}

func restack(out []byte, from, to string) []byte {
	if from == to {
		return out
	} else if from != "" {
		out = fmt.Appendf(out, "\x1b[<%du", len(from))
	}
	for _, flags := range []byte(to) {
		out = fmt.Appendf(out, "\x1b[>%du", flags)
	}
	return out
}

// Tracker follows what is written to a real terminal, so as to undo it.
type Tracker struct {
	scanner scanner
	modes   Modes
}

// Note takes note of output.
func (t *Tracker) Note(p []byte) {
	t.scanner.scan(p, func([]byte) {}, func(sequence []byte) {
		if !drawsOnly(sequence) {
			t.modes.note(sequence)
		}
	})
}

// Undo returns what leaves the terminal as it was found, and starts afresh.
func (t *Tracker) Undo() []byte {
	const shiftIn = "\x0f"
	out := append(t.modes.to(Modes{}), ansi.ResetStyle+ansi.ResetHyperlink()+shiftIn...)
	*t = Tracker{}
	return out
}
