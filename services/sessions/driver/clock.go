package driver

import "time"

// clock measures a turn, less the time in which it waits for an answer.
type clock struct {
	timer *time.Timer
	since time.Time
	spent time.Duration
	turn  int
}

// run starts or stops it. At the limit it calls ring, with a test of whether that turn is still under way.
func (c *clock) run(running bool, limit time.Duration, ring func(current func() bool)) {
	if turn := c.turn; running && c.timer == nil {
		c.since, c.timer = time.Now(), time.AfterFunc(limit-c.spent, func() { ring(func() bool { return c.turn == turn }) })
	} else if !running && c.timer != nil {
		c.timer.Stop()
		c.timer, c.spent = nil, c.spent+time.Since(c.since)
	}
}

func (c *clock) reset() {
	c.run(false, 0, nil)
	*c = clock{turn: c.turn + 1}
}
