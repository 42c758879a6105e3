package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// These queries read the catalog's tables and no view or function that would lock a user's table.

// digestQuery returns text that changes with anything that tablesQuery reads, statistics aside.
func digestQuery(version int) string {
	const lasting = "(SELECT oid FROM pg_class WHERE relpersistence <> 't' AND oid >= 16384 AND relkind IN ('r', 'p', 'c', 'v', 'm', 'f'))"
	catalogs := []string{
		"pg_class WHERE relpersistence <> 't' AND relkind IN ('r', 'p', 'f', 'v', 'm')",
		"pg_attribute WHERE attnum > 0 AND attrelid >= 16384 AND attrelid IN " + lasting,
		"pg_index WHERE indisunique AND indrelid IN " + lasting,
		"pg_namespace", "pg_inherits", "pg_enum", "pg_publication", "pg_publication_rel", "pg_auth_members",
	}
	if version >= 150000 {
		catalogs = append(catalogs, "pg_publication_namespace")
	}
	for i, catalog := range catalogs {
		catalogs[i] = "(SELECT count(*) || ':' || sum(xmin::text::int8) FROM " + catalog + ")"
	}
	return "SELECT concat_ws(' ', rolsuper, rolbypassrls, " + strings.Join(catalogs, ", ") + ") FROM pg_roles WHERE rolname = current_user"
}

// catalogTable is a row of tablesQuery.
type catalogTable struct {
	OID                        uint32
	Schema, Name, Owner, Kind  string
	Partitioned                bool
	Numbered                   int
	Owned, Visible, Readable   bool
	RowSecurity                bool
	Columns                    []catalogColumn
	Keys                       []catalogKey // the primary key first
	Storage                    []catalogStorage
	Membership                 string // empty if the publication does not carry it
	RowFilter, PublishesStored bool
	PublishedColumns           []int // empty for all
	Listed, PublishesPart      bool
	PublishedAsRoot            bool
}

type catalogColumn struct {
	Number, Dimensions int
	Name, Generated    string
	Type, Stamp        uint32
	Modifier           int32
}

// catalogKey is a unique index that could be a replica identity.
type catalogKey struct {
	Primary, Deferrable bool
	Constraint          uint32
	Columns             []string
	Schemas             []string
}

type catalogStorage struct {
	storage
	Name        string // quoted
	Logged      bool
	Identity    string   // pg_class.relreplident
	Identifying []string // the columns of the identity's index, if it has one
	Rows, Bytes int64
}

const indexColumns = `ARRAY(
	SELECT attname FROM unnest(i.indkey[0:i.indnkeyatts - 1]) WITH ORDINALITY k (attnum, place)
	JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum ORDER BY place)`

// tablesQuery describes every table and view but an extension's or Logwake's own, as JSON. $1 is the publication.
const tablesQuery = `
WITH RECURSIVE listed AS (
	SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND relpersistence <> 't'
		AND nspname NOT IN ('pg_catalog', 'information_schema', '_logwake') AND NOT starts_with(relname, '_logwake')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
), tree (root, oid, relkind, attachment, born) AS (
	SELECT oid, oid, relkind, 0::int8, true FROM listed
	UNION ALL
	SELECT root, c.oid, c.relkind, attachment + i.xmin::text::int8,
		-- ATTACH PARTITION updates every column's row, and never a system column's.
		born AND EXISTS (
			SELECT FROM pg_attribute a JOIN pg_attribute s ON s.attrelid = c.oid AND s.attname = 'ctid'
			WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.xmin = s.xmin AND a.cmin = s.cmin AND NOT a.attislocal)
	FROM tree JOIN pg_inherits i ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
	WHERE tree.relkind = 'p' AND NOT inhdetachpending
), stored AS (
	SELECT root, json_agg(json_build_object(
		'oid', c.oid::int8, 'file_node', c.relfilenode::int8, 'name', c.oid::regclass::text, 'attachment', attachment, 'born', born,
		'logged', c.relkind = 'r' AND c.relpersistence = 'p', 'identity', c.relreplident,
		'definition', (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
		'identifying', (
			SELECT ` + indexColumns + ` FROM pg_index i WHERE indrelid = c.oid AND indisvalid AND indimmediate
			AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident)),
		'rows', greatest(c.reltuples, 0)::int8,
		'bytes', (c.relpages::int8 + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0)) * 8192
	) ORDER BY c.oid) AS storage
	FROM tree JOIN pg_class c USING (oid) WHERE tree.relkind <> 'p' GROUP BY root
)
SELECT json_build_object(
	'oid', t.oid::int8, 'schema', nspname, 'name', relname, 'kind', relkind, 'partitioned', relkind = 'p', 'numbered', relnatts,
	'owner', pg_get_userbyid(relowner), 'owned', pg_has_role(relowner, 'USAGE'),
	'visible', has_schema_privilege(relnamespace, 'USAGE'), 'readable', has_table_privilege(t.oid, 'SELECT'),
	'rowsecurity', relrowsecurity AND row_security_active(t.oid),
	'columns', (
		SELECT json_agg(json_build_object('number', attnum, 'name', attname, 'type', atttypid::int8, 'modifier', atttypmod,
			'dimensions', attndims, 'generated', attgenerated, 'stamp', xmin::text::int8) ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
	'keys', (
		SELECT json_agg(json_build_object('columns', ` + indexColumns + `,
			-- REINDEX CONCURRENTLY replaces the index, and keeps the constraint.
			'primary', indisprimary, 'deferrable', NOT indimmediate, 'constraint', coalesce(
				(SELECT oid FROM pg_constraint WHERE conrelid = t.oid AND conindid = indexrelid AND contype IN ('p', 'u')), indexrelid)::int8,
			'schemas', ARRAY(
				SELECT DISTINCT n.nspname FROM pg_opclass o JOIN pg_namespace n ON n.oid = opcnamespace
				WHERE o.oid = ANY (indclass) AND n.nspname <> 'pg_catalog' ORDER BY 1)
		) ORDER BY NOT indisprimary)
		FROM pg_index i WHERE indrelid = t.oid AND indisvalid AND (indisprimary OR indisreplident)),
	'storage', storage,
	'membership', p.oid || '.' || p.xmin || '.' || CASE WHEN puballtables THEN 'all' ELSE coalesce(r.oid::text, %s) END,
	'listed', r.oid IS NOT NULL, 'publishespart', NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate),
	'rowfilter', to_jsonb(r) ->> 'prqual' IS NOT NULL,
	'publishedcolumns', to_jsonb(r) -> 'prattrs',
	'publishesstored', to_jsonb(p) ->> 'pubgencols' = 's',
	'publishedasroot', pubviaroot)
FROM listed t
LEFT JOIN stored ON root = t.oid
LEFT JOIN pg_publication p ON pubname = $1
LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = t.oid
ORDER BY nspname, relname`

func queryTables(ctx context.Context, tx pgx.Tx, version int, publication string) ([]catalogTable, error) {
	bySchema := "NULL"
	if version >= 150000 {
		// The dependency's xmin changes when the table leaves the schema, even if it comes back.
		bySchema = `(SELECT n.oid || '.' || d.xmin FROM pg_publication_namespace n, pg_depend d
			WHERE pnpubid = p.oid AND pnnspid = relnamespace
				AND classid = 'pg_class'::regclass AND objid = t.oid AND objsubid = 0 AND refclassid = 'pg_namespace'::regclass)`
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(tablesQuery, bySchema), publication)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (table catalogTable, err error) {
		err = row.Scan(&table)
		return table, err
	})
}
