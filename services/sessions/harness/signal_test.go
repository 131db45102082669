package harness

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func hook(event, tool string) Signal {
	return FromHook(fmt.Appendf(nil, `{"hook_event_name": %q, "tool_name": %q}`, event, tool))
}

func TestADialogShowsUntilItsOwnCallOrTheTurnEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tracker, open, prompted, now := Tracker{Opening: true}, map[string]bool{}, false, time.Unix(1, 0)
		for range rapid.IntRange(1, 40).Draw(t, "signals") {
			event := rapid.SampledFrom(strings.Fields(sharedHooks+" PreToolUse StopFailure Interrupt Other")).Draw(t, "event")
			tool := rapid.SampledFrom([]string{"Bash", "Edit"}).Draw(t, "tool")
			now = now.Add(time.Second)
			switch tracker.Hear(hook(event, tool), now); event {
			case "PermissionRequest":
				open[tool] = true
			case "PostToolUse":
				delete(open, tool)
			case "UserPromptSubmit", "Stop", "StopFailure", "Interrupt", "SessionStart":
				clear(open)
				prompted = prompted || event == "UserPromptSubmit"
			}
			// What a harness wrote before its last signal changes nothing.
			before, _ := tracker.State()
			tracker.Read(Signal{State: events.StateIdle, Closes: allDialogs}, now.Add(-time.Second))
			state, _ := tracker.State()
			if state != before || (state == events.StateNeedsInput) != (len(open) > 0) || state == events.StateIdle && !prompted {
				t.Fatalf("it is %s, with the dialogs %v", state, open)
			}
		}
	})
}

func TestAnIdleThatOvertookItsPromptsSignalCountsOnceItHasStood(t *testing.T) {
	for _, c := range []struct {
		name        string
		last        string
		idle, stood time.Duration
		want        events.SessionState
	}{
		{"a refusal", "UserPromptSubmit", 20 * time.Millisecond, time.Hour, events.StateIdle},
		{"one that may yet be written over", "UserPromptSubmit", 20 * time.Millisecond, -time.Hour, events.StateWorking},
		{"the end of the turn before", "UserPromptSubmit", -20 * time.Millisecond, time.Hour, events.StateWorking},
		{"a turn that has gone on", "PreToolUse", 20 * time.Millisecond, time.Hour, events.StateWorking},
	} {
		heard := time.Now().Add(-c.stood)
		entered := heard.Add(-time.Second)
		tracker := Tracker{Entered: entered}
		tracker.Hear(hook(c.last, ""), heard)
		tracker.Entered = heard // A later Enter is not this prompt's.
		tracker.Read(Signal{State: events.StateIdle, Tentative: true}, entered.Add(c.idle))
		if state, _ := tracker.State(); state != c.want {
			t.Errorf("after %s it is %s", c.name, state)
		}
	}
}

func TestWaitingOutlastsTheTurnAndEndsWithTheNextPrompt(t *testing.T) {
	var tracker Tracker
	tracker.Declare(events.StateNeedsInput, "Which one?")
	tracker.Hear(hook("Stop", ""), time.Now())
	shown, reason := tracker.State()
	if terminal, _ := tracker.Terminal(); shown != events.StateNeedsInput || reason != "Which one?" || terminal != events.StateIdle {
		t.Errorf("it shows %s (%s) over %s", shown, reason, terminal)
	}
	tracker.Hear(hook("UserPromptSubmit", ""), time.Now())
	if shown, _ = tracker.State(); shown != events.StateWorking {
		t.Errorf("after a prompt it shows %s", shown)
	}
}

