package screen

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

// program draws output that a full-screen program might write.
func program() *rapid.Generator[[]byte] {
	pieces := strings.Split("text| |a long run of text that wraps|日本語|é|🙂|─|\r\n|\r\n|\r|\t|\b|\x1b[H|\x1b[3;5H|\x1b[2A|\x1b[4C|\x1b[K|\x1b[J|\x1b[1J|\x1b[2J|"+
		"\x1b[1;31m|\x1b[38;2;1;2;3m|\x1b[44m|\x1b[m|\x1b[2L|\x1b[M|\x1b[2;4r|\x1b[r|\x1bM|\x1bE|\x1b[?1049h|\x1b[?1049l|\x1b[?25l|\x1b[?25h|\x1b[?1000;1006h|\x1b[?1002h|"+
		"\x1b[?1002l|\x1b[?2004h|\x1b[?1h|\x1b=|\x1b>|\x1b[>1u|\x1b[<u|\x1b[=5;2u|\x1b[>4;2m|\x1b[5 q|\x1b]0;✳ title\a|\x1b]12;red\x1b\\|\x1b[6n|\x1b[c|\x1b]11;?\a|\x1bc", "|")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 60), func(p []string) []byte { return []byte(strings.Join(p, "")) })
}

func sized(t *rapid.T, size events.Size) *Screen {
	s := New(func([]byte) {})
	s.Resize(size)
	t.Cleanup(s.Close)
	return s
}

func sizes() *rapid.Generator[events.Size] {
	return rapid.Custom(func(t *rapid.T) events.Size {
		return events.Size{Columns: rapid.IntRange(8, 30).Draw(t, "columns"), Rows: rapid.IntRange(4, 8).Draw(t, "rows")}
	})
}

func picture(s *Screen) string {
	f := s.capture(s.size)
	return fmt.Sprintf("%q at %q in %+v", f.lines, f.cursor.sequence(), s.modes)
}

func TestAViewerThatJoinsAtAnyByteSeesTheScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, output := sizes().Draw(t, "size"), program().Draw(t, "output")
		session, viewer := sized(t, size), sized(t, size)
		var tracker Tracker
		// It joins, and later skips ahead from whatever modes it had.
		for piece := range slices.Chunk(output, rapid.IntRange(1, len(output)+1).Draw(t, "piece")) {
			session.Feed(piece)
			painted, modes := session.Paint(viewer.modes, size)
			viewer.Feed(painted)
			tracker.Note(painted)
			if session.modes.settings[title] == "" {
				viewer.modes.settings[title] = "" // A title cannot be taken back.
			}
			if picture(viewer) != picture(session) || modes != session.modes {
				t.Fatalf("the session has\n%s\nand the viewer\n%s", picture(session), picture(viewer))
			}
		}
		viewer.Feed(tracker.Undo())
		if viewer.modes.settings[title] = ""; viewer.modes != (Modes{}) {
			t.Fatalf("a detach leaves %+v", viewer.modes)
		}
	})
}

func TestHowOutputIsCutMakesNoDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		output := slices.Concat(program().Draw(t, "output"), rapid.SliceOf(rapid.Byte()).Draw(t, "noise"), program().Draw(t, "more"), []byte("\x18."))
		size := sizes().Draw(t, "size")
		whole, cut := sized(t, size), sized(t, size)
		var shown []byte
		for piece := range slices.Chunk(output, rapid.IntRange(1, 9).Draw(t, "piece")) {
			shown = append(shown, cut.Feed(piece)...)
		}
		if want := whole.Feed(output); !bytes.Equal(shown, want) || cut.modes != whole.modes {
			t.Fatalf("viewers get %q, not %q", shown, want)
		}
	})
}

func TestAFloodLeavesTheSameScreenAsATrickle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := sizes().Draw(t, "size")
		flood, trickle := sized(t, size), sized(t, size)
		var output []byte
		for range 3 {
			output = append(output, program().Draw(t, "output")...)
			kind := rapid.SampledFrom([]string{
				"line\r\n|\r\n|\x1b[32mgreen\r\n|\x1b[1mbold\r\n|\x1b[0mx\r\n|a longer line than the others\r\n",
				"line\r\n|\x1b[2Aup\r\n|\x1b[Htop\r\n",
				"\x1b[Hone\x1b[K|\x1b[2;1H\x1b[44mtwo\x1b[K|\x1b[2H\x1b[m2|\x1b[2;3Hx\x1b[K|\x1b[9H\x1b[2Kend|\x1b[9Hthis one runs over the edge of its row|\x1b[Hno\x1b[1K",
			}).Draw(t, "kind")
			output = append(output, strings.Join(rapid.SliceOfN(rapid.SampledFrom(strings.Split(kind, "|")), 20, 80).Draw(t, "flood"), "")...)
		}
		flood.Feed(output)
		for piece := range slices.Chunk(output, 1) {
			trickle.Feed(piece)
		}
		if picture(flood) != picture(trickle) {
			t.Fatalf("at once:\n%s\nbyte by byte:\n%s", picture(flood), picture(trickle))
		}
	})
}

func TestARestChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, output := sizes().Draw(t, "size"), slices.Concat(program().Draw(t, "output"), []byte("\x1b7"), program().Draw(t, "more"), []byte("\x1b8x"))
		rested, awake := sized(t, size), sized(t, size)
		for piece := range slices.Chunk(output, 1+len(output)/rapid.IntRange(1, 6).Draw(t, "rests")) {
			rested.Rest()
			if got, want := rested.Feed(piece), awake.Feed(piece); !bytes.Equal(got, want) || picture(rested) != picture(awake) {
				t.Fatalf("after a rest:\n%s\nwithout:\n%s", picture(rested), picture(awake))
			}
		}
	})
}

func TestQueriesAreAnsweredHereAndReachNoViewer(t *testing.T) {
	answers := make(chan string, 1)
	s := New(func(p []byte) { answers <- string(p) })
	defer s.Close()
	if shown := s.Feed([]byte("ab\x1b[6n\x1b[?u\x1b]52;c;?\a\x1b[8;1;1t\x1bP+q544e\x1b\\c")); string(shown) != "abc" {
		t.Errorf("viewers get %q", shown)
	}
	if answer := <-answers; answer != "\x1b[1;3R" {
		t.Errorf("the program gets %q", answer)
	}
}

func TestReplayShowsWhatATerminalWould(t *testing.T) {
	const small, narrow = "\x1b[8;3;6t", "\x1b[8;2;4t"
	for name, test := range map[string]struct{ log, want string }{
		"a title stays off the screen":          {"\x1b]0;✳ title\ax", "x\n"},
		"a wide character ends a row":           {small + "日本語です", "日本語\nです\n"},
		"a wide character does not fit":         {small + "a日本語", "a日本\n語\n"},
		"insert mode":                           {small + "ac\b\x1b[4hb", "abc\n"},
		"the cursor is saved and restored":      {small + "a\x1b[s\r\nb\x1b[uc", "ac\nb\n"},
		"erasing above stops at the cursor":     {small + "a\r\nbcd\b\b\x1b[1J", "\n  d\n"},
		"erasing the history spares the screen": {small + "1\r\n2\r\n3\r\n4\x1b[3J", "2\n3\n4\n"},
		"shrinking loses nothing":               {small + "abcdef\r\n2\r\n3" + narrow + "!", "abcd\nef\n2\n3!\n"},
		"the alternate screen has no history":   {small + "a\r\n\x1b[?1049h1\r\n2\r\n3\r\n4\r\n5\x1b[?1049lb", "a\nb\n"},
	} {
		if got := Replay([]byte(test.log)).Text(); got != test.want {
			t.Errorf("%s: got %q, not %q", name, got, test.want)
		}
	}
}

func TestTheHotkeyIsFoundOnlyWhereItIsPressed(t *testing.T) {
	others := []string{"a", "\\", "\x1b", "\x1b[A", "\x1b[92u", "\x1b[92;3u", "\x1b[92;5:3u", "\x1b[97;5u", "\x1b[27;2;92~", "\x1b[200~x\x1c\x1b[92;5u\x1b[201~"}
	presses := []string{"\x1c", "\x1b[92;5u", "\x1b[92:124;69:1u", "\x1b[27;5;92~"}
	rapid.Check(t, func(t *rapid.T) {
		typed := strings.Join(rapid.SliceOf(rapid.SampledFrom(others)).Draw(t, "typed"), "")
		press := rapid.SampledFrom(presses).Draw(t, "press")
		key, _ := NewHotkey(`Ctrl-\`)
		var passed []byte
		for piece := range slices.Chunk([]byte(typed+press+"after"), rapid.IntRange(1, 40).Draw(t, "piece")) {
			before, pressed := key.Cut(piece)
			if passed = append(passed, before...); !pressed {
				continue
			} else if rest, all := strings.CutPrefix(string(passed), typed); !all || len(rest) >= len(press) {
				t.Fatalf("%q was passed on", passed)
			}
			return
		}
		t.Fatal("the key was missed")
	})
}
