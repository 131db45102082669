package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oats.example/oats/internal/files"
	"oats.example/oats/pkg/events"
)

// backdate makes an instance's record name a copy of the assets of oats.tasks, as an earlier release would have left it.
func (w *world) backdate(home, digest string) (folder string) {
	current, _ := filepath.Glob(filepath.Join(w.State, "assets", "oats.tasks-*"))
	record := filepath.Join(w.State, "instances", events.Key(home)+".json")
	folder = filepath.Join(w.State, "assets", "oats.tasks-"+digest)
	for _, dir := range current {
		if text := w.read(record); strings.Contains(text, dir) {
			w.check(files.Copy{}.Tree(dir, folder))
			w.write(record, strings.ReplaceAll(text, dir, folder))
			return folder
		}
	}
	w.t.Fatalf("%s names no folder of oats.tasks", record)
	return ""
}

func TestAssetsOfAnEarlierReleaseGoWithTheLastHomeThatUsesThem(t *testing.T) {
	w := newWorld(t)
	w.withDefaults()
	one, two := w.spawn("--no-launch", "--purpose", "one"), w.spawn("--no-launch", "--purpose", "two")
	for _, home := range []string{one.Home, two.Home} {
		w.oats("tasks", "add", "A task")
		w.oats("tasks", "claim", "--home", home)
	}
	w.oats("daemon", "stop")
	used, lost := w.backdate(one.Home, "0000000000000001"), w.backdate(two.Home, "0000000000000002")
	w.check(os.RemoveAll(lost))
	unused := filepath.Join(w.State, "assets", "kernel-0000000000000003")
	w.write(filepath.Join(unused, "instructions", "oats.md"), "Old.\n")

	w.oats("status")
	if !files.Exists(used) || files.Exists(unused) {
		t.Fatalf("kept the used folder: %t; kept the unused one: %t", files.Exists(used), files.Exists(unused))
	}
	// Both retire hooks run: one from the earlier folder, and one from this release's in place of the lost one.
	w.oats("retire", one.Instance)
	w.oats("retire", two.Instance)
	if list := w.oats("tasks", "list", "--json"); strings.Contains(list, `"holder":{`) {
		t.Errorf("a task is still held: %s", list)
	}
	w.oats("daemon", "stop")
	w.oats("status")
	if files.Exists(used) {
		t.Error("the folder outlived its last home")
	}
}
