package pgvalue

import (
	"errors"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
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
	c := celltext.Cursor{Rest: src}
	if !c.Skip('(') {
		return errMalformed
	}
	for i := range fields {
		if i > 0 && !c.Skip(',') {
			return errAttributes
		}
		if err := fields[i].readText(b.Child(i), &c, ',', ')', ""); err != nil {
			return err
		}
	}
	if c.Skip(',') {
		return errAttributes
	}
	c.Expect(')')
	b.EndStruct()
	return c.Finish(nil)
}

func (fields compositeColumn) binary(b *change.Builder, src []byte) error {
	c := celltext.Cursor{Rest: src}
	if int(c.Int32()) != len(fields) {
		return errAttributes
	}
	for i := range fields {
		if uint32(c.Int32()) != fields[i].oid {
			return errAttributes
		}
		if err := fields[i].readBinary(b.Child(i), &c); err != nil {
			return err
		}
	}
	b.EndStruct()
	return c.Finish(nil)
}
