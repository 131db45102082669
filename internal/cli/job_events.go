package cli

import (
	"strings"

	"oats.example/oats/pkg/events"
)

// describeRunEvent puts an event of the scheduler in words. Of any other it says that it is none.
func describeRunEvent(m events.Message) (what styled, detail string, is bool) {
	e, err := events.Data[events.RunChanged](m)
	if err != nil || e.Type() != m.Type() {
		return what, "", false
	}
	what, e.Run.Instance = outcome(e.Run.Outcome), ""
	what.text = m.Type()[strings.LastIndexByte(m.Type(), '.')+1:]
	return what, strings.TrimSuffix(events.JobName{Trigger: e.Trigger}.Noun()+" "+e.Job+": "+describeRun(e.Run), ": "), true
}
