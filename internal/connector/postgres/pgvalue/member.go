package pgvalue

import (
	"bytes"

	"logwake/internal/change"
)

// member reads an array's elements, or one of a composite's fields.
type member struct {
	Decoder
	oid     uint32
	escaped DecodeFunc
}

func newMember(t Type, want change.Type, db Database) member {
	decoder := NewDecoder(t, want, db)
	return member{Decoder: decoder, oid: t.OID, escaped: rewriteFunc(unescape).then(decoder.Text)}
}

// readText reads a value that is in quotes, or else ends before delimiter or closer and may be the word null.
func (m *member) readText(b *change.Builder, c *cursor, delimiter, closer byte, null string) error {
	if c.skip('"') {
		return m.readQuoted(b, c)
	}
	length := 0
	for length < len(c.rest) && c.rest[length] != delimiter && c.rest[length] != closer {
		length++
	}
	value := c.take(length)
	if string(value) == null {
		b.AppendNull()
		return nil
	}
	return m.Text(b, value)
}

// readQuoted reads to the closing quote. Arrays escape with a backslash, and composites by doubling.
func (m *member) readQuoted(b *change.Builder, c *cursor) error {
	decode := m.Text
	for i := 0; i < len(c.rest); i++ {
		switch char := c.rest[i]; {
		case char == '\\' || char == '"' && bytes.HasPrefix(c.rest[i+1:], []byte{'"'}):
			decode = m.escaped
			i++
		case char == '"':
			return decode(b, c.take(i + 1)[:i])
		}
	}
	return errMalformed
}

func unescape(buf, src []byte) ([]byte, error) {
	for i := 0; i < len(src); i++ {
		if src[i] == '\\' || src[i] == '"' {
			i++
		}
		buf = append(buf, src[i])
	}
	return buf, nil
}

// readBinary reads a value that follows its length.
func (m *member) readBinary(b *change.Builder, c *cursor) error {
	const null = -1
	length := c.int32()
	if length == null {
		b.AppendNull()
		return nil
	}
	value := c.take(int(length))
	if c.bad {
		return errMalformed
	}
	return m.Binary(b, value)
}

// finish returns err, or an error of its own if the value did not end as expected.
func (c *cursor) finish(err error) error {
	if err == nil && !c.done() {
		return errMalformed
	}
	return err
}
