package scheduler

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"oats.example/oats/internal/jobfile"
	"oats.example/oats/internal/shell"
	"oats.example/oats/internal/suggest"
	"oats.example/oats/pkg/client"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/ledger"
	"oats.example/oats/services/scheduler/slots"
)

// scope is a directory with an oats-schedules.json.
type scope struct {
	scopeState
	// jobs also holds those of which only a ledger or a set-up is left.
	jobs     map[events.JobName]*job
	triggers []*job
	loops    ledger.Loops
	// file and trust are the two files as they were when last read. Loaded is
	// false when they must be read again, whatever they look like.
	file, trust os.FileInfo
	loaded      bool
	// problem keeps every job of the scope from running.
	problem error
}

// job is a schedule or a trigger.
type job struct {
	events.JobName
	ledger.Ledger
	scope *scope
	// def is nil if the file no longer has it.
	def     *events.Job
	item    events.TrustItem
	invalid error
	// partial is set if def lacks something of the entry, which invalid names.
	partial  bool
	slots    slots.Slots
	nextSlot time.Time
	unsaved  bool
}

// jobName reverses [events.JobName.Noun].
func jobName(noun, id string) events.JobName {
	return events.JobName{ID: id, Trigger: noun == events.JobName{Trigger: true}.Noun()}
}

func (s *scope) job(name events.JobName) *job {
	if s.jobs[name] == nil {
		s.jobs[name] = &job{JobName: name, Ledger: ledger.New(s.Dir, name), scope: s}
	}
	return s.jobs[name]
}

// defined returns the schedules or the triggers that the file has, by id.
func (s *scope) defined(triggers bool) []*job {
	jobs := slices.DeleteFunc(slices.Collect(maps.Values(s.jobs)), func(j *job) bool { return j.def == nil || j.Trigger != triggers })
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs
}

func (s *scope) find(name events.JobName) (*job, error) {
	if j := s.jobs[name]; j != nil && j.def != nil {
		return j, nil
	}
	var known []string
	for _, j := range s.defined(name.Trigger) {
		known = append(known, j.ID)
	}
	err := events.Errorf(events.CodeScheduleUnknown, "there is no %s %q in %s", name.Noun(), name.ID, s.Dir)
	if len(known) == 0 {
		return nil, err.WithRemedy("make one with `oats %s add`", name.Noun())
	}
	return nil, err.WithRemedy("%s", suggest.OneOf(name.ID, known))
}

// on reports whether the job fires by itself.
func (j *job) on() bool { return j.scope.problem == nil && j.whyOff() == "" }

// whyOff is the reason of the runs that a job skips for not being on. It is empty for one that is.
func (j *job) whyOff() string {
	switch {
	case j.def == nil || j.def.Disabled():
		return ledger.SwitchedOff
	case j.invalid != nil:
		return ledger.Invalid
	case !j.item.Approved:
		return ledger.NotApproved
	}
	return ""
}

// hears reports whether a trigger keeps a record of events: it is on, or it was and nobody has switched it off.
func (j *job) hears() bool { return j.scope.SetUp[j.Item()].Match != nil }

// unfit says why the job may not run, even by hand.
func (j *job) unfit() error {
	if j.invalid != nil || j.item.Approved {
		return j.invalid
	}
	return events.Errorf(events.CodeUntrusted, "%s is not approved on this machine as it is now: it %s", j.Item(), j.item.Grants).
		WithRemedy("read it, then run `%s`", shell.Join("oats", "trust", j.Item()))
}

func (j *job) schedule() ledger.Schedule {
	return ledger.Schedule{Slots: j.slots, Kind: j.def.Kind, CatchUp: isSet(j.def.CatchUp), Since: j.scope.SetUp[j.Item()].Since}
}

