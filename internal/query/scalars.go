package query

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"

	"logwake/internal/duck"
)

// appendScalar writes a value in the form that all formats share, with no quoting.
func appendScalar(out []byte, shape duck.Shape, value []byte) []byte {
	switch shape {
	case duck.ShapeNumber:
		return appendNumber(out, value)
	case duck.ShapeCalendar:
		return appendISO8601(out, value)
	case duck.ShapeBlob:
		return base64.StdEncoding.AppendEncode(out, value)
	}
	return append(out, value...)
}

func isFinite(number []byte) bool { return number[len(number)-1] <= '9' }

func appendNumber(out, number []byte) []byte {
	if bytes.HasSuffix(number, []byte("nan")) {
		return append(out, "NaN"...)
	}
	if number[0] == '-' {
		out, number = append(out, '-'), number[1:]
	}
	switch number[0] {
	case 'i':
		return append(out, "Infinity"...)
	case '.': // a decimal with no whole digits
		out = append(out, '0')
	}
	return append(out, number...)
}

// appendISO8601 rewrites DuckDB's "YEAR-MM-DD[ (BC)][ TIME[+00]]". The time zone is always UTC.
func appendISO8601(out, text []byte) []byte {
	if bytes.HasSuffix(text, []byte("infinity")) {
		return append(out, text...)
	}
	date, clock, _ := bytes.Cut(text, []byte(" "))
	clock, bc := bytes.CutPrefix(clock, []byte("(BC)"))
	if yearDigits := len(date) - len("-MM-DD"); bc || yearDigits > 4 {
		year, _ := strconv.Atoi(string(date[:yearDigits]))
		if bc {
			year = 1 - year
		}
		out, date = appendExpandedYear(out, year), date[yearDigits:]
	}
	out = append(out, date...)
	if len(clock) == 0 {
		return out
	}
	clock, utc := bytes.CutSuffix(bytes.TrimSpace(clock), []byte("+00"))
	out = append(append(out, 'T'), clock...)
	if utc {
		out = append(out, 'Z')
	}
	return out
}

// appendExpandedYear writes a sign and six digits or more, as JavaScript and Java read them.
func appendExpandedYear(out []byte, year int) []byte {
	if year == 0 {
		return append(out, "0000"...)
	}
	return fmt.Appendf(out, "%+07d", year)
}
