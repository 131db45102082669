package rpc

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

// TestEachTurnEndsOnceAndSucceedsOnlyOnEvidence says anything to a turn in any order, and judges each end by the words since the turn began.
func TestEachTurnEndsOnceAndSucceedsOnlyOnEvidence(t *testing.T) {
	reasons := []string{"stop", "toolUse", "length", "error", "aborted", "new"}
	words := append([]string{"prompt", "start", "start", "pause", "settle", "rest", "interrupt", "time out", "refuse", "handle", "break", "end session"}, reasons...)
	rapid.Check(t, func(t *rapid.T) {
		var turn Turn
		var since []string // It is empty between turns.
		for _, word := range append(rapid.SliceOfN(rapid.SampledFrom(words), 20, 200).Draw(t, "words"), "break") {
			if len(since) > 0 || word == "prompt" || word == "start" {
				since = append(since, word)
			}
			last, ran := say(&turn, word), slices.Contains(since, "start")
			mustEnd := word == "break" || word == "end session" || word == "settle" && ran || word == "refuse" && !ran
			switch {
			case last != nil && len(since) == 0:
				t.Fatalf("%s ended a turn where there was none", word)
			case last == nil && len(since) > 0 && mustEnd, last != nil && !mustEnd && word != "rest":
				t.Fatalf("after %v the end is %v", since, last)
			case last != nil:
				if want := evidenced(since, reasons); want != (last.Status == events.EntrySucceeded) || last.Status == events.EntryFailed && last.Text == "" {
					t.Fatalf("after %v it has %s: %q", since, last.Status, last.Text)
				}
				since = nil
			case word == "handle" && !ran:
				since = nil
			}
			if turn.Open() != (len(since) > 0) {
				t.Fatalf("after %v, open is %v", since, turn.Open())
			}
		}
	})
}

// evidenced reports whether the last run's last reply was whole, and the harness then came to rest in time.
func evidenced(words, reasons []string) bool {
	var reply string
	running := false
	for _, word := range words {
		switch {
		case word == "start":
			running, reply = true, ""
		case word == "pause":
			running = false
		case running && slices.Contains(reasons, word):
			reply = word
		}
	}
	end := words[len(words)-1]
	return reply == "stop" && (end == "settle" || end == "rest" && !running && !slices.Contains(words, "interrupt")) && !slices.Contains(words, "time out")
}

func say(turn *Turn, word string) *events.Entry {
	switch word {
	case "settle":
		return turn.Settled(false)
	case "rest":
		return turn.Rested()
	case "refuse":
		return turn.Refused("refused")
	case "break":
		return turn.Broken("broken")
	case "end session":
		return turn.Stopped()
	case "prompt":
		turn.Prompted()
	case "start":
		turn.Started()
	case "pause":
		turn.Paused()
	case "interrupt":
		turn.Interrupt("")
	case "time out":
		turn.Interrupt("too slow")
	case "handle":
		turn.Handled()
	default:
		turn.Replied(Message{StopReason: word})
	}
	return nil
}

func TestAnAbortThatCameBeforeTheRunIsSentAgainOnce(t *testing.T) {
	var turn Turn
	turn.Prompted()
	turn.Interrupt("")
	if first, second := turn.Started(), turn.Started(); !first || second {
		t.Errorf("the first run is aborted: %v; the second: %v", first, second)
	}
}
