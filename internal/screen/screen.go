// Package screen makes sense of what a program writes to its terminal, and
// shows the same on another terminal that joins at any moment.
package screen

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"golang.org/x/term"

	"oats.example/oats/pkg/events"
)

// The size of a session's terminal until a viewer sets it.
const (
	Columns = 120
	Rows    = 40
)

// SizeOf returns the size of a real terminal, or zero if it has none.
func SizeOf(terminal *os.File) events.Size {
	columns, rows, err := term.GetSize(int(terminal.Fd()))
	if err != nil || columns <= 0 || rows <= 0 {
		return events.Size{}
	}
	return events.Size{Columns: columns, Rows: rows}
}

// Screen is an emulated terminal. It is not safe for concurrent use.
//
// The emulator stays on its main screen, and the alternate one is made here:
// its own keeps 10,000 lines that cannot be freed, and hides the main one.
type Screen struct {
	// emulator is nil during a rest, and resting is then what it showed.
	emulator *vt.Emulator
	resting  []byte
	answer   func([]byte)
	scanner  scanner
	size     events.Size
	modes    Modes
	pen      uv.Style
	saved    cursor
	// main is the main screen while the alternate one shows.
	main frame
	// queued waits for the emulator, and shown is what Feed returns.
	queued, shown []byte

	replaying bool
	history   []string
}

// New returns a screen that passes its answers to the program's queries to
// answer, from another goroutine.
func New(answer func([]byte)) *Screen {
	s := &Screen{answer: answer, size: events.Size{Columns: Columns, Rows: Rows}}
	s.wake()
	return s
}

// wake makes the emulator, if there is none, and has it show what it did before [Screen.Rest].
func (s *Screen) wake() {
	if s.emulator != nil {
		return
	}
	emulator, answer := vt.NewEmulator(s.size.Columns, s.size.Rows), s.answer
	emulator.SetScrollbackSize(1)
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
	// The emulator does not tell its pen. A handler that says false leaves the sequence to it.
	emulator.RegisterCsiHandler('m', func(params ansi.Params) bool { uv.ReadStyle(params, &s.pen); return false })
	emulator.RegisterEscHandler('7', func() bool { s.saved = s.cursor(); return false })
	emulator.RegisterEscHandler('8', func() bool { s.pen = s.saved.pen; return false })
	picture, held, modes := s.resting, s.scanner, s.modes
	s.emulator, s.resting, s.scanner, s.modes = emulator, nil, scanner{}, Modes{alternate: modes.alternate}
	s.Feed(picture)
	s.scanner, s.modes = held, modes
}

// Rest lets go of the emulator, whose cells take 224 bytes each, until it is needed again.
func (s *Screen) Rest() {
	s.shown, s.queued = nil, nil
	// In the last column, no paint can say whether the next character wraps.
	if s.emulator == nil || s.emulator.CursorPosition().X == s.size.Columns-1 {
		return
	}
	s.resting, _ = s.Paint(Modes{alternate: s.modes.alternate}, s.size)
	s.Close()
	s.emulator = nil
}

// Close ends the goroutine that reads the answers.
func (s *Screen) Close() {
	if s.emulator != nil {
		_ = s.emulator.Close()
	}
}

// Size returns the size of the screen.
func (s *Screen) Size() events.Size { return s.size }

// Modes returns the modes that the program has set.
func (s *Screen) Modes() Modes { return s.modes }

// Feed shows output on the screen. It returns what viewers should get, which
// holds until the next call: whole sequences, without the queries. The screen
// answers those itself, so that no program waits for a viewer.
func (s *Screen) Feed(p []byte) []byte {
	s.wake()
	s.shown = s.shown[:0]
	s.scanner.scan(p, s.text, s.sequence)
	s.draw()
	return s.shown
}

// draw is flush for a queue of text and sequences that only draw.
func (s *Screen) draw() {
	if !s.replaying && s.modes.settings[region] == "" {
		s.queued = prune(s.queued, s.size)
	}
	s.flush()
}

func (s *Screen) queue(text string) { s.queued = append(s.queued, text...) }

func (s *Screen) flush() {
	// No output is worth ending the agent whose terminal this is.
	defer func() { _ = recover() }()
	if queued := s.queued; len(queued) > 0 {
		s.queued = s.queued[:0]
		_, _ = s.emulator.Write(queued) // It fails only after Close.
		s.collect()
	}
}

func (s *Screen) text(p []byte) {
	s.shown = append(s.shown, p...)
	if !utf8.Valid(p) {
		p = bytes.ToValidUTF8(p, []byte("\uFFFD")) // The emulator takes some stray bytes for controls.
	}
	// The emulator has no insert mode, and loses a wide character at the end of a row.
	const firstWideByte = 0xE3
	special, inserting := byte(firstWideByte), s.modes.settings[insert] != ""
	if inserting {
		special = ' '
	}
	for len(p) > 0 {
		plain := 0
		for plain < len(p) && p[plain] < special && !maybeEmoji(p[plain:]) {
			plain++
		}
		if plain == len(p) {
			break
		}
		cluster, width := ansi.FirstGraphemeCluster(p[plain:], ansi.GraphemeWidth)
		if s.queued = append(s.queued, p[:plain]...); inserting && width > 0 {
			s.queue(ansi.InsertCharacter(width))
		}
		s.character(cluster, width)
		p = p[plain+max(1, len(cluster)):]
	}
	s.queued = append(s.queued, p...)
}

