package pipeline

import (
	"slices"
	"time"

	"logwake/internal/change"
)

// lagClock tells how old the destination may be. It counts from the last moment at which the source
// is known to have had nothing more, so a stall shows as lag whether or not any change arrives.
type lagClock struct {
	reached func(position, target change.Position) bool

	began     time.Time
	ahead     []sighting // heads not yet reached, oldest first
	caughtUp  time.Time  // when the newest head that was reached was seen
	committed time.Time  // of the last transaction applied, by the source's clock
}

type sighting struct {
	head change.Position
	at   time.Time
}

func (c *lagClock) sight(head change.Position, at time.Time) {
	const most = 4096
	if len(c.ahead) == most {
		c.ahead = c.ahead[:most-1]
	}
	c.ahead = append(c.ahead, sighting{head, at})
}

func (c *lagClock) advance(position change.Position) {
	for len(c.ahead) > 0 && c.reached(position, c.ahead[0].head) {
		c.caughtUp, c.ahead = c.ahead[0].at, c.ahead[1:]
	}
}

func (c *lagClock) noteCommit(at time.Time) {
	if !at.IsZero() {
		c.committed = at
	}
}

func (c *lagClock) caughtUpOnce() bool { return !c.caughtUp.IsZero() }

func (c *lagClock) read(running bool) time.Duration {
	if running && len(c.ahead) == 0 && time.Since(c.caughtUp) < 2*measureEvery {
		return 0
	}
	known := c.caughtUp
	if len(c.ahead) > 0 && c.committed.After(known) {
		// The source's clock sharpens the figure, but cannot make it less than ours has measured.
		known = slices.MinFunc([]time.Time{c.committed, c.ahead[0].at}, time.Time.Compare)
	}
	if known.IsZero() {
		known = c.began
	}
	return time.Since(known)
}
