package ledger

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// walk plays changes one by one against the rows that they touch.
//
// A fold cannot do this work: it drops the images that a history wants, and does not know whether the
// copy has a row, which decides whether a delete happened at all. So those rows are read first, and:
//
//  1. Every image is whole. An unsent cell comes from the row's last image, or, where the copy has
//     none that can be trusted, from the source as it is now.
//  2. Such a cell may be a later one, or even another row's that took the key. Later changes mend that,
//     unless they move the row and carry the cell off. So while Early, a move fetches again.
//  3. Under another key than the source's, a row is removed only by the source row that it came from:
//     two that swap their keys pass through a moment of sharing one.
type walk struct {
	*Ledger
	view *change.View
	list []change.Change

	index map[string]int32
	slots []slot
	steps []step // by change
	key   []byte

	before    []slot            // the slots as the copy has them
	fetched   map[string]origin // by the source's key; the zero origin if it is not there
	needs     []int32           // rows whose keys are to be fetched
	events    []event
	displaced int64
	all       []int // the index of each column
}

// step has the slots of a change's old and new image, or None.
type step struct{ from, to int32 }

type presence uint8

const (
	unknown presence = iota
	absent
	present
	deleted // and marked
)

// slot is one key of the copy.
type slot struct {
	named  int32 // a row of the changes that has the key
	wanted bool  // its row must be read first
	fresh  bool  // the copy is known not to have it
	presence
	image
	unsure bool // it has had a row that was fetched, or should have been
	dirty  bool
	at     int64
}

type event struct {
	image
	op Op
	Stamp
}

