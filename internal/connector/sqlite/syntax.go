package sqlite

import (
	"fmt"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector/sqlwriter"
)

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func syntax() sqlwriter.Syntax {
	return sqlwriter.Syntax{
		Quote: quote, Literal: literal, BlobLiteral: "x'%x'", Hex: "hex(%s)", NameType: "text", BlobType: "blob",
		Begin: "BEGIN IMMEDIATE", Snapshot: "BEGIN", Join: "CROSS JOIN",
		Match: match, Image: image, Insert: insert, Delete: deleteJoined, Scratch: scratch,
		Update: func(table *sqlwriter.Table, source, on string, assignments [][2]string) string {
			return sqlwriter.UpdateFrom(onConflict(table)+table.Ref, source, on, assignments)
		},
		DeleteRows: func(table *sqlwriter.Table, ids []string) string {
			return fmt.Sprintf("DELETE FROM %s AS t WHERE %s IN (%s)", table.Ref, table.RowID, strings.Join(ids, ","))
		},
	}
}

// onConflict overrides a table's own ON CONFLICT, which could skip a row or remove another. It is
// not always given, since it would override the clauses in triggers too.
func onConflict(table *sqlwriter.Table) string {
	if facts, _ := table.Native.(tableFacts); facts.resolvesConflicts {
		return "OR ABORT "
	}
	return ""
}

func insert(table *sqlwriter.Table, columns string) string {
	return fmt.Sprintf("INSERT %sINTO %s (%s)", onConflict(table), table.Ref, columns)
}

// match puts a + before the given value, so that the planner does not look for it by an index instead.
func match(column *sqlwriter.Column, sought, given string) string {
	return fmt.Sprintf("%s = +%s COLLATE %s", sought, given, quote(factsOf(column).collation))
}

func image(qualifier string, columns []sqlwriter.Binding) string {
	return "concat_ws(','," + sqlwriter.Join(columns, ", ", func(c sqlwriter.Binding) string {
		name := qualifier + "." + quote(c.Has.Name)
		if c.Type.Kind == change.Float32 || c.Type.Kind == change.Float64 {
			return exactFunction + "(" + name + ")"
		}
		return fmt.Sprintf("typeof(%s) || hex(%[1]s)", name)
	}) + ")"
}

func deleteJoined(table *sqlwriter.Table, source, on string, key []sqlwriter.Binding) string {
	id := table.RowID
	if id == "" {
		id = sqlwriter.Join(key, ", ", func(c sqlwriter.Binding) string {
			return "t." + quote(c.Has.Name) + " COLLATE " + quote(factsOf(c.Has).collation)
		})
	}
	return fmt.Sprintf("DELETE FROM %[1]s AS t WHERE (%[2]s) IN (SELECT %[2]s FROM %[3]s s CROSS JOIN %[1]s t ON %[4]s)", table.Ref, id, source, on)
}

func scratch(name string, columns, key []sqlwriter.Binding) (table *sqlwriter.Table, create []string, drop string) {
	table = &sqlwriter.Table{Ref: name, From: name}
	definitions := sqlwriter.Join(columns, ", ", func(c sqlwriter.Binding) string {
		table.Columns = append(table.Columns, c.Has)
		facts := factsOf(c.Has)
		return fmt.Sprintf("%s %s COLLATE %s", quote(c.Has.Name), facts.affinity, quote(facts.collation))
	})
	table.RowID = rowID(table.Columns)
	create = []string{fmt.Sprintf("CREATE TEMPORARY TABLE IF NOT EXISTS %s (%s)", name, definitions)}
	if len(key) > 0 {
		create = append(create, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_key ON %[1]s (%s)", name, syntax().List("", key)))
	}
	return table, create, "DROP TABLE " + name
}
