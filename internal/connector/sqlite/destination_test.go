package sqlite

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
)

// file is a conformance.Destination.
type file struct {
	t    testing.TB
	path string
	db   *sql.DB
}

func newFile(t testing.TB) file {
	path := filepath.Join(t.TempDir(), "a copy.db")
	db, err := sql.Open("sqlite3", path)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return file{t, path, db}
}

func (f file) exec(format string, args ...any) {
	_, err := f.db.Exec(fmt.Sprintf(format, args...))
	require.NoError(f.t, err)
}

func (f file) text(query string) (text string) {
	require.NoError(f.t, f.db.QueryRow(query).Scan(&text))
	return text
}

func (f file) Writer(pipeline string) connector.Writer {
	writer, err := NewWriter("sqlite:"+f.path, connector.WriterOptions{Pipeline: pipeline})
	require.NoError(f.t, err)
	return writer
}

func (f file) Exists(name change.TableName) bool {
	return f.text("SELECT count(*) FROM sqlite_schema WHERE name = "+literal(name.Name)) == "1"
}

func (file) Limits() conformance.Limits { return conformance.Limits{OneWriter: true} }

func (f file) CreatePeople(name change.TableName) {
	f.exec(`CREATE TABLE %s (
		tag text DEFAULT 'none', email varchar(20) NOT NULL UNIQUE ON CONFLICT REPLACE CHECK (length(email) <= 20), id integer PRIMARY KEY, doc text)`,
		quote(name.Name))
}

func TestWriter(t *testing.T) {
	conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newFile(t) })
}
