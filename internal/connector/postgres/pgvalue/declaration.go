package pgvalue

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
)

const declaredPrefix = "postgres:"

// Declaration is what another database needs to make a column of the same type.
type Declaration struct {
	// SQL has the type's modifiers, and its schema unless it is built in.
	SQL  string `json:"sql"`
	Type Type   `json:"type"`
	// Needs has the types that are not built in, each after those that it is made of.
	Needs []Definition `json:"needs,omitempty"`
}

// Definition says how to make a type.
type Definition struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// Kind is its typtype.
	Kind string `json:"kind"`
	// Create is empty if the type comes with an Extension or a table, or is written in C.
	Create    string `json:"create,omitempty"`
	Extension string `json:"extension,omitempty"`
	// Parts are an enum's labels, or the definitions of a composite's attributes, in order.
	Parts []string `json:"parts,omitempty"`
}

// String returns a change.Column's Declared.
func (d Declaration) String() string {
	encoded, _ := json.Marshal(d)
	return declaredPrefix + string(encoded)
}

// Declared returns a column's Declaration, or nil if PostgreSQL did not declare it.
func Declared(column change.Column) (d *Declaration) {
	if text, ours := strings.CutPrefix(column.Declared, declaredPrefix); !ours || json.Unmarshal([]byte(text), &d) != nil {
		return nil
	}
	return d
}

// Carry is connector.Traits.Carry. A Decimal has no NaN and no trailing zeros, a List no bounds, and
// an Interval no infinity; the server's text has them all.
func Carry(column change.Column) change.Column {
	d := Declared(column)
	if d == nil {
		column.Declared = ""
		return column
	}
	if t := d.Type.Base(); t.Class == Array || t.Class == Composite || t.OID == pgtype.NumericOID || t.OID == pgtype.IntervalOID {
		column.Type = change.Type{Kind: change.Text}
	}
	return column
}

// Parts is a subquery for the Definition.Parts of the type t.
const Parts = `ARRAY(
	SELECT part FROM (
		SELECT enumlabel::text, enumsortorder FROM pg_enum WHERE enumtypid = t.oid
		UNION ALL SELECT format('%I %s', attname, format_type(atttypid, atttypmod)), attnum
		FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
	) parts (part, place) ORDER BY place)`

// A multirange is made with its range. A domain's constraints are left out, as a table's are.
const definitionsQuery = `
SELECT wanted.oid, json_build_object('schema', nspname, 'name', typname, 'kind', typtype, 'extension', extname, 'parts', parts,
	'create', CASE
		WHEN extname IS NOT NULL THEN NULL
		WHEN typtype = 'd' THEN format('CREATE DOMAIN %s AS %s', t.oid::regtype, format_type(typbasetype, typtypmod))
		WHEN typtype = 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype, array_to_string(ARRAY(SELECT quote_literal(unnest(parts))), ', '))
		WHEN relkind = 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype, array_to_string(parts, ', '))
		WHEN typtype = 'r' THEN format('CREATE TYPE %s AS RANGE (subtype = %s, multirange_type_name = %s)',
			t.oid::regtype, rngsubtype::regtype, rngmultitypid::regtype)
	END)
FROM unnest($1::oid[]) wanted (oid)
LEFT JOIN pg_range r ON wanted.oid IN (rngtypid, rngmultitypid)
JOIN pg_type t ON t.oid = coalesce(rngtypid, wanted.oid)
JOIN pg_namespace n ON n.oid = typnamespace
LEFT JOIN pg_class c ON c.oid = typrelid
LEFT JOIN pg_depend d ON classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'
LEFT JOIN pg_extension e ON e.oid = refobjid,
LATERAL (SELECT ` + Parts + `) p (parts)
WHERE nspname <> 'pg_catalog' AND typoutput <> 'array_out'::regproc OR typtype = 'd'`

// Use is a type with its modifier.
type Use struct {
	OID uint32
	Mod int32
}

// Declarer makes the Declarations of some columns.
type Declarer struct {
	spelled     map[Use]string
	definitions map[uint32]Definition
}

