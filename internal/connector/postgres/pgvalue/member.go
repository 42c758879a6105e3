package pgvalue

import (
	"bytes"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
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
func (m *member) readText(b *change.Builder, c *celltext.Cursor, delimiter, closer byte, null string) error {
	if c.Skip('"') {
		return m.readQuoted(b, c)
	}
	length := 0
	for length < len(c.Rest) && c.Rest[length] != delimiter && c.Rest[length] != closer {
		length++
	}
	value := c.Take(length)
	if string(value) == null {
		b.AppendNull()
		return nil
	}
	return m.Text(b, value)
}

// readQuoted reads to the closing quote. Arrays escape with a backslash, and composites by doubling.
func (m *member) readQuoted(b *change.Builder, c *celltext.Cursor) error {
	decode := m.Text
	for i := 0; i < len(c.Rest); i++ {
		switch char := c.Rest[i]; {
		case char == '\\' || char == '"' && bytes.HasPrefix(c.Rest[i+1:], []byte{'"'}):
			decode = m.escaped
			i++
		case char == '"':
			return decode(b, c.Take(i + 1)[:i])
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
func (m *member) readBinary(b *change.Builder, c *celltext.Cursor) error {
	const null = -1
	length := c.Int32()
	if length == null {
		b.AppendNull()
		return nil
	}
	value := c.Take(int(length))
	if c.Bad {
		return errMalformed
	}
	return m.Binary(b, value)
}
