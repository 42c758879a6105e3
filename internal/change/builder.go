package change

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder collects one column's values and hands them to Arrow without a copy.
//
// Arrow's own builders write a validity bit and check capacity through an interface for every
// value, and cannot rescale a decimal column that is half built. Here an append is a slice append.
// The caller uses the method that fits the column's Kind. Arrays live on the Go heap and need no Release.
type Builder struct {
	typ      Type
	width    int     // bytes a value; 0 for text, bytes and lists, which have offsets
	data     []byte  // a Bool or Struct takes a byte a value until Finish
	offsets  []int32 // where each value starts, and the last one ends
	nulls    []int32 // the rows that are NULL
	children []*Builder
	// overflowed says that values were copied in that no one scale can hold.
	overflowed bool
}

var widths = map[Kind]int{
	Bool: 1, Struct: 1, Int16: 2, Int32: 4, Float32: 4, Date: 4,
	Int64: 8, Float64: 8, Time: 8, Timestamp: 8, TimestampTZ: 8, Decimal: 16, UUID: 16, Interval: 16,
}

// NewBuilder returns an empty Builder for values of t.
func NewBuilder(t Type) *Builder {
	b := &Builder{typ: t, width: widths[t.Kind]}
	if b.width == 0 {
		b.offsets = []int32{0}
	}
	for _, field := range t.Fields {
		b.children = append(b.children, NewBuilder(field.Type))
	}
	return b
}

// Len returns the number of values appended.
func (b *Builder) Len() int {
	if b.width == 0 {
		return len(b.offsets) - 1
	}
	return len(b.data) / b.width
}

// AppendNull appends NULL to a column of any kind.
func (b *Builder) AppendNull() {
	b.nulls = append(b.nulls, int32(b.Len()))
	if b.width == 0 {
		b.offsets = append(b.offsets, b.offsets[len(b.offsets)-1])
		return
	}
	b.data = append(b.data, make([]byte, b.width)...)
	for _, field := range b.children {
		field.AppendNull()
	}
}

// AppendBool appends a Bool.
func (b *Builder) AppendBool(v bool) {
	var flag byte
	if v {
		flag = 1
	}
	b.data = append(b.data, flag)
}

// AppendInt16 appends an Int16.
func (b *Builder) AppendInt16(v int16) { b.data = binary.LittleEndian.AppendUint16(b.data, uint16(v)) }

// AppendInt32 appends an Int32 or Date.
func (b *Builder) AppendInt32(v int32) { b.data = binary.LittleEndian.AppendUint32(b.data, uint32(v)) }

// AppendInt64 appends an Int64, Time, Timestamp or TimestampTZ.
func (b *Builder) AppendInt64(v int64) { b.data = binary.LittleEndian.AppendUint64(b.data, uint64(v)) }

// AppendFloat32 appends a Float32.
func (b *Builder) AppendFloat32(v float32) { b.AppendInt32(int32(math.Float32bits(v))) }

// AppendFloat64 appends a Float64.
func (b *Builder) AppendFloat64(v float64) { b.AppendInt64(int64(math.Float64bits(v))) }

// AppendUUID appends a UUID.
func (b *Builder) AppendUUID(v [16]byte) { b.data = append(b.data, v[:]...) }

// AppendInterval appends an Interval.
func (b *Builder) AppendInterval(months, days int32, nanos int64) {
	b.AppendInt32(months)
	b.AppendInt32(days)
	b.AppendInt64(nanos)
}

// AppendBytes appends a copy of a Text, JSON, TimeTZ or Bytes value.
func (b *Builder) AppendBytes(v []byte) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
}

// Scale returns the present scale of a Decimal column.
func (b *Builder) Scale() int32 { return b.typ.Scale }

// AppendDecimal appends a Decimal, given as the value times ten to the power of Scale.
func (b *Builder) AppendDecimal(v decimal128.Num) {
	b.AppendInt64(int64(v.LowBits()))
	b.AppendInt64(v.HighBits())
}

// ErrTooManyDigits says that a Decimal column cannot hold its values at one scale.
var ErrTooManyDigits = errors.New("the column's values need more than 38 digits")

// Rescale raises the scale of an elastic Decimal column, and of the values already in it.
// After an error the Builder is of no further use.
func (b *Builder) Rescale(scale int32) error {
	if scale > MaxPrecision {
		return ErrTooManyDigits
	}
	by := scale - b.typ.Scale
	limit := decimal128.GetScaleMultiplier(int(MaxPrecision - by))
	values := arrow.Decimal128Traits.CastFromBytes(b.data)
	for i, v := range values {
		if !v.Abs().Less(limit) {
			return ErrTooManyDigits
		}
		values[i] = v.IncreaseScaleBy(by)
	}
	b.typ.Scale = scale
	return nil
}

// Child returns the Builder of a List's elements (index 0) or of a Struct's field.
func (b *Builder) Child(i int) *Builder { return b.children[i] }

// EndList appends a List made of the elements given to Child(0) since the last one.
func (b *Builder) EndList() { b.offsets = append(b.offsets, int32(b.children[0].Len())) }

// EndStruct appends a Struct, after each Child has been given one value.
func (b *Builder) EndStruct() { b.data = append(b.data, 0) }

func (b *Builder) hasOverflowed() bool {
	return b.overflowed || slices.ContainsFunc(b.children, (*Builder).hasOverflowed)
}

// size returns the bytes that the values take.
func (b *Builder) size() int {
	size := len(b.data) + 4*(len(b.offsets)+len(b.nulls))
	for _, child := range b.children {
		size += child.size()
	}
	return size
}

// presentType returns the column's type with its elastic scales as they have grown.
func (b *Builder) presentType() Type {
	t := b.typ
	t.Fields = nil
	for i, child := range b.children {
		t.Fields = append(t.Fields, Field{Name: b.typ.Fields[i].Name, Type: child.presentType()})
	}
	return t
}

// Finish returns the values as an array and empties the Builder.
func (b *Builder) Finish() arrow.Array {
	return array.MakeFromData(b.finish(b.presentType().ArrowField("").Type))
}

func (b *Builder) finish(dataType arrow.DataType) arrow.ArrayData {
	length := b.Len()
	buffers := []*memory.Buffer{b.validity(length)}
	if b.width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(b.offsets)))
		b.offsets = []int32{0}
	}
	var children []arrow.ArrayData
	switch nested := dataType.(type) {
	case arrow.NestedType:
		for i, field := range nested.Fields() {
			children = append(children, b.children[i].finish(field.Type))
		}
	case *arrow.BooleanType:
		bits := make([]byte, bitutil.BytesForBits(int64(length)))
		for i, flag := range b.data {
			bits[i/8] |= flag << (i % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(bits))
	default:
		buffers = append(buffers, memory.NewBufferBytes(b.data))
	}
	data := array.NewData(dataType, length, buffers, children, len(b.nulls), 0)
	b.data, b.nulls = nil, nil
	return data
}

func (b *Builder) validity(length int) *memory.Buffer {
	if len(b.nulls) == 0 {
		return nil
	}
	bits := make([]byte, bitutil.BytesForBits(int64(length)))
	memory.Set(bits, 0xff)
	for _, row := range b.nulls {
		bitutil.ClearBit(bits, int(row))
	}
	return memory.NewBufferBytes(bits)
}
