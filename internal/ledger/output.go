package ledger

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// origin is a row of some batch.
type origin struct {
	view *change.View
	row  int32
}

// image is a whole row. It points to its cells, since a large one may be shared by many images.
type image struct {
	origin
	cells []origin // by column; nil if all are the origin's
}

func whole(view *change.View, row int32) image { return image{origin: origin{view, row}} }

func (m image) cell(column int) origin {
	if m.cells == nil {
		return m.origin
	}
	return m.cells[column]
}

// over returns the image with its unsent cells taken from a base.
func (m image) over(base image, unsent []int, columns int) image {
	m.cells = make([]origin, columns)
	for column := range m.cells {
		m.cells[column] = m.origin
	}
	for _, column := range unsent {
		m.cells[column] = base.cell(column)
	}
	return m
}

func (m image) identity(columns []int) (buf []byte) {
	for _, column := range columns {
		cell := m.cell(column)
		buf = cell.view.AppendIdentity(buf, int(cell.row), column)
	}
	return buf
}

// output gathers rows, and sends them on a batch at a time. It keeps its first error for close.
type output struct {
	*change.RowBuilder
	all   []int // the index of each column
	bytes int
	send  func(arrow.RecordBatch) error
	err   error
}

func (l *Ledger) newOutput(columns []change.Column, send func(arrow.RecordBatch) error) *output {
	return &output{RowBuilder: change.NewRowBuilder(columns), all: (&change.Table{Columns: columns}).AllColumns(), bytes: l.BatchBytes, send: send}
}

// add begins a row with some of an image's cells, and returns the Builders of the columns that follow.
func (o *output) add(m image, columns []int) []*change.Builder {
	if o.Size() >= o.bytes {
		_ = o.close()
	}
	for i, column := range columns {
		cell := m.cell(column)
		cell.view.CopyCell(o.Columns[i], int(cell.row), column)
	}
	return o.Columns[len(columns):]
}

func (o *output) close() error {
	if err := o.Err(); err != nil {
		o.err = cmp.Or[error](o.err, &connector.Problem{Severity: connector.Hold, Cause: err.Error(), Remedy: "keep the column as text, with `types`"})
	}
	if o.Len() > 0 {
		if rows := o.Finish(); o.err == nil {
			o.err = o.send(rows)
		}
	}
	return o.err
}

func appendMarks(marks []*change.Builder, deleted bool, at int64) {
	for i, mark := range marks {
		switch {
		case i == 0:
			mark.AppendBool(deleted)
		case deleted:
			mark.AppendInt64(at)
		default:
			mark.AppendNull()
		}
	}
}

// marked reports whether a row is deleted, by the mark in the given column if there is one.
func marked(rows arrow.RecordBatch, column, row int) bool {
	if column == int(rows.NumCols()) {
		return false
	}
	marks := rows.Column(column).(*array.Boolean)
	return marks.IsValid(row) && marks.Value(row)
}
