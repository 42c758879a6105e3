package sqlwriter

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// cellsPerPiece is about how many cells are converted ahead of the database.
const cellsPerPiece = 16 << 10

// Converter returns the argument for a cell that is not NULL. It may keep bytes in text.
type Converter func(text *[]byte, row int) driver.Value

// NewConverter plans the arguments for a column. Kinds that drivers do not know go as their text.
func NewConverter(column Cells) Converter {
	switch values := column.Values.(type) {
	case *array.String:
		return func(_ *[]byte, row int) driver.Value { return values.Value(row) }
	case *array.Binary:
		return func(_ *[]byte, row int) driver.Value {
			if values.ValueLen(row) == 0 {
				return []byte{} // a nil slice is NULL
			}
			return values.Value(row)
		}
	case *array.Boolean:
		return func(_ *[]byte, row int) driver.Value { return values.Value(row) }
	}
	switch kind := column.Type.Kind; {
	case IsInteger(kind):
		integer := Integers(column.Values)
		return func(_ *[]byte, row int) driver.Value { return integer(row) }
	case kind == change.Float32 || kind == change.Float64:
		float := Floats(column.Values)
		return func(_ *[]byte, row int) driver.Value { return float(row) }
	}
	printer := celltext.NewPrinter(column.Type, column.Values)
	return func(text *[]byte, row int) driver.Value {
		start := len(*text)
		*text = printer(*text, row)
		return unsafe.String(&(*text)[start], len(*text)-start)
	}
}

// Inserter is Session.Load by a prepared statement of many rows.
type Inserter struct {
	// Start is the statement up to VALUES.
	Start             string
	CellsPerStatement int
	Plan              func(Cells) Converter
	Run               func(ctx context.Context, statement driver.Stmt, args []driver.NamedValue) error
}

// piece is the arguments of some statements, and the text that they point into.
type piece struct {
	args []driver.NamedValue
	text []byte
}

// Insert converts the next rows while the database stores the last.
func (c *DriverConn) Insert(ctx context.Context, rows Rows, how Inserter) error {
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	converters := make([]Converter, len(rows.Columns))
	for i, column := range rows.Columns {
		converters[i] = how.Plan(column)
	}
	width, left := len(rows.Columns), rows.Indexes
	rowsPerStatement := max(how.CellsPerStatement/width, 1)
	statements := map[int]driver.Stmt{} // by their number of cells
	defer func() {
		for _, statement := range statements {
			_ = statement.Close()
		}
	}()
	return overlap(func(p *piece) (more bool) {
		p.args, p.text = p.args[:0], p.text[:0]
		count := min(len(left), rowsPerStatement*(cellsPerPiece/how.CellsPerStatement))
		for n, row := range left[:count] {
			for i, convert := range converters {
				arg := driver.NamedValue{Ordinal: n%rowsPerStatement*width + i + 1}
				if rows.Columns[i].Values.IsValid(int(row)) {
					arg.Value = convert(&p.text, int(row))
				}
				p.args = append(p.args, arg)
			}
		}
		left = left[count:]
		return len(left) > 0
	}, func(p *piece) (err error) {
		for args := range slices.Chunk(p.args, rowsPerStatement*width) {
			if statements[len(args)] == nil {
				values := strings.Repeat(",(?"+strings.Repeat(",?", width-1)+")", len(args)/width)
				statement, err := c.Conn.PrepareContext(ctx, how.Start+" VALUES "+values[1:])
				if err != nil {
					return c.Classify(err)
				}
				statements[len(args)] = statement
			}
			if err := how.Run(ctx, statements[len(args)], args); err != nil {
				return c.Classify(err)
			}
		}
		return ctx.Err()
	})
}

// overlap has produce fill one piece while consume uses the other.
func overlap(produce func(*piece) (more bool), consume func(*piece) error) error {
	this, next := new(piece), new(piece)
	for more := produce(this); more; this, next = next, this {
		produced := make(chan bool)
		go func() { produced <- produce(next) }()
		err := consume(this)
		if more = <-produced; err != nil {
			return err
		}
	}
	return consume(this)
}
