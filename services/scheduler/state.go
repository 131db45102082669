package scheduler

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"oats.example/oats/internal/files"
	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/service"
	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
)

// The state directory holds settings.json, and for each scope a folder with
// scope.json, loops.json and a ledger for each job that has had a slot or an event.
const (
	settingsFile = "settings.json"
	scopeFile    = "scope.json"
	loopsFile    = "loops.json"
)

const defaultPlaces = 4

// settings are those of the host.
type settings struct {
	MaxConcurrent int `json:"maxConcurrent,omitempty"`
	// Key is what the key of each webhook derives from.
	Key []byte `json:"key,omitempty"`
}

func (s settings) places() int { return cmp.Or(s.MaxConcurrent, defaultPlaces) }

// scopeState says how the jobs of a scope were set up on this machine.
type scopeState struct {
	Dir string `json:"dir"`
	// SetUp is keyed by item, and Paths, since most jobs share one, by [events.Key].
	SetUp map[string]setUp  `json:"setUp"`
	Paths map[string]string `json:"paths"`
	// Behind, if set, is the last event before those that came while the scope had a problem.
	Behind *ledger.Position `json:"behind,omitempty"`
}

// setUp is the state of a job that changes only with its definition.
type setUp struct {
	// When is what the job waits for. It is empty while the job is off.
	When string `json:"when,omitempty"`
	// Since and After are the time and the event at which it began to.
	Since time.Time       `json:"since,omitzero"`
	After ledger.Position `json:"after,omitzero"`
	Path  string          `json:"path,omitempty"`
	// Match is what a trigger waited for when it was last on. It stays while the
	// entry is invalid or not approved, so that the events which pass are recorded.
	Match *events.Match `json:"match,omitempty"`
}

func (sc *scheduler) statePath(parts ...string) string {
	return filepath.Join(append([]string{jobfile.StateDir(sc.Dir)}, parts...)...)
}

func (sc *scheduler) ledgerPath(j *job) string {
	return sc.statePath(events.Key(j.scope.Dir), j.Noun()+"."+url.PathEscape(j.ID)+".json") // An invalid id can hold anything.
}

func saveState(path string, v any) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return stored.Save(path, v)
}

// loadState takes a damaged file for a missing one, so that it stops nothing. It refuses a newer format.
func loadState[T any](sc *scheduler, path string) (v T, found bool, err error) {
	v, err = stored.Load[T](path)
	if errors.Is(err, events.CodeNewerFormat) {
		return v, false, err
	} else if err != nil && !files.Missing(err) {
		sc.Log.Error("doing without a file of the scheduler", zap.Error(err))
	}
	return v, err == nil, nil
}

// start takes up the stored scopes in the background, so that the daemon's start does not wait for them.
func (sc *scheduler) start() (err error) {
	folders, err := files.Subdirs(sc.statePath())
	if err != nil {
		return err
	}
	if sc.settings, _, err = loadState[settings](sc, sc.statePath(settingsFile)); err != nil || len(folders) == 0 {
		return err
	}
	sc.mu.Lock()
	sc.Go(func() {
		defer sc.mu.Unlock()
		for _, folder := range folders {
			state, found, err := loadState[scopeState](sc, sc.statePath(folder, scopeFile))
			if found {
				err = sc.addScope(state)
			}
			if err != nil {
				sc.Log.Error("cannot take up the jobs of a scope", zap.Error(err))
			}
		}
	})
	return nil
}

// loadLedgers also sends again each run that a crash left firing. Its id keeps it one command.
func (sc *scheduler) loadLedgers(s *scope) error {
	entries, _ := os.ReadDir(sc.statePath(events.Key(s.Dir))) // A new scope has no folder.
	for _, entry := range entries {
		parts := strings.Split(entry.Name(), ".")
		if len(parts) != 3 || parts[0] == "" {
			continue
		}
		j := s.job(jobName(parts[0], parts[1]))
		kept, found, err := loadState[ledger.Ledger](sc, sc.ledgerPath(j))
		if err != nil {
			return err
		} else if found {
			j.Ledger = kept
		} else {
			j.Cursor = sc.clock.Now() // What was lost must not count as missed, and be caught up.
		}
	}
	for _, j := range s.jobs {
		for _, r := range j.Records {
			if r.Outcome == events.RunFiring {
				sc.send(j, r)
			}
		}
	}
	return nil
}

func (sc *scheduler) saveScope(s *scope) error {
	return saveState(sc.statePath(events.Key(s.Dir), scopeFile), s.scopeState)
}

func (sc *scheduler) saveLedger(j *job) error {
	if j.unsaved = false; j.scope.jobs[j.JobName] != j {
		return nil // It has been removed.
	}
	for _, r := range j.Trim() {
		j.dropEventFile(r)
	}
	return saveState(sc.ledgerPath(j), j.Ledger)
}

// changed has a job's ledger stored, and the new outcome of these records announced.
func (sc *scheduler) changed(j *job, records ...*ledger.Record) {
	if !j.unsaved {
		j.unsaved, sc.unsaved = true, append(sc.unsaved, j)
	}
	for _, r := range records {
		if r.Outcome != events.RunDue && r.Outcome != events.RunActive {
			sc.untold = append(sc.untold, j.fact(r.Run))
		}
	}
}

// flush takes the lock for one ledger at a time, so that a thousand skipped
// slots do not hold up the runs that have begun.
func (sc *scheduler) flush() {
	sc.flushing.Lock()
	defer sc.flushing.Unlock()
	sc.mu.Lock()
	jobs, facts := sc.unsaved, sc.untold
	sc.unsaved, sc.untold = nil, nil
	sc.mu.Unlock()
	var err error
	for _, j := range jobs {
		sc.mu.Lock()
		if j.unsaved {
			err = errors.Join(err, sc.saveLedger(j))
		}
		sc.mu.Unlock()
	}
	for _, fact := range facts {
		err = errors.Join(err, sc.Emit(sc.life, service.Emission{ID: events.NewID(), Cause: fact.Run.ID, Fact: fact}))
	}
	if err != nil && sc.life.Err() == nil {
		sc.Log.Error("cannot record a run", zap.Error(err))
	}
}
