package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// row compares a call with its baseline. Its target is how much longer it may
// take, and its goal how many times faster it has to be.
type row struct {
	work, against  string
	oats, baseline series
	target         time.Duration
	goal           float64
	// A row with a unit is no time: it has an amount, which may have a limit.
	unit          string
	amount, limit float64
}

type series []time.Duration

func (s series) median() time.Duration {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[len(s)/2]
}

// print writes the row, and reports whether it is all that it should be.
func (r row) print(table io.Writer) (met bool) {
	ours, theirs := r.oats.median(), r.baseline.median()
	figure, baseline, gap, aim := millis(ours), millis(theirs), millis(ours-theirs), ""
	switch met = true; {
	case r.unit != "":
		if figure = fmt.Sprintf("%.1f %s", r.amount, r.unit); r.limit > 0 {
			aim, met = fmt.Sprintf("under %g", r.limit), r.amount < r.limit
		}
	case r.goal > 0:
		ratio := float64(theirs) / float64(ours)
		gap, aim, met = fmt.Sprintf("%.1fx faster", ratio), fmt.Sprintf("%gx", r.goal), ratio >= r.goal
	case r.target > 0:
		aim, met = "under "+millis(r.target)+" more", ours-theirs <= r.target
	}
	if r.against == "" {
		baseline, gap = "", ""
	}
	if aim != "" {
		aim += map[bool]string{true: ": met", false: ": MISSED"}[met]
	}
	fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", r.work, figure, r.against, baseline, gap, aim)
	return met
}

func millis(d time.Duration) string {
	return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond))
}
