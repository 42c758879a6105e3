package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

func (t tx) Apply(_ context.Context, target connector.Target, delta change.Delta) (missing []int32, err error) {
	if delta.Truncate {
		// A DELETE would leave every row behind, dead.
		if err := t.conn.Exec(fmt.Sprintf("CREATE OR REPLACE TABLE %s AS FROM %[1]s LIMIT 0", t.targetIdent(target))); err != nil {
			return nil, err
		}
	}
	if len(target.Key) == 0 {
		return nil, classify(t.applyToMultiset(target, delta))
	}
	missing, err = t.applyByKey(target, delta)
	return missing, classify(err)
}

func (t tx) insertInto(target connector.Target) string {
	return "INSERT INTO " + t.targetIdent(target) + " (" + columnList(target.Columns) + ")"
}

func (t tx) add(target connector.Target, batches ...arrow.RecordBatch) error {
	return t.conn.RunWith(t.insertInto(target)+" FROM "+duck.Incoming, batches...)
}

func (t tx) applyByKey(target connector.Target, delta change.Delta) (missing []int32, err error) {
	removals := []arrow.RecordBatch{delta.Deletes}
	if delta.Updates != nil {
		removals = append(removals, change.Project(delta.Updates, target.Key))
	}
	if delta.Patches != nil {
		if missing, err = t.completePatches(target, delta.Patches); err != nil {
			return nil, err
		}
		removals = append(removals, change.Project(delta.Patches.Rows, target.Key))
	}
	if !target.Staged {
		for _, keys := range removals {
			t.noteRemoved(target.Name, change.Count(keys))
		}
	}
	remove := fmt.Sprintf("DELETE FROM %s AS target USING %s WHERE %s", t.targetIdent(target), duck.Incoming, duck.SameKey(target.Table, "target", 0))
	if err := t.conn.RunWith(remove, removals...); err != nil {
		return nil, err
	}
	if err := t.add(target, delta.Updates, delta.Inserts); err != nil {
		return nil, err
	}
	if delta.Patches != nil {
		err = t.conn.Exec(t.insertInto(target) + " SELECT * EXCLUDE (n, found) FROM temp.patched WHERE found; DROP TABLE temp.patched")
	}
	return missing, err
}

// completePatches joins patches to their bases, into temp.patched. The base cells, which are the
// large ones, never leave DuckDB, so they count against its memory limit and can spill.
func (t tx) completePatches(target connector.Target, patches *change.Patches) (missing []int32, err error) {
	// The incoming columns are the row, its base key, its number, and a flag for each column that may come from the base.
	arrays := slices.Concat(patches.Rows.Columns(), patches.Bases.Columns())
	fields := slices.Concat(patches.Rows.Schema().Fields(), patches.Bases.Schema().Fields())
	add := func(b *change.Builder) string {
		values := b.Finish()
		arrays, fields = append(arrays, values), append(fields, arrow.Field{Name: "extra", Type: values.DataType()})
		return duck.Incoming + "." + duck.IncomingColumn(len(arrays)-1)
	}
	numbers := change.NewBuilder(change.Type{Kind: change.Int32})
	for row := range int32(patches.Rows.NumRows()) {
		numbers.AppendInt32(row)
	}
	number := add(numbers)
	cells := join(target.Columns, ", ", func(i int, c change.Column) string {
		if len(patches.FromBase[i]) == 0 {
			return duck.IncomingAs(i, c.Type)
		}
		flags := change.NewBuilder(change.Type{Kind: change.Bool})
		for _, flag := range patches.FromBase[i] {
			flags.AppendBool(flag)
		}
		return fmt.Sprintf("CASE WHEN %s THEN base.%s ELSE %s END", add(flags), duck.Ident(c.Name), duck.IncomingAs(i, c.Type))
	})

	columns := join(target.Columns, ", ", func(i int, c change.Column) string { return duck.IncomingColumn(i) + " " + duck.TypeName(c.Type) })
	if err := t.conn.Exec("CREATE TEMP TABLE patched (n INTEGER, found BOOLEAN, " + columns + ")"); err != nil {
		return nil, err
	}
	err = t.conn.RunWith(fmt.Sprintf("INSERT INTO temp.patched SELECT %s, base.%s IS NOT NULL, %s FROM %s LEFT JOIN %s AS base ON %s",
		number, duck.Ident(target.Columns[target.Key[0]].Name), cells, duck.Incoming, t.targetIdent(target), duck.SameKey(target.Table, "base", len(target.Columns))),
		array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, patches.Rows.NumRows()))
	if err != nil {
		return nil, err
	}
	rows, err := t.conn.Strings("SELECT n::VARCHAR FROM temp.patched WHERE NOT found ORDER BY n")
	for _, row := range rows {
		n, _ := strconv.Atoi(row[0])
		missing = append(missing, int32(n))
	}
	return missing, err
}

func (t tx) applyToMultiset(target connector.Target, delta change.Delta) error {
	if !target.Staged {
		t.noteRemoved(target.Name, change.Count(delta.Deletes))
	}
	if err := t.conn.RunWith(deleteCopies(t.targetIdent(target), target.Table), delta.Deletes); err != nil {
		return err
	}
	return t.add(target, delta.Inserts)
}

// deleteCopies returns the statement that removes from a multiset one equal row for each of Incoming.
func deleteCopies(table string, layout *change.Table) string {
	wanted := join(layout.Columns, ", ", func(i int, c change.Column) string {
		return exact(duck.IncomingAs(i, c.Type), c.Type) + " AS v" + strconv.Itoa(i)
	})
	equal := join(layout.Columns, " AND ", func(i int, c change.Column) string {
		return exact("candidate."+duck.Ident(c.Name), c.Type) + " IS NOT DISTINCT FROM gone.v" + strconv.Itoa(i)
	})
	return fmt.Sprintf(`DELETE FROM %[1]s WHERE rowid IN (
		SELECT candidate.rowid
		FROM %[1]s AS candidate
		JOIN (SELECT *, row_number() OVER () AS n FROM (SELECT %[2]s, count(*) AS copies FROM %[3]s GROUP BY ALL)) AS gone ON %[4]s
		QUALIFY row_number() OVER (PARTITION BY gone.n) <= gone.copies)`, table, wanted, duck.Incoming, equal)
}
