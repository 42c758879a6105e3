package duck

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testNesting = 200

// guardedReplica returns a sandbox beside a replica file that holds a table, a sequence and two macros.
func guardedReplica(t *testing.T) (sandbox *Sandbox, file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "replica.duckdb")
	db, err := Open(Options{Files: []string{file}})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	_, err = db.Attach(file, false)
	require.NoError(t, err)
	require.NoError(t, db.exec(`USE "replica.duckdb";
		CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE seq;
		CREATE MACRO peek() AS (SELECT a FROM t); CREATE MACRO json_tree(x) AS TABLE FROM t`))
	sandbox, err = db.Sandbox()
	require.NoError(t, err)
	t.Cleanup(sandbox.Close)
	require.NoError(t, sandbox.SetSearchPath([]string{Ident("replica.duckdb", "main")}))
	return sandbox, file
}

func TestGuardRefusesAllButReading(t *testing.T) {
	sandbox, file := guardedReplica(t)
	wal, err := os.ReadFile(file + ".wal")
	require.NoError(t, err)
	for _, sql := range []string{
		"INSERT INTO t VALUES (2)", "DELETE FROM t", "DROP TABLE t", "CREATE TEMP TABLE u (a INT)",
		"COPY t TO 'FILE.wal'", "ATTACH ':memory:' AS other", `DETACH "replica.duckdb"`, "USE memory",
		"SET search_path = ''", "SET VARIABLE x = 1", "BEGIN", "COMMIT", "CHECKPOINT", "LOAD json",
		"CALL checkpoint()", "PRAGMA enable_profiling", "PREPARE p AS SELECT 1",
		"EXPLAIN ANALYZE DELETE FROM t", "EXPLAIN (ANALYZE) FROM checkpoint()", "EXPLAIN EXPLAIN ANALYZE DELETE FROM t",
		"WITH c AS (COPY t TO 'FILE.wal') SELECT 1",
		"WITH c AS (DELETE FROM t RETURNING *) FROM c",
		"SELECT (WITH c AS (INSERT INTO t VALUES (2) RETURNING a) FROM c)",
		"FROM read_blob('FILE')", "FROM system.main.READ_TEXT('FILE')", "DESCRIBE FROM read_csv('FILE')",
		"SELECT 1 ORDER BY (FROM glob('*'))", "FROM range((SELECT size FROM read_blob('FILE')))",
		"FROM query('FROM t')", "FROM query_table('t')", "FROM histogram(t, a)", "FROM duckdb_table_sample('t')",
		"FROM json_execute_serialized_sql('{}')", "SELECT json_serialize_plan('FROM t')",
		"FROM enable_logging()", "FROM duckdb_secrets()", "SELECT write_log('x')",
		"SELECT NextVal('seq')", "SELECT ('seq').nextval()", "SELECT setseed(0.1)", "SELECT pg_sleep(1)",
		"SELECT [setval('seq', x) FOR x IN [1]]",
		"SELECT peek()", "FROM json_tree('1')",
		"PIVOT t ON a USING count(*)",
	} {
		_, err := sandbox.Parse(strings.ReplaceAll(sql, "FILE", file), testNesting)
		assert.ErrorIs(t, err, ErrRefused, sql)
	}
	for _, sql := range []string{
		"", " ; ", "-- nothing", "SELEC 1", "EXPLAIN", "SELECT 'open", "SELECT 1 /* open",
		"SELECT 1; SELECT 2", "DELETE FROM t; SELECT 1", "SELECT 1\x00; DELETE FROM t", "SELECT '\xff'",
		"SELECT 1) SELECT 1; DELETE FROM t; FROM (SELECT 1",
	} {
		_, err := sandbox.Parse(sql, testNesting)
		assert.ErrorIs(t, err, ErrMalformed, sql)
	}
	after, err := os.ReadFile(file + ".wal")
	require.NoError(t, err)
	assert.Equal(t, wal, after)
}

func TestGuardRefusesDeepNesting(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	const n = 20_000
	for name, sql := range map[string]string{
		"brackets": "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
		"not":      "SELECT " + strings.Repeat("NOT ", n) + "true",
		"minus":    "SELECT " + strings.Repeat("- ", n) + "a",
		"case":     "SELECT " + strings.Repeat("CASE WHEN a THEN ", n) + "1" + strings.Repeat(" END", n),
		"sum":      "SELECT 1" + strings.Repeat("+a", n),
		"cast":     "SELECT 1" + strings.Repeat("::INT", n),
		"type":     "SELECT NULL::INT" + strings.Repeat("[]", n),
		"join":     "FROM t" + strings.Repeat(", t", n),
		"explain":  strings.Repeat("EXPLAIN ", n) + "SELECT 1",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := sandbox.Parse(sql, testNesting)
			assert.Error(t, err)
		})
	}
}

