package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/sqlwriter/writertest"
)

type row = conformance.Row

var column = conformance.Column

func newTable(name string, keyColumns int, columns ...change.Column) *change.Table {
	table := conformance.NewTable(name, keyColumns, columns...)
	table.Name.Schema = ""
	return table
}

func put(table *change.Table, rows ...row) change.Delta {
	return change.Delta{Updates: conformance.Encode(table.Columns, rows...)}
}

func TestValuesAsTheServerSeesThem(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		table := newTable("orders", 1, column("id", change.Text), change.Column{Name: "amount", Type: conformance.Elastic(31)},
			column("at", change.TimestampTZ), column("doc", change.JSON), column("scan", change.Bytes))
		e := writertest.Open(t, to.Writer("copy"))
		e.Load(table, conformance.Encode(table.Columns, row{`a\'`, "1.5", "1709208000000001", `{"n": 123456789012345678901234567890}`, "5c27ff"}, row{"b", "2", nil, nil, nil}))
		require.Equal(t, `a\'|2024-02-29 12:00:00.000001|{"n": 123456789012345678901234567890}|1|5C27FF`,
			to.text("SELECT concat_ws('|', id, at, doc, json_valid(doc), hex(scan)) FROM orders WHERE year(at) = 2024"))
		require.Equal(t, "1", to.text("SELECT sum(amount) = 3.5 FROM orders"))

		require.ErrorContains(t, e.Refusal(table, put(table, row{"c", "0." + strings.Repeat("1", 31), nil, nil, nil})), "column amount of the row with id=c")
		require.ErrorContains(t, e.Refusal(table, change.Delta{Inserts: conformance.Encode(table.Columns, row{"b", nil, nil, nil, nil})}), "id=b")
		problem := e.Refusal(table, put(table, row{"c", nil, nil, nil, nil}, row{"d", nil, nil, nil, strings.Repeat("ff", 9<<20)}))
		require.ErrorContains(t, problem, "column scan of the row with id=d")
		require.ErrorContains(t, problem, "SET GLOBAL max_allowed_packet")

		renamed := newTable("orders", 1, table.Columns...)
		renamed.Columns[0].Name = "code"
		require.NoError(t, e.Tx().Alter(t.Context(), connector.Target{Table: table}, renamed, nil))
		e.Apply(renamed, put(renamed, row{"b", nil, nil, nil, nil}))
		e.Commit()
		require.Equal(t, "b", to.text("SELECT code FROM orders WHERE amount IS NULL"))
	})
}

func TestAWideTable(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		columns, values := []change.Column{column("id", change.Int64)}, row{"1"}
		for i := range 190 {
			columns, values = append(columns, column(fmt.Sprint("c", i), change.Text)), append(values, strings.Repeat("é", 500))
		}
		table := newTable("wide", 1, columns...)
		e := writertest.Open(t, to.Writer("copy"))
		e.Load(table)
		e.Apply(table, put(table, values))
		conformance.RequireSameRows(t, []row{values}, conformance.Decode(e.Read(table)))
	})
}

func TestCheckComparesColumns(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		to.exec(`CREATE TABLE odd (id varchar(9) COLLATE utf8mb4_bin PRIMARY KEY, n int, at datetime, ratio float, owner int NOT NULL,
				twice bigint AS (n * 2) STORED, added timestamp NOT NULL DEFAULT current_timestamp);
			CREATE TABLE old (id int) ENGINE = MyISAM; CREATE VIEW shown AS SELECT 1`)
		table := newTable("odd", 1, column("id", change.Text), column("n", change.Int64), column("at", change.Timestamp),
			column("ratio", change.Float64), column("twice", change.Int64))
		report := writertest.Check(t, to.Writer("copy"), table)
		require.Regexp(t, `^blocker.* id .*different keys.*\nwarning.* n is int.*\nblocker.* at .*round.*\nblocker.* ratio .*round.*\n`+
			`blocker.* twice is generated.*\nblocker.* owner needs a value.*$`, report)
		for _, line := range strings.Split(report, "\n")[:4] {
			_, remedy, _ := strings.Cut(line, " | ")
			to.exec("%s", remedy)
		}
		require.NotRegexp(t, `keys|round| n is`, writertest.Check(t, to.Writer("copy"), table))
		require.Contains(t, writertest.Check(t, to.Writer("copy"), newTable("old", 0, column("id", change.Int32))), "ENGINE = InnoDB")
		require.Contains(t, writertest.Check(t, to.Writer("copy"), newTable("shown", 0, table.Columns...)), "is a view")
		require.False(t, to.Exists(change.TableName{Name: "_logwake_format"}))
	})
}

func TestANarrowColumnCutsNothing(t *testing.T) {
	inEachWarehouse(t, func(t *testing.T, to warehouse) {
		to.exec(`CREATE TABLE narrow (id tinyint unsigned PRIMARY KEY, note varchar(3), code char(3), mood enum('sad', 'it''s'),
				latin text CHARACTER SET latin1, price decimal(4, 1), doc json);
			CREATE TABLE child (parent tinyint unsigned, FOREIGN KEY (parent) REFERENCES narrow (id) ON DELETE CASCADE)`)
		table := newTable("narrow", 1, column("id", change.Int64), column("note", change.Text), column("code", change.Text), column("mood", change.Text),
			column("latin", change.Text), change.Column{Name: "price", Type: conformance.Elastic(2)}, column("doc", change.JSON))
		e := writertest.Open(t, to.Writer("copy"))
		e.Take(table)
		bad := row{"-1", "abc ", "a ", "SAD", "secret 🦆", "0.25", "[0.12345678901234567890]"}
		if to.mariaDB { // whose JSON is text
			bad = bad[:len(bad)-1]
		}
		for i, value := range bad {
			values := row{"7", nil, nil, nil, nil, nil, nil}
			values[i] = value
			problem := e.Refusal(table, put(table, values))
			require.ErrorContains(t, problem, "column "+table.Columns[i].Name+" of the row with id=")
			require.NotContains(t, problem.Error(), "secret")
		}
		good := row{"255", "éé ", "a", "it's", "é", "999.90", "[1.5]"}
		e.Apply(table, put(table, good))
		conformance.RequireSameRows(t, []row{good}, conformance.Decode(e.Read(table)))

		keyless := newTable("child", 0, column("parent", change.Int16))
		e.Take(keyless)
		e.Apply(keyless, change.Delta{Inserts: conformance.Encode(keyless.Columns, row{"1"}, row{"1"}, row{"255"})})
		e.Apply(keyless, change.Delta{Deletes: conformance.Encode(keyless.Columns, row{"1"})})
		e.Apply(table, change.Delta{Truncate: true})
		conformance.RequireSameRows(t, []row{{"1"}, {"255"}}, conformance.Decode(e.Read(keyless)))
	})
}
