package diff

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Version places a row of a history among the others of its identity.
type Version struct {
	Order   int64
	Removal bool
}

// Versions sorts a history into the rows that make up the present and those that are past.
type Versions struct {
	Columns []change.Column
	// Identity indexes the columns that tell the table's rows apart.
	Identity []int
	// Multiset says that a removal takes one of an identity's rows. Otherwise the last version stands for all.
	Multiset bool
	Rows     change.Rows
	Version  func(view *change.View, row int) Version
	Room     Room
	// These are given the rows, after the last has been read; either may be nil.
	Present, Past func(arrow.RecordBatch) error
}

// Run sorts.
func (v Versions) Run() error {
	spool, h := NewSpool(v.Room), &hasher{columns: v.Columns}
	defer spool.Close()
	if err := v.Rows(spool.Add); err != nil {
		return err
	}
	parts := v.Room.partsFor(spool.rows)
	if err := spool.split(parts, h, h.stable(v.Identity)); err != nil {
		return err
	}
	present, past := newBatcher(v.Columns, v.Room, v.Present), newBatcher(v.Columns, v.Room, v.Past)
	for part := range parts {
		standing, err := v.findStanding(spool.part(part), h)
		if err != nil {
			return err
		}
		err = eachRow(v.Columns, spool.part(part), func(view *change.View, row int) error {
			if standing[v.Version(view, row).Order] {
				return present.add(view, row)
			}
			return past.add(view, row)
		})
		if err != nil {
			return err
		}
	}
	return inTurn(present.flush, past.flush)
}

// findStanding returns the Order of each row that is present.
func (v Versions) findStanding(rows change.Rows, h *hasher) (map[int64]bool, error) {
	index := map[hash][]Version{}
	err := eachRow(v.Columns, rows, func(view *change.View, row int) error {
		identity, version := h.byValue(view, row, v.Identity), v.Version(view, row)
		if known := index[identity]; v.Multiset || known == nil {
			index[identity] = append(known, version)
		} else if version.Order > known[0].Order {
			known[0] = version
		}
		return nil
	})
	standing := map[int64]bool{}
	for _, versions := range index {
		slices.SortFunc(versions, func(a, b Version) int { return cmp.Compare(b.Order, a.Order) })
		owed := 0
		for _, version := range versions {
			switch {
			case version.Removal:
				owed++
			case owed > 0:
				owed--
			default:
				standing[version.Order] = true
			}
		}
	}
	return standing, err
}
