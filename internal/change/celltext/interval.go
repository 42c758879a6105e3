package celltext

import (
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// appendInterval appends an ISO 8601 duration in which each part has its own sign.
func appendInterval(buf []byte, v arrow.MonthDayNanoInterval) []byte {
	part := func(count int64, unit byte) {
		if count != 0 {
			buf = append(strconv.AppendInt(buf, count, 10), unit)
		}
	}
	buf = append(buf, 'P')
	part(int64(v.Months), 'M')
	part(int64(v.Days), 'D')
	if v.Nanoseconds == 0 && v != (arrow.MonthDayNanoInterval{}) {
		return buf
	}
	buf = append(buf, 'T')
	clock := time.Duration(v.Nanoseconds)
	part(int64(clock/time.Hour), 'H')
	part(int64(clock%time.Hour/time.Minute), 'M')
	seconds := clock % time.Minute
	if seconds == 0 && clock != 0 {
		return buf
	}
	if seconds < 0 {
		buf, seconds = append(buf, '-'), -seconds
	}
	buf = strconv.AppendInt(buf, int64(seconds/time.Second), 10)
	return append(appendFraction(buf, int64(seconds%time.Second), 9), 'S')
}

func intervalText(b *change.Builder, src []byte) error {
	c := Cursor{Rest: src}
	var months, days, nanos int64
	c.Expect('P')
	for inTime := false; len(c.Rest) > 0 && !c.Bad; {
		inTime = c.Skip('T') || inTime
		sign, count := c.Sign(), c.Number(math.MaxUint32)
		fraction := c.fraction(9)
		var unit time.Duration
		switch {
		case !inTime && c.Skip('M'):
			months += sign * count
		case !inTime && c.Skip('D'):
			days += sign * count
		case c.Skip('H'):
			unit = time.Hour
		case c.Skip('M'):
			unit = time.Minute
		default:
			c.Expect('S')
			unit = time.Second
		}
		c.Require(inTime == (unit != 0) && (fraction == 0 || unit == time.Second) && count <= math.MaxInt64/max(int64(unit), 1))
		part := sign * (count*int64(unit) + fraction)
		c.Require((nanos+part < nanos) == (sign < 0 && part != 0))
		nanos += part
	}
	c.Require(len(src) > 1 && months == int64(int32(months)) && days == int64(int32(days)))
	b.AppendInterval(int32(months), int32(days), nanos)
	return c.Finish(nil)
}
