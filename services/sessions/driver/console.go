package driver

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"oats.example/oats/internal/screen"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/pkg/events"
)

// console is the driver's terminal, which is what `oats attach`, `oats logs`
// and a pane show: the timeline, and below it the line that someone is typing.
type console struct {
	in  io.Reader
	out io.Writer

	mu    sync.Mutex
	draft []rune
	drawn bool
}

func newConsole() (*console, error) {
	c := &console{in: os.Stdin, out: os.Stdout}
	_, err := term.MakeRaw(int(os.Stdin.Fd()))
	c.print(ansi.SetModeBracketedPaste)
	c.hint("A structured session. Type a message or an answer, then Enter. Ctrl-C interrupts the agent.")
	return c, err
}

func (c *console) show(e events.Entry) {
	label, text := timeline.Words(e, false)
	if label == "" {
		return
	}
	text = strings.ReplaceAll(screen.Harmless(timeline.Cut(text, 64<<10)), "\n", "\r\n"+strings.Repeat(" ", timeline.LabelWidth+1))
	c.print(ansi.Style{}.Bold().Styled(fmt.Sprintf("%-*s", timeline.LabelWidth, label)) + " " + text + "\r\n")
	if q := e.Question; q != nil && (q.Kind == events.QuestionApproval || q.Kind == events.QuestionConfirm) {
		c.hint("Type y or n, then Enter.")
	}
}

func (c *console) hint(text string) {
	c.print(ansi.Style{}.Faint().Styled(screen.Harmless(text)) + "\r\n")
}

// print writes above the draft, of which it shows as much of the end as fits into one row.
func (c *console) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drawn {
		text = "\r" + ansi.EraseEntireLine + text
	}
	if c.drawn = len(c.draft) > 0; c.drawn {
		room := cmp.Or(screen.SizeOf(os.Stdout).Columns, screen.Columns) - len("> ") - 2
		line := strings.NewReplacer("\n", "↵", "\t", " ").Replace(screen.Harmless(string(c.draft[max(0, len(c.draft)-room):])))
		text += "> " + ansi.TruncateLeft(line, ansi.StringWidth(line)-room, "")
	}
	_, _ = io.WriteString(c.out, text) // It fails only when the holder is gone.
}

// read edits a line, and submits it at Enter. A paste may hold line ends, and other keys do nothing.
func (c *console) read(submit func(string), interrupt func()) {
	keys, pasting := bufio.NewReader(c.in), false
	for {
		key, _, err := keys.ReadRune()
		if err != nil {
			return
		}
		c.mu.Lock()
		line, after := c.draft, func() {}
		switch {
		case key == ansi.ESC:
			sequence := escape(keys)
			pasting = sequence == ansi.BracketedPasteStart || pasting && sequence != ansi.BracketedPasteEnd
		case pasting && (key == '\r' || key == '\n'):
			c.draft = append(line, '\n')
		case key == '\r' || key == '\n':
			if text := string(line); strings.TrimSpace(text) != "" {
				after = func() { submit(text) }
			}
			c.draft = nil
		case key == ansi.ETX && len(line) == 0 && !pasting:
			after = interrupt
		case key == ansi.ETX, key == ansi.NAK:
			c.draft = nil
		case key == ansi.DEL, key == ansi.BS:
			c.draft = line[:max(0, len(line)-1)]
		case key == '\t' || !unicode.IsControl(key):
			c.draft = append(line, key)
		}
		if c.mu.Unlock(); keys.Buffered() == 0 {
			c.print("")
		}
		after()
	}
}

// escape reads the rest of a key's sequence. Escape by itself has none.
func escape(keys *bufio.Reader) string {
	sequence := []byte{ansi.ESC}
	for keys.Buffered() > 0 || len(sequence) > 1 {
		b, err := keys.ReadByte()
		sequence = append(sequence, b)
		if opens := len(sequence) == 2 && (b == '[' || b == 'O'); err != nil || !opens && (len(sequence) == 2 || b >= '@') {
			break
		}
	}
	return string(sequence)
}
