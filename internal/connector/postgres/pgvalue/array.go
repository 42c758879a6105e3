package pgvalue

import (
	"errors"

	"logwake/internal/change"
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
	c := cursor{rest: src}
	switch {
	case string(src) == "{}":
		b.EndList()
		return nil
	case c.skip('['): // bounds are printed only if one is unusual
		return errLowerBound
	}
	depth := 0
	for c.skip('{') {
		depth++
	}
	if depth > 0 && depth != a.depth {
		return errDimensions
	}
	c.rest = src
	return c.finish(a.readText(b, &c, a.depth))
}

func (a *arrayColumn) readText(b *change.Builder, c *cursor, depth int) error {
	if depth == 0 {
		return a.element.readText(b, c, a.delimiter, '}', "NULL")
	}
	c.expect('{')
	for more := true; more; more = c.skip(a.delimiter) {
		if err := a.readText(b.Child(0), c, depth-1); err != nil {
			return err
		}
	}
	c.expect('}')
	b.EndList()
	return nil
}

func (a *arrayColumn) binary(b *change.Builder, src []byte) error {
	c := cursor{rest: src}
	depth := int(c.int32())
	c.int32() // whether any element is NULL
	if oid := uint32(c.int32()); oid != a.element.oid || depth < 0 || depth > maxDimensions {
		return errMalformed
	}
	var lengths [maxDimensions]int32
	for i := range depth {
		lengths[i] = c.int32()
		c.require(lengths[i] > 0)
		if lowerBound := c.int32(); lowerBound != 1 && !c.bad {
			return errLowerBound
		}
	}
	switch {
	case c.bad:
		return errMalformed
	case depth == 0:
		b.EndList()
		return c.finish(nil)
	case depth != a.depth:
		return errDimensions
	}
	return c.finish(a.readBinary(b, &c, lengths[:depth]))
}

func (a *arrayColumn) readBinary(b *change.Builder, c *cursor, lengths []int32) error {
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
