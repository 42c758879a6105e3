package sqlwriter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"logwake/internal/change/celltext"
)

// removeCopies removes one equal row for each of the given ones. A server's = would not do: it takes
// 0 for -0 and perhaps "a" for "A", and some types have none. So rows are told by their Image.
func (k sink) removeCopies(ctx context.Context, rows Rows) error {
	return k.lend(ctx, rows, func(s source) error {
		wanted := map[string]int{}
		err := k.Query(ctx, fmt.Sprintf("SELECT %s FROM %s s", k.Image("s", k.columns), s.relation), func(cells [][]byte) error {
			wanted[string(cells[0])]++
			return nil
		}, s.args...)
		if err == nil {
			err = k.removeImages(ctx, k.table, s.rows, wanted)
		}
		if err == nil && k.pending != nil && len(wanted) > 0 {
			err = k.removeImages(ctx, k.pending.table, s.rows, wanted)
		}
		return err
	})
}

// removeImages deletes up to the wanted number of rows of each image, and takes those it found off wanted.
func (k sink) removeImages(ctx context.Context, table *Table, rows Rows, wanted map[string]int) error {
	var ids []string
	found := map[string]int{}
	err := k.Query(ctx, fmt.Sprintf("SELECT %[1]s, %[2]s FROM %[3]s t WHERE %[4]s AND %[2]s IN (%[5]s)",
		cmp.Or(table.RowID, "NULL"), k.Image("t", k.columns), table.From, k.shortlist(rows), Join(slices.Collect(maps.Keys(wanted)), ", ", k.Literal)),
		func(cells [][]byte) error {
			if image := string(cells[1]); wanted[image] > 0 {
				ids = append(ids, string(cells[0]))
				found[image]++
				if wanted[image]--; wanted[image] == 0 {
					delete(wanted, image)
				}
			}
			return nil
		})
	switch {
	case err != nil || len(ids) == 0:
		return err
	case table.RowID != "":
		return k.run(ctx, k.DeleteRows(table, ids))
	}
	for image, copies := range found {
		if err := k.run(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = %s LIMIT %d", table.From, k.Image(table.Ref, k.columns), k.Literal(image), copies)); err != nil {
			return err
		}
	}
	return nil
}

// shortlist is a cheap condition that all the rows meet, so that few images need be computed.
func (k sink) shortlist(rows Rows) string {
	for _, column := range rows.Columns {
		if IsInteger(column.Type.Kind) && column.Values.NullN() == 0 {
			printer := celltext.NewPrinter(column.Type, column.Values)
			values := Join(rows.Indexes, ", ", func(row int32) string { return string(printer(nil, int(row))) })
			return fmt.Sprintf("t.%s IN (%s)", k.Quote(column.Has.Name), values)
		}
	}
	return "1 = 1"
}
