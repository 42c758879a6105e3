package conformance

import (
	"fmt"
	"strconv"
	"strings"

	"logwake/internal/change"
)

// Sample is a column and some distinct values for it, the extremes among them. None is NULL.
type Sample struct {
	change.Column
	Values []any
}

// Samples covers every Kind.
var Samples = []Sample{
	scalar(change.Bool, "true", "false"),
	scalar(change.Int16, "-32768", "0", "32767"),
	scalar(change.Int32, "-2147483648", "0", "2147483647"),
	scalar(change.Int64, "-9223372036854775808", "0", "9223372036854775807"),
	scalar(change.Float32, "0.0", "-0.0", "0.1", "nan", "inf", "-inf", "3.4028235e+38"),
	scalar(change.Float64, "0.0", "-0.0", "0.1", "nan", "inf", "-inf", "5e-324"),
	scalar(change.Text, "", "NULL", "it's \"naïve\" 🦆", "a\x00b", "a", "A", "a "),
	scalar(change.JSON, `{"b": 1,  "a": [1.10]}`, "null", `"text"`),
	scalar(change.Bytes, "", "00", "ff00fe", strings.Repeat("c3", 20)),
	scalar(change.UUID, strings.Repeat("00", 16), strings.Repeat("ff", 16), "0123456789abcdef0123456789abcdef"),
	scalar(change.Date, "0", "-800000", "19782", fmt.Sprint(change.InfiniteDate), fmt.Sprint(-change.InfiniteDate)),
	scalar(change.Time, "0", "1", "86400000000"),
	scalar(change.TimeTZ, "12:00:00+05:30", "06:30:00+00", "23:59:59.999999-15:59"),
	scalar(change.Timestamp, timestamps...),
	scalar(change.TimestampTZ, timestamps...),
	scalar(change.Interval, "1 0 0", "0 30 0", "-14 3 -1000", "0 0 86400000000000"),
	decimal(4, 2, "-99.99", "1.50", "99.99"),
	decimal(18, 3, "-999999999999999.999", "1.001"),
	decimal(38, 0, strings.Repeat("9", 38), "-"+strings.Repeat("9", 38), "0"),
	{change.Column{Name: "list", Type: change.ListOf(change.Type{Kind: change.Text})},
		[]any{Row{}, Row{nil}, Row{"NULL"}, Row{"a", "b"}, Row{"a, b"}, Row{"ab"}}},
	{change.Column{Name: "matrix", Type: change.ListOf(change.ListOf(change.Type{Kind: change.Float64}))},
		[]any{Row{}, Row{nil}, Row{Row{}}, Row{Row{"0.0"}}, Row{Row{"-0.0"}}, Row{Row{"1.5", nil}, Row{"nan"}}}},
	{change.Column{Name: "struct", Type: parcel}, parcels},
	{change.Column{Name: "structs", Type: change.ListOf(parcel)}, []any{Row{}, Row{nil}, parcels, Row{parcels[1], nil}}},
}

var (
	timestamps = []any{"0", "-1", "1709208000000001", fmt.Sprint(int64(change.InfiniteTimestamp)), fmt.Sprint(int64(-change.InfiniteTimestamp))}

	parcel = change.Type{Kind: change.Struct, Fields: []change.Field{
		{Name: "sent", Type: change.Type{Kind: change.Bool}},
		{Name: "tracking id", Type: change.Type{Kind: change.UUID}},
		{Name: "weights", Type: change.ListOf(change.Type{Kind: change.Decimal, Precision: 9, Scale: 1})},
	}}
	parcels = []any{Row{nil, nil, nil}, Row{"true", strings.Repeat("8f", 16), Row{"1.5", nil}}, Row{"false", nil, Row{}}}
)

func scalar(kind change.Kind, values ...any) Sample {
	return Sample{Column(string(kind), kind), values}
}

func decimal(precision, scale int32, values ...any) Sample {
	t := change.Type{Kind: change.Decimal, Precision: precision, Scale: scale}
	return Sample{change.Column{Name: fmt.Sprint("decimal", precision), Type: t}, values}
}

// SampleTable returns a table keyed by id, and n rows that cycle through each sample's values and NULL.
func SampleTable(samples []Sample, n int) (*change.Table, []Row) {
	columns := []change.Column{Column("id", change.Int64)}
	for _, sample := range samples {
		columns = append(columns, sample.Column)
	}
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = make(Row, len(columns))
		rows[i][0] = strconv.Itoa(i)
		for column, sample := range samples {
			if turn := i % (len(sample.Values) + 1); turn < len(sample.Values) {
				rows[i][column+1] = sample.Values[turn]
			}
		}
	}
	return NewTable("samples", 1, columns...), rows
}

// notes returns n rows of an id, counting from 1, and a text.
func notes(n int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = Row{strconv.Itoa(i + 1), fmt.Sprint("note ", i+1)}
	}
	return rows
}
