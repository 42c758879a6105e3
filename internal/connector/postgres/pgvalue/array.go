package pgvalue

import (
	"errors"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

var (
	errDimensions = errors.New("the array does not have the number of dimensions that its column declares")
	errLowerBound = errors.New("the array does not start at index 1")
)

// maxDimensions is the most that a PostgreSQL array has.
const maxDimensions = 6

// arrayColumn reads arrays into Lists that are nested depth deep.
type arrayColumn struct {
	element   member
	depth     int
	delimiter byte
}

func arrayDecoder(t Type, want change.Type, db Database) Decoder {
	for range t.depth() {
		want = want.Fields[0].Type
	}
	a := &arrayColumn{element: newMember(*t.Of, want, db), depth: t.depth(), delimiter: t.delimiter()}
	if a.element.Binary == nil {
		return Decoder{Text: a.text}
	}
	return Decoder{a.text, a.binary}
}

func (a *arrayColumn) text(b *change.Builder, src []byte) error {
	c := celltext.Cursor{Rest: src}
	switch {
	case string(src) == "{}":
		b.EndList()
		return nil
	case c.Skip('['): // bounds are printed only if one is unusual
		return errLowerBound
	}
	depth := 0
	for c.Skip('{') {
		depth++
	}
	if depth > 0 && depth != a.depth {
		return errDimensions
	}
	c.Rest = src
	return c.Finish(a.readText(b, &c, a.depth))
}

func (a *arrayColumn) readText(b *change.Builder, c *celltext.Cursor, depth int) error {
	if depth == 0 {
		return a.element.readText(b, c, a.delimiter, '}', "NULL")
	}
	c.Expect('{')
	for more := true; more; more = c.Skip(a.delimiter) {
		if err := a.readText(b.Child(0), c, depth-1); err != nil {
			return err
		}
	}
	c.Expect('}')
	b.EndList()
	return nil
}

func (a *arrayColumn) binary(b *change.Builder, src []byte) error {
	c := celltext.Cursor{Rest: src}
	depth := int(c.Int32())
	c.Int32() // whether any element is NULL
	if oid := uint32(c.Int32()); oid != a.element.oid || depth < 0 || depth > maxDimensions {
		return errMalformed
	}
	var lengths [maxDimensions]int32
	for i := range depth {
		lengths[i] = c.Int32()
		c.Require(lengths[i] > 0)
		if lowerBound := c.Int32(); lowerBound != 1 && !c.Bad {
			return errLowerBound
		}
	}
	switch {
	case c.Bad:
		return errMalformed
	case depth == 0:
		b.EndList()
		return c.Finish(nil)
	case depth != a.depth:
		return errDimensions
	}
	return c.Finish(a.readBinary(b, &c, lengths[:depth]))
}

func (a *arrayColumn) readBinary(b *change.Builder, c *celltext.Cursor, lengths []int32) error {
	if len(lengths) == 0 {
		return a.element.readBinary(b, c)
	}
	for range lengths[0] {
		if err := a.readBinary(b.Child(0), c, lengths[1:]); err != nil {
			return err
		}
	}
	b.EndList()
	return nil
}
