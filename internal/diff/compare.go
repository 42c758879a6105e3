// Package diff compares the rows of two tables, wherever they are, in bounded memory.
//
// Asking a database to join them would need a query for each database, and its own idea of equality.
// So both are read, in no particular order:
//
//  1. Rows are spread over buckets by their identity. A bucket whose count and sum of hashes are the
//     same on both sides is equal, and so, usually, are all.
//  2. Both sides are read again, and the rows of the other buckets go to a Spool.
//  3. That is split into parts small enough to index by hash, and each part is matched.
package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Comparison is the comparing of what a table has with what it should have. Both sides have Table's columns.
type Comparison struct {
	Table      *change.Table
	Want, Have change.Rows
	// Repeats says that Want may have a key more than once. Any of those rows will do then.
	Repeats bool
	// Rank, if set, narrows those to the rows that rank highest.
	Rank func(rows arrow.RecordBatch, row int) int64
	// OnlyIfHad says that Want need not be read if Have is empty.
	OnlyIfHad bool
	// Expected is roughly how many rows there are, if that is known.
	Expected int64
	Room     Room
	// These are given the rows that are wrong, after the last read of either side; any may be nil.
	// Missing and Differing get Want's rows, and Extra gets Have's.
	Missing, Differing, Extra func(arrow.RecordBatch) error
}

// Unjudged is the Rank of a row whose key is right whatever Have has under it.
const Unjudged = math.MaxInt64

// Result is what a Comparison found.
type Result struct {
	change.Difference
	// Had counts Have's rows, and Repeated those of Want's that another with their key stood for.
	Had, Repeated int64
	// RepeatedKey is one of those keys.
	RepeatedKey string
}

// Buckets are few enough to stay in a cache, unless a table is so large that most would have a wrong row.
const fewestBuckets, mostBuckets = 1 << 12, 1 << 20

type digest struct{ rows, sum uint64 }

// Run compares.
func (c Comparison) Run() (Result, error) {
	m := &matching{Comparison: c, hasher: &hasher{columns: c.Table.Columns}, identity: c.Table.Identity(), all: c.Table.AllColumns()}
	m.spread, m.buckets = m.stable(m.identity), uint64(min(max(c.Expected/8, fewestBuckets), mostBuckets))
	want, have := NewSpool(c.Room), NewSpool(c.Room)
	defer want.Close()
	defer have.Close()

	ours, err := m.digests(c.Have, &m.Had)
	if err != nil || m.Had == 0 && c.OnlyIfHad {
		return m.Result, err
	}
	if m.Had == 0 {
		err = c.Want(want.Add)
		if m.Rows = int64(want.rows); err == nil && !c.Repeats && c.Missing != nil {
			m.Difference.Missing = m.Rows
			return m.Result, want.Rows(c.Missing)
		}
	} else {
		err = m.spoolSuspects(ours, want, have)
	}
	if err == nil {
		err = m.matchParts(want, have)
	}
	slices.SortStableFunc(m.Samples, func(a, b change.Sample) int { return cmp.Compare(b.Kind, a.Kind) })
	return m.Result, err
}

func (m *matching) digests(rows change.Rows, count *int64) (digests []digest, err error) {
	err = eachRow(m.columns, rows, func(view *change.View, row int) error {
		if digests == nil {
			digests = make([]digest, m.buckets)
		}
		d := &digests[m.raw(view, row, m.spread).Lo%m.buckets]
		d.rows, d.sum = d.rows+1, d.sum+m.raw(view, row, m.all).Lo
		*count++
		return nil
	})
	return digests, err
}

func (m *matching) spoolSuspects(ours []digest, want, have *Spool) error {
	theirs, err := m.digests(m.Want, &m.Rows)
	if err != nil || slices.Equal(ours, theirs) {
		return err
	}
	into := func(spool *Spool) func(arrow.RecordBatch) error {
		return func(rows arrow.RecordBatch) error {
			view := change.NewView(m.columns, rows)
			return spool.Add(change.Select(m.columns, rows, func(row int) bool {
				bucket := m.raw(view, row, m.spread).Lo % m.buckets
				return theirs == nil || ours[bucket] != theirs[bucket]
			}))
		}
	}
	if err := m.Want(into(want)); err != nil {
		return err
	}
	return m.Have(into(have))
}
