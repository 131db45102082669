package lifecycle

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"oats.example/oats/pkg/events"
)

func drawReach(t *rapid.T) reach {
	r := reach{
		runtime: rapid.SampledFrom(append(events.Runtimes(), "own")).Draw(t, "runtime"),
		work:    rapid.SampledFrom(events.WorkModes()).Draw(t, "work"), yolo: rapid.Ptr(rapid.Bool(), true).Draw(t, "yolo"),
	}
	if (r.runtime == events.RuntimePi || r.runtime == events.RuntimeOMP) && rapid.Bool().Draw(t, "structured") {
		r.Mode, r.Permission = events.ModeRPC, rapid.SampledFrom(append(events.Permissions(), "")).Draw(t, "permission")
		r.DisallowedTools = rapid.SampledFrom([][]string{nil, {"bash"}, {"edit", "write"}}).Draw(t, "tools")
	}
	return r
}

func TestAChildNeverReachesFurtherThanItsParent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parent, wish := drawReach(t), drawReach(t)
		child, err := wish.within(parent)
		if err != nil {
			if wish.runtime == parent.runtime {
				t.Fatalf("a child on the same harness is refused: %v", err)
			}
			return
		}
		rank := func(r reach) int { return slices.Index(events.Permissions(), r.Permission) }
		again, _ := child.within(parent)
		switch {
		case child.free() && !parent.free(), child.free() && !wish.free():
			t.Fatalf("%+v never asks", child)
		case parent.limited() && (child.Mode != events.ModeRPC || rank(parent) > 0 && rank(child) < rank(parent)):
			t.Fatalf("%+v has lost a permission mode", child)
		case slices.ContainsFunc(slices.Concat(parent.DisallowedTools, wish.DisallowedTools), func(tool string) bool { return !slices.Contains(child.DisallowedTools, tool) }):
			t.Fatalf("%+v has gained a tool", child)
		case child.work != events.WorkWorktree && parent.work != child.work && parent.work != events.WorkWorkspace:
			t.Fatalf("%+v works in more than its own tree", child)
		case !reflect.DeepEqual(again, child):
			t.Fatalf("%+v narrows further to %+v", child, again)
		}
	})
}
