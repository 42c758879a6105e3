package mysql

import (
	"context"
	"database/sql/driver"

	"logwake/internal/change"
	"logwake/internal/connector/sqlwriter"
)

// Load does not use LOAD DATA LOCAL, which stores a bad value as something else with only a warning.
func (s *session) Load(ctx context.Context, table *sqlwriter.Table, rows sqlwriter.Rows) error {
	return s.Insert(ctx, rows, sqlwriter.Inserter{
		Start: syntax().Insert(table, syntax().List("", rows.Bindings())), CellsPerStatement: 1024, Plan: newConverter,
		Run: func(ctx context.Context, statement driver.Stmt, args []driver.NamedValue) error {
			_, err := statement.(driver.StmtExecContext).ExecContext(ctx, args)
			return err
		},
	})
}

func newConverter(column sqlwriter.Cells) sqlwriter.Converter {
	if column.Type.Kind == change.TimestampTZ {
		column.Type.Kind = change.Timestamp // the session is in UTC
	}
	return sqlwriter.NewConverter(column)
}
