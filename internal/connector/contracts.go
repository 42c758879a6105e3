// Package connector defines what the engine asks of a system: Reader and Log for a source, Writer
// for a destination. Their comments are the contracts, and package conformance tests them.
package connector

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Reader lists and scans a system's tables. It changes nothing, and is safe for concurrent use.
type Reader interface {
	// Identity names the database. It stays the same through a failover and differs for any other.
	Identity(ctx context.Context) (string, error)
	// Tables lists every table as it is now. It is cheap while nothing changes, and then returns
	// the same pointers, so it can be polled.
	Tables(ctx context.Context) ([]*Listing, error)
	// NextChunk returns the chunk of at most limit rows that follows a cursor; an empty cursor starts
	// the table. A table's chunks are disjoint and cover every key. A multiset is one chunk.
	NextChunk(ctx context.Context, table *change.Table, after Cursor, limit int) (Chunk, error)
	// Scan reads a chunk from a fresh snapshot, in record batches of about batchBytes.
	Scan(ctx context.Context, table *change.Table, chunk Chunk, batchBytes int) (Scan, error)
	// Lookup reads the rows that have the given keys, which are distinct, as Scan would.
	Lookup(ctx context.Context, table *change.Table, keys arrow.RecordBatch, batchBytes int) (Scan, error)
	// ScanRange reads the rows in a range of one column, as Scan would.
	ScanRange(ctx context.Context, table *change.Table, r Range, batchBytes int) (Scan, error)
	// Drift says why a table's values may have changed without any write, between two descriptions
	// with the same columns; it is empty if they have not.
	Drift(before, now *change.Table) string
	// Horizon reads no table.
	Horizon(ctx context.Context) (Horizon, error)
}

// Range bounds a column of numbers, dates or timestamps, the latter two in their Kinds' units.
type Range struct {
	Column int
	// Both are inclusive. math.MinInt64 and math.MaxInt64 are no bound.
	From, Through int64
	// Nulls adds the rows that have NULL there.
	Nulls bool
	// Ordered asks for ascending order, and Last for only a row with the greatest value.
	Ordered, Last bool
}

// Horizon is what may yet appear in a database with a value that is already past.
type Horizon struct {
	// Now is the database's clock, and Local its wall clock in its own time zone, in microseconds since the Unix epoch.
	Now, Local int64
	// Open names the transactions that are open. One is true if it may have been open under another name before.
	Open map[string]bool
}

// Listing is a table as a Reader found it.
type Listing struct {
	// Table has what the Log carries of it. It is nil for a view, which has no log.
	Table *change.Table
	// Scanned describes it for a copy that does without the Log. It has Table's name and ID.
	Scanned *change.Table
	// Rows and Bytes estimate the table's size; zero if unknown.
	Rows, Bytes int64
	// Captured says that the source's Log carries the table's changes.
	Captured bool
	// OldImage has the IDs of the columns that the Log's old images can carry.
	OldImage []int
	// Problems are what to tell a user who selects the table. Any but a Warning keeps it from being copied.
	// LogProblems concern only a copy that follows the Log.
	Problems, LogProblems []*Problem
}

// Cursor is a place in a table's key order. Only its Reader can interpret it, and it survives a restart.
type Cursor string

// Chunk is the rows after one cursor, up to and including another. An empty cursor is the table's edge.
type Chunk struct {
	After, Through Cursor
}

// Scan yields rows from one snapshot. The context that opened it bounds its life.
type Scan interface {
	// Snapshot stays usable after Close.
	Snapshot() Snapshot
	// Next returns more rows, or io.EOF.
	Next() (arrow.RecordBatch, error)
	Close()
}

// Snapshot is the moment at which a Scan reads.
type Snapshot interface {
	// Sees reports whether the transaction had ended by then, so that its changes are in the rows.
	Sees(change.TxnID) bool
}

// Log follows a source's changes. Its methods may be called while Follow runs.
type Log interface {
	// Plan decides, without changing the source, what the log will use there, and reports every
	// problem with doing so. It gets the Handle that an earlier Plan returned, if any. The engine
	// stores the result before calling Capture or Start, so whatever they make can be found again.
	Plan(ctx context.Context, stored Handle) (Handle, []*Problem, error)
	// Capture makes the log carry these tables and, where it is Logwake's to say, no others.
	// Afterwards Reader.Tables describes them anew. It returns ErrBusy if it left some table for a
	// later call. Calls do not overlap.
	Capture(ctx context.Context, tables []*change.Table) error
	// Start begins the log anew, discarding what it retained, and returns where it begins.
	Start(ctx context.Context) (change.Position, error)
	// Follow writes into feed every transaction that commits after from, whole and in commit
	// order, until ctx ends or an error. Once it knows that it can, it advances the feed, if only to
	// from. It tells the source no position but feed.Confirmed, and
	// does so once more on its way out. It returns a *Gap if the log no longer reaches back to from.
	Follow(ctx context.Context, from change.Position, feed *Feed) error
	// Head returns a position after every transaction that has committed, which Follow will
	// reach even if nothing more is written.
	Head(ctx context.Context) (change.Position, error)
	// Measure is a cheaper and rougher Head, for polling, with what the source retains for this log.
	Measure(ctx context.Context) (Measurement, error)
	// Reached reports whether a position is at or past a target.
	Reached(position, target change.Position) bool
	// Writers returns the open transactions that may have written to a table. A snapshot that
	// sees them all sees every change to it that the log has yielded or will never yield.
	Writers(ctx context.Context, table *change.Table) ([]change.TxnID, error)
	// Evolve says what a copy that stands at a position needs, now that its table, with the same ID
	// and key, has another description.
	Evolve(ctx context.Context, before, now *change.Table, at change.Position) (Evolution, error)
	// Owned reports whether what retains the log on the source is Logwake's, to give up by Drop.
	Owned() bool
	// Drop removes what Logwake made on the source, and nothing else, and names what it removed.
	// Given a name, it removes what an abandoned pipeline made under that name instead.
	Drop(ctx context.Context, abandoned string) ([]string, error)
}

// Measurement is a look at a Log from the source's side.
type Measurement struct {
	Head change.Position
	// Retained is the bytes that the source keeps for the Log.
	Retained int64
	// Headroom is how many more it will keep before it gives the Log up; negative if there is no limit.
	Headroom int64
	// HeldBy names what keeps those bytes, if that is not the Log's own lag.
	HeldBy string
}

// Evolution is the step from one description of a table to the next.
type Evolution struct {
	// Reload says why rows may have changed with no event in the log. If it is set, nothing else is.
	Reload string
	// Table is the description to keep. It can also read the changes that are still to come from before the step.
	Table *change.Table
	// Reshaped says that changes must be read by Table from now on: the earlier description will not do.
	Reshaped bool
	// Fill has one row, with the values that existing rows have in the new columns. It may be nil.
	Fill arrow.RecordBatch
}

// Handle names what a Log uses on its source. Only that Log can interpret it.
type Handle string
