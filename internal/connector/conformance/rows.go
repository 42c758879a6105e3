// Package conformance tests what the contracts in package connector promise. It knows no database:
// a connector's tests give TestReader, TestLog or TestWriter a small fixture for theirs.
package conformance

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

// Row has a cell for each column: nil for NULL, []any for a List or Struct, and otherwise a string,
// so that -0 and NaN compare exactly. Samples shows the form of each Kind.
type Row = []any

// NewTable describes a table whose first keyColumns columns are its key. Columns are numbered from 1.
func NewTable(name string, keyColumns int, columns ...change.Column) *change.Table {
	table := &change.Table{Name: change.TableName{Schema: "shop", Name: name}, ID: name, Columns: slices.Clone(columns)}
	for i := range table.Columns {
		table.Columns[i].ID = i + 1
	}
	table.Key = table.AllColumns()[:keyColumns]
	return table
}

// Column describes a column of a Kind that has no parameters.
func Column(name string, kind change.Kind) change.Column {
	return change.Column{Name: name, Type: change.Type{Kind: kind}}
}

// Elastic returns the type of a Decimal whose scale has grown so far.
func Elastic(scale int32) change.Type {
	return change.Type{Kind: change.Decimal, Precision: change.MaxPrecision, Scale: scale, Elastic: true}
}

// Encode returns rows as a record batch.
func Encode(columns []change.Column, rows ...Row) arrow.RecordBatch {
	builder := change.NewRowBuilder(columns)
	for _, row := range rows {
		for i, column := range columns {
			Append(builder.Columns[i], column.Type, row[i])
		}
	}
	return builder.Finish()
}

// Append appends one cell. It panics if the cell is not of the type.
func Append(b *change.Builder, t change.Type, cell any) {
	switch cell := cell.(type) {
	case nil:
		b.AppendNull()
	case []any:
		for i, part := range cell {
			child := min(i, len(t.Fields)-1)
			Append(b.Child(child), t.Fields[child].Type, part)
		}
		if t.Kind == change.List {
			b.EndList()
		} else {
			b.EndStruct()
		}
	default:
		appendScalar(b, t.Kind, cell.(string))
	}
}

func appendScalar(b *change.Builder, kind change.Kind, text string) {
	switch kind {
	case change.Bool:
		b.AppendBool(must(strconv.ParseBool(text)))
	case change.Int16:
		b.AppendInt16(int16(must(strconv.ParseInt(text, 10, 16))))
	case change.Int32, change.Date:
		b.AppendInt32(int32(must(strconv.ParseInt(text, 10, 32))))
	case change.Int64, change.Time, change.Timestamp, change.TimestampTZ:
		b.AppendInt64(must(strconv.ParseInt(text, 10, 64)))
	case change.Float32:
		b.AppendFloat32(float32(must(strconv.ParseFloat(text, 32))))
	case change.Float64:
		b.AppendFloat64(must(strconv.ParseFloat(text, 64)))
	case change.Decimal:
		scaled, _ := new(big.Rat).SetString(fmt.Sprint(text, "e", b.Scale()))
		b.AppendDecimal(decimal128.FromBigInt(scaled.Num()))
	case change.Bytes:
		b.AppendBytes(must(hex.DecodeString(text)))
	case change.UUID:
		b.AppendUUID([16]byte(must(hex.DecodeString(text))))
	case change.Interval:
		var v arrow.MonthDayNanoInterval
		must(fmt.Sscan(text, &v.Months, &v.Days, &v.Nanoseconds))
		b.AppendInterval(v.Months, v.Days, v.Nanoseconds)
	default:
		b.AppendBytes([]byte(text))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Decode reads a record batch, which may be nil, through Arrow's own accessors.
func Decode(batch arrow.RecordBatch) (rows []Row) {
	for i := range change.Count(batch) {
		var row Row
		for _, column := range batch.Columns() {
			row = append(row, cellAt(column, i))
		}
		rows = append(rows, row)
	}
	return rows
}

func cellAt(values arrow.Array, i int) any {
	if values.IsNull(i) {
		return nil
	}
	parts := []any{}
	switch values := values.(type) {
	case *array.List:
		for element, end := values.ValueOffsets(i); element < end; element++ {
			parts = append(parts, cellAt(values.ListValues(), int(element)))
		}
		return parts
	case *array.Struct:
		for field := range values.NumField() {
			parts = append(parts, cellAt(values.Field(field), i))
		}
		return parts
	case *array.Float32, *array.Float64:
		text := strings.ToLower(strings.TrimPrefix(values.ValueStr(i), "+"))
		if !strings.ContainsAny(text, ".en") {
			text += ".0"
		}
		return text
	case *array.Decimal128:
		scale := values.DataType().(*arrow.Decimal128Type).Scale
		value, _ := new(big.Rat).SetString(fmt.Sprint(values.Value(i).BigInt(), "e", -scale))
		return value.FloatString(int(scale))
	case interface{ Value(int) []byte }:
		return hex.EncodeToString(values.Value(i))
	case *array.Date32:
		return fmt.Sprint(int32(values.Value(i)))
	case *array.Time64:
		return fmt.Sprint(int64(values.Value(i)))
	case *array.Timestamp:
		return fmt.Sprint(int64(values.Value(i)))
	case *array.MonthDayNanoInterval:
		v := values.Value(i)
		return fmt.Sprint(v.Months, v.Days, v.Nanoseconds)
	}
	return values.ValueStr(i)
}

// Text returns a form that is equal only for equal rows.
func Text(row Row) string { return string(must(json.Marshal(row))) }

// RequireSameRows compares two multisets of rows, and shows a few of the differences.
func RequireSameRows(t require.TestingT, want, got []Row) {
	if t, ok := t.(interface{ Helper() }); ok {
		t.Helper()
	}
	surplus := map[string]int{}
	for _, row := range want {
		surplus[Text(row)]--
	}
	for _, row := range got {
		surplus[Text(row)]++
	}
	var wrong []string
	for row, copies := range surplus {
		if copies != 0 {
			wrong = append(wrong, fmt.Sprintf("%s %+d", row, copies))
		}
	}
	slices.Sort(wrong)
	require.Zero(t, len(wrong), "rows are extra (+) or missing (-):\n%s", strings.Join(wrong[:min(len(wrong), 10)], "\n"))
}
