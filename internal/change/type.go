package change

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is a family of values that every connector understands.
type Kind string

// The kinds. Dates and times count from the Unix epoch, in days and microseconds.
const (
	Bool        Kind = "bool"
	Int16       Kind = "int16"
	Int32       Kind = "int32"
	Int64       Kind = "int64"
	Float32     Kind = "float32"
	Float64     Kind = "float64"
	Decimal     Kind = "decimal"
	Text        Kind = "text" // always valid UTF-8
	JSON        Kind = "json"
	Bytes       Kind = "bytes"
	UUID        Kind = "uuid"
	Date        Kind = "date"
	Time        Kind = "time"   // up to and including 24:00
	TimeTZ      Kind = "timetz" // carried as text, such as 12:00:00+05:30
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	Interval    Kind = "interval"
	List        Kind = "list"
	Struct      Kind = "struct"
)

// Infinite dates and timestamps travel as these values and their negations.
const (
	InfiniteDate      = math.MaxInt32
	InfiniteTimestamp = math.MaxInt64
)

// MaxPrecision is the most digits that a Decimal holds.
const MaxPrecision = 38

// Type is the type of a column, list element or struct field.
type Type struct {
	Kind      Kind  `json:"kind"`
	Precision int32 `json:"precision,omitempty"`
	Scale     int32 `json:"scale,omitempty"`
	// Elastic marks a Decimal with no declared scale: Scale grows to fit the values.
	Elastic bool `json:"elastic,omitempty"`
	// Fields holds a Struct's fields, or a List's element as its only entry.
	Fields []Field `json:"fields,omitempty"`
}

// Field is a named part of a List or Struct.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// ListOf returns the type of a list of elem.
func ListOf(elem Type) Type {
	return Type{Kind: List, Fields: []Field{{Name: "item", Type: elem}}}
}

// Equal reports whether the types are the same, however far their elastic scales have grown.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Elastic == u.Elastic &&
		(t.Elastic || t.Scale == u.Scale) &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// HasElastic reports whether the type, or a part of it, is an elastic Decimal.
func (t Type) HasElastic() bool {
	return t.Elastic || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.HasElastic() })
}

var integerDigits = map[Kind]int32{Int16: 5, Int32: 10, Int64: 19}

// Holds reports whether every value of u is one of t.
func (t Type) Holds(u Type) bool {
	switch digits, integer := integerDigits[u.Kind]; {
	case t.Equal(u):
		return true
	case integer && t.Kind == Decimal:
		return !t.Elastic && t.Precision-t.Scale >= digits
	case integer:
		return integerDigits[t.Kind] >= digits
	case t.Kind == Decimal && u.Kind == Decimal:
		return !t.Elastic && !u.Elastic && t.Scale >= u.Scale && t.Precision-t.Scale >= u.Precision-u.Scale
	}
	return false
}

// Widen returns t with its elastic scales raised to those of data, and whether any rose.
func (t Type) Widen(data arrow.DataType) (Type, bool) {
	switch data := data.(type) {
	case *arrow.Decimal128Type:
		if t.Elastic && data.Scale > t.Scale {
			t.Scale = data.Scale
			return t, true
		}
	case arrow.NestedType:
		widened := false
		t.Fields = slices.Clone(t.Fields)
		for i, field := range data.Fields() {
			var rose bool
			t.Fields[i].Type, rose = t.Fields[i].Type.Widen(field.Type)
			widened = widened || rose
		}
		return t, widened
	}
	return t, false
}

var arrowTypes = map[Kind]arrow.DataType{
	Bool:        arrow.FixedWidthTypes.Boolean,
	Int16:       arrow.PrimitiveTypes.Int16,
	Int32:       arrow.PrimitiveTypes.Int32,
	Int64:       arrow.PrimitiveTypes.Int64,
	Float32:     arrow.PrimitiveTypes.Float32,
	Float64:     arrow.PrimitiveTypes.Float64,
	Text:        arrow.BinaryTypes.String,
	JSON:        arrow.BinaryTypes.String,
	TimeTZ:      arrow.BinaryTypes.String,
	Bytes:       arrow.BinaryTypes.Binary,
	UUID:        &arrow.FixedSizeBinaryType{ByteWidth: 16},
	Date:        arrow.FixedWidthTypes.Date32,
	Time:        arrow.FixedWidthTypes.Time64us,
	Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	TimestampTZ: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	Interval:    arrow.FixedWidthTypes.MonthDayNanoInterval,
}

var arrowExtensions = map[Kind]arrow.Metadata{
	UUID: arrow.MetadataFrom(map[string]string{"ARROW:extension:name": "arrow.uuid"}),
	JSON: arrow.MetadataFrom(map[string]string{"ARROW:extension:name": "arrow.json"}),
}

// ArrowField returns the Arrow field that carries values of t under the given name.
func (t Type) ArrowField(name string) arrow.Field {
	field := arrow.Field{Name: name, Type: arrowTypes[t.Kind], Nullable: true, Metadata: arrowExtensions[t.Kind]}
	children := make([]arrow.Field, len(t.Fields))
	for i, f := range t.Fields {
		children[i] = f.Type.ArrowField(f.Name)
	}
	switch t.Kind {
	case Decimal:
		field.Type = &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	case List:
		field.Type = arrow.ListOfField(children[0])
	case Struct:
		field.Type = arrow.StructOf(children...)
	default:
		if field.Type == nil {
			panic(fmt.Sprintf("change: unknown kind %q", t.Kind))
		}
	}
	return field
}
