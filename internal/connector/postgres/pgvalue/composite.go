package pgvalue

import (
	"errors"

	"logwake/internal/change"
)

var errAttributes = errors.New("the value's attributes are not those of its type")

// compositeColumn reads composites into a Struct.
type compositeColumn []member

func compositeDecoder(t Type, want change.Type, db Database) Decoder {
	fields := make(compositeColumn, len(t.Fields))
	decoder := Decoder{fields.text, fields.binary}
	for i, field := range t.Fields {
		fields[i] = newMember(field.Type, want.Fields[i].Type, db)
		if fields[i].Binary == nil {
			decoder.Binary = nil
		}
	}
	return decoder
}

func (fields compositeColumn) text(b *change.Builder, src []byte) error {
	c := cursor{rest: src}
	if !c.skip('(') {
		return errMalformed
	}
	for i := range fields {
		if i > 0 && !c.skip(',') {
			return errAttributes
		}
		if err := fields[i].readText(b.Child(i), &c, ',', ')', ""); err != nil {
			return err
		}
	}
	if c.skip(',') {
		return errAttributes
	}
	c.expect(')')
	b.EndStruct()
	return c.finish(nil)
}

func (fields compositeColumn) binary(b *change.Builder, src []byte) error {
	c := cursor{rest: src}
	if int(c.int32()) != len(fields) {
		return errAttributes
	}
	for i := range fields {
		if uint32(c.int32()) != fields[i].oid {
			return errAttributes
		}
		if err := fields[i].readBinary(b.Child(i), &c); err != nil {
			return err
		}
	}
	b.EndStruct()
	return c.finish(nil)
}
