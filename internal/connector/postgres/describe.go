package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// relationNamed finds the relation c that $1 and $2 name. Unlike regclass, it needs no privilege.
const relationNamed = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2"

const describeQuery = `
SELECT json_build_object('oid', c.oid::int8, 'kind', relkind,
	'columns', ARRAY(
		SELECT json_build_object('name', attname, 'oid', atttypid::int8, 'mod', atttypmod, 'blurs', NOT collisdeterministic,
			'type', format_type(atttypid, atttypmod) || CASE WHEN attcollation = typcollation THEN '' ELSE ' COLLATE ' || attcollation::regcollation END,
			'required', (attnotnull OR typnotnull) AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL,
			'nullable', NOT attnotnull, 'generated', attgenerated <> '', 'identity', attidentity = 'a')
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_collation o ON o.oid = attcollation
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	'uniques', ARRAY(
		SELECT json_build_object('name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'plain', plain, 'columns', ARRAY(
			SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND (
				attnum = ANY (indkey[0:indnkeyatts - 1])
				OR NOT plain AND attnum IN (SELECT refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid)
				OR EXISTS (SELECT FROM pg_attribute g WHERE g.attrelid = c.oid AND g.attnum = ANY (indkey) AND g.attgenerated <> ''))
			ORDER BY attnum))
		FROM pg_index, LATERAL (SELECT indisunique AND indisvalid AND indexprs IS NULL AND indpred IS NULL AND NOT EXISTS (
			SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey) AND attgenerated <> '')) p (plain)
		WHERE indrelid = c.oid AND (indisunique OR indisexclusion)),
	'links', ARRAY(
		SELECT json_build_object('name', conname, 'acts', confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'),
			'child', child.name, 'childcolumns', child.columns, 'parent', parent.name, 'parentcolumns', parent.columns)
		FROM pg_constraint k, LATERAL (` + linkEnd + ` conrelid, conkey) e (rel, numbers)) child, LATERAL (` + linkEnd + ` confrelid, confkey) e (rel, numbers)) parent
		WHERE $3 AND contype = 'f' AND conparentid = 0 AND c.oid IN (conrelid, confrelid)),
	'equals', (
		SELECT json_object_agg(oprleft, format('OPERATOR(%s.=)', oprnamespace::regnamespace)) FROM pg_operator
		WHERE oprname = '=' AND oprleft = oprright AND oprnamespace <> 'pg_catalog'::regnamespace))
FROM ` + relationNamed

// linkEnd names one side of a foreign key, whose table and column numbers follow.
const linkEnd = `
	SELECT (SELECT json_build_object('schema', nspname, 'name', relname) FROM pg_class r JOIN pg_namespace s ON s.oid = r.relnamespace WHERE r.oid = rel) AS name,
		ARRAY(SELECT attname FROM unnest(numbers) WITH ORDINALITY u (number, place)
			JOIN pg_attribute ON attrelid = rel AND attnum = number ORDER BY place) AS columns
	FROM (SELECT`

// describedTable is the result of describeQuery.
type describedTable struct {
	OID     uint32
	Kind    string
	Columns []struct {
		sqlwriter.Column
		OID   uint32
		Mod   int32
		Blurs bool
	}
	Uniques []sqlwriter.Unique
	Links   []sqlwriter.Link
	Equals  map[uint32]string
}

var otherRelations = map[string]string{
	"v": "a view", "m": "a materialized view", "f": "a foreign table", "S": "a sequence", "c": "a type", "i": "an index", "I": "an index",
}

func (s *session) Describe(ctx context.Context, name change.TableName) (table *sqlwriter.Table, err error) {
	err = s.inCatalog(ctx, func() error {
		var r describedTable
		if err := s.conn.QueryRow(ctx, describeQuery, name.Schema, name.Name, !s.replica).Scan(&r); err != nil {
			return err
		}
		var oids []uint32
		for _, column := range r.Columns {
			oids = append(oids, column.OID)
		}
		types, err := pgvalue.LoadCatalog(ctx, s.conn, oids)
		if err == nil {
			table = r.table(name, types)
		}
		return err
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return table, err
}

func (r *describedTable) table(name change.TableName, types *pgvalue.Catalog) *sqlwriter.Table {
	table := &sqlwriter.Table{
		Name: name, Ref: syntax.Ref(name), From: syntax.Ref(name), Other: otherRelations[r.Kind],
		Mark: strconv.FormatUint(uint64(r.OID), 10), Uniques: r.Uniques, Links: r.Links, RowID: rowID,
	}
	if r.Kind == "r" {
		table.From = "ONLY " + table.Ref // a table that inherits from it is another table
	}
	for _, column := range r.Columns {
		t := types.Resolve(column.OID, column.Mod, 0)
		column.Native = columnFacts{Type: t, equals: cmp.Or(r.Equals[t.Base().OID], "="), blurs: column.Blurs}
		column.Loose = column.Blurs || !comparesExactly(t.Base())
		table.Columns = append(table.Columns, &column.Column)
	}
	return table
}

func comparesExactly(t pgvalue.Type) bool {
	switch t.OID {
	case pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.TextOID, pgtype.VarcharOID, pgtype.NameOID,
		pgtype.ByteaOID, pgtype.UUIDOID, pgtype.DateOID, pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return true
	}
	return t.Class == pgvalue.Enum || t.OID == pgtype.NumericOID && t.Mod >= 0
}

// Stamp counts triggers because every foreign key has some, at both its ends.
func (s *session) Stamp(ctx context.Context, name change.TableName) (string, error) {
	rows, err := sqlwriter.Strings(ctx, s, `LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE;
		SELECT sum(xmin::text::int8), (SELECT count(*) FROM pg_index WHERE indrelid = %[2]s), (SELECT count(*) FROM pg_trigger WHERE tgrelid = %[2]s)
		FROM pg_attribute WHERE attrelid = %[2]s`, syntax.Ref(name), literal(syntax.Ref(name))+"::regclass")
	return fmt.Sprint(rows), err
}
