package pgvalue

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// Querier is a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Catalog holds some of a database's types, as they were at one moment.
type Catalog struct {
	entries map[uint32]entry
}

// entry is a row of typesQuery.
type entry struct {
	OID       uint32
	Name      string
	Class     Class
	Delimiter byte
	Of        uint32
	BaseMod   int32
	BaseDims  int

	LabelOIDs []uint32
	Labels    []string

	FieldNumbers []int16
	FieldNames   []string
	FieldOIDs    []uint32
	FieldMods    []int32
	FieldDims    []int
}

// Arrays are told by their output function: name, point and int2vector have a typelem too.
const typesQuery = `
WITH RECURSIVE wanted(oid) AS (
	SELECT unnest($1::oid[])
	UNION
	SELECT part.oid
	FROM wanted JOIN pg_type t USING (oid), LATERAL (
		VALUES (t.typbasetype), (t.typelem)
		UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
		UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
	) part(oid)
)
SELECT t.oid, format_type(t.oid, -1),
	CASE
		WHEN t.typtype = 'd' THEN 'domain'
		WHEN t.typtype = 'c' THEN 'composite'
		WHEN t.typtype = 'e' THEN 'enum'
		WHEN t.typtype IN ('r', 'm') THEN 'range'
		WHEN t.typoutput = 'array_out'::regproc THEN 'array'
		WHEN (print.prosrc, send.prosrc) IN
			(('textout', 'textsend'), ('varcharout', 'varcharsend'), ('bpcharout', 'bpcharsend'), ('nameout', 'namesend'))
			THEN 'string'
		ELSE ''
	END,
	t.typdelim,
	coalesce(r.rngsubtype, nullif(t.typbasetype, 0), t.typelem), t.typtypmod, t.typndims,
	labels.*, fields.*
FROM pg_type t
JOIN pg_proc print ON print.oid = t.typoutput
LEFT JOIN pg_proc send ON send.oid = t.typsend
LEFT JOIN pg_range r ON t.oid IN (r.rngtypid, r.rngmultitypid),
LATERAL (SELECT array_agg(oid), array_agg(enumlabel::text) FROM pg_enum WHERE enumtypid = t.oid) labels,
LATERAL (
	SELECT array_agg(attnum ORDER BY attnum), array_agg(attname::text ORDER BY attnum),
		array_agg(atttypid ORDER BY attnum), array_agg(atttypmod ORDER BY attnum), array_agg(attndims::int ORDER BY attnum)
	FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
) fields
WHERE t.oid = ANY (ARRAY(SELECT oid FROM wanted))`

// LoadCatalog reads the given types and all that they refer to. It needs no privilege.
func LoadCatalog(ctx context.Context, q Querier, oids []uint32) (*Catalog, error) {
	// A query's error is also the error of its rows.
	rows, _ := q.Query(ctx, typesQuery, oids)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
	if err != nil {
		return nil, fmt.Errorf("read types: %w", err)
	}
	c := &Catalog{entries: make(map[uint32]entry, len(entries))}
	for _, e := range entries {
		c.entries[e.OID] = e
	}
	return c, nil
}

// Resolve describes a column, given its atttypid, atttypmod and attndims.
// A type that the Catalog lacks, such as one dropped since, is known by its OID alone.
func (c *Catalog) Resolve(oid uint32, mod int32, dims int) Type {
	return c.resolve(oid, mod, dims, nil)
}

func (c *Catalog) resolve(oid uint32, mod int32, dims int, within []uint32) Type {
	e, found := c.entries[oid]
	// Some servers let a composite contain itself by way of a multirange.
	if !found || slices.Contains(within, oid) {
		return Type{OID: oid, Mod: mod, Name: fmt.Sprintf("type %d", oid)}
	}
	within = append(within, oid)
	t := Type{OID: oid, Mod: mod, Name: storable(e.Name), Class: e.Class}
	switch e.Class {
	case Domain:
		t.Of = new(c.resolve(e.Of, e.BaseMod, e.BaseDims, within))
	case Range:
		t.Of = new(c.resolve(e.Of, -1, 0, within))
	case Array:
		t.Of = new(c.resolve(e.Of, mod, 0, within))
		if dims > 1 {
			t.Dims = dims
		}
		if delimiter := c.entries[e.Of].Delimiter; delimiter != ',' {
			t.Delimiter = delimiter
		}
	case Composite:
		for i, number := range e.FieldNumbers {
			fieldType := c.resolve(e.FieldOIDs[i], e.FieldMods[i], e.FieldDims[i], within)
			t.Fields = append(t.Fields, Field{Number: number, Name: storable(e.FieldNames[i]), Type: fieldType})
		}
	case Enum:
		t.Labels = make(map[uint32]string, len(e.Labels))
		for i, label := range e.Labels {
			t.Labels[e.LabelOIDs[i]] = storable(label)
		}
	}
	return t
}

// storable escapes a name from a SQL_ASCII database that would not come back from JSON unchanged.
func storable(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
