package query

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/status"
)

const (
	replica = "replica.duckdb"
	endless = "SELECT sum(range) FROM range(1000000000000000)"
)

// fakePipeline lists tables of the schema public in the replica.
type fakePipeline struct {
	tables   []status.Placed
	onTables func()
	onAwait  func(context.Context) error
}

func (*fakePipeline) Catalog() string { return replica }

func (p *fakePipeline) Tables() []status.Placed {
	tables := slices.Clone(p.tables)
	if p.onTables != nil {
		p.onTables()
	}
	return tables
}

func (p *fakePipeline) Through() time.Time { return time.Time{} }

func (p *fakePipeline) AwaitFresh(ctx context.Context, _ []change.TableName) error {
	if p.onAwait == nil {
		return nil
	}
	return p.onAwait(ctx)
}

func placed(name string, state status.TableState) status.Placed {
	return status.Placed{
		At:    change.TableName{Schema: "public", Name: name},
		Table: status.Table{State: state, Reason: "its reason", Remedy: "its remedy"},
	}
}

type fixture struct {
	*Service
	writer *duck.Conn // uses the replica's schema public
}

func newFixture(t testing.TB, setup string, limits Limits, pipelines ...Pipeline) fixture {
	t.Helper()
	file := filepath.Join(t.TempDir(), replica)
	db, err := duck.Open(duck.Options{Files: []string{file}})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	_, err = db.Attach(file, false)
	require.NoError(t, err)
	writer, err := db.Connect()
	require.NoError(t, err)
	t.Cleanup(writer.Close)
	require.NoError(t, writer.Exec(`CREATE SCHEMA "replica.duckdb".public; USE "replica.duckdb".public;`+setup))
	service := New(db, pipelines, limits)
	t.Cleanup(service.Close)
	return fixture{service, writer}
}

