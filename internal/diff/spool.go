package diff

import (
	"bufio"
	"cmp"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"logwake/internal/change"
)

// Room is what one piece of work may use.
type Room struct {
	// Bytes is how many bytes of rows may stay in memory, and how large a batch of results is.
	Bytes int
	// Dir takes the rest, in files that have no name.
	Dir string
}

// Spool keeps rows so that they can be read again, also while their origin is being written.
type Spool struct {
	room   Room
	held   int // bytes in memory
	file   *os.File
	pieces []piece
	rows   int
}

// piece is a batch, in memory or at a place in the file. Each is a stream of its own, since scales differ.
type piece struct {
	part       int
	rows       arrow.RecordBatch
	start, end int64
}

// NewSpool returns an empty Spool, which must be closed.
func NewSpool(room Room) *Spool { return &Spool{room: room} }

// Add keeps a batch, which may be nil.
func (s *Spool) Add(rows arrow.RecordBatch) error { return s.add(0, rows) }

func (s *Spool) add(part int, rows arrow.RecordBatch) (err error) {
	if rows == nil {
		return nil
	}
	s.rows += change.Count(rows)
	if s.held += change.Size(rows); s.held <= s.room.Bytes {
		s.pieces = append(s.pieces, piece{part: part, rows: rows})
		return nil
	}
	if s.file == nil {
		if err := os.MkdirAll(s.room.Dir, 0o700); err != nil {
			return err
		}
		if s.file, err = os.CreateTemp(s.room.Dir, "spool"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	p := piece{part: part}
	if p.start, err = s.file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(s.file, 64<<10)
	writer := ipc.NewWriter(buffered, ipc.WithSchema(rows.Schema()))
	if err := cmp.Or(writer.Write(rows), writer.Close(), buffered.Flush()); err != nil {
		return err
	}
	p.end, err = s.file.Seek(0, io.SeekCurrent)
	s.pieces = append(s.pieces, p)
	return err
}

// Len counts the rows.
func (s *Spool) Len() int { return s.rows }

// Rows is the Spool's change.Rows.
func (s *Spool) Rows(each func(arrow.RecordBatch) error) error { return s.part(0)(each) }

func (s *Spool) part(n int) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		for _, p := range s.pieces {
			if p.part != n {
				continue
			}
			if p.rows == nil {
				reader, err := ipc.NewReader(io.NewSectionReader(s.file, p.start, p.end-p.start))
				if err != nil {
					return err
				}
				if p.rows, err = reader.Read(); err != nil {
					return err
				}
			}
			if err := each(p.rows); err != nil {
				return err
			}
		}
		return nil
	}
}

// partsFor says in how many parts an index of some rows fits the room.
func (r Room) partsFor(rows int) int {
	const indexBytes = 128
	return rows*indexBytes/r.Bytes + 1
}

// split sorts the rows into parts, by the given columns.
func (s *Spool) split(parts int, h *hasher, columns []int) error {
	if parts == 1 {
		return nil
	}
	whole := *s
	defer whole.Close()
	*s = Spool{room: s.room}
	return whole.Rows(func(rows arrow.RecordBatch) error {
		view, members := change.NewView(h.columns, rows), make([][]int32, parts)
		for row := range change.Count(rows) {
			part := h.raw(view, row, columns).Hi % uint64(parts)
			members[part] = append(members[part], int32(row))
		}
		for part, indexes := range members {
			if err := s.add(part, change.Take(h.columns, rows, indexes)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close frees the Spool's file.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// batcher gathers rows into batches of the room's size.
type batcher struct {
	rows  *change.RowBuilder
	bytes int
	each  func(arrow.RecordBatch) error
}

func newBatcher(columns []change.Column, room Room, each func(arrow.RecordBatch) error) *batcher {
	return &batcher{rows: change.NewRowBuilder(columns), bytes: room.Bytes, each: each}
}

func (b *batcher) add(view *change.View, row int) error {
	if b.each == nil {
		return nil
	}
	if view.CopyRow(b.rows, row); b.rows.Size() < b.bytes {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	if err := b.rows.Err(); err != nil || b.rows.Len() == 0 {
		return err
	}
	return b.each(b.rows.Finish())
}

// eachRow visits every row.
func eachRow(columns []change.Column, rows change.Rows, visit func(view *change.View, row int) error) error {
	return rows(func(batch arrow.RecordBatch) error {
		view := change.NewView(columns, batch)
		for row := range change.Count(batch) {
			if err := visit(view, row); err != nil {
				return err
			}
		}
		return nil
	})
}
