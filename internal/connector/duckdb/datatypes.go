package duckdb

import (
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/duck"
)

var typeNames = map[change.Kind]string{
	change.Bool: "BOOLEAN", change.Int16: "SMALLINT", change.Int32: "INTEGER", change.Int64: "BIGINT",
	change.Float32: "FLOAT", change.Float64: "DOUBLE", change.Text: "VARCHAR", change.JSON: "JSON",
	change.Bytes: "BLOB", change.UUID: "UUID", change.Date: "DATE", change.Time: "TIME", change.TimeTZ: "TIMETZ",
	change.Timestamp: "TIMESTAMP", change.TimestampTZ: "TIMESTAMPTZ", change.Interval: "INTERVAL",
}

func typeName(t change.Type) string {
	switch t.Kind {
	case change.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case change.List:
		return typeName(t.Fields[0].Type) + "[]"
	case change.Struct:
		return "STRUCT(" + join(t.Fields, ", ", func(_ int, f change.Field) string {
			return duck.Ident(f.Name) + " " + typeName(f.Type)
		}) + ")"
	default:
		return typeNames[t.Kind]
	}
}

func columnDefinitions(table *change.Table) string {
	return join(table.Columns, ", ", func(_ int, c change.Column) string { return duck.Ident(c.Name) + " " + typeName(c.Type) })
}

// hasLooseEquality reports whether different values of t can be equal, as 0 and -0, or 1 month and 30 days.
func hasLooseEquality(t change.Type) bool {
	return t.Kind == change.Float32 || t.Kind == change.Float64 || t.Kind == change.Interval ||
		slices.ContainsFunc(t.Fields, func(f change.Field) bool { return hasLooseEquality(f.Type) })
}

// exact returns a form of an expression that is equal only for identical values.
func exact(expression string, t change.Type) string {
	if hasLooseEquality(t) {
		return expression + "::VARCHAR"
	}
	return expression
}

// incoming returns the expression for a column of duck.Incoming, as the given type.
func incoming(i int, t change.Type) string {
	return fmt.Sprintf("%s.%s::%s", duck.Incoming, duck.IncomingColumn(i), typeName(t))
}

func join[T any](items []T, separator string, write func(int, T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = write(i, item)
	}
	return strings.Join(parts, separator)
}
