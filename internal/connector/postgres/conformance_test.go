package postgres

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/testbed"
)

func TestMain(m *testing.M) {
	defer testbed.CloseShared()
	m.Run()
}

func TestReader(t *testing.T) { onEachVersion(t, conformance.TestReader) }

func TestLog(t *testing.T) { onEachVersion(t, conformance.TestLog) }

func TestRangesOfTimesAreExactInAnyZone(t *testing.T) {
	server, err := testbed.Shared(testbed.Newest)
	require.NoError(t, err)
	name, err := server.NewDatabase(t.Context(), "")
	require.NoError(t, err)
	app := connectAsOwner(t, server.URL(name, name))
	app.exec("ALTER DATABASE %s SET timezone = 'Asia/Tokyo'", ident(name))
	app.exec(`CREATE TABLE times (day date, wall timestamp, instant timestamptz);
		INSERT INTO times SELECT v::date, v::timestamp, v::timestamptz
		FROM unnest('{-infinity, 1969-12-31 23:59:59.999999Z, 2024-11-03 05:30:00.000001Z, infinity}'::text[]) v`)
	source := app.Source()
	defer source.Close()
	_, err = source.Identity(t.Context())
	require.NoError(t, err)
	listings, err := source.Tables(t.Context())
	require.NoError(t, err)

	count := func(column int, from, through int64) (rows int) {
		scan, err := source.ScanRange(t.Context(), listings[0].Table, connector.Range{Column: column, From: from, Through: through}, 1<<20)
		require.NoError(t, err)
		defer scan.Close()
		batch, err := scan.Next()
		for ; err == nil; batch, err = scan.Next() {
			rows += change.Count(batch)
		}
		require.ErrorIs(t, err, io.EOF)
		return rows
	}
	moment := time.Date(2024, 11, 3, 5, 30, 0, 1000, time.UTC)
	for column, value := range []int64{moment.Unix() / 86400, moment.UnixMicro(), moment.UnixMicro()} {
		require.Equal(t, 1, count(column, value, value), column)
		require.Equal(t, 1, count(column, -1, -1), column)
		require.Equal(t, 0, count(column, 0, value-1), column)
		require.Equal(t, 1, count(column, value+1, math.MaxInt64), column)
		require.Equal(t, 3, count(column, math.MinInt64+1, value), column)
	}

	h, err := source.Horizon(t.Context())
	require.NoError(t, err)
	require.Equal(t, (9 * time.Hour).Microseconds(), h.Local-h.Now)
}

func onEachVersion(t *testing.T, suite func(*testing.T, func(*testing.T) conformance.Database)) {
	for _, version := range []testbed.Version{testbed.Oldest, testbed.Newest} {
		t.Run(version.String(), func(t *testing.T) {
			server, err := testbed.Shared(version)
			require.NoError(t, err)
			suite(t, func(t *testing.T) conformance.Database {
				name, err := server.NewDatabase(t.Context(), "")
				require.NoError(t, err)
				return connectAsOwner(t, server.URL(name, name))
			})
		})
	}
}

// application is a conformance.Database and, with a connection of its own, a Transaction.
type application struct {
	t    *testing.T
	url  string
	conn *pgx.Conn
}

func connectAsOwner(t *testing.T, url string) application {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return application{t, url, conn}
}

func (a application) exec(format string, args ...any) {
	_, err := a.conn.Exec(a.t.Context(), fmt.Sprintf(format, args...))
	require.NoError(a.t, err)
}

func (a application) Source() connector.Source {
	source, err := New(a.url, connector.SourceOptions{Pipeline: "conformance", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(a.t, err)
	return source
}

func (a application) CreateTable(name string, keyed bool) {
	if keyed {
		a.exec("CREATE TABLE %s (id bigint PRIMARY KEY, note text)", name)
	} else {
		a.exec("CREATE TABLE %s (id bigint, note text); ALTER TABLE %[1]s REPLICA IDENTITY FULL", name)
	}
}

func (a application) RenameTable(name, to string) { a.exec("ALTER TABLE %s RENAME TO %s", name, to) }

func (a application) DropTable(name string) { a.exec("DROP TABLE %s", name) }

func (a application) AddColumn(table, column, value string) {
	a.exec("ALTER TABLE %s ADD %s text DEFAULT %s", table, column, literal(value))
}

func (a application) RewriteNotes(table string) {
	a.exec("ALTER TABLE %s ALTER note TYPE text USING upper(note)", table)
}

func (a application) Acknowledged() (position change.Position) {
	require.NoError(a.t, a.conn.QueryRow(a.t.Context(), `
		SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE database = current_database()`).Scan(&position))
	return position
}

func (a application) Begin() conformance.Transaction {
	txn := connectAsOwner(a.t, a.url)
	txn.exec("BEGIN")
	return txn
}

func (a application) Insert(table string, rows ...conformance.Row) {
	a.exec("INSERT INTO %s VALUES %s", table, valuesOf(rows...))
}

func (a application) Update(table, id string, to conformance.Row) {
	a.exec("UPDATE %s SET (id, note) = %s WHERE id = %s", table, valuesOf(to), id)
}

func (a application) Delete(table, id string) { a.exec("DELETE FROM %s WHERE id = %s", table, id) }
func (a application) Truncate(table string)   { a.exec("TRUNCATE %s", table) }
func (a application) Commit()                 { a.exec("COMMIT") }
func (a application) Rollback()               { a.exec("ROLLBACK") }

func valuesOf(rows ...conformance.Row) string {
	var tuples []string
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = "NULL"; cell != nil {
				cells[i] = literal(cell.(string))
			}
		}
		tuples = append(tuples, "("+strings.Join(cells, ", ")+")")
	}
	return strings.Join(tuples, ", ")
}
