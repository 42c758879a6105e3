package duckdb

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/duck"
)

func TestWriterOnFile(t *testing.T) {
	conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newFileReplica(t) })
}

func TestWriterInMemory(t *testing.T) {
	conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newReplica(t, duck.Memory) })
}

// replica is a conformance.Destination, read through a connection of its own.
type replica struct {
	t             *testing.T
	db            *duck.DB
	conn          *duck.Conn
	path, catalog string
}

func newFileReplica(t *testing.T) *replica {
	return newReplica(t, filepath.Join(t.TempDir(), "replica.duckdb"))
}

func newReplica(t *testing.T, path string) *replica {
	db, err := duck.Open(duck.Options{Files: []string{path}})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	catalog, err := db.Attach(path, false)
	require.NoError(t, err)
	r := &replica{t: t, db: db, path: path, catalog: catalog.Name}
	r.conn = r.connect()
	return r
}

func (r *replica) connect() *duck.Conn {
	conn, err := r.db.Connect()
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	return conn
}

func (r *replica) ident(name change.TableName) string {
	return duck.Ident(r.catalog, name.Schema, name.Name)
}

func (r *replica) Writer(pipeline string) connector.Writer { return New(r.db, r.path, pipeline, false) }

func (r *replica) Limits() conformance.Limits { return conformance.Limits{OneProcess: true} }

func (r *replica) Exists(name change.TableName) bool {
	return r.conn.Exec("DESCRIBE "+r.ident(name)) == nil
}

func TestForeignTableIsRefused(t *testing.T) {
	r, table := newFileReplica(t), conformance.NewTable("theirs", 0, conformance.Column("id", change.Int32))
	require.NoError(t, r.conn.Exec(fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %s (id INT)", duck.Ident(r.catalog, "shop"), r.ident(table.Name))))
	places, err := r.open().Claim(t.Context(), []*change.Table{table}, false)
	require.NoError(t, err)
	require.ErrorContains(t, places[table.Name].Refusal(), "did not make")
}
