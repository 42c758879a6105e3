package cursor

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
)

func TestValuesAreNeverRoundedUp(t *testing.T) {
	const huge = "99999999999999999999"
	of := func(kind change.Kind) change.Type { return change.Type{Kind: kind} }
	for _, test := range []struct {
		of   change.Type
		want map[string]int64
	}{
		{of(change.Int16), map[string]int64{"-32768": -32768}},
		{of(change.Int32), map[string]int64{"2147483647": math.MaxInt32}},
		{of(change.Int64), map[string]int64{"9007199254740993": 1<<53 + 1}},
		{of(change.Date), map[string]int64{"-1": -1, "20000": 20_000}},
		{of(change.Timestamp), map[string]int64{"1730611800000001": 1730611800000001}},
		{of(change.TimestampTZ), map[string]int64{"-1": -1}},
		{of(change.Float32), map[string]int64{"1.9": 1, "-0.5": -1}},
		{of(change.Float64), map[string]int64{"2": 2, "1.999999": 1, "-1.1": -2, "nan": Start, "inf": Start, "-inf": Start, "1e300": Start}},
		{conformance.Elastic(0), map[string]int64{"7": 7, huge: math.MaxInt64, "-" + huge: Start}},
		{conformance.Elastic(3), map[string]int64{"0": 0, "1.999": 1, "-0.001": -1, "-1.5": -2, "-9223372036854775808.5": Start}},
	} {
		for text, want := range test.want {
			rows := conformance.Encode([]change.Column{{Name: "cursor", Type: test.of}}, conformance.Row{nil}, conformance.Row{text})
			assert.Equal(t, want, Values(rows.Column(0))(1), "%s as %v", text, test.of.Kind)
		}
	}
}
