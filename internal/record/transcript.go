package record

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/transcripts"
	"oats.example/oats/pkg/events"
)

// transcript is a harness's file of one conversation.
type transcript struct{ path, source, id, cwd string }

func (t transcript) thread() string { return t.source + ":session:" + t.id }

// transcriptsOf finds the conversations that began in an instance's home since
// its spawn. The time tells them from those of an earlier instance of that name.
// The session's current transcript, if known, shows where its harness keeps them, whatever env says.
func transcriptsOf(in events.Instance, env environ.Env, current string) (all []transcript) {
	stores := transcripts.Stores(env)
	if current != "" && slices.Contains(events.Runtimes(), in.Runtime) {
		stores = slices.Insert(stores, 0, transcripts.Around(in.Runtime, current))
	}
	// Harnesses keep their times in milliseconds, and file systems in ticks.
	since := in.CreatedAt.Truncate(time.Millisecond)
	found := transcripts.List(stores, since.Add(-2*time.Second))
	order := []string{events.RuntimePi, events.RuntimeOMP, events.RuntimeClaude, events.RuntimeCodex}
	slices.SortFunc(found, func(a, b events.Conversation) int {
		return cmp.Or(slices.Index(order, a.Runtime)-slices.Index(order, b.Runtime), strings.Compare(a.Transcript, b.Transcript))
	})
	for _, c := range found {
		if files.Canonical(c.Dir) == in.Home && !c.StartedAt.Before(since) {
			all = append(all, transcript{c.Transcript, strings.Replace(c.Runtime, events.RuntimeClaude, "cc", 1), c.ID, c.Dir})
		}
	}
	return all
}