// Declarer reads what it takes to declare the given uses of the Catalog's types.
func (c *Catalog) Declarer(ctx context.Context, q Querier, uses []Use) (*Declarer, error) {
	d := &Declarer{spelled: map[Use]string{}, definitions: map[uint32]Definition{}}
	var oids []uint32
	var mods []int32
	for _, use := range uses {
		oids, mods = append(oids, use.OID), append(mods, use.Mod)
	}
	var use Use
	var text []byte
	rows, _ := q.Query(ctx, "SELECT o, m, format_type(o, m) FROM unnest($1::oid[], $2::int[]) uses (o, m) GROUP BY o, m", oids, mods)
	_, err := pgx.ForEachRow(rows, []any{&use.OID, &use.Mod, &text}, func() error {
		d.spelled[use] = storable(string(text))
		return nil
	})
	if err == nil {
		rows, _ = q.Query(ctx, definitionsQuery, slices.Collect(maps.Keys(c.entries)))
		_, err = pgx.ForEachRow(rows, []any{&use.OID, &text}, func() error {
			var definition Definition
			err := json.Unmarshal(text, &definition)
			d.definitions[use.OID] = definition
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read types: %w", err)
	}
	return d, nil
}

// Declare returns the Declaration of a column's type.
func (d *Declarer) Declare(t Type) Declaration {
	declaration := Declaration{SQL: d.spelled[Use{t.OID, t.Mod}], Type: t}
	t.walk(func(part Type) {
		if definition, found := d.definitions[part.OID]; found {
			declaration.Needs = append(declaration.Needs, definition)
		}
	})
	return declaration
}

// walk visits the types that t is made of, and then t.
func (t Type) walk(visit func(Type)) {
	if t.Of != nil {
		t.Of.walk(visit)
	}
	for _, field := range t.Fields {
		field.Type.walk(visit)
	}
	visit(t)
}

var builtIn = map[change.Kind]Type{
	change.Bool:        {OID: pgtype.BoolOID, Name: "boolean"},
	change.Int16:       {OID: pgtype.Int2OID, Name: "smallint"},
	change.Int32:       {OID: pgtype.Int4OID, Name: "integer"},
	change.Int64:       {OID: pgtype.Int8OID, Name: "bigint"},
	change.Float32:     {OID: pgtype.Float4OID, Name: "real"},
	change.Float64:     {OID: pgtype.Float8OID, Name: "double precision"},
	change.Decimal:     {OID: pgtype.NumericOID, Name: "numeric"},
	change.Text:        {OID: pgtype.TextOID, Name: "text", Class: String},
	change.JSON:        {OID: pgtype.JSONBOID, Name: "jsonb"},
	change.Bytes:       {OID: pgtype.ByteaOID, Name: "bytea"},
	change.UUID:        {OID: pgtype.UUIDOID, Name: "uuid"},
	change.Date:        {OID: pgtype.DateOID, Name: "date"},
	change.Time:        {OID: pgtype.TimeOID, Name: "time without time zone"},
	change.TimeTZ:      {OID: pgtype.TimetzOID, Name: "time with time zone"},
	change.Timestamp:   {OID: pgtype.TimestampOID, Name: "timestamp without time zone"},
	change.TimestampTZ: {OID: pgtype.TimestamptzOID, Name: "timestamp with time zone"},
	change.Interval:    {OID: pgtype.IntervalOID, Name: "interval"},
}

// Declare returns a column's own Declaration, or else that of the built-in type for its values.
func Declare(column change.Column) Declaration {
	if d := Declared(column); d != nil {
		return *d
	}
	t := column.Type
	if t.Kind == change.List && t.Fields[0].Type.Fields == nil {
		item := Declare(change.Column{Type: t.Fields[0].Type})
		return Declaration{SQL: item.SQL + "[]", Type: Type{Class: Array, Name: item.Type.Name + "[]", Mod: item.Type.Mod, Of: &item.Type}}
	}
	natural, scalar := builtIn[t.Kind]
	if !scalar {
		// An array cannot be ragged, and jsonb has no -0.
		natural = Type{OID: pgtype.JSONOID, Name: "json"}
	}
	if natural.Mod = -1; t.Kind != change.Decimal || t.Elastic {
		return Declaration{SQL: natural.Name, Type: natural}
	}
	natural.Mod = t.Precision<<16 | t.Scale + modHeader
	return Declaration{SQL: fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale), Type: natural}
}
