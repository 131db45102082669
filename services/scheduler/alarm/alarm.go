// Package alarm waits for a time on the wall clock. Go's own timers stand still
// while a machine sleeps, and do not notice when its clock is set.
package alarm

import (
	"context"
	"time"
)

// Clock is the wall clock.
type Clock struct{}

// Now returns the time in UTC.
func (Clock) Now() time.Time { return time.Now().UTC().Round(0) }

// Until returns once it is t, or ctx has ended.
func (Clock) Until(ctx context.Context, t time.Time) {
	// Where the system cannot wake us, the clock is read twice a minute.
	for t = t.Round(0); ctx.Err() == nil && time.Until(t) > 0 && !systemWait(ctx, t); {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(t), 30*time.Second)):
		}
	}
}
