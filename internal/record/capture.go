package record

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/environ"
	"oats.example/oats/internal/files"
	"oats.example/oats/internal/instancefile"
	"oats.example/oats/internal/stored"
	"oats.example/oats/internal/timeline"
	"oats.example/oats/internal/transcripts"
	"oats.example/oats/pkg/events"
)

// Session is a conversation in the record.
type Session struct {
	Thread      string `json:"thread"`
	Source      string `json:"source"`
	SessionID   string `json:"sessionId"`
	Stream      string `json:"stream"`
	Turns       int    `json:"turns"`
	FirstTurnID string `json:"firstTurnId"`
	LastTurnID  string `json:"lastTurnId"`
	LastTime    string `json:"lastTs"`
	// AfterTurnID is the last turn that an earlier instance had in an imported conversation.
	AfterTurnID string `json:"afterTurnId,omitempty"`
}

// Captured lists an instance's conversations, and counts the turns that were new.
type Captured struct {
	Home     string    `json:"home"`
	Owner    string    `json:"owner"`
	Appended int       `json:"appended"`
	Sessions []Session `json:"sessions"`
}

// roll is the sessions of the latest instance that had a home.
type roll struct {
	Spawned  int64     `json:"spawned"`
	Sessions []Session `json:"sessions"`
}

// Source is what is known of an instance whose turns are captured.
type Source struct {
	Home string
	// Env is the caller's, and Unattended has the variables of work without a caller.
	Env, Unattended environ.Env
	// Transcript and SessionEnv are those of its latest session, as far as they are known.
	Transcript string
	SessionEnv environ.Env
	// Providers names the variables that a harness gets without being configured to.
	Providers []string
}

// secrets takes what a session has beyond the allow-list as configured.
func (from Source) secrets() timeline.Mask {
	_, configured := from.SessionEnv.Anonymous().ForAgent(append([]string{timeline.Configured}, from.Providers...)...)
	return timeline.NewMask(slices.Concat(from.Env, from.Unattended, from.SessionEnv), func(name string) bool { return slices.Contains(configured, name) })
}

// Capture adds what is new in an instance's transcripts. For a home that is gone it lists what was captured.
func (s Store) Capture(from Source) (Captured, error) {
	home := from.Home
	result, file := Captured{Home: home, Owner: s.Owner, Sessions: []Session{}}, filepath.Join(s.Root, "homes", events.Key(home)+".json")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return result, err
	}
	lock := flock.New(filepath.Join(s.Root, "capture.lock"))
	if err := lock.Lock(); err != nil {
		return result, err
	}
	defer lock.Close()
	known, err := stored.Load[roll](file)
	if errors.Is(err, events.CodeNewerFormat) {
		return result, err
	}
	in, err := instancefile.Read(home)
	if err != nil && len(known.Sessions) == 0 {
		return result, events.Errorf(events.CodeUnknownInstance, "nothing is known of %s: %v", home, err).WithRemedy("give an instance's home; `oats status --json` lists them")
	} else if err != nil || known.Spawned == in.CreatedAt.UnixNano() {
		if result.Sessions = append(result.Sessions, known.Sessions...); err != nil {
			return result, nil // The record outlives the home.
		}
	}
	secrets := from.secrets()
	for _, t := range slices.DeleteFunc(transcriptsOf(in, from.Env, from.Transcript), s.ignores) {
		session, appended, err := s.add(t, secrets)
		if err != nil {
			return result, err
		}
		result.Appended += appended
		result.Sessions = append(slices.DeleteFunc(result.Sessions, func(old Session) bool { return old.Thread == session.Thread }), session)
	}
	if slices.Equal(result.Sessions, known.Sessions) {
		return result, nil
	}
	return result, stored.Save(file, roll{in.CreatedAt.UnixNano(), result.Sessions})
}

// ignores reports whether a glob in the file ignore matches a transcript, its home, or a folder above either.
func (s Store) ignores(t transcript) bool {
	globs, _ := files.ReadText(filepath.Join(s.Root, "ignore"), 1<<20) // There need be none.
	for glob := range strings.Lines(globs) {
		for _, path := range slices.Concat(slices.Collect(files.Upward(t.path)), slices.Collect(files.Upward(t.cwd))) {
			whole, _ := filepath.Match(strings.TrimSpace(glob), path)
			if last, _ := filepath.Match(strings.TrimSpace(glob), filepath.Base(path)); whole || last {
				return true
			}
		}
	}
	return false
}

// add appends the lines that a transcript's journal lacks, in place of any half line that a crash left.
// A turn is named before it is masked, so a capture that knows other secrets does not add it again.
func (s Store) add(t transcript, secrets timeline.Mask) (session Session, appended int, err error) {
	session = Session{Thread: t.thread(), Source: t.source, SessionID: t.id, Stream: s.Owner + streamOf(t.thread())}
	path := filepath.Join(s.Root, "streams", session.Stream, journalFile)
	turns, size, err := readJournal(path)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return session, 0, err
	}
	journal, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return session, 0, err
	}
	defer journal.Close()
	if err := journal.Truncate(size); err != nil {
		return session, 0, err
	}
	have := map[string]bool{}
	count := func(turn Turn) {
		if have[turn.ID] = true; session.Turns == 0 {
			session.FirstTurnID = turn.ID
		}
		session.Turns, session.LastTurnID, session.LastTime = session.Turns+1, turn.ID, turn.Time
	}
	for _, turn := range turns {
		if count(turn); t.precedes(turn) {
			session.AfterTurnID = turn.ID
		}
	}
	_, err = scan(t.path, func(line []byte) error {
		if t.earlier > 0 {
			t.earlier--
			return nil
		}
		line = transcripts.Clean(line)
		id := fmt.Sprintf("t1:%.16x", sha256.Sum256(append([]byte(t.thread()), line...)))
		if have[id] || !json.Valid(line) {
			return nil
		}
		line = secrets.JSON(line)
		e := transcripts.Parse(line)
		turn := Turn{ID: id, Thread: t.thread(), Time: e.Timestamp, Line: line}
		turn.Role, turn.Text = e.Said()
		turn.Bytes = len(turn.Text)
		count(turn)
		raw, err := stored.Encode(turn)
		if err == nil {
			_, err = journal.Write(raw)
		}
		return err
	})
	return session, session.Turns - len(turns), errors.Join(err, journal.Sync())
}
