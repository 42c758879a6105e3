// Package cursor decides where the next poll of an incremental table begins.
//
// "After the greatest value seen" loses rows, since a value is given out before its row commits. So
// a poll begins at the least of these, inclusively, and reads the NULLs too:
//
//  1. The mark: the greatest value seen that was not in the future by the source's clock.
//  2. For a transaction that has ended since the last poll, where the mark stood before it began.
//     That holds for a transaction of any length, and costs one longer read when it ends.
//  3. For a while after the mark has moved, somewhat before it. This overlap is for what the source
//     cannot show: an application's own clock, a transaction between two polls, an hour that comes twice.
package cursor

import (
	"cmp"
	"math"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Start is before every value.
const Start = math.MinInt64

// mostWindows bounds the state. Beyond it the last one lasts longer, which only reads more.
const mostWindows = 32

const day = int64(24 * time.Hour / time.Microsecond)

// Rules describe a cursor column.
type Rules struct {
	Kind change.Kind
	// Overlap is zero for the default.
	Overlap time.Duration
}

// Tracker is what the polls so far have shown. It is stored.
type Tracker struct {
	Mark int64 `json:"mark"`
	// Floor is at or below the values of any transaction that was not open at the last poll.
	Floor int64 `json:"floor"`
	// Open has the floor of each that was.
	Open   map[string]int64 `json:"open,omitempty"`
	Recent []window         `json:"recent,omitempty"`
}

// window is read again by every poll up to the first that begins after a time.
type window struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

// Timed reports whether a column's values are times.
func Timed(kind change.Kind) bool {
	return kind == change.Date || kind == change.Timestamp || kind == change.TimestampTZ
}

// Usable reports whether a column can be a cursor.
func Usable(kind change.Kind) bool {
	return Timed(kind) || slices.Contains([]change.Kind{change.Int16, change.Int32, change.Int64, change.Decimal, change.Float32, change.Float64}, kind)
}

// At returns a moment as a value of a timed column.
func (r Rules) At(micros int64) int64 {
	if r.Kind == change.Date {
		return micros / day
	}
	return micros
}

// Ceiling returns the greatest value that is not in the future. A timestamp with no zone may be in UTC or in the database's.
func (r Rules) Ceiling(h connector.Horizon) int64 {
	switch {
	case r.Kind == change.TimestampTZ:
		return h.Now
	case Timed(r.Kind):
		return r.At(min(h.Now, h.Local))
	}
	return math.MaxInt64
}

func (r Rules) overlap() int64 {
	if r.Kind == change.Timestamp {
		return cmp.Or(r.Overlap, 65*time.Minute).Microseconds()
	}
	return cmp.Or(r.Overlap, 5*time.Minute).Microseconds()
}

// before returns a value an overlap earlier, where values are times.
func (r Rules) before(value int64) int64 {
	if !Timed(r.Kind) {
		return value
	}
	overlap := max(r.At(r.overlap()), 1)
	return max(value, Start+overlap) - overlap
}

// Begin returns the Tracker for a load that is about to read. greatest was read before the horizon,
// and open has those of its transactions that have not ended since: they may have any value.
func (r Rules) Begin(greatest int64, h connector.Horizon, open map[string]bool) *Tracker {
	t := &Tracker{Mark: greatest, Floor: r.before(greatest), Open: map[string]int64{}}
	t.Recent = []window{{From: t.Floor, Until: h.Now + r.overlap()}}
	for name := range open {
		t.Open[name] = Start
	}
	return t
}

// From returns where a poll begins, given a horizon taken just before it.
func (t *Tracker) From(h connector.Horizon) int64 {
	from := t.Mark
	for _, w := range t.Recent {
		from = min(from, w.From)
	}
	for name, floor := range t.Open {
		if _, open := h.Open[name]; !open {
			from = min(from, floor)
		}
	}
	return from
}

// Advance returns the Tracker after that poll. greatest is its greatest value up to the Ceiling, or Start.
func (r Rules) Advance(t *Tracker, h connector.Horizon, greatest int64) *Tracker {
	next := &Tracker{Mark: max(t.Mark, greatest), Floor: r.before(t.Mark), Open: map[string]int64{}}
	for name, renamed := range h.Open {
		floor, known := t.Open[name]
		if !known {
			if floor = t.Floor; renamed {
				floor = min(floor, t.From(h))
			}
		}
		next.Open[name] = floor
	}
	next.Recent = slices.DeleteFunc(slices.Clone(t.Recent), func(w window) bool { return w.Until < h.Now })
	switch moved := (window{From: t.Mark, Until: h.Now + r.overlap()}); {
	case next.Mark == t.Mark:
	case Timed(r.Kind):
		moved.From = r.before(next.Mark)
		next.Recent = []window{moved}
	case len(next.Recent) == mostWindows:
		next.Recent[len(next.Recent)-1].Until = moved.Until
	default:
		next.Recent = append(next.Recent, moved)
	}
	return next
}
