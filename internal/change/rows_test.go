package change_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
)

func TestBuilderMakesValidArraysAndStartsAgain(t *testing.T) {
	table, rows := conformance.SampleTable(conformance.Samples, 70)
	builder := change.NewRowBuilder(table.Columns)
	for _, want := range [][]row{rows, nil, rows[:1], rows[3:20]} {
		for i, r := range want {
			for column, cell := range r {
				conformance.Append(builder.Columns[column], table.Columns[column].Type, cell)
			}
			if i == 8 {
				builder.Reserve(100)
			}
		}
		require.Equal(t, len(want), builder.Len())
		require.GreaterOrEqual(t, builder.Size(), 100*len(want))
		batch := builder.Finish()
		for _, column := range batch.Columns() {
			require.NoError(t, array.ValidateFull(column))
		}
		require.Equal(t, want, conformance.Decode(batch))
	}
}

func TestTakeCopiesTheRowsAskedFor(t *testing.T) {
	table, rows := conformance.SampleTable(conformance.Samples, 30)
	batch := conformance.Encode(table.Columns, rows...)
	require.Nil(t, change.Take(table.Columns, batch, nil))
	conformance.Check(t, 100, func(t *rapid.T) {
		indexes := rapid.SliceOfN(rapid.Int32Range(0, 29), 1, 40).Draw(t, "indexes")
		var want []row
		for _, i := range indexes {
			want = append(want, rows[i])
		}
		require.Equal(t, want, conformance.Decode(change.Take(table.Columns, batch, indexes)))
	})
}

func TestTakeKeepsAScaleThatGrew(t *testing.T) {
	batch := conformance.Encode(prices(3).Columns, row{"1", "1.125", row{"2.500"}})
	require.Equal(t, conformance.Decode(batch), conformance.Decode(change.Take(prices(0).Columns, batch, []int32{0})))
}

func TestUnionHasEachRowOnce(t *testing.T) {
	columns := prices(0).Columns[:2]
	first := conformance.Encode(prices(1).Columns[:2], row{"1", "1.5"}, row{"2", nil})
	second := conformance.Encode(prices(1).Columns[:2], row{"2", nil}, row{"1", "2.5"}, row{"1", "1.5"})
	require.Equal(t, []row{{"1", "1.5"}, {"2", nil}, {"1", "2.5"}}, conformance.Decode(change.Union(columns, first, second)))
}

func TestKeyTextIsTheSameAtAnyScale(t *testing.T) {
	for _, scale := range []int32{0, 2} {
		keys := conformance.Encode(prices(scale).Columns[:2], row{"7", "100"})
		require.Equal(t, "id=7, price=100", change.KeyText(keys, 0))
	}
}