// maybeEmoji finds the symbols from U+2300 on, some of which are wide. It spares box drawing and braille.
func maybeEmoji(p []byte) bool {
	return p[0] == 0xE2 && len(p) > 1 && (p[1] >= 0x8C && p[1] <= 0x8F || p[1] >= 0x97 && p[1] <= 0x9E || p[1] == 0xAC || p[1] == 0xAD)
}

func (s *Screen) character(cluster []byte, width int) {
	if width == 2 && s.modes.flipped&bit(wrapMode) == 0 {
		s.draw()
		switch at := s.emulator.CursorPosition(); s.size.Columns - at.X {
		case 1:
			s.queue("\r\n")
		case 2:
			s.queue("  ")
			s.flush()
			s.emulator.SetCell(at.X, at.Y, &uv.Cell{Content: string(cluster), Width: width, Style: s.pen})
			return
		}
	}
	s.queued = append(s.queued, cluster...)
}

func (s *Screen) sequence(p []byte) {
	if drawsOnly(p) {
		s.shown, s.queued = append(s.shown, p...), append(s.queued, p...)
		return
	}
	s.draw()
	defer s.flush()
	next := s.modes
	if !asks(p) {
		s.shown = append(s.shown, p...)
		next.note(p)
	}
	if next.alternate != s.modes.alternate {
		s.switchScreen()
	}
	s.modes = next
	switch p[1] {
	case '[':
		s.control(parseCSI(p), p)
	case ']':
		// Only links and colours matter to the emulator, which takes a byte 0x9C in UTF-8 for the end.
		if (p[2] == '8' || p[2] == '1') && len(p) < 4<<10 && !slices.ContainsFunc(p, func(b byte) bool { return b >= utf8.RuneSelf }) {
			s.queued = append(s.queued, p...)
		}
	case 'P', '_', '^', 'X':
	case '8':
		s.restoreCursor()
	case 'E':
		s.queue("\r\n")
	case 'c':
		s.queue(ansi.ResetStyle + "\x1bc\x1b7")
	default:
		s.queued = append(s.queued, p...)
	}
}

// control passes a control sequence on, in other words where the emulator would get it wrong.
func (s *Screen) control(c csi, p []byte) {
	switch first := c.param(0); {
	case c.name == "?h" || c.name == "?l":
		// A viewer's own terminal reports its size.
		for _, mode := range slices.DeleteFunc(c.params, func(mode int) bool { return switchesScreen(mode) || mode == resizeReports }) {
			s.queued = fmt.Appendf(s.queued, "\x1b[?%d%s", mode, c.name[1:])
		}
	case c.name == "s" && s.modes.flipped&bit(marginsMode) == 0:
		s.queue(ansi.SaveCursor)
	case c.name == "u":
		s.restoreCursor()
	case c.name == "L" || c.name == "M":
		s.queue(string(p) + "\r")
	case c.name == "!p":
		s.queue("\x1b[?6l\x1b[?7h\x1b[r\x1b(B" + cursor{Position: s.emulator.CursorPosition()}.sequence())
	case c.name == "J" && first == 1:
		at := s.cursor()
		for y := range at.Y {
			s.queue(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine)
		}
		s.queue(at.sequence() + ansi.EraseLineLeft)
	case c.name == "J" && first == 3:
		s.history = nil
	case c.name == "t" && first == 8 && s.replaying:
		s.Resize(events.Size{Rows: c.param(1), Columns: c.param(2)})
	case c.name == "I" || c.name == "Z" || c.name == "X":
		// The emulator counts these out one by one, however large.
		s.queued = fmt.Appendf(s.queued, "\x1b[%d%s", min(max(first, 1), s.size.Columns), c.name)
	case c.name == "b":
		s.queue(ansi.RepeatPreviousCharacter(first))
	default:
		s.queued = append(s.queued, p...)
	}
}

// restoreCursor also moves it, or the emulator would still wrap the character after a full row.
func (s *Screen) restoreCursor() {
	s.queue(ansi.RestoreCursor + ansi.CursorHorizontalAbsolute(s.saved.X+1))
}

// switchScreen goes to the screen that does not show.
func (s *Screen) switchScreen() {
	if !s.modes.alternate {
		s.main = s.capture(s.size)
		s.queue(ansi.CursorHomePosition + ansi.ResetStyle + ansi.EraseScreenBelow + s.main.cursor.sequence())
		return
	}
	s.modes.alternate = false
	s.rewrap(s.main)
	s.main = frame{}
}

// bounded keeps a size within what memory allows.
func bounded(size events.Size) events.Size {
	return events.Size{Columns: min(max(size.Columns, 2), 1000), Rows: min(max(size.Rows, 1), 500)}
}

// Resize changes the size. Rows that no longer fit scroll off.
func (s *Screen) Resize(size events.Size) {
	if size = bounded(size); size == s.size {
		return
	}
	s.wake()
	before, shrinks := s.capture(s.size), size.Columns < s.size.Columns || size.Rows < s.size.Rows
	s.emulator.Resize(size.Columns, size.Rows)
	s.size, s.modes.settings[region] = size, ""
	if shrinks && !s.modes.alternate {
		s.rewrap(before)
	}
}

// Bookmark returns what [Replay] needs in order to go on from here.
func (s *Screen) Bookmark() []byte {
	return fmt.Appendf(Modes{}.to(Modes{alternate: s.modes.alternate}), "\x1b[8;%d;%dt", s.size.Rows, s.size.Columns)
}
