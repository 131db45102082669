package kit

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/statedir"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
)

// StateDir makes the folder in which the capability keeps what it knows of a
// subject. It is in neither a repository nor the bus store.
func (r *Run) StateDir(subject string) (string, error) {
	state, err := statedir.Find(r.Env.Get(statedir.Variable))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(string(state), "capabilities", r.id, events.Key(subject))
	return dir, os.MkdirAll(dir, 0o700)
}

// Store is the path of a file that many processes change.
type Store[T any] string

// Load returns its content, which is zero until the first change.
func (s Store[T]) Load() (T, error) {
	value, err := stored.Load[T](string(s))
	if files.Missing(err) {
		return value, nil
	}
	return value, err
}

// Change lets one process at a time edit the content. If edit fails, nothing changes.
func (s Store[T]) Change(edit func(*T) error) error {
	lock := flock.New(string(s) + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	value, err := s.Load()
	if err == nil {
		err = edit(&value)
	}
	if err != nil {
		return err
	}
	return stored.Save(string(s), value)
}
