// Package bsoncell writes cells as raw BSON and reads them back exactly, by a plan for each column.
//
// A cell has two forms. The natural one is for users' queries. The identity is for _id: its bytes are
// equal exactly when the cells are, whatever the width of an integer or the scale of a decimal.
package bsoncell

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
)

// ID is the field that identifies a document.
const ID = "_id"

// MicrosSuffix ends the name of the field that has the microseconds which a timestamp's date lacks.
// No column's field has a $.
const MicrosSuffix = "$micros"

// Escape percent-encodes the bytes of a name that are in unsafe, and its first byte if it is reserved.
// Distinct names stay distinct.
func Escape(name, unsafe string, reserved bool) string {
	var escaped strings.Builder
	for i, char := range []byte(name) {
		if char == 0 || strings.IndexByte(unsafe, char) >= 0 || i == 0 && reserved || char == '%' && startsWithHex(name[i+1:]) {
			fmt.Fprintf(&escaped, "%%%02X", char)
		} else {
			escaped.WriteByte(char)
		}
	}
	return escaped.String()
}

func startsWithHex(text string) bool {
	decoded, _ := hex.DecodeString(text[:min(2, len(text))])
	return len(decoded) == 1
}

func fieldName(name string) string {
	if name == "" {
		return "%FF" // which no UTF-8 text escapes to
	}
	return Escape(name, ".$", name == ID)
}

// Fields returns the field of each column. None of them can be taken for a path or an operator.
func Fields(table *change.Table) []string {
	fields := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		fields[i] = fieldName(column.Name)
		readable := IsScalar(column.Type) && column.Type.Kind != change.Float32 && column.Type.Kind != change.Float64
		if column.Name == ID && readable && slices.Equal(table.Key, []int{i}) {
			fields[i] = ID // its identity can be read back, so it needs no second field
		}
	}
	return fields
}

// Spread returns the fields that a column of type t takes: its own, and any for its microseconds.
func Spread(field string, t change.Type) []string {
	if hasMicros(field, t) {
		return []string{field, field + MicrosSuffix}
	}
	return []string{field}
}

func hasMicros(field string, t change.Type) bool {
	return field != ID && isTimestamp(t)
}
