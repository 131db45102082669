package tasks

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestAnAgentGetsOnlyWhatIsReadyAndTakesNothingFromAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, id := &board{}, rapid.Map(rapid.IntRange(0, 5), strconv.Itoa)
		for range 40 {
			if rapid.IntRange(0, 4).Draw(t, "adds") == 0 {
				_, _ = b.add(&task{}, rapid.SliceOfN(id, 0, 2).Draw(t, "needs"))
			}
			var before []task
			for _, one := range b.Tasks {
				before = append(before, *one)
			}
			who := actor{Home: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "who")}
			_, err := []func(string, actor) (*task, error){b.claim, b.finish, b.release}[rapid.IntRange(0, 2).Draw(t, "move")](id.Draw(t, "id"), who)
			for i, now := range b.Tasks {
				was, waits := before[i], slices.ContainsFunc(now.Needs, func(id int) bool { return b.Tasks[id-1].State != done })
				untouchable := err != nil || was.State == done || was.Holder != nil && *was.Holder != who
				if waits != (now.State == blocked) || untouchable && (now.State != was.State || now.Holder != was.Holder) {
					t.Fatalf("%v made %+v of %+v", who, *now, was)
				}
			}
		}
	})
}
