package main

import (
	"fmt"
	"path/filepath"
	"time"
)

// scenario is a set of calls that are timed in one sandbox, turn about.
type scenario struct {
	name string
	run  func(*bench) []row
}

func scenarios() []scenario {
	return append([]scenario{
		{"small", func(b *bench) []row { return spawnAndRetire(b, 200, 15*time.Millisecond) }},
		{"large", func(b *bench) []row { return spawnAndRetire(b, 3000, 0) }},
		{"note", retireWithNote},
		{"cold", coldStart},
		{"bundled", bundledDefaults},
		{"commands", everyday},
		{"operations", inspectAndView},
		{"peers", againstPeers},
		{"ssh", overSSH},
	}, append(sessionScenarios(), harnessScenarios()...)...)
}

// slowScenarios take minutes, and run only when -run names them.
func slowScenarios() []scenario {
	return []scenario{{"schedule", schedule}, {"many", manyInstances}, {"huge", hugeRepository}, {"history", fullHistory}, {"leaks", leaks}, {"hub", embeddedHub}, {"cluster", clusterHub}}
}

// bareWorktree adds a worktree with git alone, beside the homes.
func (b *bench) bareWorktree(name string) (path string, took time.Duration) {
	path = filepath.Join(b.Dir, "trees", name)
	return path, b.time("git", "worktree", "add", "-q", "-b", "bare/"+name, path)
}

func (b *bench) spawn(purpose string) time.Duration {
	return b.time("oats", "spawn", "dev", "--purpose", purpose, "--task", "Wait.", "--json")
}

func spawnAndRetire(b *bench, fileCount int, target time.Duration) []row {
	b.workspace(fileCount)
	spawn := row{work: fmt.Sprintf("spawn, %d files", fileCount), against: "git worktree add", target: target}
	retire := row{work: fmt.Sprintf("clean retire, %d files", fileCount), against: "git worktree remove", target: target}
	deletion := row{work: "  deletion after the receipt"}
	for i := range b.rounds {
		name := fmt.Sprint("r", i)
		tree, took := b.bareWorktree(name)
		spawn.baseline = append(spawn.baseline, took)
		retire.baseline = append(retire.baseline, b.time("git", "worktree", "remove", tree))
		spawn.oats = append(spawn.oats, b.spawn(name))
		retire.oats = append(retire.oats, b.time("oats", "retire", "dev-"+name, "--json"))
		deletion.oats = append(deletion.oats, b.settle())
	}
	return []row{spawn, retire, deletion}
}

// retireWithNote leaves one unsaved file, in the home or in the work tree. Git removes a clean one.
func retireWithNote(b *bench) []row {
	b.workspace(3000)
	var rows []row
	for _, place := range []string{"home", "work"} {
		retire := row{work: "retire, 3000 files, a note in its " + place, against: "git worktree remove"}
		deletion := row{work: "  deletion after the receipt"}
		for i := 0; i < b.rounds && b.err == nil; i++ {
			name := fmt.Sprint(place, i)
			tree, _ := b.bareWorktree(name)
			retire.baseline = append(retire.baseline, b.time("git", "worktree", "remove", tree))
			b.spawn(name)
			note := filepath.Join(b.repo, "agents/dev/instances/dev-"+name, map[string]string{"work": "work"}[place], "note.md")
			if b.err == nil {
				b.err = b.Write(note, "Something learned.\n")
			}
			retire.oats = append(retire.oats, b.time("oats", "retire", "dev-"+name, "--json"))
			deletion.oats = append(deletion.oats, b.settle())
		}
		rows = append(rows, retire, deletion)
	}
	return rows
}

func coldStart(b *bench) []row {
	b.workspace(200)
	again := row{work: "spawn that starts the daemon", against: "spawn, daemon running", target: 60 * time.Millisecond}
	first := row{work: "the same, with no state directory yet", against: again.against, target: again.target}
	for i := range b.rounds {
		for n, r := range []*row{&again, &first} {
			cold, warm := fmt.Sprint("cold", n, "-", i), fmt.Sprint("warm", n, "-", i)
			if b.time("oats", "daemon", "stop"); r == &first {
				b.time("rm", "-rf", b.State)
			}
			r.oats, r.baseline = append(r.oats, b.spawn(cold)), append(r.baseline, b.spawn(warm))
			b.time("oats", "retire", "dev-"+cold)
			b.time("oats", "retire", "dev-"+warm)
			b.settle()
		}
	}
	return []row{again, first}
}
