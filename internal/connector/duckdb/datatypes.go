package duckdb

import (
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/duck"
)

func columnDefinitions(table *change.Table) string {
	return join(table.Columns, ", ", func(_ int, c change.Column) string { return duck.Ident(c.Name) + " " + duck.TypeName(c.Type) })
}

func columnList(columns []change.Column) string {
	return join(columns, ", ", func(_ int, c change.Column) string { return duck.Ident(c.Name) })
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

func join[T any](items []T, separator string, write func(int, T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = write(i, item)
	}
	return strings.Join(parts, separator)
}
