package cursor

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Values returns the function that gives a cursor column's value at a row that is not NULL. It is
// rounded down, and clamped: a bound made of it then only reads more.
func Values(column arrow.Array) func(row int) int64 {
	switch column := column.(type) {
	case *array.Int16:
		return widened(column.Values())
	case *array.Int32:
		return widened(column.Values())
	case *array.Int64:
		return widened(column.Values())
	case *array.Date32:
		return widened(column.Values())
	case *array.Timestamp:
		return widened(column.Values())
	case *array.Float32:
		return func(row int) int64 { return floor(float64(column.Value(row))) }
	case *array.Float64:
		return func(row int) int64 { return floor(column.Value(row)) }
	}
	decimals, scale := column.(*array.Decimal128), column.DataType().(*arrow.Decimal128Type).Scale
	return func(row int) int64 {
		whole := decimals.Value(row).ReduceScaleBy(scale, false).BigInt()
		switch negative := decimals.Value(row).Sign() < 0; {
		case negative && (!whole.IsInt64() || whole.Int64() == Start):
			return Start
		case negative:
			return whole.Int64() - 1
		case !whole.IsInt64():
			return math.MaxInt64
		}
		return whole.Int64()
	}
}

func widened[T ~int16 | ~int32 | ~int64](values []T) func(int) int64 {
	return func(row int) int64 { return int64(values[row]) }
}

func floor(value float64) int64 {
	if math.IsNaN(value) || math.Abs(value) >= 1<<62 {
		return Start
	}
	return int64(math.Floor(value))
}
