package connector

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"logwake/internal/change"
)

// Feed carries transactions from a Log's goroutine to the engine's, and confirmations back.
//
// It holds one batch, which grows while the engine is busy and is handed over as soon as the engine
// is free. So a quiet log waits for nothing and a busy one gets large batches. The Log blocks while
// the batch is full, and a transaction that outgrows the byte limit is handed over in pieces.
// Between Begin and Commit the batch belongs to the Log, which fills it without locking.
type Feed struct {
	limits    Limits
	tracked   atomic.Pointer[Tracked]
	confirmed atomic.Pointer[change.Position]
	ready     chan struct{} // to the engine: there may be a batch
	taken     chan struct{} // to the Log: the batch was taken
	confirms  chan struct{} // to the Log: confirmed has moved

	mu      sync.Mutex
	filling bool      // the Log owns the batch
	wanted  bool      // the engine asked while it did
	sealed  bool      // the Log is blocked until the batch is taken
	began   time.Time // of the batch's first change
	batch   change.Batch
	tables  map[*change.Table]*TableFeed
	changes int
	bytes   int
}

// Limits end a batch.
type Limits struct {
	// Changes ends it at the next transaction boundary, and Bytes at once.
	Changes, Bytes int
	// Age is how long a batch may wait to grow.
	Age time.Duration
}

// Tracked holds, by table ID, the tables whose changes the engine wants. It is never modified.
type Tracked struct{ Tables map[string]Tracking }

// Tracking asks for a table's changes in the transactions that commit after Since.
type Tracking struct {
	Table *change.Table
	Since change.Position
}

// TableFeed collects one table's part of a batch. It is valid until the next Add or Commit.
type TableFeed struct {
	// Rows takes the images that a Change refers to.
	Rows *change.RowBuilder
	list []change.Change
	err  error
}

