package duckdb

import (
	"fmt"
	"strconv"

	"logwake/internal/change"
)

// Every update leaves a dead row, and DuckDB reclaims none while readers overlap. So a table is
// rewritten once it has as many dead rows as live ones. That costs one row copy for each
// update at most, and readers go on with the old table meanwhile.
const (
	minDeadRows   = 1000
	rewritePrefix = stateSchema + "_rewrite_"
)

// churn says when a table's dead rows are next worth counting.
type churn struct{ removed, countAt int }

func (w *Writer) noteRemoved(name change.TableName, rows int) {
	if w.churn[name] == nil {
		w.churn[name] = &churn{countAt: minDeadRows}
	}
	w.churn[name].removed += rows
}

// compact rewrites the tables that need it. No transaction is open.
func (w *Writer) compact() error {
	for name, c := range w.churn {
		if c.removed < c.countAt {
			continue
		}
		counts, err := w.conn.Strings(fmt.Sprintf(`
			SELECT (SELECT count(*) FROM %s)::VARCHAR, estimated_size::VARCHAR FROM duckdb_tables()
			WHERE database_name = $1 AND lower(schema_name) = lower($2) AND table_name = $3`,
			w.ident("", name)), w.catalog.Name, name.Schema, name.Name)
		if err != nil {
			return err
		}
		live, _ := strconv.Atoi(counts[0][0])
		stored, _ := strconv.Atoi(counts[0][1])
		if spare := max(minDeadRows, live) - (stored - live); spare > 0 {
			*c = churn{countAt: max(spare/2, minDeadRows)}
			continue
		}
		if err := w.rewrite(name); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) rewrite(name change.TableName) error {
	err := w.conn.Exec(fmt.Sprintf("BEGIN; CREATE TABLE %s AS FROM %s", w.ident(rewritePrefix, name), w.ident("", name)))
	if err != nil {
		return err
	}
	if err := w.replace(name, rewritePrefix); err != nil {
		return err
	}
	return w.conn.Exec("COMMIT")
}
