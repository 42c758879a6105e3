package diff

import (
	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Seen stands for the rows of one read, so that the next can leave them out.
type Seen struct {
	hasher
	all    []int
	most   int
	copies map[hash]int32 // nil once there are too many
}

// NewSeen returns a Seen of no rows.
func NewSeen(table *change.Table, room Room) *Seen {
	return &Seen{hasher: hasher{columns: table.Columns}, all: table.AllColumns(), most: room.Bytes / 64, copies: map[hash]int32{}}
}

// Whole reports whether it stands for every row that it was given.
func (s *Seen) Whole() bool { return s.copies != nil }

// Sift takes rows, and returns those beyond what an earlier read had; nil for none. earlier is nil, or Whole, and is used up.
func (s *Seen) Sift(rows arrow.RecordBatch, earlier *Seen) arrow.RecordBatch {
	view := change.NewView(s.columns, rows)
	return change.Select(s.columns, rows, func(row int) bool {
		h := s.raw(view, row, s.all)
		if len(s.copies) == s.most {
			s.copies = nil
		} else if s.copies != nil {
			s.copies[h]++
		}
		if earlier == nil || earlier.copies[h] == 0 {
			return true
		}
		earlier.copies[h]--
		return false
	})
}
