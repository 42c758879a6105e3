package celltext

import (
	"errors"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"logwake/internal/change"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	// MaxOffset is the furthest from UTC that PostgreSQL and DuckDB read a time.
	MaxOffset = 16*hour - second
)

// lastYear is that of the latest Date.
const lastYear = 5881580

// ErrTimestampRange is the error of a moment that a Timestamp cannot hold.
var ErrTimestampRange = errors.New("the timestamp is later than 294247-01-10, the last that can be stored")

// Infinity returns the sign of an infinite text form, or else 0.
func Infinity(src []byte) int64 {
	switch string(src) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

// civilDate is a date as it is written, without its era.
type civilDate struct{ year, month, day int64 }

func (c *Cursor) date() (d civilDate) {
	d.year = c.Number(lastYear)
	c.Expect('-')
	d.month = c.Number(12)
	c.Expect('-')
	d.day = c.Number(31)
	c.Require(d.year > 0 && d.month > 0 && d.day > 0)
	return d
}

// era reads the era that ends a date or timestamp, and returns d in days since 1970.
func (c *Cursor) era(d civilDate) int64 {
	if c.SkipWord(" BC") {
		d.year = 1 - d.year
	}
	// Count from a March long ago, so that years are positive and end with their leap day.
	const cycles = lastYear/400 + 1
	const daysTo1970 = 719469 + cycles*146097
	year, month := d.year+cycles*400, d.month-3
	if month < 0 {
		year, month = year-1, month+12
	}
	return 365*year + year/4 - year/100 + year/400 + (153*month+2)/5 + d.day - daysTo1970
}

// AfterHours reads :MM:SS and any fraction, in microseconds.
func (c *Cursor) AfterHours() int64 {
	c.Expect(':')
	micros := c.Number(59) * minute
	c.Expect(':')
	micros += c.Number(59) * second
	return micros + c.fraction(6)
}

// fraction reads any point and digits, in units that have the given number of places.
func (c *Cursor) fraction(places int) int64 {
	if !c.Skip('.') {
		return 0
	}
	digits, count := c.Digits()
	c.Require(1 <= count && count <= places)
	return int64(digits * powersOfTen[max(places-count, 0)].LowBits())
}

// Clock reads a time of day, in microseconds.
func (c *Cursor) Clock() int64 {
	micros := c.Number(24) * hour
	micros += c.AfterHours()
	c.Require(micros <= day)
	return micros
}

// Offset reads a distance east of UTC, in microseconds, if there is one.
func (c *Cursor) Offset() int64 {
	if len(c.Rest) == 0 || c.Rest[0] == ' ' || c.Skip('Z') {
		return 0
	}
	sign := c.Sign()
	micros := c.Number(math.MaxInt32/3600) * hour
	if c.Skip(':') {
		micros += c.Number(59) * minute
	}
	if c.Skip(':') {
		micros += c.Number(59) * second
	}
	return sign * micros
}

func dateText(b *change.Builder, src []byte) error {
	if sign := Infinity(src); sign != 0 {
		b.AppendInt32(int32(sign * change.InfiniteDate))
		return nil
	}
	c := Cursor{Rest: src}
	days := c.era(c.date())
	if !c.Done() || max(days, -days) >= change.InfiniteDate {
		return ErrMalformed
	}
	b.AppendInt32(int32(days))
	return nil
}

func timestampText(b *change.Builder, src []byte) error {
	if sign := Infinity(src); sign != 0 {
		b.AppendInt64(sign * change.InfiniteTimestamp)
		return nil
	}
	c := Cursor{Rest: src}
	date := c.date()
	c.Require(c.Skip(' ') || c.Skip('T'))
	clock := c.Clock()
	offset := c.Offset()
	days := c.era(date)
	if !c.Done() || max(offset, -offset) > MaxOffset {
		return ErrMalformed
	}
	micros := decimal128.FromI64(days).Mul(decimal128.FromI64(day)).Add(decimal128.FromI64(clock - offset))
	if !micros.Abs().Less(decimal128.FromI64(change.InfiniteTimestamp)) {
		return ErrTimestampRange
	}
	b.AppendInt64(int64(micros.LowBits()))
	return nil
}

func timeText(b *change.Builder, src []byte) error {
	c := Cursor{Rest: src}
	b.AppendInt64(c.Clock())
	if !c.Done() {
		return ErrMalformed
	}
	return nil
}

func appendDate(buf []byte, days int64) []byte {
	if days == change.InfiniteDate || days == -change.InfiniteDate {
		return appendInfinity(buf, days)
	}
	buf, era := appendCivilDate(buf, time.Unix(days*(day/second), 0))
	return append(buf, era...)
}

func appendTimestamp(buf []byte, micros int64, zone string) []byte {
	if micros == change.InfiniteTimestamp || micros == -change.InfiniteTimestamp {
		return appendInfinity(buf, micros)
	}
	buf, era := appendCivilDate(buf, time.UnixMicro(micros))
	buf = AppendClock(append(buf, ' '), (micros%day+day)%day)
	return append(append(buf, zone...), era...)
}

func appendInfinity(buf []byte, sign int64) []byte {
	if sign < 0 {
		buf = append(buf, '-')
	}
	return append(buf, "infinity"...)
}

// appendCivilDate also returns the era, which ends the text: Go has a year 0 instead.
func appendCivilDate(buf []byte, moment time.Time) (_ []byte, era string) {
	year, month, dayOfMonth := moment.UTC().Date()
	if year < 1 {
		year, era = 1-year, " BC"
	}
	buf = append(AppendPadded(buf, int64(year), 4), '-')
	return appendPair(append(appendPair(buf, int64(month)), '-'), int64(dayOfMonth)), era
}

// AppendClock appends HH:MM:SS and any fraction.
func AppendClock(buf []byte, micros int64) []byte {
	buf = append(AppendPadded(buf, micros/hour, 2), ':')
	buf = append(appendPair(buf, micros%hour/minute), ':')
	return appendFraction(appendPair(buf, micros%minute/second), micros%second, 6)
}
