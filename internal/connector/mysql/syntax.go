package mysql

import (
	"fmt"
	"strings"

	"logwake/internal/connector/sqlwriter"
)

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var escapes = strings.NewReplacer(`'`, `''`, `\`, `\\`)

func literal(text string) string { return "'" + escapes.Replace(text) + "'" }

// byIndex is needed because a table that was just loaded still has the statistics of an empty one.
const byIndex = " FORCE INDEX (%s)"

const stateLock = "CONCAT('logwake ', SHA2(DATABASE(), 224))"

func syntax() sqlwriter.Syntax {
	return sqlwriter.Syntax{
		Quote: quote, Literal: literal, BlobLiteral: "x'%x'", Hex: "HEX(%s)",
		NameType: "varbinary(512)", BlobType: "longblob", TableOptions: "ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
		Begin: "START TRANSACTION", Snapshot: "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION", Join: "STRAIGHT_JOIN",
		TakeTurn: "DO GET_LOCK(" + stateLock + ", 30)", EndTurn: "DO RELEASE_LOCK(" + stateLock + ")",
		ByIndex: byIndex, Image: image, Scratch: scratch,
		Match: func(_ *sqlwriter.Column, sought, given string) string { return sought + " = " + given },
		Insert: func(table *sqlwriter.Table, columns string) string {
			return fmt.Sprintf("INSERT INTO %s (%s)", table.Ref, columns)
		},
		Update: func(table *sqlwriter.Table, source, on string, assignments [][2]string) string {
			set := sqlwriter.Join(assignments, ", ", func(a [2]string) string { return "t." + a[0] + " = " + a[1] })
			return fmt.Sprintf("UPDATE %s s STRAIGHT_JOIN %s ON %s SET %s", source, table.Sought("t"), on, set)
		},
		Delete: func(table *sqlwriter.Table, source, on string, _ []sqlwriter.Binding) string {
			return fmt.Sprintf("DELETE t FROM %s s STRAIGHT_JOIN %s ON %s", source, table.Sought("t"), on)
		},
		DeleteRows: func(table *sqlwriter.Table, ids []string) string {
			return fmt.Sprintf("DELETE t FROM %s t WHERE %s IN (%s)", table.Ref, table.RowID, strings.Join(ids, ","))
		},
	}
}

func image(qualifier string, columns []sqlwriter.Binding) string {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = inFull(column.Has, qualifier+"."+quote(column.Has.Name))
	}
	return digest(values)
}

// digest hashes each value apart, since a result longer than max_allowed_packet would be NULL.
func digest(values []string) string {
	return "SHA2(CONCAT(" + sqlwriter.Join(values, ", ", func(value string) string { return "IFNULL(SHA2(" + value + ", 256), '-')" }) + "), 256)"
}

// inFull returns an expression whose text has all of a column's value: a FLOAT prints only six digits.
func inFull(column *sqlwriter.Column, expr string) string {
	switch factsOf(column).dataType {
	case "float":
		return expr + " * 1e0"
	case "bit":
		return expr + " + 0"
	}
	return expr
}

func scratch(name string, columns, key []sqlwriter.Binding) (table *sqlwriter.Table, create []string, drop string) {
	table = &sqlwriter.Table{Ref: name, From: name}
	definitions := syntax().Declare(columns)
	if len(key) > 0 {
		parts := make([]keyPart, len(key))
		for i, column := range key {
			parts[i] = keyPart{column.Has.Name, column.Has.Type}
		}
		definitions += ", KEY " + lookupIndex + indexOn(parts)
		table.ByKey = fmt.Sprintf(byIndex, lookupIndex)
	}
	create = []string{fmt.Sprintf("CREATE TEMPORARY TABLE IF NOT EXISTS %s (%s) ROW_FORMAT = DYNAMIC", name, definitions)}
	return table, create, "DROP TEMPORARY TABLE " + name
}