// NewFeed returns a Feed for a log that is confirmed up to from.
func NewFeed(from change.Position, limits Limits) *Feed {
	f := &Feed{
		limits: limits, tables: map[*change.Table]*TableFeed{},
		ready: make(chan struct{}, 1), taken: make(chan struct{}, 1), confirms: make(chan struct{}, 1),
	}
	f.tracked.Store(&Tracked{Tables: map[string]Tracking{}})
	f.confirmed.Store(&from)
	return f
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Track replaces the tracked tables, from the Log's next transaction on.
func (f *Feed) Track(tables map[string]Tracking) {
	if !maps.Equal(tables, f.Tracked().Tables) {
		f.tracked.Store(&Tracked{Tables: tables})
	}
}

// Tracked returns the tables to decode. The pointer changes when they do.
func (f *Feed) Tracked() *Tracked { return f.tracked.Load() }

// Confirm says that everything up to a position is durable at the destination.
func (f *Feed) Confirm(position change.Position) {
	f.confirmed.Store(&position)
	signal(f.confirms)
}

// Confirmed returns the only position that a Log may report to its source.
func (f *Feed) Confirmed() change.Position { return *f.confirmed.Load() }

// Confirms receives after Confirmed has moved.
func (f *Feed) Confirms() <-chan struct{} { return f.confirms }

// Ready receives when Take may have something to return.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take returns what has arrived, or nil if there is nothing yet.
func (f *Feed) Take() *change.Batch {
	f.mu.Lock()
	if f.filling && !f.sealed {
		f.wanted = true
		f.mu.Unlock()
		return nil
	}
	if !f.sealed && (f.batch.Position == "" || f.young()) {
		f.mu.Unlock()
		return nil
	}
	batch, tables := f.batch, f.tables
	f.batch, f.tables, f.changes, f.bytes, f.wanted = change.Batch{}, map[*change.Table]*TableFeed{}, 0, 0, false
	if f.sealed {
		f.sealed = false
		signal(f.taken)
	}
	f.mu.Unlock()

	for table, collected := range tables {
		changes := &change.Changes{Table: table, Err: collected.err}
		if collected.Rows != nil {
			changes.Rows, changes.List = collected.Rows.Finish(), collected.list
		}
		batch.Tables = append(batch.Tables, changes)
	}
	return &batch
}

func (f *Feed) young() bool { return f.changes > 0 && time.Since(f.began) < f.limits.Age }

// Begin starts a transaction.
func (f *Feed) Begin() {
	f.mu.Lock()
	f.filling = true
	f.mu.Unlock()
}

// Redefine notes, within a transaction, that a tracked table's definition may have changed.
func (f *Feed) Redefine() { f.batch.Redefined = true }

// Table returns where a tracked table's changes go, or nil if it has failed in this batch.
func (f *Feed) Table(table *change.Table) *TableFeed {
	t := f.tables[table]
	if t == nil {
		t = &TableFeed{Rows: change.NewRowBuilder(table.Columns)}
		f.tables[table] = t
	}
	if t.err != nil {
		return nil
	}
	return t
}

// Fail gives up on the table for this batch, because one of its changes cannot be read.
func (t *TableFeed) Fail(err error) { *t = TableFeed{err: err} }

// Cut is Fail that keeps the changes of earlier transactions, for one that has not begun to be read.
func (t *TableFeed) Cut(err error, txn change.TxnID) {
	for t.err = err; len(t.list) > 0 && t.list[len(t.list)-1].Txn == txn; {
		t.list = t.list[:len(t.list)-1]
	}
}

// Add records a change whose images are in t.Rows. size is the bytes that the source sent for it.
func (f *Feed) Add(ctx context.Context, t *TableFeed, c change.Change, size int) error {
	if f.changes == 0 && f.limits.Age > 0 {
		f.began = time.Now()
		time.AfterFunc(f.limits.Age, func() { signal(f.ready) })
	}
	t.list = append(t.list, c)
	if n := len(t.list); n >= 1024 && n&(n-1) == 0 && f.bytes < f.limits.Bytes/2 {
		// Large slices grow by a quarter, which would copy every row five times.
		t.list = slices.Grow(t.list, n)
		t.Rows.Reserve(t.Rows.Len())
	}
	f.changes++
	// A NULL is a byte on the wire and up to twenty in a Builder.
	f.bytes += size + int(unsafe.Sizeof(c)) + 8*len(t.Rows.Columns)
	if f.bytes < f.limits.Bytes {
		return nil
	}
	f.mu.Lock()
	f.batch.Partial = true
	return f.handOver(ctx)
}

// Commit ends a transaction, after which the log stands at position. more says that the Log has
// further transactions at hand, which may as well join the batch; a Commit or Advance without it follows.
func (f *Feed) Commit(ctx context.Context, position change.Position, at time.Time, more bool) error {
	f.mu.Lock()
	f.batch.Position, f.batch.Committed = position, at
	return f.settle(ctx, more)
}

// Advance says, between transactions, that the log has nothing more before position.
func (f *Feed) Advance(ctx context.Context, position change.Position) error {
	f.mu.Lock()
	f.batch.Position = position
	return f.settle(ctx, false)
}

// settle is called with mu held, at a transaction boundary, and unlocks it.
func (f *Feed) settle(ctx context.Context, more bool) error {
	f.filling = more
	// Stopping well short of the byte limit keeps all but huge transactions in one piece.
	full := f.changes >= f.limits.Changes || f.bytes >= f.limits.Bytes/4*3
	if full || f.wanted && !more && !f.young() {
		f.filling = false
		return f.handOver(ctx)
	}
	f.mu.Unlock()
	if !more {
		signal(f.ready)
	}
	return nil
}

// handOver is called with mu held, unlocks it, and waits for Take.
func (f *Feed) handOver(ctx context.Context) error {
	f.sealed = true
	f.mu.Unlock()
	signal(f.ready)
	select {
	case <-f.taken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
