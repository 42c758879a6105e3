package bsoncell

import (
	"slices"

	"logwake/internal/change"
)

// IsScalar reports whether a query for a value of type t is a plain test of equality.
func IsScalar(t change.Type) bool {
	return t.Kind != change.JSON && t.Kind != change.List && t.Kind != change.Struct
}

// Depth returns how many documents or arrays a value of type t nests.
func Depth(t change.Type) (depth int) {
	for _, field := range t.Fields {
		depth = max(depth, Depth(field.Type)+1)
	}
	return depth
}

var numbers = []change.Kind{change.Int16, change.Int32, change.Int64, change.Float32, change.Float64, change.Decimal}

// Compatible reports whether a value that was written as one type, if it can be read as another at all, is
// the same value and has the same identity.
func Compatible(was, is change.Type) bool {
	switch {
	case was.Kind == is.Kind:
		return slices.EqualFunc(was.Fields, is.Fields, func(a, b change.Field) bool { return a.Name == b.Name && Compatible(a.Type, b.Type) })
	case isTimestamp(is):
		return isTimestamp(was) || was.Kind == change.Date
	}
	return slices.Contains(numbers, was.Kind) && slices.Contains(numbers, is.Kind)
}

func isTimestamp(t change.Type) bool {
	return t.Kind == change.Timestamp || t.Kind == change.TimestampTZ
}
