package cli

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"oats.example/oats/pkg/events"
)

func TestASlowMachineIsShownLastAndTheOthersKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const others = "abcdefghijklmnopqrstuvwxyz"
		var all []machineStatus
		for name := range strings.SplitSeq("*"+others, "") {
			all = append(all, machineStatus{Name: name, overview: func(context.Context) (events.OverviewResult, error) {
				if name == "*" {
					time.Sleep(time.Second)
				}
				return events.OverviewResult{}, nil
			}})
		}
		var shown string
		if survey(t.Context(), all, func(m machineStatus) { shown += m.Name }); shown != others+"*" {
			t.Errorf("they were shown as %s", shown)
		}
	})
}
