package change

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

// Delta is the net effect of some changes on one table. Any of its record batches may be nil.
//
// It is applied in this order: Truncate; read the base rows of Patches; remove the rows with the
// keys of Deletes, Updates and Patches; add Updates, Inserts and the completed Patches.
type Delta struct {
	Truncate bool
	// Deletes has the table's Identity columns. In a multiset each row removes one equal row.
	Deletes arrow.RecordBatch
	// Inserts has whole rows whose keys the table is known not to have.
	Inserts arrow.RecordBatch
	// Updates has whole rows that replace any row with their key.
	Updates arrow.RecordBatch
	Patches *Patches
}

// Patches are rows that take some cells from a row that the table has already: their base.
type Patches struct {
	// Rows has NULL where a cell comes from the base.
	Rows arrow.RecordBatch
	// Bases has each row's base key. It is the row's own key unless the row moved.
	Bases arrow.RecordBatch
	// FromBase says, by column and then by row, which cells to take. A column with none is nil.
	FromBase [][]bool
}

// Replay describes a table that may already show some of the changes being folded, because a scan
// read it later than they were made.
type Replay struct {
	// Early reports whether the row with the given key may be newer than the changes.
	Early func(keys arrow.RecordBatch, row int) bool
}

// Fold reduces changes to at most one for each key.
//
// The goal is that applying the Delta leaves the table as applying each change in order would,
// wherever the batch began and ended. Keeping the last change of each key is not enough: the last
// change may lack cells that an earlier one sent, or that a row under another key had. So:
//
//  1. Each key has a slot, which says for every column where its value is: in some row of the
//     batch, or in one base row that the table had before the batch.
//  2. An update takes its unsent cells from the slot of its old key. A row has one predecessor, so
//     a chain of updates and moves has at most one base.
//  3. A truncate forgets every slot.
//  4. A key is removed unless it is known to have been absent, which only a table that shows none
//     of these changes can know. With a replay, nothing is known.
//  5. With a replay, a base may be a later row that took the same key. That is harmless for a row
//     that stays put, since the later row's own changes follow; one that moved would carry the
//     wrong cells off. Such a row is left out, and its key is returned in reread.
//  6. So is a row that is updated after a delete, as one is that leaves a filter and comes back:
//     its base is older than the changes that were filtered out.
//
// A multiset has no slots: equal rows are counted, and the counts netted.
func Fold(c *Changes, replay *Replay) (delta Delta, reread arrow.RecordBatch) {
	list := c.List
	for i, change := range slices.Backward(list) {
		if change.Op == Truncate {
			delta.Truncate, list = true, list[i+1:]
			break
		}
	}
	if len(list) == 0 {
		return delta, nil
	}
	f := &folder{table: c.Table, rows: c.Rows, identity: c.Table.Identity(), replay: replay}
	for i, column := range c.Table.Columns {
		f.cells = append(f.cells, newCells(column.Type, c.Rows.Column(i).Data()))
	}
	if replay == nil && len(list) == Count(c.Rows) && !slices.ContainsFunc(list, func(c Change) bool { return c.Op != Insert }) {
		delta.Inserts = c.Rows
		return delta, nil
	}
	f.index = make(map[string]int32, len(list))
	f.slots = make([]slot, 0, len(list))
	if len(c.Table.Key) == 0 {
		f.net(list, &delta)
		return delta, nil
	}
	for i := range list {
		f.apply(&list[i])
	}
	return delta, f.emit(&delta)
}

type folder struct {
	table    *Table
	rows     arrow.RecordBatch
	cells    []cells
	identity []int
	replay   *Replay

	index map[string]int32
	slots []slot
	keys  []byte // backs the strings in index
}

type slot struct {
	key     int32 // a row that has the slot's key
	row     int32 // the latest image; None once deleted, untouched before any change
	count   int32 // in a multiset: copies added, less copies removed
	existed bool
	patch   *patch // nil when row is whole
}

const untouched int32 = -2

type patch struct {
	sources []int32 // by column: the row that has the value, or None for the base
	base    int32   // a row that has the base's key
	moved   bool
	stale   bool // the base was deleted
}

