// Package transcripts finds and reads the files in which harnesses keep their
// conversations. It only reads, and passes over a file that it cannot make sense of.
package transcripts

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// Store is a folder of one harness's transcripts.
type Store struct {
	// Runtime is empty for a folder that pi and omp may share.
	Runtime string
	Dir     string
	// Pattern matches the transcripts, from Dir.
	Pattern string
}

// Stores returns where the harnesses keep transcripts when they run with env.
func Stores(env environ.Env) []Store {
	const bySession = "sessions/*/*.jsonl"
	user := env.Get("HOME")
	stores := []Store{
		{events.RuntimePi, filepath.Join(user, ".pi/agent"), bySession},
		{events.RuntimeOMP, filepath.Join(user, ".omp/agent"), bySession},
		{events.RuntimeOMP, filepath.Join(env.Get("XDG_DATA_HOME"), "omp"), bySession},
		{"", env.Get("PI_CODING_AGENT_DIR"), bySession},
		Flat("", env.Get("PI_CODING_AGENT_SESSION_DIR")),
		{events.RuntimeClaude, cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(user, ".claude")), "projects/*/*.jsonl"},
		{events.RuntimeCodex, cmp.Or(env.Get("CODEX_HOME"), filepath.Join(user, ".codex")), "sessions/*/*/*/rollout-*.jsonl"},
	}
	return slices.DeleteFunc(stores, func(s Store) bool { return !filepath.IsAbs(s.Dir) })
}

// Flat returns the store of a folder that pi or omp was given as its session directory.
func Flat(runtime, dir string) Store { return Store{runtime, dir, "*.jsonl"} }

// Around returns the store that a runtime's transcript lies in.
func Around(runtime, transcript string) Store {
	if runtime == events.RuntimeCodex {
		return Store{runtime, filepath.Join(transcript, "../../../.."), "*/*/*/rollout-*.jsonl"}
	}
	return Flat(runtime, filepath.Dir(transcript))
}

// List returns the conversations that were written to at or after since, the
// latest first. They have no Title: [Title] reads that.
func List(stores []Store, since time.Time) []events.Conversation {
	var all []events.Conversation
	seen := map[[2]uint64]bool{}
	for _, store := range stores {
		names, _ := fs.Glob(os.DirFS(store.Dir), store.Pattern) // The patterns are valid.
		for _, name := range names {
			path := filepath.Join(store.Dir, name)
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() || info.ModTime().Before(since) || seen[files.Identity(info)] {
				continue
			}
			seen[files.Identity(info)] = true
			c := events.Conversation{Runtime: store.Runtime, Transcript: path, UpdatedAt: info.ModTime().UTC(), Bytes: info.Size()}
			if readHeader(&c); c.ID != "" && c.Dir != "" && !strings.ContainsAny(c.ID, "/\x00") {
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b events.Conversation) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return all
}

// Find returns the conversation with this id, or the only one whose id begins so, with its title.
func Find(stores []Store, id string) (events.Conversation, error) {
	var found []events.Conversation
	for _, c := range List(stores, time.Time{}) {
		if c.ID == id {
			found = []events.Conversation{c}
			break
		}
		if id != "" && strings.HasPrefix(c.ID, id) && !slices.ContainsFunc(found, func(f events.Conversation) bool { return f.ID == c.ID }) {
			found = append(found, c)
		}
	}
	switch len(found) {
	case 0:
		return events.Conversation{}, events.Errorf(events.CodeUnknownConversation, "no harness has a conversation %q", id).
			WithRemedy("`oats session history` lists those of a folder")
	case 1:
		found[0].Title = Title(found[0].Transcript)
		return found[0], nil
	}
	return events.Conversation{}, events.Errorf(events.CodeUnknownConversation, "the ids of %d conversations begin with %q", len(found), id).
		WithRemedy("give the whole id, as `oats session history` shows it")
}

// readHeader reads up to the first line that names a directory.
func readHeader(c *events.Conversation) {
	for e := range head(c.Transcript) {
		if e.Type == "title" { // Only omp begins so.
			c.Runtime = cmp.Or(c.Runtime, events.RuntimeOMP)
		}
		if c.Dir = cmp.Or(e.Cwd, e.Payload.Cwd); c.Dir != "" {
			c.ID, c.Runtime = cmp.Or(e.SessionID, e.Payload.ID, e.ID), cmp.Or(c.Runtime, events.RuntimePi)
			c.StartedAt, _ = time.Parse(time.RFC3339, e.Timestamp) // Without a time it is still a conversation.
			return
		}
	}
}