func (l *Ledger) applyByKey(view *change.View, list []change.Change) error {
	w := &walk{Ledger: l, view: view, list: list, index: make(map[string]int32, len(list)), fetched: map[string]origin{}, all: l.Table.AllColumns()}
	if err := w.findSlots(); err != nil {
		return err
	}
	bytesRead, err := w.readBases()
	for err == nil && !w.tooLarge(bytesRead) {
		if w.play(); len(w.needs) == 0 {
			return w.write()
		}
		bytesRead, err = w.fetch()
	}
	if err != nil {
		return err
	}
	parts := bytesRead/l.BatchBytes + 1
	for part := range slices.Chunk(list, (len(list)+parts-1)/parts) {
		if err := l.applyByKey(view, part); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) tooLarge(bytesRead int) bool { return bytesRead > w.BatchBytes && len(w.list) > 1 }

func (w *walk) findSlots() error {
	needsLast := w.soft() || w.rekeyed() || w.Record != nil || w.Polled
	for _, c := range w.list {
		s := step{from: w.slotOf(c.Old, false), to: w.slotOf(c.Row, c.Op == change.Insert)}
		if c.Row != change.None && s.to == change.None {
			column := slices.IndexFunc(w.Copy.Key, func(column int) bool { return w.view.Null(int(c.Row), column) })
			return w.nullKey(w.view, int(c.Row), w.Copy.Key[column])
		}
		if c.Op == change.Update && s.from == change.None {
			s.from = s.to
		}
		if s.from != change.None && (len(c.Unsent) > 0 || needsLast && s.from != s.to) {
			w.slots[s.from].wanted = true
		}
		if s.to != change.None && (w.Polled || w.rekeyed() || c.Op == change.Update && w.Filtered && w.Record != nil) {
			w.slots[s.to].wanted = true
		}
		w.steps = append(w.steps, s)
	}
	return nil
}

// slotOf returns None for no row, and for one that lacks the key.
func (w *walk) slotOf(row int32, inserted bool) int32 {
	if row == change.None || slices.ContainsFunc(w.Copy.Key, func(column int) bool { return w.view.Null(int(row), column) }) {
		return change.None
	}
	w.key = w.view.AppendIdentity(w.key[:0], int(row), w.Copy.Key...)
	i, known := w.index[string(w.key)]
	if !known {
		i = int32(len(w.slots))
		w.index[string(w.key)] = i
		w.slots = append(w.slots, slot{named: row, fresh: inserted && w.Faithful() && !w.soft() && !w.rekeyed()})
	}
	return i
}

// gather reads by key, and returns how many bytes that was. It keeps none once they are too many.
func (w *walk) gather(read func(arrow.RecordBatch) change.Rows, key []int, rows []int32, keep func(key []byte, found origin)) (bytesRead int, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	err = read(change.Take(w.Table.Pick(key), change.Project(w.view, key), rows))(func(batch arrow.RecordBatch) error {
		if bytesRead += change.Size(batch); !w.tooLarge(bytesRead) {
			view := change.NewView(w.Table.Columns, batch)
			for row := range change.Count(batch) {
				w.key = view.AppendIdentity(w.key[:0], row, key...)
				keep(w.key, origin{view, int32(row)})
			}
		}
		return nil
	})
	return bytesRead, err
}

func (w *walk) readBases() (int, error) {
	var rows []int32
	for i, s := range w.slots {
		if s.wanted {
			if w.slots[i].presence = absent; !s.fresh {
				rows = append(rows, s.named)
			}
		}
	}
	defer func() { w.before = slices.Clone(w.slots) }()
	return w.gather(w.Read, w.Copy.Key, rows, func(key []byte, found origin) {
		if i, known := w.index[string(key)]; known {
			s := &w.slots[i]
			if s.presence, s.image = present, (image{origin: found}); marked(found.view, len(w.Table.Columns), int(found.row)) {
				s.presence = deleted
			}
		}
	})
}

func (w *walk) fetch() (int, error) {
	var rows []int32
	for _, row := range w.needs {
		key := string(w.view.AppendIdentity(nil, int(row), w.Table.Key...))
		if _, asked := w.fetched[key]; !asked {
			w.fetched[key], rows = origin{}, append(rows, row)
		}
	}
	copy(w.slots, w.before)
	w.needs, w.events, w.displaced = nil, nil, 0
	return w.gather(w.Fetch, w.Table.Key, rows, func(key []byte, found origin) { w.fetched[string(key)] = found })
}

// play leaves the slots and events as the changes do, unless it leaves needs.
func (w *walk) play() {
	for i, c := range w.list {
		s := w.steps[i]
		m, complete, sure := whole(w.view, c.Row), true, true
		if len(c.Unsent) > 0 {
			m, complete, sure = w.complete(c, &w.slots[s.from])
		}
		if s.from != s.to && s.from != change.None {
			w.remove(c, &w.slots[s.from])
		}
		if s.to == change.None {
			continue
		}
		to, op := &w.slots[s.to], Updated
		if to.unsure = !sure; !complete {
			continue
		}
		if s.from != s.to || to.presence == absent || to.presence == deleted {
			op = Created
		}
		if to.presence == present && w.Polled && bytes.Equal(to.identity(w.all), m.identity(w.all)) {
			continue
		}
		if to.presence == present && len(w.Table.Key) > 0 && !w.cameFrom(to, c) {
			w.displaced++
		}
		to.presence, to.image, to.dirty = present, m, true
		w.note(m, op, c)
	}
}

// complete fills in a change's unsent cells. If the source no longer has the row either, its delete follows.
func (w *walk) complete(c change.Change, from *slot) (m image, complete, sure bool) {
	m = whole(w.view, c.Row)
	usable := from.presence == present && w.cameFrom(from, c)
	// A row that deletes do not reach has missed the changes since.
	stale := !w.Faithful() && w.Filtered || w.BlindDeletes
	if sure = usable && !stale && !from.unsure && (!w.Early || c.Old == change.None); !sure {
		w.key = w.view.AppendIdentity(w.key[:0], int(c.Row), w.Table.Key...)
		found, asked := w.fetched[string(w.key)]
		if !asked {
			w.needs = append(w.needs, c.Row)
			return m, false, false
		}
		if found.view != nil {
			return m.over(image{origin: found}, c.Unsent, len(w.Table.Columns)), true, false
		}
	}
	return m.over(from.image, c.Unsent, len(w.Table.Columns)), usable, sure
}

// cameFrom reports whether a slot's row is the one that a change is about.
func (w *walk) cameFrom(s *slot, c change.Change) bool {
	if !w.rekeyed() || len(w.Table.Key) == 0 && !s.dirty { // all its cells are too many to rely on
		return true
	}
	row := c.Old
	if row == change.None {
		row = c.Row
	}
	// A destination may have rewritten JSON.
	identity := slices.DeleteFunc(slices.Clone(w.Table.Identity()), func(column int) bool { return w.Table.Columns[column].Type.Kind == change.JSON })
	return bytes.Equal(s.identity(identity), whole(w.view, row).identity(identity))
}

func (w *walk) remove(c change.Change, s *slot) {
	switch {
	case s.presence == present && !w.cameFrom(s, c):
		w.displaced--
	case s.presence == absent && !w.Filtered && !w.rekeyed() && !w.Polled:
		w.note(whole(w.view, c.Old), Deleted, c) // somebody else took it from the copy
	case s.presence == absent, s.presence == deleted:
	case w.Skip:
		w.note(s.image, Deleted, c)
	default:
		w.note(s.image, Deleted, c)
		if s.presence, s.dirty, s.at = absent, true, c.At; w.soft() {
			s.presence = deleted
		}
	}
}

func (w *walk) note(m image, op Op, c change.Change) {
	if w.Record != nil || w.Polled {
		w.events = append(w.events, event{m, op, stampOf(c)})
	}
}

func (w *walk) write() error {
	history := w.newOutput(w.historyColumns(), w.Record)
	if w.Displaced += max(w.displaced, 0); w.Counts == nil {
		w.Counts = map[Op]int64{}
	}
	for _, e := range w.events {
		w.Counts[e.op]++
		w.record(history, e.image, e.op, e.Stamp)
	}
	if err := history.close(); err != nil {
		return err
	}
	var delta change.Delta
	// The last of each kind go together, so that the usual batch is one write.
	gatherInto := func(part *arrow.RecordBatch, columns []change.Column) *output {
		return w.newOutput(columns, func(rows arrow.RecordBatch) (err error) {
			if *part != nil {
				err, delta = w.Write(delta), change.Delta{}
			}
			*part = rows
			return err
		})
	}
	deletes, own := gatherInto(&delta.Deletes, w.Copy.Pick(w.Copy.Key)), w.Table.AllColumns()
	updates, inserts := gatherInto(&delta.Updates, w.Copy.Columns), gatherInto(&delta.Inserts, w.Copy.Columns)
	for _, s := range w.slots {
		switch {
		case !s.dirty, s.presence == absent && s.fresh:
		case s.presence == absent:
			deletes.add(whole(w.view, s.named), w.Copy.Key)
		case s.fresh:
			inserts.add(s.image, own)
		default:
			appendMarks(updates.add(s.image, own), s.presence == deleted, s.at)
		}
		if err := cmp.Or(deletes.err, updates.err, inserts.err); err != nil {
			return err
		}
	}
	for _, last := range []*output{deletes, updates, inserts} {
		if err := last.close(); err != nil {
			return err
		}
	}
	if delta == (change.Delta{}) {
		return nil
	}
	return w.Write(delta)
}
