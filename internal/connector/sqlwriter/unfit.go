package sqlwriter

import (
	"fmt"
	"slices"
)

// eachUnfit calls found for each value that its column cannot hold, until that returns an error.
func (t *tx) eachUnfit(rows Rows, found func(column Binding, row int32, cause error) error) error {
	for _, column := range rows.Columns {
		fit := t.Fit(column.Column, column.Has)
		if fit.Misfit != "" {
			return &Fault{Reason: fmt.Sprintf("the column %s is %s, which %s", column.Name, column.Has.Type, fit.Misfit)}
		}
		for _, check := range fit.Checks {
			test := check(column.Values)
			for _, row := range rows.Indexes {
				if column.Values.IsNull(int(row)) {
					continue
				}
				if cause := test(int(row)); cause != nil {
					if err := found(column.Binding, row, cause); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (t *tx) requireFit(to *target, rows Rows) error {
	for _, column := range rows.only(to.key).Columns {
		for row := 0; column.Values.NullN() > 0 && row < column.Values.Len(); row++ {
			if column.Values.IsNull(row) {
				return to.rowProblem(&Fault{Kind: BadRow, Column: column.Name, Reason: "a key cannot be NULL"}, keyText(rows.only(to.key), int32(row)))
			}
		}
	}
	return t.eachUnfit(rows, func(column Binding, row int32, cause error) error {
		return to.unfit(column, keyText(rows.only(to.key), row), cause)
	})
}

// fitting leaves out the rows that the table cannot have, and so need not be looked for.
func (t *tx) fitting(rows Rows) (Rows, error) {
	unfit := map[int32]bool{}
	err := t.eachUnfit(rows, func(_ Binding, row int32, _ error) error {
		unfit[row] = true
		return nil
	})
	if len(unfit) > 0 {
		rows.Indexes = slices.DeleteFunc(slices.Clone(rows.Indexes), func(row int32) bool { return unfit[row] })
	}
	return rows, err
}
