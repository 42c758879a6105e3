package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// message reads one pgoutput message in place. A read past its end yields zeros and sets bad.
type message struct {
	data []byte
	bad  bool
}

var errMalformed = errors.New("the source sent a malformed pgoutput message")

var zeros [8]byte

func (m *message) take(n int) []byte {
	if n < 0 || n > len(m.data) {
		m.data, m.bad = nil, true
		return zeros[:]
	}
	taken := m.data[:n]
	m.data = m.data[n:]
	return taken
}

func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() uint16 { return binary.BigEndian.Uint16(m.take(2)) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }
func (m *message) uint64() uint64 { return binary.BigEndian.Uint64(m.take(8)) }

func (m *message) string() string {
	text := string(m.take(bytes.IndexByte(m.data, 0)))
	m.take(1)
	return text
}

// tuple reads a row's cells into buffer.
func (m *message) tuple(buffer []cell) []cell {
	buffer = buffer[:0]
	for n := m.uint16(); n > 0 && !m.bad; n-- {
		c := cell{kind: m.byte()}
		if c.hasValue() {
			c.data = m.take(int(int32(m.uint32())))
		} else if c.kind != nullCell && c.kind != unsentCell {
			m.bad = true
		}
		buffer = append(buffer, c)
	}
	return buffer
}

// relation is a Relation message: how a table's rows are laid out from here on.
type relation struct {
	oid     uint32
	full    bool // old images are whole rows
	columns []relationColumn
}

type relationColumn struct {
	name        string
	identifying bool
	typeOID     uint32
	modifier    int32
}

func (m *message) relation() relation {
	r := relation{oid: m.uint32()}
	_, _ = m.string(), m.string() // schema and name: a table is known by its OID
	r.full = m.byte() == 'f'
	for n := m.uint16(); n > 0 && !m.bad; n-- {
		r.columns = append(r.columns, relationColumn{identifying: m.byte()&1 != 0, name: m.string(), typeOID: m.uint32(), modifier: int32(m.uint32())})
	}
	return r
}
