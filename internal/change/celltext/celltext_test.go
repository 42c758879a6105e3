package celltext_test

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	. "logwake/internal/connector/conformance" //nolint:revive // the rows' vocabulary
)

func roundTrip(t *testing.T, column change.Column, value any) string {
	columns := []change.Column{column}
	text := celltext.NewPrinter(column.Type, Encode(columns, Row{nil}, Row{value}).Column(0))(nil, 1)
	rows := change.NewRowBuilder(columns)
	require.NoError(t, celltext.NewParser(column.Type)(rows.Columns[0], text), "%s", text)
	require.Equal(t, []Row{{value}}, Decode(rows.Finish()), "%s", text)
	return string(text)
}

func TestEverySampleComesBack(t *testing.T) {
	for _, sample := range Samples {
		for _, value := range sample.Values {
			if text := roundTrip(t, sample.Column, value); sample.Type.Fields != nil {
				require.True(t, json.Valid([]byte(text)), text)
			}
		}
	}
}

func TestForms(t *testing.T) {
	tiny := "0." + strings.Repeat("0", 37) + "1"
	for _, c := range []struct {
		column change.Column
		value  any
		text   string
	}{
		{Column("", change.Date), "-800000", "0222-09-04 BC"},
		{Column("", change.Date), strconv.Itoa(1 - math.MaxInt32), "5877642-06-25 BC"},
		{Column("", change.Timestamp), "-1", "1969-12-31 23:59:59.999999"},
		{Column("", change.TimestampTZ), strconv.Itoa(math.MaxInt64 - 1), "294247-01-10 04:00:54.775806+00:00"},
		{Column("", change.Interval), "0 0 0", "PT0S"},
		{Column("", change.Interval), "-14 3 -1000", "P-14M3DT-0.000001S"},
		{Column("", change.Interval), "0 0 -9223372036854775808", "PT-2562047H-47M-16.854775808S"},
		{Column("", change.Float64), "-inf", "-Infinity"},
		{change.Column{Type: Elastic(38)}, tiny, tiny},
		{change.Column{Type: Elastic(30)}, "-0.000000100000000000000000000001", "-0.000000100000000000000000000001"},
		{change.Column{Type: change.ListOf(change.Type{Kind: change.JSON})}, Row{"null", nil, "\"\\n\"\n"}, `["null",null,"\"\\n\"\u000a"]`},
	} {
		require.Equal(t, c.text, roundTrip(t, c.column, c.value))
	}
}

func TestDamagedTextIsAnErrorOrAValue(t *testing.T) {
	for _, sample := range Samples {
		for _, value := range sample.Values {
			text := roundTrip(t, sample.Column, value)
			for end := range len(text) {
				err := celltext.NewParser(sample.Type)(change.NewBuilder(sample.Type), []byte(text[:end]))
				require.True(t, err != nil || sample.Type.Fields == nil, text[:end])
			}
		}
	}
}
