package screen

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Hotkey finds one control key among what a user types, however the terminal
// has been told to encode it, and never inside a paste.
type Hotkey struct {
	key     byte
	pattern *regexp.Regexp
	pasting bool
	// tail is the start of a sequence that the last input left unfinished.
	tail []byte
}

// NewHotkey reads a name such as ctrl-q. It refuses the keys that are also Enter, Tab, Backspace or Escape.
func NewHotkey(name string) (*Hotkey, bool) {
	key, ok := strings.CutPrefix(strings.ToLower(name), "ctrl-")
	if !ok || len(key) != 1 || !strings.Contains(`abcdefgklnopqrstuvwxyz\]`, key) {
		return nil, false
	}
	// A paste's marks, the kitty protocol, xterm's modifyOtherKeys, and the plain control character.
	pattern := `\x1b\[20([01])~|\x1b\[(\d+)[\d:]*;(\d+)(?::[12])?u|\x1b\[27;(\d+);(\d+)~|` + string(rune(key[0]&0x1f))
	return &Hotkey{key: key[0], pattern: regexp.MustCompile(pattern)}, true
}

func (h *Hotkey) String() string { return "Ctrl-" + strings.ToUpper(string(rune(h.key))) }

// Cut returns the input before the key, and whether that was pressed.
func (h *Hotkey) Cut(input []byte) (before []byte, pressed bool) {
	window := append(h.tail, input...)
	for _, at := range h.pattern.FindAllSubmatchIndex(window, -1) {
		group := func(i int) string { return string(window[max(0, at[2*i]):max(0, at[2*i+1])]) }
		if group(1) != "" {
			h.pasting = group(1) == "0"
		} else if !h.pasting && (window[at[0]] != ansi.ESC || h.is(group(2)+group(5), group(3)+group(4))) {
			return input[:max(0, at[0]-len(h.tail))], true
		}
	}
	h.tail = nil
	if i := bytes.LastIndexByte(window, ansi.ESC); i >= 0 && len(window)-i < 32 {
		if length, _ := measure(window[i:]); length == 0 {
			h.tail = bytes.Clone(window[i:])
		}
	}
	return input, false
}

func (h *Hotkey) is(code, modifiers string) bool {
	const control, locks = 4, 64 | 128
	held, _ := strconv.Atoi(modifiers)
	return code == strconv.Itoa(int(h.key)) && (held-1)&^locks == control
}
