package duck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"logwake/internal/change"
)

var typeNames = map[change.Kind]string{
	change.Bool: "BOOLEAN", change.Int16: "SMALLINT", change.Int32: "INTEGER", change.Int64: "BIGINT",
	change.Float32: "FLOAT", change.Float64: "DOUBLE", change.Text: "VARCHAR", change.JSON: "JSON",
	change.Bytes: "BLOB", change.UUID: "UUID", change.Date: "DATE", change.Time: "TIME", change.TimeTZ: "TIMETZ",
	change.Timestamp: "TIMESTAMP", change.TimestampTZ: "TIMESTAMPTZ", change.Interval: "INTERVAL",
}

// TypeName returns DuckDB's name for a type.
func TypeName(t change.Type) string { return spellType(t, typeNames[change.TimeTZ]) }

// readType names the type in which values of t leave DuckDB.
func readType(t change.Type) string { return spellType(t, typeNames[change.Text]) }

func spellType(t change.Type, timeTZ string) string {
	switch t.Kind {
	case change.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case change.List:
		return spellType(t.Fields[0].Type, timeTZ) + "[]"
	case change.Struct:
		members := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			members[i] = Ident(field.Name) + " " + spellType(field.Type, timeTZ)
		}
		return "STRUCT(" + strings.Join(members, ", ") + ")"
	case change.TimeTZ:
		return timeTZ
	}
	return typeNames[t.Kind]
}

var scalarKinds = map[mapping.Type]change.Kind{
	mapping.TypeBoolean: change.Bool, mapping.TypeTinyInt: change.Int16, mapping.TypeUTinyInt: change.Int16, mapping.TypeSmallInt: change.Int16,
	mapping.TypeUSmallInt: change.Int32, mapping.TypeInteger: change.Int32, mapping.TypeUInteger: change.Int64, mapping.TypeBigInt: change.Int64,
	mapping.TypeFloat: change.Float32, mapping.TypeDouble: change.Float64, mapping.TypeBlob: change.Bytes, mapping.TypeUUID: change.UUID,
	mapping.TypeDate: change.Date, mapping.TypeTime: change.Time, mapping.TypeTimeTZ: change.TimeTZ, mapping.TypeInterval: change.Interval,
	mapping.TypeTimestamp: change.Timestamp, mapping.TypeTimestampS: change.Timestamp, mapping.TypeTimestampMS: change.Timestamp,
	mapping.TypeTimestampTZ: change.TimestampTZ, mapping.TypeMap: change.JSON, mapping.TypeUnion: change.JSON, mapping.TypeVariant: change.JSON,
}

// takeType returns the type that holds a DuckDB type's values, as text if no other does, and destroys it.
func takeType(logical mapping.LogicalType) change.Type {
	defer mapping.DestroyLogicalType(&logical)
	switch id := mapping.GetTypeId(logical); {
	case scalarKinds[id] != "":
		return change.Type{Kind: scalarKinds[id]}
	case id == mapping.TypeDecimal:
		return change.Type{Kind: change.Decimal, Precision: int32(mapping.DecimalWidth(logical)), Scale: int32(mapping.DecimalScale(logical))}
	case id == mapping.TypeUBigInt, id == mapping.TypeHugeInt, id == mapping.TypeUHugeInt:
		return change.Type{Kind: change.Decimal, Precision: change.MaxPrecision}
	case id == mapping.TypeList:
		return change.ListOf(takeType(mapping.ListTypeChildType(logical)))
	case id == mapping.TypeArray:
		return change.ListOf(takeType(mapping.ArrayTypeChildType(logical)))
	case id == mapping.TypeStruct && mapping.StructTypeChildCount(logical) > 0 && mapping.StructTypeChildName(logical, 0) != "":
		t := change.Type{Kind: change.Struct}
		for i := range mapping.StructTypeChildCount(logical) {
			t.Fields = append(t.Fields, change.Field{Name: mapping.StructTypeChildName(logical, i), Type: takeType(mapping.StructTypeChildType(logical, i))})
		}
		return t
	case id == mapping.TypeStruct, mapping.LogicalTypeGetAlias(logical) == "JSON":
		return change.Type{Kind: change.JSON}
	}
	return change.Type{Kind: change.Text}
}

// Columns describes a query's result without running it. They are numbered from 1.
func (c *Conn) Columns(query string) ([]change.Column, error) {
	var empty cursor
	defer empty.close()
	if err := empty.open(c, selectFrom(query, "* LIMIT 0"), nil); err != nil {
		return nil, err
	}
	columns := make([]change.Column, mapping.ColumnCount(&empty.result))
	for i := range columns {
		at := mapping.IdxT(i)
		columns[i] = change.Column{Name: mapping.ColumnName(&empty.result, at), ID: i + 1, Type: takeType(mapping.ColumnLogicalType(&empty.result, at))}
	}
	return columns, nil
}

// ScaledAs returns a query's columns with the elastic scales that its inputs now give them.
func (c *Conn) ScaledAs(query string, columns []change.Column) ([]change.Column, error) {
	if !slices.ContainsFunc(columns, func(column change.Column) bool { return column.Type.HasElastic() }) {
		return columns, nil
	}
	now, err := c.Columns(query)
	columns = slices.Clone(columns)
	for i := range now {
		columns[i].Type, _ = columns[i].Type.Widen(now[i].Type.ArrowField("").Type)
	}
	return columns, err
}
