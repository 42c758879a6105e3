package postgres

import (
	"errors"
	"fmt"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
)

// cell is one value as the server sent it. The kinds are pgoutput's.
type cell struct {
	kind byte
	data []byte
}

const (
	nullCell   = 'n'
	unsentCell = 'u'
	textCell   = 't'
	binaryCell = 'b'
)

func (c cell) hasValue() bool { return c.kind == textCell || c.kind == binaryCell }

// rowDecoder holds the decoders of a table's columns, for scan and log alike.
type rowDecoder struct {
	table   *change.Table
	native  *native
	values  pgvalue.Database
	columns []pgvalue.Decoder
}

func newRowDecoder(table *change.Table, n *native, values pgvalue.Database) *rowDecoder {
	d := &rowDecoder{table: table, native: n, values: values}
	for _, column := range table.Columns {
		d.columns = append(d.columns, pgvalue.NewDecoder(n.column(column.ID).Type, column.Type, values))
	}
	return d
}

// binary reports whether the log can send the table's rows in binary: excluded columns are sent too.
func (d *rowDecoder) binary() bool {
	for _, decoder := range d.columns {
		if decoder.Binary == nil {
			return false
		}
	}
	for _, column := range d.native.Columns {
		if pgvalue.NewDecoder(column.Type, column.Type.Natural(d.values), d.values).Binary == nil {
			return false
		}
	}
	return true
}

func (d *rowDecoder) appendCell(b *change.Builder, column int, c cell) error {
	switch c.kind {
	case binaryCell:
		if d.columns[column].Binary == nil {
			return connector.ErrReshaped
		}
		return d.columns[column].Binary(b, c.data)
	case textCell:
		return d.columns[column].Text(b, c.data)
	}
	b.AppendNull()
	return nil
}

// unfit describes a value that could not be decoded. row has a cell for each of the table's columns.
func (d *rowDecoder) unfit(failed int, row []cell, cause error) error {
	if errors.Is(cause, pgvalue.ErrUnknownLabel) || errors.Is(cause, connector.ErrReshaped) {
		return connector.ErrReshaped
	}
	var key []string
	for _, i := range d.table.Key {
		column := d.table.Columns[i]
		text, b := []byte("?"), change.NewBuilder(column.Type)
		if row[i].hasValue() && d.appendCell(b, i, row[i]) == nil {
			text = pgvalue.AppendText(nil, d.native.column(column.ID).Type, column.Type, d.values, b.Finish(), 0)
		}
		key = append(key, fmt.Sprintf("%s=%.100s", column.Name, text))
	}
	as := "text"
	if errors.Is(cause, pgvalue.ErrNotUTF8) {
		as = "blob"
	}
	return connector.Unfit(d.table.Columns[failed].Name, strings.Join(key, ", "), cause, as)
}
