package connector_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
)

const (
	unlimited = math.MaxInt32
	// changeBytes dwarfs what a Feed adds for its own bookkeeping.
	changeBytes = 10_000
)

var numbers = conformance.NewTable("numbers", 1, conformance.Column("n", change.Int64))

// countingLog inserts 1, 2, 3 and so on. Its position is the last number committed.
type countingLog struct {
	*connector.Feed
	t    *testing.T
	last int64
}

func newLog(t *testing.T, limits connector.Limits) *countingLog {
	return &countingLog{Feed: connector.NewFeed("0", limits), t: t}
}

func positionAt(n int64) change.Position { return change.Position(strconv.FormatInt(n, 10)) }

func (l *countingLog) add(changes int) {
	for range changes {
		l.last++
		out := l.Table(numbers)
		c := change.Change{Op: change.Insert, Row: int32(out.Rows.Len()), Old: change.None}
		out.Rows.Columns[0].AppendInt64(l.last)
		assert.NoError(l.t, l.Add(l.t.Context(), out, c, changeBytes))
	}
}

func (l *countingLog) commit(more bool) {
	assert.NoError(l.t, l.Commit(l.t.Context(), positionAt(l.last), time.Unix(l.last, 0), more))
}

func (l *countingLog) write(transactions ...int) {
	for _, changes := range transactions {
		l.Begin()
		l.add(changes)
		l.commit(false)
	}
}

// next waits as the engine does. In a bubble, a signal that is lost is a deadlock.
func (l *countingLog) next() *change.Batch {
	for {
		<-l.Ready()
		if batch := l.Take(); batch != nil {
			return batch
		}
	}
}

// expect lets the log get as far as it can, and requires the next batch.
func (l *countingLog) expect(position change.Position, want ...int64) *change.Batch {
	l.t.Helper()
	synctest.Wait()
	batch := l.next()
	require.Equal(l.t, want, numbersIn(batch))
	require.Equal(l.t, position, batch.Position)
	return batch
}

func numbersIn(batch *change.Batch) (found []int64) {
	for _, changes := range batch.Tables {
		for _, c := range changes.List {
			found = append(found, changes.Rows.Column(0).(*array.Int64).Value(int(c.Row)))
		}
	}
	return found
}

