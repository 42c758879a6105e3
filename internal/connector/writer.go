package connector

import (
	"context"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Writer delivers one pipeline to a destination, and reads it back. One goroutine uses it at a time.
// It knows no policy: soft deletes, history and the rest are the engine's, made of what is here.
//
// Whatever a Writer keeps for itself has a name that starts with OwnPrefix.
type Writer interface {
	// Traits needs no connection.
	Traits() Traits
	// Identity names the database as a Reader of it would.
	Identity(ctx context.Context) (string, error)
	// Lead makes this process the one that runs the pipeline, or returns ErrTaken at once. The Lease
	// outlasts ctx and Close. It ends with the process, or within LeaseTime of the process falling silent.
	Lead(ctx context.Context) (Lease, error)
	// Open takes the pipeline over and returns what was last committed. From then on no earlier
	// Writer of the pipeline can commit or change a table, and none of its locks is in the way. After
	// any error from a Tx, call Open again: a commit that reported failure may have succeeded.
	Open(ctx context.Context) (State, error)
	// State is Open for looking only: it changes nothing and disturbs no other Writer.
	State(ctx context.Context) (State, error)
	// Claim says what the destination has under each table's name, outside any transaction. It makes
	// the pipeline the only writer of each name whose Place does not refuse. With dryRun it only
	// looks, and needs no Open.
	Claim(ctx context.Context, tables []*change.Table, dryRun bool) (map[change.TableName]*Place, error)
	// Begin opens a transaction. There is at most one at a time. Without Open, it can only Read.
	Begin(ctx context.Context) (Tx, error)
	// Release lets other pipelines claim this one's tables, outside any transaction.
	Release(ctx context.Context) error
	// Close rolls back any open transaction and disconnects. The Writer can be used again.
	Close()
}

// OwnPrefix starts the names of Logwake's own tables and schemas. Those that go on with _current_, or
// that start with current_ in the schema OwnPrefix, are the engine's.
const OwnPrefix = "_logwake"

// Traits are what the engine must know of a destination.
type Traits struct {
	// Flat says that there are no schemas. The engine then gives names whose Schema is empty.
	Flat bool
	// MaxName is the most bytes in the name of a schema, table or column; zero if there is no limit.
	// A stage's name may be longer.
	MaxName int
	// Fold returns a form that is equal for any two names that the destination may confuse.
	Fold func(name string) string
	// Carry returns a column that has a Declared type as the Writer wants it: as Text where the natural
	// Type would lose something, and without Declared if that is another system's. With nil, the engine drops
	// Declared. The engine may keep the natural Type all the same.
	Carry func(change.Column) change.Column
	// Holds reports whether a column of one Declared type holds every value of another. It is set with Carry.
	Holds func(wider, column change.Column) bool
	// ImmediateDDL says that Create, Unstage, Publish and Alter take effect at once, whatever becomes
	// of the transaction. The engine then calls them only before its first Read or Apply, and may repeat
	// a call after a crash. The exception is an Alter that only raises elastic scales, which must do nothing.
	ImmediateDDL bool
	// Private says that nobody else can have attached an index, view or grant to a table, so that
	// replacing it loses nothing.
	Private bool
}

// LeaseTime is how long a process that has frozen, or lost its network, keeps its Lease.
const LeaseTime = 6 * time.Second

// Lease is a process's turn at a pipeline. It only saves work: what makes two writers safe is Open.
type Lease interface {
	// Lost is closed when another process may have taken the pipeline.
	Lost() <-chan struct{}
	// End lets another process lead at once.
	End()
}

// Place is what a destination has under a table's name.
type Place struct {
	// Exists says that a table is there, and Foreign that this pipeline did not make it.
	Exists, Foreign bool
	// Lacks has the columns that the table does not have, each with the statement that adds it.
	Lacks map[string]string
	// Linked names the tables that the destination checks this one's rows against, or the reverse,
	// where the Writer cannot turn that off. The engine turns them live together.
	Linked []change.TableName
	// Follows names those of them whose deletes change this one's rows.
	Follows []change.TableName
	// Problems are about the name's owner, privileges, and how a Foreign table differs from what
	// would be written, Lacks aside. Any but a Warning refuses the name.
	Problems []*Problem
}

// Refusal returns the first problem that refuses the name, if any.
func (p *Place) Refusal() *Problem {
	for _, problem := range p.Problems {
		if problem.Severity != Warning {
			return problem
		}
	}
	return nil
}

// State is what the engine keeps at the destination, beside the rows.
type State struct {
	Position change.Position
	// Records are opaque to the Writer.
	Records map[string]string
}

// Target is a table at the destination, or the stage in which its rows are being loaded.
type Target struct {
	// Table has the destination's names. Columns are found by name: the table may have them in
	// another order, and have others, whose values an update leaves alone.
	*change.Table
	Staged bool
}

// Tx is a destination transaction of any size. Readers see all of it or none of it, or, where the
// destination cannot do that, the next Open undoes it. An error that concerns only the target is a
// *Problem, which names the key and column of a value that cannot be held exactly. After any error the
// transaction can only be abandoned.
type Tx interface {
	// Create makes an empty table or stage, in place of any that the pipeline made earlier.
	Create(ctx context.Context, target Target) error
	// Unstage removes a table's stage, if it has one.
	Unstage(ctx context.Context, name change.TableName) error
	// Publish makes a table's stage the table, in place of any that is not Foreign.
	Publish(ctx context.Context, table *change.Table) error
	// Alter gives a target the name, columns and types of a later description with the same key,
	// matching columns by ID. A value that its new type cannot hold is a Problem. Existing rows take,
	// in the new columns, the values of fill's one row, or NULL if it is nil. A stage only gets wider
	// elastic scales. A Foreign table is never renamed, and keeps the columns and types that it has.
	// If a table has a new column already, Alter may do nothing and return ErrReshaped.
	Alter(ctx context.Context, target Target, to *change.Table, fill arrow.RecordBatch) error
	// Read gives each the rows that have the given distinct keys, or all rows if keys is nil, as this
	// transaction has left them, in batches of about batchBytes. The target may describe only some
	// columns, and wider types than the table was given; the rows have just those. each does not use the Tx.
	Read(ctx context.Context, target Target, keys arrow.RecordBatch, batchBytes int, each func(arrow.RecordBatch) error) error
	// Apply applies a delta. It leaves out the patches whose base is missing, and returns their
	// indexes. The destination's own constraints need to hold only at Commit, and if they do
	// then, no order of rows or calls may fail them.
	Apply(ctx context.Context, target Target, delta change.Delta) (missing []int32, err error)
	// Commit stores the position and the given records, deleting those that are empty, and returns
	// once everything is durable. It returns ErrTaken if a later Writer has opened the pipeline.
	Commit(ctx context.Context, state State) error
}

// Destinations holds, by URL scheme, the functions that make a Writer. None of them connects yet.
type Destinations map[string]func(url string, options WriterOptions) (Writer, error)

// Open makes the Writer for a URL.
func (d Destinations) Open(url string, options WriterOptions) (Writer, error) {
	return openByScheme(d, url, options)
}

// WriterOptions are what every Writer is made with, besides its URL.
type WriterOptions struct {
	// Pipeline is a name in which case does not count.
	Pipeline string
	Logger   *slog.Logger
}
