package change

import (
	"errors"
	"os"
	"testing"

	"oats.example/oats/pkg/events"
)

// draft swaps the file "tree" and rewrites the file "lock", which both hold "old".
func draft(t *testing.T) (s *Set, state func() string) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("stage", 0o777), os.WriteFile("stage/new", []byte("new"), 0o666), os.WriteFile("tree", []byte("old"), 0o666), os.WriteFile("lock", []byte("old"), 0o666)); err != nil {
		t.Fatal(err)
	}
	return &Set{Swaps: []Swap{{"stage/new", "tree", "stage/old"}}, Writes: []Write{{"lock", []byte("old"), []byte("new")}}}, func() string {
		tree, _ := os.ReadFile("tree")
		lock, _ := os.ReadFile("lock")
		return string(tree) + " " + string(lock)
	}
}

func TestASetThatWasCutOffIsFinished(t *testing.T) {
	for done := range 3 {
		s, state := draft(t)
		for _, rename := range [][2]string{{"tree", "stage/old"}, {"stage/new", "tree"}}[:done] {
			if err := os.Rename(rename[0], rename[1]); err != nil {
				t.Fatal(err)
			}
		}
		if err := errors.Join(s.Apply(), s.Apply()); err != nil || state() != "new new" {
			t.Errorf("after %d renames: %s, %v", done, state(), err)
		}
	}
}

func TestAFailureUndoesEverything(t *testing.T) {
	s, state := draft(t)
	s.Dirs = []string{"lock/below-a-file"}
	if err := s.Apply(); err == nil || state() != "old old" {
		t.Errorf("%s, %v", state(), err)
	}
}

func TestAnotherWritersEditIsKept(t *testing.T) {
	s, state := draft(t)
	if err := errors.Join(os.WriteFile("lock", []byte("theirs"), 0o666), s.Apply()); !errors.Is(err, events.CodeEditConflict) || state() != "old theirs" {
		t.Errorf("%s, %v", state(), err)
	}
}
