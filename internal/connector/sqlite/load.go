package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/mattn/go-sqlite3"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector/sqlwriter"
)

const (
	cellsPerStatement  = 256
	statementsPerPiece = 64
)

// piece is the arguments of some statements, and the text that they point into.
type piece struct {
	args []driver.NamedValue
	text []byte
}

// Load inserts many rows a statement, and converts the next rows while SQLite stores the last.
func (s *session) Load(ctx context.Context, table *sqlwriter.Table, rows sqlwriter.Rows) error {
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	converters := make([]converter, len(rows.Columns))
	for i, column := range rows.Columns {
		converters[i] = newConverter(column)
	}
	width, left := len(rows.Columns), rows.Indexes
	rowsPerStatement := max(cellsPerStatement/width, 1)
	inserter := inserter{conn: s.conn, start: insert(table, syntax().List("", rows.Bindings())), width: width}
	defer inserter.close()
	return sqlwriter.Overlap(func(p *piece) (bool, error) {
		p.args, p.text = p.args[:0], p.text[:0]
		count := min(len(left), rowsPerStatement*statementsPerPiece)
		for n, row := range left[:count] {
			for i, convert := range converters {
				arg := driver.NamedValue{Ordinal: n%rowsPerStatement*width + i + 1}
				if rows.Columns[i].Values.IsValid(int(row)) {
					arg.Value = convert(p, int(row))
				}
				p.args = append(p.args, arg)
			}
		}
		left = left[count:]
		return len(left) > 0, ctx.Err()
	}, func(p *piece) error {
		for args := range slices.Chunk(p.args, rowsPerStatement*width) {
			if err := inserter.run(args); err != nil {
				return s.classify(err)
			}
		}
		return nil
	})
}

// inserter keeps its statement for as long as the number of rows is the same.
type inserter struct {
	conn         *sqlite3.SQLiteConn
	start        string
	width, cells int
	statement    *sqlite3.SQLiteStmt
}

func (i *inserter) run(args []driver.NamedValue) error {
	if len(args) != i.cells {
		i.close()
		row := ",(?" + strings.Repeat(",?", i.width-1) + ")"
		statement, err := i.conn.Prepare(i.start + " VALUES " + strings.Repeat(row, len(args)/i.width)[1:])
		if err != nil {
			return err
		}
		i.statement, i.cells = statement.(*sqlite3.SQLiteStmt), len(args)
	}
	// The driver binds a query's arguments in one call to C, and those of Exec in one call each.
	result, err := i.statement.QueryContext(context.Background(), args)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := result.Next(nil); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (i *inserter) close() {
	if i.statement != nil {
		_ = i.statement.Close()
	}
	i.statement, i.cells = nil, 0
}

// converter returns the argument for a cell that is not NULL.
type converter func(p *piece, row int) driver.Value

func newConverter(column sqlwriter.Cells) converter {
	switch values := column.Values.(type) {
	case *array.String:
		return func(_ *piece, row int) driver.Value { return values.Value(row) }
	case *array.Binary:
		return func(_ *piece, row int) driver.Value {
			if values.ValueLen(row) == 0 {
				return []byte{} // a nil slice is NULL
			}
			return values.Value(row)
		}
	case *array.Boolean:
		return func(_ *piece, row int) driver.Value { return values.Value(row) }
	}
	switch kind := column.Type.Kind; {
	case sqlwriter.IsInteger(kind):
		integer := sqlwriter.Integers(column.Values)
		return func(_ *piece, row int) driver.Value { return integer(row) }
	case kind == change.Float32 || kind == change.Float64:
		float := sqlwriter.Floats(column.Values)
		return func(_ *piece, row int) driver.Value {
			if math.IsNaN(float(row)) {
				return "NaN" // SQLite would store NULL
			}
			return float(row)
		}
	}
	printer := celltext.NewPrinter(storedAs(column.Type), column.Values)
	return func(p *piece, row int) driver.Value {
		start := len(p.text)
		p.text = printer(p.text, row)
		return unsafe.String(&p.text[start], len(p.text)-start)
	}
}