func TestGuardPassesAnalyticSQL(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	for _, sql := range []string{
		"FROM t", "TABLE t", "VALUES (1), (2)", "(SELECT 1) UNION ALL (SELECT 2);",
		"/* é; */ SELECT 'é;' -- one;\n ; -- done", "SELECT 1 -- no newline", "SELECT $$;$$;;", "SELECT 'explain'",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r",
		"SELECT a, rank() OVER (ORDER BY a) AS r FROM t QUALIFY r = 1", "SELECT a, count(*) FROM t GROUP BY ROLLUP (a)",
		"PIVOT t ON a IN (1, 2) USING count(*)", "UNPIVOT t ON a",
		"SELECT unnest([1, 2]), random(), uuid(), now()", "FROM unnest([1]), range(2), json_each('[1]')",
		"FROM information_schema.columns", "DESCRIBE t", "DESCRIBE SELECT 1", "SHOW TABLES", "SHOW ALL TABLES", "SUMMARIZE t",
		"EXPLAIN FROM t;", "/* é */ explain analyze FROM t", "EXPLAIN (ANALYZE, FORMAT json) FROM t", "EXPLAIN (SELECT 1)",
		"SELECT " + strings.Repeat("(", testNesting) + "1" + strings.Repeat(")", testNesting),
		"SELECT '" + strings.Repeat("(", 2*testNesting) + "'",
		"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", 500),
		"FROM t WHERE a = 1" + strings.Repeat(" OR a = 2", 2000),
	} {
		statement, err := sandbox.Parse(sql, testNesting)
		if !assert.NoError(t, err, sql) {
			continue
		}
		rows, err := sandbox.Query(statement, nil)
		if !assert.NoError(t, err, sql) {
			continue
		}
		_, count, err := rows.Next()
		assert.NoError(t, err, sql)
		assert.Positive(t, count, sql)
		rows.Close()
	}
}

func TestGuardReportsEveryTable(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	for sql, want := range map[string]string{
		"FROM a JOIN s.b ON x IN (FROM c.s.d) LIMIT (FROM e)": "a c.s.d e s.b",
		"FROM 'data.csv'":                                  "data.csv",
		"SHOW a":                                           "a",
		"EXPLAIN SUMMARIZE a":                              "a",
		"WITH A AS (FROM b) FROM a, s.a":                   "b s.a",
		"WITH a AS (FROM a) FROM a":                        "a",
		"WITH a AS (FROM b), b AS (FROM a) FROM b":         "b",
		"FROM (WITH a AS (SELECT 1) FROM a), a":            "a",
		"WITH É AS (SELECT 1) FROM é":                      "é",
		`WITH "s.a" AS (SELECT 1) FROM s.a`:                "s.a",
		"WITH RECURSIVE a AS (FROM a UNION FROM a) FROM a": "a",
		"WITH RECURSIVE a AS (FROM b UNION FROM a) FROM a": "b",
		"(WITH a AS (SELECT 1) FROM a) UNION FROM a":       "a",
		"WITH RECURSIVE a(k) USING KEY (k) AS (SELECT 1 UNION FROM recurring.a) FROM a": "",
	} {
		statement, err := sandbox.Parse(sql, testNesting)
		require.NoError(t, err, sql)
		var names []string
		for _, name := range statement.Tables {
			names = append(names, strings.Join(name, "."))
		}
		assert.Equal(t, want, strings.Join(names, " "), sql)
	}
}

// Wherever the guard takes a name for a CTE, DuckDB must too, or it would read a table unseen.
func TestGuardAgreesWithDuckDBOnScope(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	require.NoError(t, sandbox.db.exec(`CREATE VIEW "replica.duckdb".v AS SELECT error('read the table')::INT AS a`))
	for _, use := range []string{
		"FROM (SUMMARIZE v)", "FROM range((SELECT a FROM v))", "SELECT 1 LIMIT (FROM v)", "VALUES ((FROM v))",
		"SELECT 1 UNION SELECT 2 ORDER BY (FROM v)", "FROM (PIVOT v ON a IN (1) USING count(*))",
		"FROM t, LATERAL (FROM v)", "SELECT * REPLACE ((FROM v) AS a) FROM t", "FROM unnest([(FROM v)])",
	} {
		statement, err := sandbox.Parse("WITH v AS (SELECT 1 AS a) "+use, testNesting)
		require.NoError(t, err, use)
		rows, err := sandbox.Query(statement, nil)
		if err == nil {
			_, _, err = rows.Next()
			rows.Close()
		}
		if err != nil {
			assert.NotContains(t, err.Error(), "read the table", use)
		}
	}
}

// A new DuckDB may bring functions with effects. Each must be judged, and then refused or listed here.
func TestGuardKnowsEveryVolatileFunction(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	harmless := strings.Fields(`current_connection_id current_query current_query_id current_transaction_id
		error gen_random_uuid random stats uuid uuidv4 uuidv7 vector_type`)
	rows, err := sandbox.conn.Strings(`SELECT function_name FROM duckdb_functions() WHERE internal AND (
		has_side_effects OR function_type = 'macro' AND regexp_matches(macro_definition, $1))`,
		`\b(query|query_table|`+strings.Join(refusedFunctions, "|")+`)\(`)
	require.NoError(t, err)
	for _, row := range rows {
		assert.Contains(t, append(harmless, refusedFunctions...), row[0])
	}
}

func TestSandboxCannotWriteEvenPastTheGuard(t *testing.T) {
	sandbox, _ := guardedReplica(t)
	_, err := sandbox.Query(&Statement{explain: "EXPLAIN ANALYZE ", query: "DELETE FROM t"}, nil)
	assert.ErrorContains(t, err, "read-only")
}
