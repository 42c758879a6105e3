package postgres

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter/writertest"
	"logwake/internal/testbed"
)

// scanned returns a source's table as it is carried, and its rows.
func scanned(t *testing.T, from warehouse, name string, carry bool) (*change.Table, arrow.RecordBatch) {
	source := from.Source()
	defer source.Close()
	listings, err := source.Tables(t.Context())
	require.NoError(t, err)
	table := *listings[slices.IndexFunc(listings, func(l *connector.Listing) bool { return l.Table.Name.Name == name })].Table
	table.Columns = slices.Clone(table.Columns)
	for i := 0; carry && i < len(table.Columns); i++ {
		table.Columns[i] = pgvalue.Carry(table.Columns[i])
	}
	scan, err := source.Scan(t.Context(), &table, connector.Chunk{}, 1<<30)
	require.NoError(t, err)
	defer scan.Close()
	rows, err := scan.Next()
	if !errors.Is(err, io.EOF) {
		require.NoError(t, err)
	}
	return &table, rows
}

func requireSameTable(t *testing.T, from, to warehouse, name string) {
	t.Helper()
	for _, query := range []string{
		"SELECT string_agg(t::text, E'\\n' ORDER BY t::text) FROM " + name + " t",
		"SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute WHERE NOT attisdropped AND attrelid = '" + name + "'::regclass",
	} {
		require.Equal(t, from.text(query), to.text(query))
	}
}

const userTypes = `
	CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE SCHEMA "odd types";
	CREATE TYPE "odd types".mood AS ENUM ('sad', 'it''s "ok"');
	CREATE DOMAIN feeling AS "odd types".mood;
	CREATE DOMAIN code AS varchar(5) NOT NULL;
	CREATE TYPE place AS (name code, "the mood" feeling, at numeric(5, 2)[]);
	CREATE TYPE span AS RANGE (subtype = float8);`

const everyType = userTypes + `
	CREATE TABLE things (
		id citext, f feeling, n numeric, d numeric(12, 2), hundreds numeric(50, 1), v varchar(7), c char(4), b bit(3), vb varbit(9), ts timestamp(2),
		tz timestamptz, ttz timetz, i interval, ym interval year to month, m money, a int[], words text[], moods "odd types".mood[], p place, ps place[],
		r span, mr span_multirange, tr tstzrange, h hstore, j json, jb jsonb, x xml, ip inet, o oid, g box[], by bytea, fl real, da date, ch "char", k code,
		PRIMARY KEY (id, f));
	INSERT INTO things VALUES ('a', 'sad', 1.500, 1.5, 0.1, 'ab  ', 'ab', '101', '1', '0044-03-15 12:00:00.12 BC', 'infinity', '24:00+15:59',
		'-1 mon +2 days -00:00:00.000001', '1-2', '-92233720368547758.08', '{1,NULL}', ARRAY['', 'NULL', E'a\\ "b"\t{,}'], '{sad}',
		ROW('x', 'sad', '{1.5}'), ARRAY[ROW('y', NULL, NULL)::place], '[1.5,)', '{[1,2),[3,4]}', 'empty', 'a=>NULL', '{"a": 1,  "a": 1.10}', '[1.10]',
		'a<b/>', '::1/64', 4294967295, '{(1,1),(0,0);(2,2),(1,1)}', '\x00ff', '-0', '-infinity', 'x', 'abcde');
	INSERT INTO things (id, f, k) VALUES ('b', 'it''s "ok"', '');`

const beyondNaturalTypes = `
	INSERT INTO things (id, f, k, n, d, i, a, words) VALUES
		('c', 'sad', '', 'NaN', 'NaN', '2000000000 hours', '[-1:0][5:5]={{1},{2}}', '{}'),
		('d', 'sad', '', '-Infinity', -0.05, '0', '{}', '{{a},{b}}'),
		('e', 'sad', '', 1e200 + 1e-50, 0, '1 year 1 day -100:00:01.5', '{-5}', '{é}');`

func TestEveryTypeIsKept(t *testing.T) {
	for name, carry := range map[string]bool{"carried": true, "natural": false} {
		t.Run(name, func(t *testing.T) {
			from, to := newWarehouse(t, testbed.Oldest), newWarehouse(t, testbed.Newest)
			if from.exec("%s", everyType); carry {
				from.exec("%s", beyondNaturalTypes)
			} else {
				from.exec("UPDATE things SET n = 1.5")
			}
			table, rows := scanned(t, from, "things", carry)
			require.Contains(t, writertest.Check(t, to.Writer("copy"), table), `CREATE EXTENSION "citext" SCHEMA "public";`)
			to.exec("CREATE EXTENSION citext; CREATE EXTENSION hstore")

			e := writertest.Open(t, to.Writer("copy"))
			e.Load(table, rows)
			requireSameTable(t, from, to, "things")
			conformance.RequireSameRows(t, conformance.Decode(rows), conformance.Decode(e.Read(table)))

			to.exec("UPDATE things SET id = upper(id), n = 0, a = NULL, p = NULL; DELETE FROM things WHERE id = 'b'")
			e.Apply(table, change.Delta{Updates: rows})
			e.Commit()
			requireSameTable(t, from, to, "things")

			keyless := *table
			keyless.Name.Name, keyless.Key = "keyless", nil
			e.Load(&keyless, rows, rows)
			e.Apply(&keyless, change.Delta{Deletes: rows})
			conformance.RequireSameRows(t, conformance.Decode(rows), conformance.Decode(e.Read(&keyless)))

			// The same table, made by the user, has nothing wrong with it.
			from.exec("TRUNCATE things")
			require.Empty(t, writertest.Check(t, from.Writer("copy"), table))
		})
	}
}

