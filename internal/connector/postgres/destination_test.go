package postgres

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/testbed"
)

type row = conformance.Row

var column = conformance.Column

// warehouse is a conformance.Destination, written by a user who owns the database and is no superuser.
type warehouse struct {
	application
	server *testbed.Postgres
	name   string
}

func newWarehouse(t *testing.T, version testbed.Version) warehouse {
	server, err := testbed.Shared(version)
	require.NoError(t, err)
	name, err := server.NewDatabase(t.Context(), "")
	require.NoError(t, err)
	return warehouse{connectAsOwner(t, server.URL(name, name)), server, name}
}

func (w warehouse) Writer(pipeline string) connector.Writer {
	writer, err := NewWriter(w.url, connector.WriterOptions{Pipeline: pipeline, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(w.t, err)
	return writer
}

func (w warehouse) Exists(name change.TableName) (exists bool) {
	require.NoError(w.t, w.conn.QueryRow(w.t.Context(), "SELECT EXISTS (SELECT FROM "+relationNamed+")", name.Schema, name.Name).Scan(&exists))
	return exists
}

func (warehouse) Limits() conformance.Limits {
	return conformance.Limits{
		Refused:   map[string][]any{"text": {"a\x00b"}},
		Rewritten: map[string]string{`{"b": 1,  "a": [1.10]}`: `{"a": [1.10], "b": 1}`},
	}
}

func (w warehouse) CreatePeople(name change.TableName) {
	w.exec(`CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %s (
		tag text DEFAULT 'none', email varchar(20) NOT NULL UNIQUE, id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, doc text)`,
		ident(name.Schema), syntax.Ref(name))
}

func TestWriter(t *testing.T) {
	for _, version := range []testbed.Version{testbed.Oldest, testbed.Newest} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newWarehouse(t, version) })
		})
	}
}

func (w warehouse) text(query string) (text string) {
	w.t.Helper()
	require.NoError(w.t, w.conn.QueryRow(w.t.Context(), query).Scan(&text))
	return text
}