func (j *job) fact(run events.Run) events.RunChanged {
	return events.RunChanged{Ref: events.Ref{Instance: run.Instance, Home: run.Home, Workspace: j.scope.Dir}, Job: j.ID, Trigger: j.Trigger, Run: run}
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// records yields every record on the host, with its job.
func (sc *scheduler) records() iter.Seq2[*job, *ledger.Record] {
	return func(yield func(*job, *ledger.Record) bool) {
		for _, s := range sc.scopes {
			for _, j := range s.jobs {
				for _, r := range j.Records {
					if !yield(j, r) {
						return
					}
				}
			}
		}
	}
}

// inScope runs use under the lock, with the scope of a place as its files are now.
func (sc *scheduler) inScope(ctx context.Context, place events.Place, use func(s *scope, root string) error) error {
	found, err := client.Ask(ctx, sc.Client, events.FindJobScope, place)
	if err != nil {
		return err
	}
	return sc.locked(func() error {
		s, err := sc.open(ctx, found.Scope)
		if err != nil {
			return err
		}
		sc.follow(ctx)
		return use(s, found.Root)
	})
}

// withJob is [scheduler.inScope] for one job.
func (sc *scheduler) withJob(ctx context.Context, ref events.JobRef, use func(*job) error) error {
	return sc.inScope(ctx, ref.Place, func(s *scope, _ string) error {
		j, err := s.find(ref.JobName)
		if err != nil {
			return err
		}
		return use(j)
	})
}

// open returns a scope as its files are now. With its problem it returns the scope too.
func (sc *scheduler) open(ctx context.Context, dir string) (*scope, error) {
	if sc.scopes[dir] == nil {
		state, _, err := loadState[scopeState](sc, sc.statePath(events.Key(dir), scopeFile))
		if state.Dir = dir; err == nil {
			err = sc.addScope(state)
		}
		if err != nil {
			return nil, err
		}
	}
	sc.refresh(ctx, sc.scopes[dir])
	return sc.scopes[dir], sc.scopes[dir].problem
}

func (sc *scheduler) addScope(state scopeState) error {
	if state.SetUp == nil || state.Paths == nil {
		state.SetUp, state.Paths = map[string]setUp{}, map[string]string{}
	}
	s := &scope{scopeState: state, jobs: map[events.JobName]*job{}}
	// One that has left the file meanwhile must be seen to be off.
	for item := range s.SetUp {
		noun, id, _ := strings.Cut(item, ":")
		s.job(jobName(noun, id))
	}
	var err error
	if s.loops, _, err = loadState[ledger.Loops](sc, sc.statePath(events.Key(s.Dir), loopsFile)); err != nil {
		return err
	} else if err := sc.loadLedgers(s); err != nil {
		return err
	}
	sc.scopes[s.Dir] = s
	sc.looping.Do(sc.startLoop)
	return nil
}

// refresh reads again what has changed: the definitions, or the approvals.
func (sc *scheduler) refresh(ctx context.Context, s *scope) {
	file := s.statFile()
	trust, _ := os.Stat(sc.Dir.Trust())
	reread := !s.loaded || !sameVersion(file, s.file)
	if !reread && sameVersion(trust, s.trust) {
		return
	}
	var err error
	if reread {
		sc.watch(s.Dir)
		err = s.read()
	}
	if err == nil {
		err = sc.arm(ctx, s)
	}
	if err == nil && s.Behind != nil {
		err = sc.catchUp(ctx, s)
	}
	if err != nil && s.problem == nil {
		sc.Log.Error("no job of " + s.Dir + " can run: " + err.Error())
	}
	s.file, s.trust, s.problem, s.loaded = file, trust, err, err == nil
}

// statFile returns nil for a job file that is missing. Git and editors replace
// a file by removing and writing it, so one that has just gone gets a moment to come back.
func (s *scope) statFile() os.FileInfo {
	blank := func(file os.FileInfo) bool { return file == nil || file.Size() == 0 }
	for waits := 50; ; waits-- {
		if file, _ := os.Stat(jobfile.Path(s.Dir)); !blank(file) || blank(s.file) || waits == 0 {
			return file
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (s *scope) read() error {
	entries, err := jobfile.Read(s.Dir)
	if err != nil {
		return err
	}
	for _, j := range s.jobs {
		j.def = nil
	}
	zones := slots.Zones{}
	for _, entry := range entries {
		j := s.job(entry.JobName)
		j.def, j.item, j.invalid, j.partial = &entry.Job, entry.TrustItem(s.Dir), entry.Err, entry.Err != nil
		if !j.partial {
			j.slots, j.invalid = check(s.Dir, entry, zones)
		}
	}
	s.triggers = s.defined(true)
	return nil
}

// arm notes when each job that is now on began to wait. Slots and events from before that are not its own.
func (sc *scheduler) arm(ctx context.Context, s *scope) error {
	approved, err := client.Ask(ctx, sc.Client, events.JobApprovals, s.Dir)
	if err != nil {
		return err
	}
	s.problem = nil
	changed := false
	for _, j := range s.jobs {
		j.item.Approved = j.def != nil && approved[j.Item()] == j.item.Digest
		state, err := sc.nextSetUp(ctx, j)
		if err != nil {
			return err
		} else if !reflect.DeepEqual(state, s.SetUp[j.Item()]) {
			s.SetUp[j.Item()], changed = state, true
		}
		if j.hears() {
			sc.listening.Do(func() { go sc.listen() })
		} else if j.on() {
			j.nextSlot = j.Next(j.schedule())
		}
	}
	if !changed {
		return nil
	}
	return sc.saveScope(s)
}

// nextSetUp brings a job's set-up in line with its entry and its approval.
func (sc *scheduler) nextSetUp(ctx context.Context, j *job) (state setUp, err error) {
	state = j.scope.SetUp[j.Item()]
	if !j.on() {
		if state.When = ""; j.whyOff() == ledger.SwitchedOff {
			state.Match = nil
		}
		return state, nil
	}
	if j.Trigger {
		state.Match = &j.def.Match
	}
	if when := jobfile.When(*j.def); when != state.When {
		if state.When, state.Since = when, sc.clock.Now(); j.Trigger {
			state.After, err = sc.endOfHistory(ctx)
		}
	}
	return state, err
}
