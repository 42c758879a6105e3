package mysql

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// MySQL's JSON and ENUM change some values without a word. These tests find them first.

var errLongNumber = errors.New("the column would round a number in it")

// numbersSurvive refuses JSON with a number that is neither a 64-bit integer nor short enough for
// MySQL's parser, which is exact only to 15 digits and with exponents up to 22.
func numbersSurvive(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil //nolint:nilerr // the end, or a mistake that the server reports
		}
		number, ok := token.(json.Number)
		if _, err := number.Int64(); !ok || err == nil {
			continue
		}
		if _, err := strconv.ParseUint(string(number), 10, 64); err == nil {
			continue
		}
		mantissa, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
		whole, fraction, _ := strings.Cut(mantissa, ".")
		power, _ := strconv.ParseFloat(exponent, 64)
		if len(strings.TrimLeft(whole+fraction, "-0")) > 15 || math.Abs(power-float64(len(fraction))) > 22 {
			return errLongNumber
		}
	}
}

var (
	errNoLabel = errors.New("it is not one of the column's labels")
	label      = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

// isLabel refuses what an ENUM would take for a label in another case, or for a label's number.
func isLabel(columnType string) func(text []byte) error {
	labels := map[string]bool{}
	for _, match := range label.FindAllStringSubmatch(columnType, -1) {
		labels[strings.NewReplacer("''", "'", `\\`, `\`).Replace(match[1])] = true
	}
	return func(text []byte) error {
		if !labels[string(text)] {
			return errNoLabel
		}
		return nil
	}
}
