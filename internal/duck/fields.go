package duck

import (
	"strings"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Shape says how the values of a Field arrive. DuckDB casts each scalar to text, inside lists and
// structs too, so that no type needs a formatter of its own.
type Shape int

// The shapes.
const (
	ShapeText     Shape = iota
	ShapeNumber         // digits, or nan, inf or -inf
	ShapeBoolean        // true or false
	ShapeCalendar       // a date or timestamp as DuckDB prints it
	ShapeBlob           // the bytes themselves
	ShapeJSON           // JSON as DuckDB accepts it, which is laxer than the standard
	ShapeList           // has one child, its items
	ShapeStruct         // has a child for each member
	ShapeMap            // a list whose child is a struct of a text key and a value
)

// Field is a column of a result, or a part of one.
type Field struct {
	Name     string
	Shape    Shape
	Children []Field
}

func resultFields(result *mapping.Result) []Field {
	fields := make([]Field, mapping.ColumnCount(result))
	for i := range fields {
		column := mapping.IdxT(i)
		fields[i] = takeField(mapping.ColumnName(result, column), mapping.ColumnLogicalType(result, column))
	}
	return fields
}

// takeField describes a type and destroys it.
func takeField(name string, logical mapping.LogicalType) Field {
	defer mapping.DestroyLogicalType(&logical)
	field := Field{Name: name}
	switch id := mapping.GetTypeId(logical); id {
	case mapping.TypeList:
		field.Shape, field.Children = ShapeList, []Field{takeField("", mapping.ListTypeChildType(logical))}
	case mapping.TypeArray:
		field.Shape, field.Children = ShapeList, []Field{takeField("", mapping.ArrayTypeChildType(logical))}
	case mapping.TypeMap:
		entry := []Field{{Shape: ShapeText}, takeField("", mapping.MapTypeValueType(logical))}
		field.Shape, field.Children = ShapeMap, []Field{{Shape: ShapeStruct, Children: entry}}
	case mapping.TypeStruct:
		field.Shape = ShapeStruct
		for i := range mapping.StructTypeChildCount(logical) {
			field.Children = append(field.Children, takeField(mapping.StructTypeChildName(logical, i), mapping.StructTypeChildType(logical, i)))
		}
		if len(field.Children) == 0 || field.Children[0].Name == "" { // no cast can name these
			field.Shape, field.Children = ShapeJSON, nil
		}
	default:
		field.Shape = scalarShape(id, mapping.LogicalTypeGetAlias(logical))
	}
	return field
}

func scalarShape(id mapping.Type, alias string) Shape {
	switch id {
	case mapping.TypeBoolean:
		return ShapeBoolean
	case mapping.TypeTinyInt, mapping.TypeSmallInt, mapping.TypeInteger, mapping.TypeBigInt, mapping.TypeHugeInt,
		mapping.TypeUTinyInt, mapping.TypeUSmallInt, mapping.TypeUInteger, mapping.TypeUBigInt, mapping.TypeUHugeInt,
		mapping.TypeBigNum, mapping.TypeDecimal, mapping.TypeFloat, mapping.TypeDouble:
		return ShapeNumber
	case mapping.TypeDate, mapping.TypeTimestamp, mapping.TypeTimestampS, mapping.TypeTimestampMS,
		mapping.TypeTimestampNS, mapping.TypeTimestampTZ, bindings.TypeTimestampTZNS:
		return ShapeCalendar
	case mapping.TypeBlob:
		return ShapeBlob
	case mapping.TypeUnion, mapping.TypeVariant, mapping.TypeInvalid:
		return ShapeJSON
	}
	if alias == "JSON" {
		return ShapeJSON
	}
	return ShapeText
}

// castType returns the SQL type in which the field's values are read.
func (f Field) castType() string {
	switch f.Shape {
	case ShapeBlob:
		return "BLOB"
	case ShapeJSON:
		return "JSON"
	case ShapeList:
		return f.Children[0].castType() + "[]"
	case ShapeMap:
		return "MAP(VARCHAR, " + f.Children[0].Children[1].castType() + ")"
	case ShapeStruct:
		members := make([]string, len(f.Children))
		for i, child := range f.Children {
			members[i] = Ident(child.Name) + " " + child.castType()
		}
		return "STRUCT(" + strings.Join(members, ", ") + ")"
	}
	return "VARCHAR"
}
