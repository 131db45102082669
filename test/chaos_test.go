package test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"oats.example/oats/pkg/events"
)

var (
	chaosKills = flag.Int("chaos.kills", 12, "how many kills must hit a command in flight")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "the seed of the moments and the commands")
)

// TestChaos kills the daemon at random moments while four commands run at once.
// docs/reliability.md has the method and the figures.
func TestChaos(t *testing.T) {
	w := newFragileWorld(t)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	var live []string
	var window time.Duration
	tally := map[string]int{}
	for round := 0; tally["kills that hit"] < *chaosKills; round++ {
		if round > 20**chaosKills {
			t.Fatalf("the kills keep missing: %v", tally)
		}
		commands := w.chooseCommands(random, round, &live)
		receipts, took := w.runUnderFire(commands, random, window)
		// The moments are spread over the time that the last undisturbed round took.
		hit := slices.ContainsFunc(receipts, func(r events.Receipt) bool { return r.Recovered })
		if hit {
			tally["kills that hit"]++
		} else if window = took; round > 0 {
			tally["kills that missed"]++
		}
		for i, receipt := range receipts {
			name, outcome := commands[i].name, "finished"
			switch {
			case receipt.Command == "retire":
				w.checkSaved(name, receipt)
			case receipt.Status == events.Succeeded:
				live = append(live, name)
			case !errors.Is(receipt.Err(), events.CodeInterrupted):
				t.Fatalf("the spawn of %s: %v", name, receipt.Err())
			default:
				w.checkUndone(name)
				outcome = "undone"
			}
			if tally[receipt.Command+"s "+outcome]++; receipt.Recovered {
				tally[receipt.Command+"s hit and "+outcome]++
			}
		}
		w.checkSound(live)
	}
	w.checkAnnouncedOnce(tally["spawns finished"], tally["retires finished"])
	for _, key := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%5d %s", tally[key], key)
	}
}

type chaosCommand struct {
	name string
	args []string
}

func (w *world) chooseCommands(random *rand.Rand, round int, live *[]string) (commands []chaosCommand) {
	for i := range 4 {
		if len(*live) > 0 && random.IntN(6) < len(*live) {
			name := (*live)[0]
			*live = (*live)[1:]
			w.leaveWork(name)
			commands = append(commands, chaosCommand{name, []string{"retire", name, "--delete-branch"}})
		} else {
			purpose := fmt.Sprintf("r%d-%d", round, i)
			commands = append(commands, chaosCommand{"dev-" + purpose, []string{"spawn", "dev", "--purpose", purpose}})
		}
	}
	return commands
}

// runUnderFire kills the daemon at a moment within window. One time in four it kills the successor too, while that recovers.
func (w *world) runUnderFire(commands []chaosCommand, random *rand.Rand, window time.Duration) ([]events.Receipt, time.Duration) {
	receipts, errs := make([]events.Receipt, len(commands)), make([]error, len(commands))
	first, again, second := random.Float64(), random.IntN(4) == 0, random.Float64()
	start := time.Now()
	var running sync.WaitGroup
	for i, c := range commands {
		running.Go(func() { receipts[i], errs[i] = w.attempt(c.args[0]+"-"+c.name, c.args...) })
	}
	if time.Sleep(time.Duration(first * float64(window))); window > 0 && w.killDaemon() && again {
		time.Sleep(time.Duration(second * float64(window)))
		w.killDaemon()
	}
	running.Wait()
	w.check(errors.Join(errs...))
	var end time.Time
	for _, receipt := range receipts {
		if receipt.FinishedAt.After(end) {
			end = receipt.FinishedAt
		}
	}
	return receipts, end.Sub(start)
}

// modelInstance is what the model knows of an instance.
type modelInstance struct {
	unsaved map[string]string
	commits []string
}

// TestRandomSequencesMatchAModel runs spawn, edit, commit, crash and retire in
// random order. The model: an instance lives until it is retired, its commits
// are then on its branch, and it has a recovery exactly if it had edits.
func TestRandomSequencesMatchAModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random, model := newWorld(t), rand.New(rand.NewPCG(seed, 7)), map[string]*modelInstance{}
			var commits []string
			for step := range 40 {
				names := slices.Sorted(maps.Keys(model))
				action, name := random.IntN(9), ""
				if len(names) > 0 {
					name = names[random.IntN(len(names))]
				}
				switch text := fmt.Sprint("step ", step); {
				case name == "" || action < 2:
					model[w.spawn().Instance] = &modelInstance{unsaved: map[string]string{}}
				case action < 4:
					file := []string{"note", "work/new", "work/src/pkg0/file0.txt"}[random.IntN(3)]
					w.write(filepath.Join(w.home(name), file), text)
					model[name].unsaved[file] = text
				case action < 6:
					commit := w.commit(w.home(name)+"/work", text)
					model[name].commits, commits = append(model[name].commits, commit), append(commits, commit)
					continue // The next step may be a crash before the daemon has seen it.
				case action < 7:
					w.killDaemon()
				default:
					w.retireAndCompare(name, model[name])
					delete(model, name)
				}
				var running []string
				for _, instance := range w.instances() {
					if *instance.Running {
						running = append(running, instance.Instance.Instance)
					}
				}
				if slices.Sort(running); !slices.Equal(running, slices.Sorted(maps.Keys(model))) {
					t.Fatalf("after step %d these run: %v", step, running)
				}
			}
			for name, instance := range model {
				w.retireAndCompare(name, instance)
			}
			if announced := w.announcedCommits(); !slices.Equal(slices.Sorted(slices.Values(announced)), slices.Sorted(slices.Values(commits))) {
				t.Fatalf("made %v, announced %v", commits, announced)
			}
		})
	}
}

func (w *world) retireAndCompare(name string, want *modelInstance) {
	w.t.Helper()
	saved := answer[events.RetireResult](w, "retire", name).WorkRecovery
	if (saved != nil) != (len(want.unsaved) > 0) {
		w.t.Fatalf("%s had %v unsaved, and got %+v", name, want.unsaved, saved)
	}
	for file, text := range want.unsaved {
		if rest, inTree := strings.CutPrefix(file, "work/"); w.read(saved.Path, map[bool]string{true: "repo", false: "home"}[inTree], rest) != text {
			w.t.Fatalf("%s of %s is not in %s", file, name, saved.Path)
		}
	}
	if onBranch := strings.Fields(w.in(w.repo, "git", "rev-list", "--reverse", "main..agents/"+name)); !slices.Equal(onBranch, want.commits) {
		w.t.Fatalf("the branch of %s has %v, not %v", name, onBranch, want.commits)
	}
}

func (w *world) announcedCommits() (commits []string) {
	w.t.Helper()
	for _, m := range w.history("--type", events.TypeCommitted) {
		commit, err := events.Data[events.Committed](m)
		w.check(err)
		commits = append(commits, commit.Commit)
	}
	return commits
}
