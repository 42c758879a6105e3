package cursor

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

const (
	minute = int64(time.Minute / time.Microsecond)
	hour   = 60 * minute
	noon   = 20_000*day + 12*hour
)

// poll is what a poll finds, some minutes after noon, and where it must have begun.
type poll struct {
	minutes int64
	// open names transactions; one that ends in ' may have had another name.
	open           string
	from, greatest int64
}

func horizon(minutes int64, open string) connector.Horizon {
	h := connector.Horizon{Now: noon + minutes*minute, Local: noon + minutes*minute, Open: map[string]bool{}}
	for name := range strings.FieldsSeq(open) {
		h.Open[name] = strings.HasSuffix(name, "'")
	}
	return h
}

func TestWhereAPollBegins(t *testing.T) {
	number, instant := Rules{Kind: change.Int64}, Rules{Kind: change.TimestampTZ}
	for name, test := range map[string]struct {
		rules Rules
		// The load is at noon.
		loaded int64
		open   string
		polls  []poll
	}{
		"ties: at the mark, not after it":        {number, 7, "", []poll{{10, "", 7, 7}, {20, "", 7, 7}}},
		"only NULLs, or no rows, leave the mark": {number, 7, "", []poll{{10, "", 7, Start}, {20, "", 7, 3}, {30, "", 7, Start}}},
		"a table that was empty":                 {instant, Start, "", []poll{{1, "", Start, Start}, {2, "", Start, noon}, {3, "", noon - 5*minute, noon}}},
		"the overlap is read until a poll has begun after it": {instant, noon, "", []poll{
			{1, "", noon - 5*minute, noon}, {60, "", noon - 5*minute, noon}, {61, "", noon, noon},
		}},
		"the overlap follows the mark": {Rules{Kind: change.TimestampTZ, Overlap: time.Hour}, noon, "", []poll{
			{30, "", noon - hour, noon + 30*minute}, {89, "", noon - 30*minute, Start}, {91, "", noon - 30*minute, Start}, {92, "", noon + 30*minute, Start},
		}},
		"a time with no zone overlaps the hour that comes twice": {Rules{Kind: change.Timestamp}, noon, "", []poll{
			{1, "", noon - 65*minute, noon}, {64, "", noon - 65*minute, noon},
		}},
		"a date overlaps a day": {Rules{Kind: change.Date}, 20_000, "", []poll{{10, "", 19_999, 20_000}, {11, "", 20_000, 20_000}}},
		"a number overlaps what the last minutes brought": {number, 10, "", []poll{
			{6, "", 10, 20}, {9, "", 10, 30}, {12, "", 10, 30}, {15, "", 20, 30}, {16, "", 30, 30},
		}},
		"a late commit is read once, from before it began": {number, 10, "", []poll{
			{10, "", 10, 20}, {20, "", 10, 30}, {30, "late", 20, 40}, {40, "late", 30, 50}, {50, "late", 40, 50}, {60, "late", 50, 50},
			{70, "", 20, 50}, {80, "", 50, 50},
		}},
		"a late commit of times": {instant, noon, "", []poll{
			{10, "late", noon - 5*minute, noon + 10*minute}, {600, "late", noon + 5*minute, noon + 10*hour},
			{601, "", noon - 5*minute, noon + 10*hour}, {602, "", noon + 10*hour - 5*minute, Start},
		}},
		"each late commit has its own floor": {number, 10, "", []poll{
			{10, "a", 10, 20}, {20, "a", 10, 30}, {30, "a b", 20, 40}, {40, "a b", 30, 40}, {50, "a", 20, 40}, {60, "", 10, 40},
		}},
		"one that was open before the load may have any value": {number, 10, "old", []poll{
			{10, "old", 10, 20}, {20, "", Start, 20}, {30, "", 20, 20},
		}},
		"one that is prepared keeps its floor": {number, 10, "", []poll{
			{10, "a", 10, 20}, {20, "a", 10, 30}, {30, "a", 20, 40}, {40, "a'", 10, 50}, {50, "a'", 40, 50}, {60, "", 10, 50},
		}},
		"a late commit after a mark of -infinity": {instant, -math.MaxInt64, "", []poll{
			{10, "late", Start, noon + 10*minute}, {20, "", Start, Start},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			load := horizon(0, test.open)
			tracker := test.rules.Begin(test.loaded, load, load.Open)
			for _, p := range test.polls {
				h := horizon(p.minutes, p.open)
				assert.Equal(t, p.from, tracker.From(h), "at minute %d", p.minutes)
				before := stored(t, tracker)
				next := test.rules.Advance(tracker, h, p.greatest)
				require.Equal(t, before, stored(t, tracker), "a poll that fails must leave the tracker as it was")
				tracker = stored(t, next)
			}
		})
	}
}

func stored(t *testing.T, tracker *Tracker) (read *Tracker) {
	encoded, err := json.Marshal(tracker)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &read))
	return read
}

func TestFrequentPollsKeepTheOverlapInBoundedState(t *testing.T) {
	rules := Rules{Kind: change.Int64, Overlap: 100 * time.Minute}
	tracker := rules.Begin(0, horizon(0, ""), nil)
	for n := int64(1); n < 1000; n++ {
		from := tracker.From(horizon(n, ""))
		require.LessOrEqual(t, from, max(n-101, 0))
		require.GreaterOrEqual(t, from, n-300)
		tracker = rules.Advance(tracker, horizon(n, ""), n)
		require.LessOrEqual(t, len(tracker.Recent), mostWindows)
	}
}

func TestCeilingKeepsTheFutureOutInAnyZone(t *testing.T) {
	for _, test := range []struct {
		kind       change.Kind
		zone, want int64
	}{
		{change.TimestampTZ, -8 * hour, noon},
		{change.TimestampTZ, 9 * hour, noon},
		{change.Timestamp, -8 * hour, noon - 8*hour},
		{change.Timestamp, 9 * hour, noon},
		{change.Date, 13 * hour, 20_000},
		{change.Date, -13 * hour, 19_999},
		{change.Int64, 0, math.MaxInt64},
		{change.Decimal, 0, math.MaxInt64},
	} {
		assert.Equal(t, test.want, Rules{Kind: test.kind}.Ceiling(connector.Horizon{Now: noon, Local: noon + test.zone}), "%+v", test)
	}
}

func TestOnlyNumbersAndMomentsAreCursors(t *testing.T) {
	for kind, usable := range map[change.Kind]bool{
		change.Int16: true, change.Decimal: true, change.Float64: true, change.Date: true, change.TimestampTZ: true,
		change.Text: false, change.UUID: false, change.Time: false, change.Bool: false, change.Interval: false,
	} {
		assert.Equal(t, usable, Usable(kind), kind)
	}
}
