package screen

import (
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
)

// cursor is where the next text goes, and in which style.
type cursor struct {
	uv.Position
	pen uv.Style
}

func (s *Screen) cursor() cursor { return cursor{s.emulator.CursorPosition(), s.pen} }

func (c cursor) sequence() string {
	return ansi.CursorPosition(c.X+1, c.Y+1) + ansi.ResetStyle + c.pen.String()
}

// frame is a screen at one moment. Its lines carry their styles, and no blanks at the end.
type frame struct {
	lines  []string
	cursor cursor
}

// capture takes as much of the screen as fits in size, with the cursor's row among it.
func (s *Screen) capture(size events.Size) frame {
	f := frame{cursor: s.cursor()}
	top := f.above(size.Rows)
	f.cursor.Y -= top
	line := make(uv.Line, min(size.Columns, s.size.Columns))
	for y := top; y < min(top+size.Rows, s.size.Rows); y++ {
		end := 0
		for x := range line {
			if line[x] = *s.emulator.CellAt(x, y); !line[x].Equal(&uv.EmptyCell) && x+line[x].Width <= len(line) {
				end = x + 1
			}
		}
		f.lines = append(f.lines, line[:end].Render())
	}
	return f
}

// above counts the lines that a terminal with this many rows must leave out to show the cursor's.
func (f frame) above(rows int) int { return max(0, f.cursor.Y+1-rows) }

// used leaves out the empty lines below the cursor.
func (f frame) used() []string {
	n := len(f.lines)
	for n > f.cursor.Y+1 && f.lines[n-1] == "" {
		n--
	}
	return f.lines[:n]
}

// rewrap shows a frame that may be larger than the screen. Long lines wrap, where the emulator would cut them.
func (s *Screen) rewrap(f frame) {
	at, rows, modes := f.cursor, 0, s.modes
	s.emulator.ClearScrollback()
	s.queued = append(s.queued, modes.to(modes.forDrawing())...)
	s.modes = modes.forDrawing()
	s.queue(ansi.CursorHomePosition + ansi.ResetStyle + ansi.EraseScreenBelow)
	for y, line := range f.used() {
		if y == f.cursor.Y {
			at.Position = uv.Pos(f.cursor.X%s.size.Columns, rows+f.cursor.X/s.size.Columns)
		}
		for part := range strings.SplitSeq(ansi.Hardwrap(line, s.size.Columns, true), "\n") {
			if rows++; rows > 1 {
				s.queue("\r\n")
			}
			s.queue(part)
		}
	}
	at.Y = max(0, at.Y-max(0, rows-s.size.Rows))
	s.queued = append(append(s.queued, s.modes.to(modes)...), at.sequence()...)
	s.modes = modes
	s.flush()
}

func (f frame) draw(out []byte, size events.Size) []byte {
	out = append(out, ansi.ResetStyle+ansi.ResetHyperlink()...)
	for y := range size.Rows {
		if out = append(out, ansi.CursorPosition(1, y+1)+ansi.EraseEntireLine...); y < len(f.lines) {
			out = append(out, ansi.Truncate(f.lines[y], size.Columns, "")...)
		}
	}
	return out
}

// Paint returns what makes a terminal of this size, which is in the modes
// from, show the screen; and the modes that it is in then. If its size is the
// screen's, what Feed returns from now on keeps it so.
func (s *Screen) Paint(from Modes, size events.Size) ([]byte, Modes) {
	var out []byte
	s.wake()
	size = bounded(size)
	change := func(next Modes) { out, from = append(out, from.to(next)...), next }
	drawing := s.modes.forDrawing()
	drawing.flipped |= bit(syncedOutput)
	if s.modes.alternate && !from.alternate {
		beneath := drawing
		beneath.alternate, beneath.keyboard[1] = false, ""
		change(beneath)
		main := s.main
		top := main.above(size.Rows)
		main.lines, main.cursor.Y = main.lines[top:], main.cursor.Y-top
		out = append(main.draw(out, size), main.cursor.sequence()...)
	}
	change(drawing)
	f := s.capture(size)
	out = append(f.draw(out, size), s.saved.sequence()+ansi.SaveCursor...)
	final := s.modes
	if size != s.size {
		final = final.forDrawing()
	} else if final.flipped&bit(originMode) != 0 && final.settings[region] != "" {
		f.cursor.Y -= max(0, parseCSI([]byte(final.settings[region])).param(0)-1)
	}
	change(final)
	return slices.Concat(out, []byte(f.cursor.sequence())), final
}
