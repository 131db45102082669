package service

import (
	"context"
	"time"
)

// AwaitQuiet looks every so often, and returns once quiet has held at each look
// for the whole limit, or as soon as gone holds or ctx ends.
func AwaitQuiet(ctx context.Context, every, limit time.Duration, gone, quiet func() bool) {
	tick := time.NewTicker(every)
	defer tick.Stop()
	for since := time.Now(); time.Since(since) < limit && !gone(); {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if !quiet() {
				since = time.Now()
			}
		}
	}
}
