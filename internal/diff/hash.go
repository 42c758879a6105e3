package diff

import (
	"encoding/binary"
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"logwake/internal/change"
)

// hash stands for some cells. At 128 bits, no two of a table's collide by chance.
type hash = xxh3.Uint128

type hasher struct {
	columns []change.Column
	buf     []byte
}

func (h *hasher) raw(view *change.View, row int, columns []int) hash {
	h.buf = view.AppendIdentity(h.buf[:0], row, columns...)
	return xxh3.Hash128(h.buf)
}

// byValue is raw, but takes JSON by its value: some systems keep no spaces, order of keys or form of numbers.
func (h *hasher) byValue(view *change.View, row int, columns []int) hash {
	h.buf = h.buf[:0]
	for _, column := range columns {
		if h.columns[column].Type.Kind == change.JSON && !view.Null(row, column) {
			text := canonicalJSON(view.Column(column).(*array.String).Value(row))
			h.buf = append(binary.AppendUvarint(append(h.buf, 1), uint64(len(text))), text...)
		} else {
			h.buf = view.AppendIdentity(h.buf, row, column)
		}
	}
	return xxh3.Hash128(h.buf)
}

// stable returns those of the columns whose raw hash is as good as byValue.
func (h *hasher) stable(columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return h.columns[column].Type.Kind == change.JSON })
}

func canonicalJSON(text string) []byte {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return []byte(text)
	}
	canonical, _ := json.Marshal(reduceNumbers(value))
	return canonical
}

func reduceNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		return reduceNumber(value)
	case []any:
		for i := range value {
			value[i] = reduceNumbers(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = reduceNumbers(value[key])
		}
	}
	return value
}

// reduceNumber writes a number as its digits and an exponent, without working out a huge one.
func reduceNumber(number json.Number) json.Number {
	mantissa, exponentText, _ := strings.Cut(strings.ToLower(string(number)), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	sign := whole[:len(whole)-len(strings.TrimLeft(whole, "-"))]
	padded := strings.TrimLeft(whole+fraction, "-0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent := new(big.Int)
	if exponentText != "" {
		exponent.SetString(exponentText, 10)
	}
	exponent.Add(exponent, big.NewInt(int64(len(padded)-len(digits)-len(fraction))))
	return json.Number(sign + digits + "e" + exponent.String())
}