func TestASideChatHasTheKeyboardUntilItIsArchivedOrLeft(t *testing.T) {
	own, side := filepath.Join(t.TempDir(), "rollout-own"), filepath.Join(t.TempDir(), "rollout-side")
	if err := os.WriteFile(side, []byte(`{"payload": {"attached_thread": true}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var tracker Tracker
	turn := func(transcript string) {
		for _, event := range []string{"UserPromptSubmit", "Stop"} {
			tracker.Hear(FromHook(fmt.Appendf(nil, `{"hook_event_name": %q, "session_id": "id", "transcript_path": %q}`, event, transcript)), time.Now())
		}
	}
	want := func(state events.SessionState) {
		t.Helper()
		shown, _ := tracker.State()
		if terminal, _ := tracker.Terminal(); terminal != state || shown != events.StateIdle {
			t.Fatalf("it shows %s over %s", shown, terminal)
		}
	}
	for range 2 {
		turn(own)
		want(events.StateIdle)
		turn(side)
		want(events.StateNeedsInput)
	}
	if err := os.Remove(side); err != nil {
		t.Fatal(err)
	}
	want(events.StateIdle)
}

func TestADraftIsOpenExactlyWhileAnEditorHasText(t *testing.T) {
	// Each key, in its encodings, with what it does to the length of the text.
	keys := map[string]int{
		"a": 1, "é": 1, "\x1b[97u": 1, "\x1b[27;2;65~": 1, "\x7f": -1, "\x1b[127u": -1, "\x03": -99, "\x15": -99, "\x1b[99;5u": -99, "\x1b[27;5;117~": -99,
		"\x1b[I": 0, "\x1b[<64;3;4M": 0, "\x1b[?1;2c": 0, "\x1b]11;rgb:0/0/0\a": 0, "\x1b[?1u": 0, "\x1b[57441u": 0,
	}
	rapid.Check(t, func(t *rapid.T) {
		var draft Draft
		length, typed := 0, rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(keys))), 0, 30).Draw(t, "keys")
		for _, key := range typed {
			length = max(0, length+keys[key])
		}
		cancelled := slices.Contains(typed, "\x03") || slices.Contains(typed, "\x1b[99;5u")
		if pressed := draft.Type([]byte(strings.Join(typed, "")), false); draft.Open() != (length > 0) || pressed.CtrlC != cancelled {
			t.Fatalf("with %d characters, open is %v after %+v", length, draft.Open(), pressed)
		}
		// Nothing in a paste is a key.
		pressed := draft.Type([]byte("\x1b[200~"+strings.Join(typed, "")+"\r\x1b[201~"), false)
		if draft.Type([]byte("\x7f\x15"), false); !draft.Open() || pressed != (Pressed{}) {
			t.Fatalf("after a paste, open is %v and the keys were %+v", draft.Open(), pressed)
		}
	})
}

func TestCtrlULeavesOtherRowsAndWhatIsAfterTheCursor(t *testing.T) {
	for typed, open := range map[string]bool{
		"short": false, "longer than a row": true, "ab\x1b[D": true, "ab\x1b[1;5D": true, "ab\x1bOH": true, "ab\x01": true,
		"\x1b[Dab": false, "ab\x01\x03cd": false,
	} {
		draft := Draft{Row: 10}
		if draft.Type([]byte(typed+"\x15"), false); draft.Open() != open {
			t.Errorf("after %q and Ctrl-U, open is %v", typed, draft.Open())
		}
	}
}

func TestAKeyThatMaySendIsToldFromOneThatEdits(t *testing.T) {
	for key, sends := range map[string]bool{
		"\r": true, "\x1b[13u": true, "\x1b[57414u": true, "\x1b\r": true, "\x13": true, "\x1b[115;5u": true,
		"a": false, "\x7f": false, "\b": false, "\x03": false, "\x1b": false, "\x1b[D": false, "\x1b[I": false,
	} {
		if pressed := new(Draft).Type([]byte(key), false); pressed.Send != sends {
			t.Errorf("%q gives %+v", key, pressed)
		}
	}
}

func TestATranscriptMayBeCutShortButNotOverwritten(t *testing.T) {
	c := Conversation{ID: "talk", Transcript: filepath.Join(t.TempDir(), "transcript")}
	const start = "{\"id\": \"talk\"}\n{}\n"
	rapid.Check(t, func(t *rapid.T) {
		rest := strings.Repeat("{\"text\": \"words\"}\n", 3)
		whole := start + rest[:rapid.IntRange(0, len(rest)).Draw(t, "cut")]
		for text, good := range map[string]bool{whole: true, "": false, start + "\x00\x00\n" + rest: false, strings.Replace(whole, "talk", "other", 1): false} {
			if err := os.WriteFile(c.Transcript, []byte(text), 0o600); err != nil || (c.Check() == nil) != good {
				t.Fatalf("%q gives %v, %v", text, c.Check(), err)
			}
		}
	})
}
