package okf

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func TestAQueuedNoteStaysOnceUntilItIsDelivered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, owed, word := &queue{}, map[[3]string]bool{}, rapid.SampledFrom([]string{"a", "b"})
		notesOf := func(all ...*harvest) (notes [][3]string) {
			for _, h := range slices.DeleteFunc(all, func(h *harvest) bool { return h == nil }) {
				for name, text := range h.Notes {
					notes = append(notes, [3]string{h.Source.Home, name, string(text)})
				}
			}
			return notes
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				h := &harvest{Source: source{Home: word.Draw(t, "home")}, Notes: map[string][]byte{}}
				for name, text := range rapid.MapOf(word, word).Draw(t, "notes") {
					h.Notes[name], owed[[3]string{h.Source.Home, name, text}] = []byte(text), true
				}
				q.add(h)
			},
			"next": func(*rapid.T) { q.next() },
			"fail": func(*rapid.T) {
				if q.Active != nil {
					q.fail(&events.Error{})
				}
			},
			"retry": func(*rapid.T) {
				if len(q.Failed) > 0 {
					q.retry(q.Failed[0])
				}
			},
			"deliver": func(*rapid.T) {
				for _, note := range notesOf(q.Active) {
					delete(owed, note)
				}
				q.Active = nil
			},
			"": func(t *rapid.T) {
				held := notesOf(slices.Concat([]*harvest{q.Active}, q.Waiting, q.Failed)...)
				for note := range owed {
					if !slices.Contains(held, note) || len(held) != len(owed) {
						t.Fatalf("it holds %v, and owes %v", held, owed)
					}
				}
			},
		})
	})
}
