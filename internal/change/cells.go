package change

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// cells reads the buffers of an array that a Builder made.
type cells struct {
	typ      Type
	width    int
	float    bool
	valid    []byte
	data     []byte
	offsets  []int32
	children []cells
}

func newCells(t Type, data arrow.ArrayData) cells {
	t, _ = t.Widen(data.DataType())
	c := cells{typ: t, width: widths[t.Kind], float: t.Kind == Float32 || t.Kind == Float64}
	buffers := data.Buffers()
	if data.NullN() != 0 {
		c.valid = bytesOf(buffers[0])
	}
	if c.width == 0 {
		c.offsets = arrow.Int32Traits.CastFromBytes(bytesOf(buffers[1]))
	}
	for i, field := range t.Fields {
		c.children = append(c.children, newCells(field.Type, data.Children()[i]))
	}
	if c.children == nil {
		c.data = bytesOf(buffers[len(buffers)-1])
	}
	return c
}

// bytesOf allows for the buffers that an empty array loses on its way through a file.
func bytesOf(buffer *memory.Buffer) []byte {
	if buffer == nil {
		return nil
	}
	return buffer.Bytes()
}

func (c *cells) null(row int) bool { return c.valid != nil && bitutil.BitIsNotSet(c.valid, row) }

// copyTo appends one value to b.
func (c *cells) copyTo(b *Builder, row int) {
	switch {
	case c.null(row):
		b.AppendNull()
	case c.typ.Scale != b.typ.Scale:
		c.rescaleTo(b, row)
	case c.children == nil && c.width > 1:
		b.data = append(b.data, c.data[row*c.width:(row+1)*c.width]...)
	case c.children == nil && c.width == 0:
		b.AppendBytes(c.data[c.offsets[row]:c.offsets[row+1]])
	case c.children == nil:
		b.AppendBool(bitutil.BitIsSet(c.data, row))
	case c.width == 0:
		for element := c.offsets[row]; element < c.offsets[row+1]; element++ {
			c.children[0].copyTo(b.children[0], int(element))
		}
		b.EndList()
	default:
		for i := range c.children {
			c.children[i].copyTo(b.children[i], row)
		}
		b.EndStruct()
	}
}

// gather returns a Builder that has the values at the given rows; None stands for NULL.
func (c *cells) gather(rows []int32) *Builder {
	b := NewBuilder(c.typ)
	size := c.width * len(rows)
	if c.width == 0 && c.children == nil {
		for _, row := range rows {
			if row != None {
				size += int(c.offsets[row+1] - c.offsets[row])
			}
		}
	}
	b.data = make([]byte, 0, size)
	for _, row := range rows {
		if row == None {
			b.AppendNull()
		} else {
			c.copyTo(b, int(row))
		}
	}
	return b
}

// appendIdentity appends bytes that are equal exactly when two values of the type are.
func (c *cells) appendIdentity(buf []byte, row int) []byte {
	if c.null(row) {
		return append(buf, 0)
	}
	if c.float && c.nan(row) {
		return append(buf, 2) // systems differ on its bits
	}
	buf = append(buf, 1)
	switch {
	case c.typ.Elastic:
		return c.appendReduced(buf, row)
	case c.children == nil && c.width > 1:
		return append(buf, c.data[row*c.width:(row+1)*c.width]...)
	case c.children == nil && c.width == 0:
		value := c.data[c.offsets[row]:c.offsets[row+1]]
		return append(binary.AppendUvarint(buf, uint64(len(value))), value...)
	case c.children == nil:
		return append(buf, c.data[row/8]>>(row%8)&1)
	case c.width == 0:
		buf = binary.AppendUvarint(buf, uint64(c.offsets[row+1]-c.offsets[row]))
		for element := c.offsets[row]; element < c.offsets[row+1]; element++ {
			buf = c.children[0].appendIdentity(buf, int(element))
		}
		return buf
	default:
		for i := range c.children {
			buf = c.children[i].appendIdentity(buf, row)
		}
		return buf
	}
}

// appendReduced appends an elastic decimal without its trailing zeros, so that its scale does not count.
func (c *cells) appendReduced(buf []byte, row int) []byte {
	value, scale := c.decimal(row), c.typ.Scale
	if small := int64(value.LowBits()); value.HighBits() == small>>63 {
		for ; scale > 0 && small%10 == 0; scale-- {
			small /= 10
		}
		value = decimal128.FromI64(small)
	} else {
		for ; scale > 0; scale-- {
			tenth, rest := value.Div(decimal128.FromI64(10))
			if rest.Sign() != 0 {
				break
			}
			value = tenth
		}
	}
	buf = binary.LittleEndian.AppendUint64(append(buf, byte(scale)), value.LowBits())
	return binary.LittleEndian.AppendUint64(buf, uint64(value.HighBits()))
}

func (c *cells) decimal(row int) decimal128.Num {
	return arrow.Decimal128Traits.CastFromBytes(c.data)[row]
}

func (c *cells) nan(row int) bool {
	if c.width == 4 {
		return math.IsNaN(float64(arrow.Float32Traits.CastFromBytes(c.data)[row]))
	}
	return math.IsNaN(arrow.Float64Traits.CastFromBytes(c.data)[row])
}

// rescaleTo appends an elastic decimal to a Builder that has another scale.
func (c *cells) rescaleTo(b *Builder, row int) {
	value, by := c.decimal(row), b.typ.Scale-c.typ.Scale
	switch {
	case by < 0:
		b.overflowed = b.Rescale(c.typ.Scale) != nil || b.overflowed
	case value.Abs().Less(decimal128.GetScaleMultiplier(int(MaxPrecision - by))):
		value = value.IncreaseScaleBy(by)
	default:
		b.overflowed = true
	}
	b.AppendDecimal(value)
}