func TestCommonTypesStayBinaryAtTheSource(t *testing.T) {
	from, to := newWarehouse(t, testbed.Newest), newWarehouse(t, testbed.Newest)
	from.exec(`CREATE TABLE common (id int PRIMARY KEY, n numeric, d numeric(12, 2), i interval, a bigint[], words varchar(9)[], u uuid[], ns numeric[]);
		INSERT INTO common SELECT g, round(((random() - 0.5) * 10 ^ (g %% 30 - 12))::numeric, g %% 13), g / 7.0,
			make_interval(0, g %% 27 - 13, 0, g %% 5 - 2, 0, 0, (g %% 3 - 1) * g * 1000.25), ARRAY[g, -g, NULL], ARRAY[chr(g), 'null'], ARRAY[gen_random_uuid()], ARRAY[g / 3.0]
		FROM generate_series(1, 500) g`)
	from.exec(`INSERT INTO common (id, i) SELECT -length(i), i::interval FROM unnest('{infinity,-infinity}'::text[]) i
		WHERE current_setting('server_version_num')::int >= 170000`)
	table, rows := scanned(t, from, "common", true)
	require.True(t, newRowDecoder(table, nativeOf(table), pgvalue.Database{}).binary())
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(table, rows)
	requireSameTable(t, from, to, "common")
	conformance.RequireSameRows(t, conformance.Decode(rows), conformance.Decode(e.Read(table))) // which the server printed
}

func TestTypesFollowTheSource(t *testing.T) {
	from, to := newWarehouse(t, testbed.Oldest), newWarehouse(t, testbed.Oldest)
	from.exec(`CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int);
		CREATE TABLE notes (id int PRIMARY KEY, m mood, v varchar(2), d numeric(4, 2), p pair); INSERT INTO notes VALUES (1, 'ok', 'a', 1.5, '(1)')`)
	before, rows := scanned(t, from, "notes", true)
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(before, rows)

	from.exec("ALTER TYPE mood ADD VALUE 'sad' BEFORE 'ok'; ALTER TYPE mood ADD VALUE 'glad'; ALTER TYPE pair ADD ATTRIBUTE b text")
	from.exec("ALTER TABLE notes ALTER v TYPE varchar(9), ALTER d TYPE numeric(9, 2); INSERT INTO notes VALUES (2, 'sad', 'longer', 12345, '(1,b)')")
	after, more := scanned(t, from, "notes", true)
	e.Apply(before, change.Delta{Updates: rows})
	require.NoError(t, e.Tx().Alter(t.Context(), connector.Target{Table: before}, after, nil))
	e.Apply(after, change.Delta{Updates: more})
	e.Commit()
	requireSameTable(t, from, to, "notes")
	require.Equal(t, "{sad,ok,glad}", to.text("SELECT enum_range(NULL::mood)::text"))

	before.Columns[4] = after.Columns[4]
	require.ErrorContains(t, e.Tx().Alter(t.Context(), connector.Target{Table: after}, before, nil), "might lose")
}

func TestWiderColumnsReadBackAsTheSourceHasThem(t *testing.T) {
	from, to := newWarehouse(t, testbed.Newest), newWarehouse(t, testbed.Newest)
	from.exec(`CREATE TABLE prices (id int PRIMARY KEY, d numeric(6, 2), f real, n smallint, a int[], v varchar(3));
		INSERT INTO prices VALUES (1, 1.5, 0.1, 7, '{1}', 'a ')`)
	to.exec("CREATE TABLE prices (id bigint PRIMARY KEY, d numeric(14, 4), f float8, n numeric(9, 2), a bigint[], v text)")
	for _, carry := range []bool{true, false} {
		table, rows := scanned(t, from, "prices", carry)
		require.Empty(t, writertest.Check(t, to.Writer("copy"), table))
		e := writertest.Open(t, to.Writer("copy"))
		e.Take(table)
		e.Apply(table, change.Delta{Inserts: rows})
		conformance.RequireSameRows(t, conformance.Decode(rows), conformance.Decode(e.Read(table)))
	}
}

func TestValuesThatOnlyTheServerRefuses(t *testing.T) {
	to := newWarehouse(t, testbed.Newest)
	table := conformance.NewTable("docs", 1, column("id", change.Int64), column("note", change.Text), column("doc", change.JSON))
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(table)
	rows := conformance.Encode(table.Columns, row{"1", "a", "1"}, row{"2", "secret", `"secret\u0000"`}, row{"3", "c", "3"})
	for _, delta := range []change.Delta{{Inserts: rows}, {Updates: rows}} {
		problem := e.Refusal(table, delta)
		require.ErrorContains(t, problem, "the column doc of the row with id=2")
		require.NotContains(t, problem.Error(), "secret")
	}
}
