package screen

import (
	"bytes"

	"github.com/charmbracelet/x/ansi"

	"oats.example/oats/pkg/events"
)

// prune leaves out what the rest of the output is sure to scroll off or paint
// over: emulating is the costly part of a flood. The output must be text and
// sequences that only draw. What it returns shares its memory.
func prune(output []byte, size events.Size) []byte {
	if len(output) < size.Columns*size.Rows {
		return output
	}
	return withoutRepainted(withoutScrolled(output, size.Rows), size.Columns)
}

func eachSequence(output []byte, see func(sequence []byte, final byte)) {
	new(scanner).scan(output, func([]byte) {}, func(sequence []byte) { see(sequence, sequence[len(sequence)-1]) })
}

// appendStyle adds all that lasts of output which is left out.
func appendStyle(kept, output []byte) []byte {
	start := len(kept)
	eachSequence(output, func(sequence []byte, final byte) {
		if string(sequence) == ansi.ResetStyle || string(sequence) == "\x1b[0m" {
			kept = kept[:start]
		}
		if final == 'm' {
			kept = append(kept, sequence...)
		}
	})
	return kept
}

func withoutScrolled(output []byte, rows int) []byte {
	// Wherever the cursor is, it takes one screenful to reach the bottom, and one more to scroll all off.
	if bytes.Count(output, []byte("\n")) < 2*rows {
		return output
	}
	cut, climbs := len(output), false
	for range 2 * rows {
		if cut = bytes.LastIndex(output[:cut], []byte("\r\n")); cut <= 0 {
			return output
		}
	}
	eachSequence(output[cut:], func(_ []byte, final byte) { climbs = climbs || final == 'A' || final == 'F' || final == 'H' })
	if climbs {
		return output
	}
	return append(appendStyle(output[:0], output[:cut]), output[cut:]...)
}

// stroke is the output from one jump to the start of a row until the next.
type stroke struct {
	start, row, width int
	// strays is set if it may touch another row, and covers if it leaves nothing of what its own showed.
	strays, covers bool
}

func strokes(output []byte, columns int) []stroke {
	all, at := []stroke{{strays: true}}, 0
	new(scanner).scan(output, func(text []byte) {
		s := &all[len(all)-1]
		at, s.width = at+len(text), s.width+len(text)
		var odd bool
		for _, b := range text {
			odd = odd || b < ' '
		}
		s.strays = s.strays || odd || s.width >= columns
	}, func(sequence []byte) {
		switch s := &all[len(all)-1]; sequence[len(sequence)-1] {
		case 'm':
		case 'K':
			s.covers = s.covers || len(sequence) == 3 || string(sequence[2:]) == "0K" || string(sequence[2:]) == "2K"
		case 'H':
			c := parseCSI(sequence)
			all = append(all, stroke{start: at, row: max(1, c.param(0)), strays: c.param(1) > 1})
		default:
			s.strays = true
		}
		at += len(sequence)
	})
	return all
}

func withoutRepainted(output []byte, columns int) []byte {
	all := strokes(output, columns)
	hidden, covered := make([]bool, len(all)), map[int]bool{}
	for i := len(all) - 1; i >= 0; i-- {
		if s := all[i]; s.strays {
			clear(covered)
		} else if hidden[i] = covered[s.row]; s.covers {
			covered[s.row] = true
		}
	}
	kept := output[:0]
	for i, s := range all {
		end := len(output)
		if i+1 < len(all) {
			end = all[i+1].start
		}
		if hidden[i] {
			kept = appendStyle(kept, output[s.start:end])
		} else {
			kept = append(kept, output[s.start:end]...)
		}
	}
	return kept
}
