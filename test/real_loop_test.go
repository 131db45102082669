package test

import (
	"strings"
	"testing"

	"oats.example/oats/pkg/events"
)

func TestRealAgentsThatAnswerEachWakeAreStopped(t *testing.T) {
	onEach(t, func(w *realWorld) {
		const commit = "MODEL run git -C work commit -q --allow-empty -m Again"
		name := w.spawn("--yolo").Instance
		w.await(name, "idle")
		w.oats("trigger", "add", "again", "--on", "instance.committed", "--wake", "event", "--message", commit, "--rounds", "2")
		w.tell(name, commit)
		w.until("the loop is stopped", func() bool { return len(w.history("--type", "trigger.skipped")) > 0 })
		// A commit that is seen just after its turn counts a quarter of a round.
		runs := answer[events.RunHistory](w.world, "trigger", "history", "again").Runs
		if w.t.Logf("%d runs", len(runs)); len(runs) < 3 || !strings.HasPrefix(runs[0].Reason, "loop limit") {
			w.t.Errorf("the runs are %+v", runs)
		}
	})
}
