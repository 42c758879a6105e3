// Package sqlwriter is the connector.Writer of every SQL database. A Dialect supplies what differs.
//
// A batch is lent to the server as a relation and joined to its table by key (apply.go). A table
// with constraints besides its key collects its changes in scratch tables (pending.go), which are
// flushed at the commit (flush.go). In every statement, t is the table and s the source of the rows.
package sqlwriter

import (
	"context"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector"
)

// Dialect is one kind of database, at one address.
type Dialect interface {
	Traits() connector.Traits
	// Connect opens a session. Only one for writing may create the database.
	Connect(ctx context.Context, writing bool) (*Conn, error)
	// Lock takes a lock of this database by name, or returns connector.ErrTaken. A server takes it
	// back when it has not been pinged for connector.LeaseTime.
	Lock(ctx context.Context, name string) (Lock, error)
}

// Lock is held until it is released or its process ends.
type Lock interface {
	Ping(ctx context.Context) error
	Release(ctx context.Context)
}

// Conn is a connection, and what is known of the server at its other end.
type Conn struct {
	Session
	Catalog
	Types
	Syntax
	// Identity names the database.
	Identity string
}

// Session runs statements. An error that trying again cannot mend is a *Fault or a *connector.Problem.
type Session interface {
	// Exec returns the number of rows that matched. Its only args are those that Syntax.Lend returns.
	Exec(ctx context.Context, sql string, args ...any) (int64, error)
	// Query gives each the text of a row's cells, nil for NULL, which it does not retain.
	Query(ctx context.Context, sql string, each func(cells [][]byte) error, args ...any) error
	// Defer runs one statement just before the next call's, in the same round trip.
	Defer(sql string)
	// Load inserts rows in the fastest way that refuses a bad value.
	Load(ctx context.Context, table *Table, rows Rows) error
	// Seize ends any other session that has seized the name, and returns once that is gone.
	Seize(ctx context.Context, name string) error
	// Close rolls back and disconnects.
	Close()
}

// Catalog reads definitions, and writes the statements that change them.
type Catalog interface {
	// Describe returns nil if nothing has the name.
	Describe(ctx context.Context, name change.TableName) (*Table, error)
	// Stamp keeps a table's definition as it is until the transaction ends, and returns text that changes with it.
	Stamp(ctx context.Context, name change.TableName) (string, error)
	// Check says what keeps the user from writing a table, or from making it if has is nil.
	Check(ctx context.Context, table *change.Table, has *Table) ([]*connector.Problem, error)
	// CheckServer says what keeps the user from writing anything.
	CheckServer(ctx context.Context) ([]*connector.Problem, error)
	// Provide makes the schema and the types that a table needs, at once and for good.
	Provide(ctx context.Context, schema string, columns []change.Column) error
	// Create makes a stage, with a Mark. It leaves the key out if ADD PRIMARY KEY can follow in a transaction.
	Create(name change.TableName, table *change.Table) []string
	// Move renames a table, in place of old unless that is nil.
	Move(ctx context.Context, table *Table, to change.TableName, old *Table) ([]string, error)
	// Alter changes columns. It reports whether the statements also fill the new ones.
	Alter(a *Alteration) (statements []string, filled bool, err error)
}

// Types maps kinds to columns.
type Types interface {
	// TypeOf returns the type that a column is made with.
	TypeOf(column change.Column) string
	// Fit judges a column that exists.
	Fit(column change.Column, has *Column) Fit
	// Reader returns what to select for the column at expr, and the parser of its text.
	Reader(column Binding, expr string) (string, celltext.Parser)
}

// Syntax has the parts of statements that databases spell differently.
type Syntax struct {
	Quote, Literal func(text string) string
	// BlobLiteral and Hex are formats: of some bytes, and of the expression that prints a blob in hexadecimal.
	BlobLiteral, Hex string
	// NameType, BlobType and TableOptions are for the tables of state.
	NameType, BlobType, TableOptions string
	// Begin starts a transaction that writes, and Snapshot one that only reads.
	Begin, Snapshot string
	// TakeTurn, if set, makes transactions that create the tables of state wait for each other. EndTurn
	// follows the commit, if that does not end the turn.
	TakeTurn, EndTurn string
	// Join is an inner join that reads its left side first.
	Join string
	// ByIndex, if set, is the format of a Table's ByKey, given the name of an index.
	ByIndex string

	// Match compares two values of a key column, so that an index finds the first.
	Match func(column *Column, sought, given string) string
	// Image is text that is equal exactly when some columns are, NULLs too.
	Image func(qualifier string, columns []Binding) string
	// Insert starts a statement that a SELECT ends.
	Insert func(table *Table, columns string) string
	// Update and Delete change the rows of t that meet a row of s. An assignment is a column and its value.
	Update func(table *Table, source, on string, assignments [][2]string) string
	Delete func(table *Table, source, on string, key []Binding) string
	// DeleteRows deletes by Table.RowID.
	DeleteRows func(table *Table, ids []string) string
	// Scratch makes a temporary table unless it exists, with an index that need not be unique on any key.
	Scratch func(name string, columns, key []Binding) (table *Table, create []string, drop string)
	// Lend, if set, passes rows as the arguments of a statement. Otherwise they go through a Scratch.
	Lend func(rows Rows) (relation string, args []any)

	// Together and Spare are needed only where a Table has Links. Together runs statements in order, and
	// checks foreign keys after the last. Spare is a value that no row has, for the row numbered n of t,
	// given the column's greatest; it is empty if there is none.
	Together func(statements []string) string
	Spare    func(column *Column, greatest, n string) string
}

// Ref returns a table's name in SQL.
func (s Syntax) Ref(name change.TableName) string {
	if name.Schema == "" {
		return s.Quote(name.Name)
	}
	return s.Quote(name.Schema) + "." + s.Quote(name.Name)
}
