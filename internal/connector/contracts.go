// Package connector defines what the engine asks of a system: Reader and Log for a source, Writer
// for a destination. The comments here are the contracts, and package conformance tests them.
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
}

// Listing is a table as a Reader found it.
type Listing struct {
	Table *change.Table
	// Rows and Bytes estimate the table's size; zero if unknown.
	Rows, Bytes int64
	// Captured says that the source's Log carries the table's changes.
	Captured bool
	// Omitted names the columns that the table has and the Log cannot carry.
	Omitted []string
	// Problems are what to tell a user who selects the table. Any but a Warning keeps it from being copied.
	Problems []*Problem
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

// Writer delivers one pipeline to a destination. One goroutine uses it at a time.
type Writer interface {
	// Open takes the pipeline over and returns what was last committed. From then on no earlier
	// Writer of the pipeline can commit. After any error from a Tx, call Open again: a commit
	// that reported failure may have succeeded.
	Open(ctx context.Context) (State, error)
	// State is Open for looking only: it changes nothing and disturbs no other Writer.
	State(ctx context.Context) (State, error)
	// Claim makes the pipeline the only writer of some table names, outside any transaction. It
	// refuses a name that another pipeline has, or whose table is not Logwake's. With dryRun it only looks.
	Claim(ctx context.Context, names []change.TableName, dryRun bool) (refused map[change.TableName]*Problem, err error)
	// SameName returns a form that is equal for any two names that the destination confuses.
	SameName(name string) string
	// Begin opens a transaction. There is at most one at a time.
	Begin(ctx context.Context) (Tx, error)
	// Release lets other pipelines claim this one's tables, outside any transaction.
	Release(ctx context.Context) error
	// Close rolls back any open transaction.
	Close()
}

// State is what the engine keeps at the destination, beside the rows.
type State struct {
	Position change.Position
	// Records are opaque to the Writer.
	Records map[string]string
}

// Target is a table at the destination, or the stage in which its replacement is being loaded.
type Target struct {
	// Table has the destination's name, and the types that its columns have there.
	*change.Table
	Staged bool
}

// Tx is a destination transaction of any size. Readers see all of it or none of it. An error that
// concerns only the target is a *Problem. After any error the transaction can only be abandoned.
type Tx interface {
	// Stage makes an empty stage for a table, replacing any earlier one.
	Stage(ctx context.Context, table *change.Table) error
	// Unstage removes a table's stage, if it has one.
	Unstage(ctx context.Context, name change.TableName) error
	// Publish makes a table's stage the table, in place of any older rows.
	Publish(ctx context.Context, table *change.Table) error
	// Compare compares a table with its stage by value, and removes the stage. With repair, it
	// first mends the rows that differ.
	Compare(ctx context.Context, table *change.Table, repair bool) (change.Difference, error)
	// Alter gives a target the name, columns and wider types of a later description, matching columns
	// by ID. New columns come last, with the values in fill's one row, or NULL if it is nil. A stage
	// keeps its name, and takes no fill.
	Alter(ctx context.Context, target Target, to *change.Table, fill arrow.RecordBatch) error
	// Apply applies a delta. It leaves out the patches whose base is missing, and returns their
	// indexes. A staged multiset may be told to delete a row before it is given it: its deletes
	// take effect at Publish.
	Apply(ctx context.Context, target Target, delta change.Delta) (missing []int32, err error)
	// Commit stores the position and the given records, deleting those that are empty, and returns
	// once everything is durable.
	Commit(ctx context.Context, state State) error
}