func TestFeed(t *testing.T) {
	roomy := connector.Limits{Changes: unlimited, Bytes: unlimited}
	tenChanges := connector.Limits{Changes: unlimited, Bytes: 10 * changeBytes}
	for name, c := range map[string]struct {
		limits connector.Limits
		test   func(*testing.T, *countingLog)
	}{
		"a batch grows while the taker is busy": {roomy, func(t *testing.T, l *countingLog) {
			require.Nil(t, l.Take())
			l.write(1, 2, 1)
			require.Equal(t, time.Unix(4, 0), l.expect("4", 1, 2, 3, 4).Committed)
			require.Nil(t, l.Take())
		}},
		"a taker that asked gets the batch at the next boundary": {roomy, func(t *testing.T, l *countingLog) {
			l.write(1)
			l.Begin()
			l.add(1)
			require.Nil(t, l.Take())
			go func() {
				l.add(1)
				l.commit(false)
				l.write(1)
			}()
			require.False(t, l.expect("3", 1, 2, 3).Partial)
			l.expect("4", 4)
		}},
		"Changes ends a batch only at a boundary": {connector.Limits{Changes: 3, Bytes: unlimited}, func(_ *testing.T, l *countingLog) {
			go l.write(2, 3, 3, 1)
			l.expect("5", 1, 2, 3, 4, 5)
			l.expect("8", 6, 7, 8)
			l.expect("9", 9)
		}},
		"Bytes ends a batch early, to keep transactions whole": {tenChanges, func(t *testing.T, l *countingLog) {
			go l.write(4, 4, 4)
			require.False(t, l.expect("8", 1, 2, 3, 4, 5, 6, 7, 8).Partial)
			l.expect("12", 9, 10, 11, 12)
		}},
		"a huge transaction comes in pieces": {tenChanges, func(t *testing.T, l *countingLog) {
			go l.write(1, 20)
			require.True(t, l.expect("1", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10).Partial)
			require.True(t, l.expect("", 11, 12, 13, 14, 15, 16, 17, 18, 19, 20).Partial)
			require.False(t, l.expect("21", 21).Partial)
		}},
		"Age counts from the first change": {connector.Limits{Changes: 3, Bytes: unlimited, Age: time.Hour}, func(t *testing.T, l *countingLog) {
			began := time.Now() // by the bubble's clock
			require.NoError(t, l.Advance(t.Context(), "0"))
			require.Zero(t, l.expect("0").Committed)
			l.write(1)
			time.Sleep(time.Minute)
			require.Nil(t, l.Take())
			l.write(1)
			l.expect("2", 1, 2)
			go l.write(3)
			l.expect("5", 3, 4, 5)
			require.Equal(t, time.Hour, time.Since(began), "only the batch with changes and room waits")
		}},
		"more holds a batch back until an Advance": {roomy, func(t *testing.T, l *countingLog) {
			for range 2 {
				l.Begin()
				l.add(1)
				l.commit(true)
				require.Nil(t, l.Take())
			}
			go func() { assert.NoError(t, l.Advance(t.Context(), "7")) }()
			l.expect("7", 1, 2)
		}},
		"a failure and a redefinition last one batch": {roomy, func(t *testing.T, l *countingLog) {
			l.Begin()
			l.add(1)
			l.Redefine()
			l.Table(numbers).Fail(errors.ErrUnsupported)
			require.Nil(t, l.Table(numbers))
			l.commit(false)
			batch := l.expect("1")
			require.Equal(t, []*change.Changes{{Table: numbers, Err: errors.ErrUnsupported}}, batch.Tables)
			require.True(t, batch.Redefined)
			l.write(1)
			require.False(t, l.expect("2", 2).Redefined)
		}},
		"a blocked log ends with its context": {connector.Limits{Changes: 1, Bytes: unlimited}, func(t *testing.T, l *countingLog) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			l.Begin()
			l.add(1)
			require.ErrorIs(t, l.Commit(ctx, "1", time.Now(), false), context.DeadlineExceeded)
		}},
		"only Confirm moves the confirmed position": {roomy, func(t *testing.T, l *countingLog) {
			l.write(2)
			l.expect("2", 1, 2)
			require.EqualValues(t, "0", l.Confirmed())
			l.Confirm("1")
			l.Confirm("2")
			<-l.Confirms()
			require.EqualValues(t, "2", l.Confirmed())
		}},
		"Tracked changes only with the tables": {roomy, func(t *testing.T, l *countingLog) {
			l.Track(map[string]connector.Tracking{"a": {Table: numbers}})
			tracked := l.Tracked()
			l.Track(map[string]connector.Tracking{"a": {Table: numbers}})
			require.Same(t, tracked, l.Tracked())
			l.Track(map[string]connector.Tracking{"a": {Table: numbers, Since: "1"}})
			require.NotSame(t, tracked, l.Tracked())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { c.test(t, newLog(t, c.limits)) })
		})
	}
}

func TestFeedLosesAndReordersNothing(t *testing.T) {
	conformance.Check(t, 500, func(r *rapid.T) {
		most := rapid.IntRange(1, 40).Draw(r, "changes that Bytes holds")
		limits := connector.Limits{
			Changes: rapid.IntRange(1, 40).Draw(r, "Changes"), Bytes: most * changeBytes,
			Age: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(r, "Age"),
		}
		sizes := rapid.SliceOfN(rapid.IntRange(0, 30), 1, 50).Draw(r, "transactions")
		more := rapid.SliceOfN(rapid.Bool(), len(sizes), len(sizes)).Draw(r, "more")
		boundaries := map[int64]bool{0: true}
		var batches []*change.Batch
		var written int64
		synctest.Test(t, func(t *testing.T) {
			l := newLog(t, limits)
			go func() {
				for i, changes := range sizes {
					l.Begin()
					l.add(changes)
					boundaries[l.last], written = true, l.last
					l.commit(more[i])
				}
				assert.NoError(t, l.Advance(t.Context(), "end"))
			}()
			for len(batches) == 0 || batches[len(batches)-1].Position != "end" {
				batches = append(batches, l.next())
			}
		})

		var taken int64
		for _, batch := range batches {
			require.LessOrEqual(r, len(numbersIn(batch)), most)
			for _, n := range numbersIn(batch) {
				taken++
				require.Equal(r, taken, n)
			}
			if !batch.Partial {
				require.True(r, boundaries[taken], "half a transaction")
				require.Contains(r, []change.Position{positionAt(taken), "end"}, batch.Position)
			}
		}
		require.Equal(r, written, taken)
	})
}
