// Package screen makes sense of what a program writes to its terminal.
package screen

import (
	"io"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// The size of a session's terminal.
const (
	Columns = 120
	Rows    = 40
)

// Screen is an emulated terminal. It is not safe for concurrent use.
type Screen struct {
	emulator *vt.Emulator
	// last is the byte before the next write, and inOSC says whether that is inside an OSC sequence.
	last  byte
	inOSC bool
}

// New returns a screen that keeps scrollback lines, at least one. It passes
// its answers to the program's queries to answer, from another goroutine.
func New(scrollback int, answer func([]byte)) *Screen {
	emulator := vt.NewEmulator(Columns, Rows)
	emulator.SetScrollbackSize(scrollback)
	// The emulator blocks on a query until its answer is read.
	go func() {
		for {
			buffer := make([]byte, 256)
			n, err := emulator.Read(buffer)
			if err != nil {
				return
			}
			answer(buffer[:n])
		}
	}()
	return &Screen{emulator: emulator}
}

// Feed shows output on the screen. It may change p.
func (s *Screen) Feed(p []byte) {
	// No output is worth ending the agent whose terminal this is.
	defer func() { _ = recover() }()
	for i, b := range p {
		switch {
		case s.last == ansi.ESC && b == ']':
			s.inOSC = true
		case b == ansi.BEL || b == ansi.ESC || b == ansi.CAN:
			s.inOSC = false
		case s.inOSC && b >= 0x80:
			// The emulator takes a byte 0x9C inside a UTF-8 title for its end, and prints the rest.
			p[i] = '?'
		}
		s.last = b
	}
	_, _ = s.emulator.Write(p) // It fails only after Close.
}

// Close ends the goroutine that reads the answers.
func (s *Screen) Close() { _ = s.emulator.Close() }

// Text returns the scrollback and the screen, without styles.
func (s *Screen) Text() string {
	var out strings.Builder
	for _, line := range s.emulator.Scrollback().Lines() {
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	out.WriteString(s.emulator.String())
	return strings.TrimRight(out.String(), " \n") + "\n"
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
