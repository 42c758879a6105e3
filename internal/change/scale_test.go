package change_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
)

func prices(scale int32) *change.Table {
	elastic := conformance.Elastic(scale)
	return conformance.NewTable("prices", 1, conformance.Column("id", change.Int64),
		change.Column{Name: "price", Type: elastic}, change.Column{Name: "history", Type: change.ListOf(elastic)})
}

func nines(digits int) string { return strings.Repeat("9", digits) }

func TestRescaleKeepsTheValues(t *testing.T) {
	column := prices(1).Columns[2]
	builder := change.NewRowBuilder([]change.Column{column})
	conformance.Append(builder.Columns[0], column.Type, row{"-1.5", nil, nines(35) + ".9"})
	require.NoError(t, builder.Columns[0].Child(0).Rescale(3))
	conformance.Append(builder.Columns[0], column.Type, row{"0.125"})
	require.Equal(t, []row{{row{"-1.500", nil, nines(35) + ".900"}}, {row{"0.125"}}}, conformance.Decode(builder.Finish()))
}

func TestRescaleStopsAt38Digits(t *testing.T) {
	for _, c := range []struct {
		value string
		scale int32
		want  error
	}{
		{nines(36), 2, nil},
		{"0", 38, nil},
		{"1" + strings.Repeat("0", 36), 2, change.ErrTooManyDigits},
		{"-1" + strings.Repeat("0", 36), 2, change.ErrTooManyDigits},
		{"1", 38, change.ErrTooManyDigits},
		{"0", 39, change.ErrTooManyDigits},
	} {
		builder := change.NewBuilder(conformance.Elastic(0))
		conformance.Append(builder, conformance.Elastic(0), c.value)
		require.Equal(t, c.want, builder.Rescale(c.scale), "%s at scale %d", c.value, c.scale)
	}
}

func TestWidenForOnlyRaisesScales(t *testing.T) {
	table := prices(2)
	all := table.AllColumns()
	require.Same(t, table, table.WidenFor(nil, all))
	require.Same(t, table, table.WidenFor(conformance.Encode(prices(1).Columns), all))
	require.Equal(t, prices(4), table.WidenFor(conformance.Encode(prices(4).Columns), all))

	some := table.WidenFor(conformance.Encode(prices(4).Columns[2:]), []int{2})
	require.Equal(t, []change.Column{prices(2).Columns[1], prices(4).Columns[2]}, some.Columns[1:])
	require.Equal(t, prices(2), table, "a shared table was modified")
}

func TestFirstUnfit(t *testing.T) {
	for name, c := range map[string]struct {
		sentScale int32
		value     string
		fits      bool
	}{
		"the same scale":            {2, nines(36), true},
		"most digits before":        {0, "-" + nines(36), true},
		"too many before the point": {0, "-1" + strings.Repeat("0", 36), false},
		"only zeros cut off":        {4, "-1.25", true},
		"too many after the point":  {4, "-1.2501", false},
	} {
		rows := conformance.Encode(prices(c.sentScale).Columns, row{"1", nil, nil}, row{"2", c.value, nil}, row{"3", c.value, nil})
		if column, first := prices(2).FirstUnfit(rows); c.fits {
			require.Equal(t, -1, first, name)
		} else {
			require.Equal(t, []int{1, 1}, []int{column, first}, name)
		}
	}
}
