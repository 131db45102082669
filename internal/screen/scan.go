package screen

import (
	"bytes"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxSequence bounds a sequence that never ends. An image or a clipboard fits.
const maxSequence = 4 << 20

// scanner cuts output into text and whole escape sequences. It holds back what
// is incomplete, so that a viewer may join between any two pieces.
type scanner struct{ held []byte }

func (s *scanner) scan(p []byte, text, sequence func([]byte)) {
	if len(s.held) > 0 {
		p = append(s.held, p...)
	}
	for len(p) > 0 {
		n := bytes.IndexByte(p, ansi.ESC)
		if n < 0 {
			n = wholeRunes(p)
		}
		if n > 0 {
			text(p[:n])
		} else if p[0] != ansi.ESC {
			break
		} else if length, valid := measure(p); length == 0 {
			break
		} else if n = length; valid {
			sequence(p[:n])
		}
		p = p[n:]
	}
	if s.held = nil; len(p) > 0 && len(p) < maxSequence {
		s.held = bytes.Clone(p)
	}
}

// wholeRunes returns the length of p without a last character that is incomplete.
func wholeRunes(p []byte) int {
	for i := len(p) - 1; i >= max(0, len(p)-utf8.UTFMax); i-- {
		if utf8.RuneStart(p[i]) && !utf8.FullRune(p[i:]) {
			return i
		}
	}
	return len(p)
}

// measure returns the length of the sequence at the start of p, or 0 if its
// end is yet to come. One that is broken off is not valid.
func measure(p []byte) (length int, valid bool) {
	if len(p) < 2 {
		return 0, false
	}
	start, firstFinal := 1, byte('0')
	switch p[1] {
	case ']', 'P', '_', '^', 'X':
		return measureString(p)
	case '[':
		start, firstFinal = 2, '@'
	}
	for i := start; i < len(p); i++ {
		if p[i] < ' ' || p[i] > '~' {
			return i, false
		} else if p[i] >= firstFinal {
			return i + 1, true
		}
	}
	return 0, false
}

func measureString(p []byte) (length int, valid bool) {
	for i := 2; i < len(p); i++ {
		switch b := p[i]; {
		case b == ansi.BEL && p[1] == ']':
			return i + 1, true
		case b == ansi.CAN || b == ansi.SUB:
			return i, false
		case b == ansi.ESC && i+1 < len(p) && p[i+1] == '\\':
			return i + 2, true
		case b == ansi.ESC && i+1 < len(p):
			return i, false
		}
	}
	return 0, false
}

// csi is a control sequence. Its name is all but the parameters, as in "?h" or " q".
type csi struct {
	name   string
	params []int
}

func parseCSI(sequence []byte) csi {
	name, c := make([]byte, 0, 4), csi{params: make([]int, 1, 4)}
	for _, b := range sequence[2:] {
		switch last := &c.params[len(c.params)-1]; {
		case b >= '0' && b <= '9':
			*last = min(*last*10+int(b-'0'), 1<<16)
		case b == ';' || b == ':':
			c.params = append(c.params, 0)
		default:
			name = append(name, b)
		}
	}
	c.name = string(name)
	return c
}

// param returns 0 for one that is missing.
func (c csi) param(i int) int {
	if i < len(c.params) {
		return c.params[i]
	}
	return 0
}

// drawsOnly is the quick way past the commonest sequences: those that style, move or erase a line.
func drawsOnly(sequence []byte) bool {
	if sequence[1] != '[' || sequence[2] >= '<' && sequence[2] <= '?' {
		return false
	}
	final := sequence[len(sequence)-1]
	return final == 'm' || final == 'K' || final >= 'A' && final <= 'H'
}

// asks reports whether a terminal would answer the sequence, or move its own window.
func asks(sequence []byte) bool {
	body := bytes.TrimRight(sequence[2:], "\a\x1b\\")
	switch sequence[1] {
	case 'Z':
		return true
	case ']':
		return bytes.HasSuffix(body, []byte(";?")) && !bytes.HasPrefix(body, []byte("0;")) && !bytes.HasPrefix(body, []byte("2;"))
	case 'P':
		return bytes.HasPrefix(body, []byte("$q")) || bytes.HasPrefix(body, []byte("+q"))
	case '_':
		keys, _, _ := bytes.Cut(body, []byte(";"))
		return bytes.Contains(keys, []byte("a=q"))
	case '[':
		switch parseCSI(sequence).name {
		case "c", ">c", "=c", "n", "?n", "$p", "?$p", ">q", "?u", "?m", "?S", "t", "x":
			return true
		}
	}
	return false
}
