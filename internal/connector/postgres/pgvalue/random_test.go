package pgvalue

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
)

// TestRandomValues has the server as its oracle. A failure prints the -rapid.seed that replays it.
func TestRandomValues(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		for declaration, property := range map[string]func(*rapid.T, column){
			"numeric": elasticNumerics, "numeric(38,9)": declaredNumerics, "date": dates, "timestamptz": timestamps,
			"interval": intervals, "text[][]": arrays, "inet": addresses,
		} {
			t.Run(declaration, func(t *testing.T) {
				c := s.column(t, declaration)
				rapid.Check(t, func(t *rapid.T) { property(t, c) })
			})
		}
	})
}

func (c column) ask(t *rapid.T, expression, literal string) string {
	return string(c.eval(t, pgx.TextFormatCode, expression, literal))
}

func elasticNumerics(t *rapid.T, c column) {
	literal := rapid.StringMatching(`-?(0000|[0-9]){1,20}\.(0000|[0-9]){0,20}(e-?[12]?[0-9])?`).Draw(t, "numeric")
	c.overridden(change.Text).requireReads(t, literal, c.ask(t, "v", literal))
	const unscaled = "trunc(v * ('1e' || min_scale(v))::numeric)"
	if c.ask(t, "min_scale(v) <= 38 AND abs("+unscaled+") < 1e38", literal) == "f" {
		c.requireRefuses(t, literal, change.ErrTooManyDigits)
		return
	}
	c.requireReads(t, literal, c.ask(t, unscaled+" || 'e-' || min_scale(v)", literal))
}

func declaredNumerics(t *rapid.T, c column) {
	literal := rapid.StringMatching(`-?[0-9]{1,29}\.[0-9]{0,9}`).Draw(t, "numeric")
	c.requireReads(t, literal, c.ask(t, "trunc(v * 1e9) || 'e-9'", literal))
}

func dates(t *rapid.T, c column) {
	days := fmt.Sprint(rapid.IntRange(-2440588, 2145042905).Draw(t, "days"))
	c.requireReads(t, string(c.cell(t, pgx.TextFormatCode, "SELECT date '1970-01-01' + $1::int", []byte(days))), days)
}

func timestamps(t *rapid.T, c column) {
	micros := rapid.Int64Range(-210866803200000000, math.MaxInt64-1).Draw(t, "micros")
	literal := c.cell(t, pgx.TextFormatCode, "SELECT timestamptz 'epoch' + $1::interval",
		fmt.Appendf(nil, "%d days %d seconds %d microseconds", micros/day, micros%day/second, micros%second))
	c.requireReads(t, string(literal), fmt.Sprint(micros))
}

func intervals(t *rapid.T, c column) {
	months, days := rapid.Int32().Draw(t, "months"), rapid.Int32().Draw(t, "days")
	micros := rapid.Int64Range(-maxIntervalMicros, maxIntervalMicros).Draw(t, "micros")
	literal := fmt.Sprintf("%d mons %d days %d minutes %d microseconds", months, days, micros/minute, micros%minute)
	c.requireReads(t, literal, fmt.Sprintf("{%d %d %d}", months, days, micros*1000))
}

func arrays(t *rapid.T, c column) {
	width := rapid.IntRange(1, 3).Draw(t, "width")
	element := rapid.Ptr(rapid.StringMatching(`([ "\\{}(),;aé]|NULL){0,5}`), true)
	rows := rapid.SliceOfN(rapid.SliceOfN(element, width, width), 1, 3).Draw(t, "rows")
	var literals, shown []string
	for _, row := range rows {
		// Of these characters, JSON escapes the same ones as an array does.
		quoted, err := json.Marshal(row)
		require.NoError(t, err)
		literals = append(literals, "{"+string(quoted[1:len(quoted)-1])+"}")
		cells := make([]string, width)
		for i, cell := range row {
			if cells[i] = "∅"; cell != nil {
				cells[i] = *cell
			}
		}
		shown = append(shown, "["+strings.Join(cells, "|")+"]")
	}
	c.requireReads(t, "{"+strings.Join(literals, ",")+"}", "["+strings.Join(shown, "|")+"]")
}

func addresses(t *rapid.T, c column) {
	var octets [16]byte
	for i := rapid.IntRange(0, 7).Draw(t, "zeros"); i < 8; i++ {
		binary.BigEndian.PutUint16(octets[2*i:], rapid.SampledFrom([]uint16{0, 0, 1, 0xabc, 0xffff}).Draw(t, "word"))
	}
	literal := fmt.Sprintf("%s/%d", netip.AddrFrom16(octets), rapid.IntRange(0, 128).Draw(t, "bits"))
	c.requireReads(t, literal, c.ask(t, "v", literal))
}
