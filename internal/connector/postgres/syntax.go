package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// takeTurns makes the transactions that create shared things wait for each other.
var takeTurns = fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", lockKey("definitions"))

// syntax is set by init, since some of its parts use the others.
var syntax sqlwriter.Syntax

func init() {
	syntax = sqlwriter.Syntax{
		Quote: func(name string) string { return ident(name) }, Literal: literal,
		BlobLiteral: `'\x%x'`, Hex: "encode(%s, 'hex')", NameType: "text", BlobType: "bytea",
		Begin: "BEGIN", Snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", TakeTurn: takeTurns, Join: "JOIN",
		Match: match, Image: image, DeleteRows: deleteRows, Scratch: scratch, Lend: lend, Together: together, Spare: spare,
		Insert: func(table *sqlwriter.Table, columns string) string {
			return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE", table.Ref, columns)
		},
		Update: func(table *sqlwriter.Table, source, on string, assignments [][2]string) string {
			return sqlwriter.UpdateFrom(table.From, source, on, assignments)
		},
		Delete: func(table *sqlwriter.Table, source, on string, _ []sqlwriter.Binding) string {
			return fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s", table.From, source, on)
		},
	}
}

// match uses ANY because a plain = also lets the planner walk the whole index and rescan the batch for
// each row. It does that for a large table whose statistics were taken when it looked empty.
// It is said both ways so that an index on either side will do.
func match(column *sqlwriter.Column, sought, given string) string {
	has := column.Native.(columnFacts)
	switch base := has.Type.Base(); {
	case base.Class == pgvalue.Array:
		return sought + " = " + given
	case has.Type.Class == pgvalue.Domain: // one over an enum has no =
		sought, given = sought+"::"+base.Name, given+"::"+base.Name
	}
	return fmt.Sprintf("%[1]s %[2]s ANY (ARRAY[%[3]s]) AND %[3]s %[2]s ANY (ARRAY[%[1]s])", sought, has.equals, given)
}

func image(qualifier string, columns []sqlwriter.Binding) string {
	values := sqlwriter.Join(columns, ", ", func(c sqlwriter.Binding) string { return qualifier + "." + ident(c.Has.Name) + "::" + c.Has.Type })
	return fmt.Sprintf("encode(sha256(textsend(ROW(%s)::text)), 'hex')", values)
}

// rowID has the table too, since each partition numbers its own rows.
const rowID = "t.tableoid || ' ' || t.ctid"

func deleteRows(table *sqlwriter.Table, ids []string) string {
	places := sqlwriter.Join(ids, ", ", func(id string) string { return literal(id[strings.Index(id, " ")+1:]) })
	return fmt.Sprintf("DELETE FROM %s t WHERE t.ctid IN (%s) AND %s IN (%s)", table.From, places, rowID, sqlwriter.Join(ids, ", ", literal))
}

func scratch(name string, columns, key []sqlwriter.Binding) (table *sqlwriter.Table, create []string, drop string) {
	ref := "pg_temp." + name
	create = []string{fmt.Sprintf("CREATE TEMPORARY TABLE IF NOT EXISTS %s (%s)", ref, syntax.Declare(columns))}
	if len(key) > 0 {
		create = append(create, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_key ON %s (%s)", name, ref, syntax.List("", key)))
	}
	return &sqlwriter.Table{Ref: ref, From: ref, RowID: rowID}, create, "DROP TABLE " + ref
}

// together reads each statement's result in turn, which is what makes them run in order.
func together(statements []string) string {
	steps, results := make([]string, len(statements)), make([]string, len(statements))
	for i, statement := range statements {
		steps[i], results[i] = fmt.Sprintf("step%d AS (%s RETURNING 1)", i, statement), fmt.Sprintf("SELECT count(*) FROM step%d", i)
	}
	return fmt.Sprintf("SET CONSTRAINTS ALL DEFERRED; WITH %s %s; SET CONSTRAINTS ALL IMMEDIATE",
		strings.Join(steps, ",\n"), strings.Join(results, " UNION ALL "))
}

func spare(column *sqlwriter.Column, greatest, n string) string {
	t := column.Native.(columnFacts).Type.Base()
	if t.Class == pgvalue.String {
		// The old value stays at the end, for a CHECK to find. The cast cuts it to length.
		return fmt.Sprintf("(left(gen_random_uuid()::text, 8) || t.%s)::%s", ident(column.Name), column.Type)
	}
	switch t.OID {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.DateOID:
		return fmt.Sprintf("%s + %s::int", greatest, n)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return fmt.Sprintf("%s + %s * interval '1 day'", greatest, n)
	case pgtype.UUIDOID:
		return "gen_random_uuid()"
	case pgtype.ByteaOID:
		return "uuid_send(gen_random_uuid())"
	case pgtype.BoolOID:
		return "false" // which takes a row out of an index WHERE is_default
	}
	return ""
}