// slot returns the slot of the key in the given row. It is valid until the next call.
func (f *folder) slot(row int32, existed bool) *slot {
	if cap(f.keys)-len(f.keys) < 256 {
		f.keys = make([]byte, 0, 32<<10)
	}
	start := len(f.keys)
	for _, column := range f.identity {
		f.keys = f.cells[column].appendIdentity(f.keys, int(row))
	}
	key := unsafe.String(&f.keys[start], len(f.keys)-start)
	if i, ok := f.index[key]; ok {
		f.keys = f.keys[:start]
		return &f.slots[i]
	}
	f.keys = f.keys[len(f.keys):]
	f.index[key] = int32(len(f.slots))
	f.slots = append(f.slots, slot{key: row, row: untouched, existed: existed || f.replay != nil})
	return &f.slots[len(f.slots)-1]
}

func (f *folder) apply(c *Change) {
	switch {
	case c.Op == Delete:
		s := f.slot(c.Old, true)
		s.row, s.patch = None, nil
	case c.Op == Insert || c.Old == None:
		s := f.slot(c.Row, c.Op == Update)
		s.row, s.patch = c.Row, f.inherit(s, c)
	default:
		from := f.slot(c.Old, true)
		fromKey, inherited := from.key, f.inherit(from, c)
		from.row, from.patch = None, nil
		to := f.slot(c.Row, false)
		if inherited != nil && to.key != fromKey {
			inherited.moved = true
		}
		to.row, to.patch = c.Row, inherited
	}
}

// inherit says where each cell of c's row is, given the slot of the row that c updates.
func (f *folder) inherit(from *slot, c *Change) *patch {
	if len(c.Unsent) == 0 {
		return nil
	}
	p := &patch{sources: slices.Repeat([]int32{c.Row}, len(f.cells)), base: from.key, stale: from.row == None}
	if from.patch != nil {
		p.base, p.moved, p.stale = from.patch.base, from.patch.moved, from.patch.stale
	}
	for _, column := range c.Unsent {
		switch {
		case from.patch != nil:
			p.sources[column] = from.patch.sources[column]
		case from.row >= 0:
			p.sources[column] = from.row
		default:
			p.sources[column] = None
		}
	}
	return p
}

func (f *folder) emit(delta *Delta) (reread arrow.RecordBatch) {
	var deletes, rereads, bases []int32
	var inserts, updates, patches []*slot
	keys := Project(f.rows, f.identity)
	for i := range f.slots {
		s := &f.slots[i]
		needsBase := s.patch != nil && slices.Contains(s.patch.sources, None)
		switch {
		case s.row == None:
			if s.existed {
				deletes = append(deletes, s.key)
			}
		case needsBase && (s.patch.stale || s.patch.moved && f.replay != nil && f.replay.Early(keys, int(s.patch.base))):
			deletes, rereads = append(deletes, s.key), append(rereads, s.key)
		case needsBase:
			patches, bases = append(patches, s), append(bases, s.patch.base)
		case s.existed:
			updates = append(updates, s)
		default:
			inserts = append(inserts, s)
		}
	}
	delta.Deletes, delta.Inserts, delta.Updates = f.takeIdentities(deletes), f.takeRows(inserts), f.takeRows(updates)
	if len(patches) > 0 {
		delta.Patches = &Patches{Rows: f.takeRows(patches), Bases: f.takeIdentities(bases), FromBase: make([][]bool, len(f.cells))}
		for row, s := range patches {
			for column, source := range s.patch.sources {
				if source != None {
					continue
				}
				if delta.Patches.FromBase[column] == nil {
					delta.Patches.FromBase[column] = make([]bool, len(patches))
				}
				delta.Patches.FromBase[column][row] = true
			}
		}
	}
	return f.takeIdentities(rereads)
}

func (f *folder) net(list []Change, delta *Delta) {
	for _, c := range list {
		if c.Old != None {
			f.slot(c.Old, false).count--
		}
		if c.Row != None {
			f.slot(c.Row, false).count++
		}
	}
	var removed, added []int32
	for _, s := range f.slots {
		for range -s.count {
			removed = append(removed, s.key)
		}
		for range s.count {
			added = append(added, s.key)
		}
	}
	delta.Deletes, delta.Inserts = f.takeIdentities(removed), f.takeIdentities(added)
}

func (f *folder) takeIdentities(rows []int32) arrow.RecordBatch {
	return Take(f.table.Pick(f.identity), Project(f.rows, f.identity), rows)
}

func (f *folder) takeRows(slots []*slot) arrow.RecordBatch {
	if len(slots) == 0 {
		return nil
	}
	rows := make([]int32, len(slots))
	return Gather(f.table.Columns, f.rows, func(column int) []int32 {
		for i, s := range slots {
			if rows[i] = s.row; s.patch != nil {
				rows[i] = s.patch.sources[column]
			}
		}
		return rows
	})
}
