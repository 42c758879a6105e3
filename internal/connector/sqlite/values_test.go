package sqlite

import (
	"os"
	"path/filepath"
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

func decimal(name string, precision, scale int32) change.Column {
	return change.Column{Name: name, Type: change.Type{Kind: change.Decimal, Precision: precision, Scale: scale}}
}

func TestValuesAsSQLiteSeesThem(t *testing.T) {
	to := newFile(t)
	table := newTable("orders", 1, column("id", change.Int64), decimal("wide", 30, 5), decimal("amount", 9, 2), column("ratio", change.Float64),
		column("at", change.TimestampTZ), column("paid", change.Bool), change.Column{Name: "tags", Type: change.ListOf(change.Type{Kind: change.Text})})
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(table, conformance.Encode(table.Columns,
		row{"1", "1234567890123456789012345.00001", "1.50", "nan", "1709208000000001", "true", row{"a"}},
		row{"2", nil, "100.00", "0.5", nil, "false", nil}))
	require.Equal(t, "1234567890123456789012345.00001|NaN|2024-02-29 12:00:00|1|a",
		to.text("SELECT concat_ws('|', wide, ratio, datetime(at), paid, tags ->> 0) FROM orders WHERE id = 1"))
	require.Equal(t, "101.5", to.text("SELECT sum(amount) FROM orders"))
	require.Equal(t, "wal", to.text("PRAGMA journal_mode"))
	require.ErrorContains(t, e.Refusal(table, change.Delta{Inserts: conformance.Encode(table.Columns, make(row, 7))}), "a key cannot be NULL")
	require.ErrorContains(t, e.Refusal(table, change.Delta{Inserts: conformance.Encode(table.Columns, append(row{"2"}, make(row, 6)...))}), "id=2")
}

func TestAUsersTable(t *testing.T) {
	to := newFile(t)
	to.exec(`CREATE TABLE lossy (id text COLLATE NOCASE PRIMARY KEY, wide numeric, note string);
		CREATE TABLE fine (id text, n int, price decimal(9, 2), at datetime, paid boolean, ratio real, PRIMARY KEY (id, n)) WITHOUT ROWID;
		CREATE TABLE child (id text, n int, FOREIGN KEY (id, n) REFERENCES fine ON DELETE CASCADE);
		CREATE TRIGGER guard BEFORE INSERT ON fine WHEN NEW.n < 0 BEGIN SELECT raise(ABORT, 'no debts'); END`)
	report := writertest.Check(t, to.Writer("copy"), newTable("lossy", 1, column("id", change.Text), decimal("wide", 25, 0), column("note", change.Text)))
	require.Regexp(t, `blocker.* id .*different keys.*\nblocker.* wide .*would round.*\nblocker.* note .*cannot take`, report)

	table := newTable("fine", 2, column("id", change.Text), column("n", change.Int32), decimal("price", 9, 2),
		column("at", change.Timestamp), column("paid", change.Bool), column("ratio", change.Float64))
	require.Regexp(t, `^warning: the triggers.*$`, writertest.Check(t, to.Writer("copy"), table))
	e := writertest.Open(t, to.Writer("copy"))
	e.Take(table)
	rows := []row{{"a", "1", "1234567.89", "1", "true", "nan"}, {"A", "1", "5.00", nil, "false", "2.0"}, {"b", "1", nil, nil, nil, nil}}
	e.Apply(table, change.Delta{Inserts: conformance.Encode(table.Columns, rows...)})
	e.Apply(table, change.Delta{Deletes: conformance.Encode(table.Pick(table.Key), rows[2])})
	conformance.RequireSameRows(t, rows[:2], conformance.Decode(e.Read(table)))
	problem := e.Refusal(table, change.Delta{Inserts: conformance.Encode(table.Columns, rows[2], row{"c", "-1", nil, nil, nil, nil})})
	require.ErrorContains(t, problem, "id=c, n=-1: no debts")
}

func TestANewColumnThatIsThereAlreadyIsFilled(t *testing.T) {
	to, table := newFile(t), newTable("notes", 1, column("id", change.Int64), column("a", change.Text), column("b", change.Text))
	to.exec("CREATE TABLE notes (id integer PRIMARY KEY, a text, b text); INSERT INTO notes VALUES (1, 'stale', 'stale')")
	e := writertest.Open(t, to.Writer("copy"))
	e.Take(table)
	fill := conformance.Encode(table.Columns[1:], row{nil, "filled"})
	require.NoError(t, e.Tx().Alter(t.Context(), connector.Target{Table: table.Only(table.Key)}, table, fill))
	require.Equal(t, []row{{"1", nil, "filled"}}, conformance.Decode(e.Read(table)))
}

func TestAUsersColumnsAreRenamedOnlyWhereThatIsSure(t *testing.T) {
	to, table := newFile(t), newTable("notes", 1, column("id", change.Int64), column("a", change.Text))
	to.exec("CREATE TABLE notes (id integer PRIMARY KEY, a text); INSERT INTO notes VALUES (1, 'was a')")
	e := writertest.Open(t, to.Writer("copy"))
	e.Take(table)
	later := newTable("notes", 1, table.Columns[0], column("b", change.Text), table.Columns[1])
	require.NoError(t, e.Tx().Alter(t.Context(), connector.Target{Table: table}, later, nil))
	require.Equal(t, []row{{"1", "was a", nil}}, conformance.Decode(e.Read(later)))

	swapped := newTable("notes", 1, later.Columns[0], later.Columns[2], later.Columns[1])
	require.ErrorIs(t, e.Tx().Alter(t.Context(), connector.Target{Table: later}, swapped, nil), connector.ErrReshaped)
}

func TestAViewOutlastsAReplacedTable(t *testing.T) {
	to, table := newFile(t), newTable("notes", 1, column("id", change.Int64))
	e := writertest.Open(t, to.Writer("copy"))
	e.Load(table)
	to.exec("CREATE VIEW counted AS SELECT count(*) FROM notes")
	e.Load(table, conformance.Encode(table.Columns, row{"1"}))
	require.Equal(t, "1", to.text("SELECT * FROM counted"))

	renamed := newTable("NOTES", 1, table.Columns...)
	e.Take(renamed)
	require.NoError(t, e.Tx().Alter(t.Context(), connector.Target{Table: table}, renamed, nil))
	e.Commit()
	require.Equal(t, "1", to.text("SELECT * FROM counted"))

	to.exec("DROP TABLE notes; CREATE TABLE notes (id integer PRIMARY KEY)")
	require.True(t, e.Take(table)[table.Name].Foreign)
}

func TestLookingMakesNoFile(t *testing.T) {
	to, table := newFile(t), newTable("notes", 1, column("id", change.Int64))
	_, err := to.Writer("copy").State(t.Context())
	require.NoError(t, err)
	require.Empty(t, writertest.Check(t, to.Writer("copy"), table))
	require.NoError(t, to.Writer("copy").Release(t.Context()))
	entries, err := os.ReadDir(filepath.Dir(to.path))
	require.NoError(t, err)
	require.Empty(t, entries)

	require.NoError(t, os.WriteFile(to.path, []byte("These are somebody's notes, and no database."), 0o600))
	_, err = to.Writer("copy").Open(t.Context())
	require.ErrorAs(t, err, new(*connector.Problem))
	to.path = filepath.Join(t.TempDir(), "missing", "copy.db")
	require.Contains(t, writertest.Check(t, to.Writer("copy"), table), "mkdir -p")
}

func TestPipelinesStartAtOnce(t *testing.T) {
	writertest.OpenAtOnce(t, newFile(t).Writer)
}
