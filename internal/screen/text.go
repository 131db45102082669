package screen

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
)

// historyLines is how many of the lines that scrolled off the screen a replay keeps.
const historyLines = 10000

// Replay shows a log on a new screen that keeps its history. A log is what
// [Screen.Feed] returned, with a [Screen.Bookmark] at each change of size.
func Replay(log []byte) *Screen {
	s := New(func([]byte) {})
	defer s.Close()
	s.replaying = true
	s.emulator.SetScrollbackSize(historyLines)
	// The emulator's own lines are large, so they are taken from it in small helpings.
	for piece := range slices.Chunk(log, 2<<10) {
		s.Feed(piece)
	}
	return s
}

// collect moves the lines that scrolled off the main screen to the history.
func (s *Screen) collect() {
	if !s.replaying {
		return
	}
	for _, line := range s.emulator.Scrollback().Lines() {
		if !s.modes.alternate {
			s.history = append(s.history, line.Render())
		}
	}
	s.history = s.history[max(0, len(s.history)-historyLines):]
	s.emulator.ClearScrollback()
}

// History returns what puts a replay's history into the scrollback of a
// terminal with this many rows, and clears the way for [Screen.Paint].
func (s *Screen) History(rows int) []byte {
	out := []byte("\r" + ansi.EraseScreenBelow)
	rows = bounded(events.Size{Rows: rows}).Rows
	main := s.main
	if !s.modes.alternate {
		main = s.capture(s.size)
	}
	for _, line := range slices.Concat(s.history, main.lines[:main.above(rows)]) {
		out = append(append(out, line...), "\r\n"...)
	}
	return append(out, strings.Repeat("\n", rows-1)...)
}

// Text returns the history and the screen, without styles.
func (s *Screen) Text() string {
	var out strings.Builder
	for _, line := range slices.Concat(s.history, s.main.used(), s.capture(s.size).lines) {
		out.WriteString(strings.TrimRight(ansi.Strip(line), " ") + "\n")
	}
	return strings.TrimRight(out.String(), "\n") + "\n"
}

// Redraws reports whether output moves the cursor about, so that only a
// [Screen] can tell what it showed.
func Redraws(output []byte) bool {
	return regexp.MustCompile(`\x1b\[([0-9;]*[ABEFHJd]|\?1049h)`).Match(output)
}

// Plain returns a writer that passes on the text of terminal output and drops
// all that would control a terminal.
func Plain(w io.Writer) io.Writer {
	p := &plain{w: w, parser: ansi.NewParser()}
	p.parser.SetHandler(ansi.Handler{
		Print: func(r rune) {
			if r < 0x7f || r > 0x9f {
				p.text.WriteRune(r)
			}
		},
		Execute: func(b byte) {
			if b == '\n' || b == '\t' {
				p.text.WriteByte(b)
			}
		},
		HandleCsi: func(command ansi.Cmd, _ ansi.Params) {
			switch command.Final() {
			case 'C', 'G':
				p.text.WriteByte(' ')
			case 'B', 'E', 'H':
				p.text.WriteByte('\n')
			}
		},
	})
	return p
}

type plain struct {
	w      io.Writer
	parser *ansi.Parser
	text   strings.Builder
}

func (p *plain) Write(output []byte) (int, error) {
	p.text.Reset()
	for _, b := range output {
		p.parser.Advance(b)
	}
	_, err := io.WriteString(p.w, p.text.String())
	return len(output), err
}
