package duckdb

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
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

func (r *replica) CreateForeign(name change.TableName) {
	require.NoError(r.t, r.conn.Exec(fmt.Sprintf("CREATE SCHEMA %s; CREATE TABLE %s (id INT)", duck.Ident(r.catalog, name.Schema), r.ident(name))))
}

func (r *replica) Columns(name change.TableName) (columns []string) {
	rows, err := r.conn.Strings(`
		SELECT column_name FROM duckdb_columns() WHERE database_name = $1 AND schema_name = $2 AND table_name = $3 ORDER BY column_index`,
		r.catalog, name.Schema, name.Name)
	require.NoError(r.t, err)
	for _, row := range rows {
		columns = append(columns, row[0])
	}
	return columns
}

func (r *replica) Rows(table *change.Table) []conformance.Row {
	cells := join(table.Columns, ", ", func(_ int, c change.Column) string { return cellOf(duck.Ident(c.Name), c.Type) })
	texts, err := r.conn.Strings(fmt.Sprintf("SELECT json_array(%s)::VARCHAR FROM %s", cells, r.ident(table.Name)))
	require.NoError(r.t, err)
	rows := make([]conformance.Row, len(texts))
	for i, text := range texts {
		require.NoError(r.t, json.Unmarshal([]byte(text[0]), &rows[i]))
	}
	return rows
}

// cellForms holds the kinds whose form in a conformance.Row is not DuckDB's text; ? is the value.
var cellForms = map[change.Kind]string{
	change.Bytes:       "lower(hex(?))",
	change.UUID:        "replace(?::VARCHAR, '-', '')",
	change.Date:        orInfinite("? - DATE '1970-01-01'", change.InfiniteDate),
	change.Time:        "epoch_us(?)",
	change.Timestamp:   orInfinite("epoch_us(?)", change.InfiniteTimestamp),
	change.TimestampTZ: orInfinite("epoch_us(?)", change.InfiniteTimestamp),
	change.Interval:    "(year(?) * 12 + month(?)) || ' ' || day(?) || ' ' || ((hour(?) * 60 + minute(?)) * 60000000 + microsecond(?)) * 1000",
}

func orInfinite(finite string, infinite int64) string {
	return fmt.Sprintf("CASE WHEN ? = 'infinity' THEN %d WHEN ? = '-infinity' THEN -%[1]d ELSE %s END", infinite, finite)
}

func cellOf(value string, t change.Type) string {
	switch t.Kind {
	case change.List:
		return fmt.Sprintf("list_transform(%s, lambda item: %s)", value, cellOf("item", t.Fields[0].Type))
	case change.Struct:
		fields := join(t.Fields, ", ", func(_ int, f change.Field) string { return cellOf("("+value+")."+duck.Ident(f.Name), f.Type) })
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN json_array(%s) END", value, fields)
	}
	// The concatenation keeps a JSON value from being embedded as JSON.
	return "('' || (" + strings.ReplaceAll(cmp.Or(cellForms[t.Kind], "?"), "?", value) + ")::VARCHAR)"
}
