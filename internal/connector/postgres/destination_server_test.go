package postgres

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/sqlwriter/writertest"
	"logwake/internal/testbed"
)

var notes = conformance.NewTable("notes", 1, column("id", change.Int64), column("note", change.Text))

func TestAPublishedTableIsOrdinary(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	to.exec("CREATE SCHEMA shop; ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO PUBLIC")
	e := writertest.Open(t, to.Writer("copy"))
	for range 2 {
		stage := connector.Target{Table: notes, Staged: true}
		require.NoError(t, e.Tx().Create(t.Context(), stage))
		_, err := e.Tx().Apply(t.Context(), stage, put(notes, row{"1", "a"}))
		require.NoError(t, err)
		require.NoError(t, e.Tx().Publish(t.Context(), notes))
		e.Commit()
		require.Regexp(t, "^(notes_id_not_null )?notes_pkey$",
			to.text("SELECT string_agg(conname, ' ' ORDER BY conname) FROM pg_constraint WHERE conrelid = 'shop.notes'::regclass"))
		require.Equal(t, "true", to.text("SELECT has_table_privilege('public', 'shop.notes', 'SELECT')::text"))
	}
	source := to.Source()
	defer source.Close()
	want, err := source.Identity(t.Context())
	require.NoError(t, err)
	got, err := e.Identity(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestTheUserChangesATableUnderUs(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(notes)
	e.Apply(notes, put(notes, row{"1", "a"}, row{"2", "b"}))
	e.Commit()

	to.exec("ALTER TABLE shop.notes ADD UNIQUE (note)")
	e.Apply(notes, put(notes, row{"1", "b"}, row{"2", "a"}))
	e.Commit()
	to.exec("ALTER TABLE shop.notes ALTER id TYPE float8")
	require.ErrorContains(t, e.Refusal(notes, change.Delta{Inserts: conformance.Encode(notes.Columns, row{"3", nil})}), "id is double precision")
	to.exec("ALTER TABLE shop.notes DROP note")
	require.ErrorContains(t, e.Refusal(notes, put(notes, row{"3", nil})), "no column note")
	to.exec("DROP TABLE shop.notes")
	require.ErrorContains(t, e.Refusal(notes, put(notes, row{"3", nil})), "does not exist")

	to.exec("CREATE TABLE shop.notes (id bigint PRIMARY KEY, note text)")
	require.True(t, e.Take(notes)[notes.Name].Foreign)
	require.ErrorContains(t, e.Tx().Create(t.Context(), connector.Target{Table: notes}), "will not replace")
}

func TestSetUpProblems(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	as := func(url string) connector.Writer {
		return warehouse{application: application{t: t, url: url}}.Writer("copy")
	}
	for _, url := range []string{strings.Replace(to.url, testbed.Password, "wrong", 1), to.url + "_missing"} {
		_, err := as(url).Open(t.Context())
		require.ErrorAs(t, err, new(*connector.Problem))
	}
	stranger := as(to.server.URL(newWarehouse(t, testbed.Newest).name, to.name))
	require.Contains(t, writertest.Check(t, stranger, notes), "GRANT CREATE ON DATABASE")
	_, err := stranger.Open(t.Context())
	require.ErrorContains(t, err, "GRANT CREATE ON DATABASE")
	require.Contains(t, writertest.Check(t, as(to.url+"?default_transaction_read_only=on"), notes), "read-only")

	writertest.Open(t, to.Writer("copy")).Load(notes)
	require.Contains(t, writertest.Check(t, stranger, notes), "GRANT ALL ON ALL TABLES IN SCHEMA _logwake")

	to.exec("UPDATE _logwake.format SET version = 2")
	var problem *connector.Problem
	_, err = to.Writer("copy").Open(t.Context())
	require.ErrorAs(t, err, &problem)
	require.Equal(t, connector.Stop, problem.Severity)
}

func TestPipelinesStartAtOnce(t *testing.T) {
	writertest.OpenAtOnce(t, newWarehouse(t, testbed.Newest).Writer)
}

func TestAnEarlierWriterIsToldThatItIsTaken(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	earlier := writertest.Open(t, to.Writer("copy"))
	writertest.Open(t, to.Writer("copy"))
	require.ErrorIs(t, earlier.Tx().Commit(t.Context(), connector.State{}), connector.ErrTaken)
}

func TestSilence(t *testing.T) {
	t.Parallel()
	to := newWarehouse(t, testbed.Newest)
	proxy, err := testbed.StartProxy(to.server.Port)
	require.NoError(t, err)
	defer proxy.Close()
	standby := to.Writer("copy")
	to.url = strings.Replace(to.url, fmt.Sprint(":", to.server.Port), fmt.Sprint(":", proxy.Port), 1) + "?connect_timeout=1"
	to.exec(`CREATE SCHEMA shop; CREATE TABLE shop.notes (id bigint PRIMARY KEY, note text CHECK (note <> 'slow' OR pg_sleep(5) IS NOT NULL))`)
	writertest.OutlastSilence(t, to.Writer("copy"), standby, proxy.Deafen, notes, put(notes, row{"1", "slow"}), put(notes, row{"1", "quick"}))
}

func TestStatisticsOfAnEmptyTableDoNotMislead(t *testing.T) {
	for _, constraint := range []string{"", ", ADD UNIQUE (note)"} {
		to := newWarehouse(t, testbed.Newest)
		e := writertest.Open(t, to.Writer("copy"))
		e.Load(notes)
		to.exec(`ALTER TABLE shop.notes SET (autovacuum_enabled = off)%s;
			INSERT INTO shop.notes VALUES (0); DELETE FROM shop.notes; ANALYZE shop.notes;
			INSERT INTO shop.notes SELECT generate_series(1, 50000)`, constraint)
		var rows []row
		for i := range 50_000 {
			rows = append(rows, row{fmt.Sprint(2 * i), nil})
		}
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		_, err := e.Tx().Apply(ctx, connector.Target{Table: notes}, put(notes, rows...))
		require.NoError(t, err)
		require.NoError(t, e.Tx().Commit(ctx, connector.State{}))
	}
}
