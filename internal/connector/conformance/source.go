package conformance

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Database is an empty database to read, as its application sees it.
type Database interface {
	// Source returns a new Source, always for the same pipeline. The suite closes it.
	Source() connector.Source
	// CreateTable makes a table with an Int64 column id, which may be its key, and a Text column note.
	CreateTable(name string, keyed bool)
	RenameTable(name, to string)
	DropTable(name string)
	// AddColumn adds a Text column in which existing rows have a value.
	AddColumn(table, column, value string)
	// RewriteNotes changes every note in a way that the log does not show.
	RewriteNotes(table string)
	// Begin opens a transaction. Several may be open.
	Begin() Transaction
	// Acknowledged returns the last position that the Log has told the database.
	Acknowledged() change.Position
}

// Transaction is a transaction of a Database's application.
type Transaction interface {
	Insert(table string, rows ...Row)
	Update(table, id string, to Row)
	Delete(table, id string)
	Truncate(table string)
	Commit()
	Rollback()
}

// reading is a Source under test, on a database with the tables orders, keyed, and visits, a multiset.
type reading struct {
	*testing.T
	database Database
	source   connector.Source
}

func newReading(t *testing.T, database Database) *reading {
	database.CreateTable("orders", true)
	database.CreateTable("visits", false)
	r := &reading{T: t, database: database}
	r.restart()
	t.Cleanup(func() { r.source.Close() })
	return r
}

func (r *reading) restart() {
	if r.source != nil {
		r.source.Close()
	}
	r.source = r.database.Source()
	r.identity()
}

func (r *reading) identity() string {
	identity, err := r.source.Identity(r.Context())
	require.NoError(r, err)
	return identity
}

func (r *reading) listings() map[string]*connector.Listing {
	listings, err := r.source.Tables(r.Context())
	require.NoError(r, err)
	byName := map[string]*connector.Listing{}
	for _, listing := range listings {
		byName[listing.Table.Name.Name] = listing
	}
	return byName
}

func (r *reading) table(name string) *change.Table {
	listings := r.listings()
	require.Contains(r, listings, name)
	return listings[name].Table
}

func (r *reading) insert(table string, rows ...Row) {
	txn := r.database.Begin()
	txn.Insert(table, rows...)
	txn.Commit()
}

const ampleBytes = 1 << 20

func (r *reading) scan(table *change.Table, chunk connector.Chunk, batchBytes int) connector.Scan {
	scan, err := r.source.Scan(r.Context(), table, chunk, batchBytes)
	require.NoError(r, err)
	return scan
}

// drain reads a scan to its end and closes it.
func (r *reading) drain(scan connector.Scan) (rows []Row, batches int) {
	defer scan.Close()
	for ; ; batches++ {
		batch, err := scan.Next()
		if errors.Is(err, io.EOF) {
			return rows, batches
		}
		require.NoError(r, err)
		rows = append(rows, Decode(batch)...)
	}
}

func (r *reading) rows(scan connector.Scan) []Row {
	rows, _ := r.drain(scan)
	return rows
}
