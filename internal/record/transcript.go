package record

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/transcripts"
	"oats.example/oats/pkg/events"
)

// transcript is a harness's file of one conversation.
type transcript struct {
	path, source, id, cwd string
	// joined is when the instance took up a conversation that was not its own from the start,
	// and earlier counts the lines before that.
	joined  time.Time
	earlier int
}

func (t transcript) thread() string { return t.source + ":session:" + t.id }

// transcriptsOf finds the conversations that began in an instance's home since its spawn, and
// those that it has gone on with. The time tells them from those of an earlier instance of that name.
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
		t := transcript{path: c.Transcript, source: strings.Replace(c.Runtime, events.RuntimeClaude, "cc", 1), id: c.ID, cwd: c.Dir}
		atHome := files.Canonical(c.Dir) == in.Home
		// An import of Claude Code still names its first directory, but lies in the folder of the home.
		beside := c.Runtime == events.RuntimeClaude && filepath.Dir(t.path) == filepath.Dir(current)
		if atHome && !c.StartedAt.Before(since) {
			all = append(all, t)
		} else if atHome || beside || t.path == current {
			t.cwd, t.joined = in.Home, since
			if t.findJoin() {
				all = append(all, t)
			}
		}
	}
	return all
}

// findJoin counts the lines before the first that is the instance's, and reports whether there is one.
func (t *transcript) findJoin() (found bool) {
	_, _ = scan(t.path, func(line []byte) error { // What cannot be read has none.
		if at, err := time.Parse(time.RFC3339, transcripts.Parse(line).Timestamp); err == nil && !at.Before(t.joined) {
			found = true
			return io.EOF
		}
		t.earlier++
		return nil
	})
	return found
}

// precedes reports whether a turn in the thread's journal is from before the instance joined it.
func (t transcript) precedes(turn Turn) bool {
	at, err := time.Parse(time.RFC3339, turn.Time)
	return err == nil && at.Before(t.joined)
}
