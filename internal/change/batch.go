package change

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// Position is a place in a source's log, between two transactions. Only that source can read or
// compare it. The empty Position is no place at all.
type Position string

// TxnID identifies a source transaction to that source's snapshots.
type TxnID uint64

// Op is what a Change does.
type Op uint8

// The operations.
const (
	Insert Op = iota
	Update
	Delete
	Truncate
)

// None is the index of a row that does not exist.
const None int32 = -1

// Change is one event of one table. Row and Old index the Rows of its Changes, or are None.
type Change struct {
	Op Op
	// Row is the new image, for an Insert or Update.
	Row int32
	// Old is the old image, which has the table's Identity and Watched columns; no others can be
	// trusted. A Delete has one. An Update without one keeps those; in a multiset it always has one.
	Old int32
	Txn TxnID
	// At is when the transaction committed, by the source's clock, in microseconds since the Unix epoch.
	At int64
	// Unsent lists, in order, the columns that an Update left unchanged and the log left out.
	// Row has NULL there. It never includes a column of the table's Identity.
	Unsent []int
}

// Changes is what a Batch does to one table, in commit order.
type Changes struct {
	Table *Table
	Rows  arrow.RecordBatch
	List  []Change
	// Err says why a change could not be read: the table has another shape, or a value does not fit.
	// List then has at most the transactions before it, and the table needs a reload.
	Err error
}

// Batch is a stretch of the log.
type Batch struct {
	Tables []*Changes
	// Position is where the log stands after the batch's last whole transaction.
	Position Position
	// Committed is when the source committed that transaction, by its clock; zero if there is none.
	Committed time.Time
	// Partial says that the batch ends inside a transaction, which the next batch continues.
	Partial bool
	// Redefined says that the log hinted at a change to some table's definition.
	Redefined bool
}
