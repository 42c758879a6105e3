package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"math"

	"logwake/internal/change"
	"logwake/internal/connector/sqlwriter"
)

func (s *session) Load(ctx context.Context, table *sqlwriter.Table, rows sqlwriter.Rows) error {
	return s.Insert(ctx, rows, sqlwriter.Inserter{
		Start: insert(table, syntax().List("", rows.Bindings())), CellsPerStatement: 256, Plan: newConverter, Run: run,
	})
}

// run makes a query of an insert: the driver binds a query's arguments in one call to C, and those of
// Exec in one call each. It takes no context, which would cost a goroutine.
func run(_ context.Context, statement driver.Stmt, args []driver.NamedValue) error {
	result, err := statement.(driver.StmtQueryContext).QueryContext(context.Background(), args)
	if err != nil {
		return err
	}
	defer result.Close()
	if err := result.Next(nil); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func newConverter(column sqlwriter.Cells) sqlwriter.Converter {
	switch column.Type.Kind {
	case change.Decimal:
		column.Type.Elastic = true // so that equal values have equal texts, whatever their scale is or becomes
	case change.Float32, change.Float64:
		float := sqlwriter.Floats(column.Values)
		return func(_ *[]byte, row int) driver.Value {
			if math.IsNaN(float(row)) {
				return "NaN" // SQLite would store NULL
			}
			return float(row)
		}
	}
	return sqlwriter.NewConverter(column)
}
