package change

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// WidenFor returns the table with its elastic scales raised to hold rows, which may be nil and
// have the columns at the given indexes. It returns the table itself if none rose.
func (t *Table) WidenFor(rows arrow.RecordBatch, indexes []int) *Table {
	if rows == nil {
		return t
	}
	widened := t
	for i, index := range indexes {
		if wider, rose := t.Columns[index].Type.Widen(rows.Column(i).DataType()); rose {
			if widened == t {
				widened = new(*t)
				widened.Columns = slices.Clone(t.Columns)
			}
			widened.Columns[index].Type = wider
		}
	}
	return widened
}

// FirstUnfit finds the first value of an elastic column that its present scale cannot hold, as it
// has too many digits either before or after the point. The row is -1 if there is none.
func (t *Table) FirstUnfit(rows arrow.RecordBatch) (column, row int) {
	for column, c := range t.Columns {
		values, ok := rows.Column(column).(*array.Decimal128)
		if !ok || !c.Type.Elastic {
			continue
		}
		shift := int(c.Type.Scale - values.DataType().(*arrow.Decimal128Type).Scale)
		if shift == 0 {
			continue
		}
		row := slices.IndexFunc(values.Values(), func(v decimal128.Num) bool {
			if shift > 0 {
				return !v.Abs().Less(decimal128.GetScaleMultiplier(MaxPrecision - shift))
			}
			_, rest := v.Div(decimal128.GetScaleMultiplier(-shift))
			return rest.Sign() != 0
		})
		if row >= 0 {
			return column, row
		}
	}
	return 0, -1
}