func (f fixture) run(r Request, format Format) (string, error) {
	result, err := f.Query(context.Background(), r)
	if err != nil {
		return "", err
	}
	defer result.Close()
	var out strings.Builder
	err = result.Write(&out, format)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// answers checks the CSV rows of a query, without the header.
func (f fixture) answers(t *testing.T, r Request, want string) {
	t.Helper()
	out, err := f.run(r, CSV)
	assert.NoError(t, err, r.SQL)
	_, rows, _ := strings.Cut(out, "\n")
	assert.Equal(t, want, rows, r.SQL)
}

func (f fixture) refuses(t *testing.T, r Request, class error, message string) {
	t.Helper()
	_, err := f.run(r, CSV)
	assert.ErrorIs(t, err, class, r.SQL)
	assert.ErrorContains(t, err, message, r.SQL)
}

func TestNames(t *testing.T) {
	f := newFixture(t, `CREATE TABLE orders AS SELECT 1 AS a; CREATE TABLE twice AS SELECT 2; CREATE TABLE tables AS SELECT 3;
		CREATE SCHEMA memory.public; CREATE TABLE memory.public.twice AS SELECT 4; CREATE TABLE memory.public.alone AS SELECT 5;
		CREATE SCHEMA "o""d,d. s"; CREATE TABLE "o""d,d. s"."É" AS SELECT 6; CREATE TABLE "o""d,d. s".soon AS SELECT 7;
		CREATE SCHEMA _logwake; CREATE TABLE _logwake.orders AS SELECT 8; CREATE TABLE _logwake_stage AS SELECT 9;
		CREATE VIEW hidden AS FROM _logwake_stage`,
		Limits{}, &fakePipeline{tables: []status.Placed{placed("orders", status.Live), placed("soon", status.Loading)}})
	for sql, want := range map[string]string{
		"FROM ORDERS": "1", "FROM Public.orders": "1", `FROM "replica.duckdb".public.orders`: "1", `FROM "replica.duckdb".orders`: "1",
		"SELECT public.orders.a FROM orders": "1", "FROM tables": "3", "FROM memory.public.twice": "4", "FROM memory.twice": "4",
		"FROM alone, public.alone b, orders": "5,5,1", "FROM É": "6", `FROM "o""d,d. s".soon`: "7",
		"WITH twice AS (SELECT 0) FROM twice":                                       "0",
		"SELECT count(*) FROM information_schema.tables WHERE table_name = 'twice'": "2",
		"SELECT count(*) > 0 FROM pg_class":                                         "true",
		"FROM (SHOW TABLES) WHERE name IN ('alone', 'orders')":                      "alone\norders",
	} {
		f.answers(t, Request{SQL: sql}, want)
	}
	for sql, message := range map[string]string{
		"FROM twice":        `one of "replica.duckdb".public.twice, memory.public.twice`,
		"FROM public.twice": "ambiguous", "FROM soon": "ambiguous",
		"FROM é": "does not exist", "FROM a.b.c.d": "does not exist",
		"FROM 'replica.duckdb'": "does not exist", "FROM replica.duckdb": "does not exist", "SHOW 'rows.csv'": "does not exist",
		"SELECT 1,\nnope FROM orders": "LINE 2: nope",
	} {
		f.refuses(t, Request{SQL: sql}, ErrInvalid, message)
	}
	for _, name := range []string{"_logwake.orders", `"replica.duckdb"._LOGWAKE.orders`, "_Logwake_stage", "hidden"} {
		f.refuses(t, Request{SQL: "FROM " + name}, ErrForbidden, name)
	}
	require.NoError(t, f.writer.Exec("CREATE SCHEMA later; CREATE TABLE later.made AS SELECT 10"))
	f.answers(t, Request{SQL: "FROM made"}, "10")
}

func TestTableStates(t *testing.T) {
	pipeline := &fakePipeline{tables: []status.Placed{
		placed("held", status.Held), placed("unloaded", status.Held), placed("reloading", status.Reloading), placed("loading", status.Loading),
	}}
	f := newFixture(t, "CREATE TABLE held AS SELECT 1; CREATE TABLE reloading AS SELECT 2", Limits{}, pipeline)
	f.refuses(t, Request{SQL: "SELECT (FROM HELD)"}, ErrUnavailable, "its reason; to mend it: its remedy")
	f.answers(t, Request{SQL: "FROM held", Stale: true}, "1")
	f.refuses(t, Request{SQL: "FROM unloaded", Stale: true}, ErrUnavailable, "has not been loaded")
	f.answers(t, Request{SQL: "FROM reloading"}, "2")
	f.refuses(t, Request{SQL: "FROM reloading", Fresh: true}, ErrUnavailable, "is reloading")
	f.refuses(t, Request{SQL: "FROM loading", Stale: true}, ErrUnavailable, "still loading")

	require.NoError(t, f.writer.Exec("CREATE TABLE loading AS SELECT 3"))
	pipeline.tables[3].State = status.Live
	f.answers(t, Request{SQL: "FROM loading"}, "3")
}

func TestTableHeldAsTheQueryStarts(t *testing.T) {
	pipeline := &fakePipeline{tables: []status.Placed{placed("orders", status.Live)}}
	pipeline.onTables = func() { pipeline.tables[0].State = status.Held }
	f := newFixture(t, "CREATE TABLE orders AS SELECT 1", Limits{}, pipeline)
	f.refuses(t, Request{SQL: "FROM orders"}, ErrUnavailable, "is held")
}

func TestFresh(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	shop := &fakePipeline{tables: []status.Placed{placed("orders", status.Live)}}
	down := &fakePipeline{tables: []status.Placed{placed("events", status.Live)}, onAwait: hang}
	starting := &fakePipeline{onAwait: hang}
	f := newFixture(t, "CREATE TABLE orders (a INT); CREATE TABLE events (a INT); CREATE TABLE unlisted (a INT)",
		Limits{FreshWait: 200 * time.Millisecond}, shop, down, starting)
	orders := Request{SQL: "FROM orders", Fresh: true}

	shop.onAwait = func(context.Context) error { return f.writer.Exec("INSERT INTO orders VALUES (1)") }
	f.answers(t, orders, "1")
	f.refuses(t, Request{SQL: "FROM events", Fresh: true}, ErrTimeout, "within 200ms")
	f.refuses(t, Request{SQL: "FROM unlisted", Fresh: true}, ErrTimeout, "within 200ms")

	shop.onAwait = func(context.Context) error { return errors.New("it has stopped") }
	f.refuses(t, orders, ErrUnavailable, "it has stopped")
	shop.onAwait = func(context.Context) error { shop.tables[0].State = status.Held; return nil }
	f.refuses(t, orders, ErrUnavailable, "is held")
}

func TestQueryReadsOneSnapshot(t *testing.T) {
	f := newFixture(t, "CREATE TABLE debits AS SELECT 0 AS n; CREATE TABLE credits AS SELECT 0 AS n", Limits{})
	ctx, stop := context.WithCancel(t.Context())
	var writing, reading sync.WaitGroup
	writing.Go(func() {
		for ctx.Err() == nil {
			assert.NoError(t, f.writer.Exec("BEGIN; INSERT INTO debits VALUES (-1); INSERT INTO credits VALUES (1); COMMIT"))
		}
	})
	for range 4 {
		reading.Go(func() {
			for range 50 {
				f.answers(t, Request{SQL: "SELECT (SELECT sum(n) FROM debits) + (SELECT sum(n) FROM credits) AS total"}, "0")
			}
		})
	}
	reading.Wait()
	stop()
	writing.Wait()
}

func TestLimits(t *testing.T) {
	f := newFixture(t, "", Limits{StatementBytes: 100, Nesting: 2, Time: 300 * time.Millisecond, Concurrent: 1, QueueWait: time.Millisecond})
	f.refuses(t, Request{SQL: "SELECT 1" + strings.Repeat(" ", 100)}, ErrTooLarge, "limit is 100")
	f.refuses(t, Request{SQL: "SELECT (((1)))"}, ErrInvalid, "more than 2 deep")
	f.refuses(t, Request{SQL: endless}, ErrTimeout, "300ms")

	open, err := f.Query(t.Context(), Request{SQL: "FROM range(1000000000000000)"})
	require.NoError(t, err)
	f.refuses(t, Request{SQL: "SELECT 1"}, ErrBusy, "the limit")
	assert.ErrorIs(t, open.Write(io.Discard, JSON), ErrTimeout)
	open.Close()
	f.answers(t, Request{SQL: "SELECT 1"}, "1")
}

func TestCancelAndCloseInterrupt(t *testing.T) {
	f := newFixture(t, "", Limits{})
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	result, err := f.Query(ctx, Request{SQL: endless})
	if err == nil {
		err = result.Write(io.Discard, JSON)
		result.Close()
	}
	assert.ErrorIs(t, err, context.Canceled)

	time.AfterFunc(50*time.Millisecond, f.Close)
	f.refuses(t, Request{SQL: endless}, ErrUnavailable, "shutting down")
	f.refuses(t, Request{SQL: "SELECT 1"}, ErrUnavailable, "shutting down")
}
