package ledger

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oats.example/oats/internal/stored"
	"oats.example/oats/pkg/events"
	"oats.example/oats/services/scheduler/slots"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func restarted(t *rapid.T, l Ledger) Ledger {
	raw, _ := stored.Encode(l)
	l, err := stored.Decode[Ledger]("ledger", raw)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestEachSlotIsAccountedForOnceAndNoRunsOverlap(t *testing.T) {
	everyMinute, _ := slots.Parse("* * * * *", time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		s := Schedule{Slots: everyMinute, Since: epoch, CatchUp: rapid.Bool().Draw(t, "catchUp")}
		l, now, latest := New("/w", events.JobName{ID: "a"}), epoch, epoch
		t.Repeat(map[string]func(*rapid.T){
			"move the clock": func(t *rapid.T) {
				if now = now.Add(time.Duration(rapid.SampledFrom([]int{-90, 0, 1, 59, 60, 180, 3600}).Draw(t, "seconds")) * time.Second); now.After(latest) {
					latest = now
				}
				l.Advance(s, now)
			},
			"restart": func(t *rapid.T) { l = restarted(t, l) },
			"fire": func(*rapid.T) {
				if r := l.With(events.RunDue); r != nil {
					r.Outcome = events.RunFiring
				}
			},
			"end": func(*rapid.T) {
				if r := l.With(events.RunFiring); r != nil {
					r.Close(events.RunEnded, "", now)
				}
			},
			"": func(t *rapid.T) {
				accounted, open, ids := 0, 0, map[string]bool{}
				for _, r := range l.Records {
					if accounted, ids[r.ID] = accounted+1+r.More, true; r.EndedAt.IsZero() {
						open++
					}
				}
				if want := int(latest.Sub(epoch) / time.Minute); accounted != want || len(ids) != len(l.Records) || open > 1 {
					t.Fatalf("%d slots have %d records with %d ids for %d, and %d are open", want, len(l.Records), len(ids), accounted, open)
				}
			},
		})
	})
}

func TestEachEventIsAccountedForOnceAndWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := events.Job{Match: events.Match{Rate: rapid.IntRange(1, 5).Draw(t, "rate")}}
		l, at := New("/w", events.JobName{ID: "a", Trigger: true}), epoch
		var history []Event
		for i := range rapid.IntRange(1, 60).Draw(t, "events") {
			at = at.Add(time.Duration(rapid.IntRange(0, 40).Draw(t, "gap")) * time.Second)
			history = append(history, Event{ID: fmt.Sprint(i), At: Position{epoch, uint64(i + 1)}, Time: at, Depth: rapid.IntRange(0, MaxDepth).Draw(t, "depth")})
			l = restarted(t, l)
			for _, e := range history[rapid.IntRange(0, i).Draw(t, "delivered again from"):] {
				l.Take(job, e, epoch)
			}
		}
		accounted := 0
		var fired []time.Time
		for _, r := range l.Records {
			if accounted += 1 + r.More; r.Outcome != events.RunDue {
				continue
			}
			fired = append(fired, r.ScheduledFor)
			if n := len(fired) - 1 - job.Rate; n >= 0 && r.ScheduledFor.Sub(fired[n]) < time.Minute || r.Depth > MaxDepth || DepthOf(r.ID+"-spawn") != r.Depth {
				t.Fatalf("%+v is beyond a limit", r.Run)
			}
		}
		if accounted != len(history) || history[0].Depth < MaxDepth && len(fired) == 0 {
			t.Fatalf("of %d events, %d are accounted for and %d fired", len(history), accounted, len(fired))
		}
	})
}

func TestTrimKeepsWhatIsOpen(t *testing.T) {
	var l Ledger
	l.Add(events.Run{ID: "open"})
	for i := range 2 * kept {
		l.Add(events.Run{ID: fmt.Sprint(i)}).Close(events.RunEnded, "", epoch)
	}
	if dropped := l.Trim(); len(l.Records) != kept || len(dropped) != kept+1 || l.ByID("open") == nil || l.ByID(fmt.Sprint(2*kept-1)) == nil {
		t.Fatalf("%d are left and %d dropped", len(l.Records), len(dropped))
	}
}
