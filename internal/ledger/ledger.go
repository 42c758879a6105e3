// Package ledger turns a table's changes into writes under its policies: soft or skipped deletes, a
// key other than the source's, a filter, and a history. It knows no destination.
package ledger

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Ledger keeps one table's copy, and its history.
type Ledger struct {
	// Table describes the changes, and has the source's key.
	Table *change.Table
	// Copy has Table's columns and then, for soft deletes, one or both Marks. It has the destination's key.
	Copy *change.Table
	// Skip says that deletes leave the copy alone.
	Skip bool
	// Filtered says that changes may concern rows that the copy does not have.
	Filtered bool
	// Surplus says that the copy may have rows that the source does not.
	Surplus bool
	// BlindDeletes says that old images lack the copy's key.
	BlindDeletes bool
	// Polled says that an update may be of a row that the copy lacks, or has just so.
	Polled bool
	// Early says that some rows have cells that were fetched from later than the changes.
	Early bool
	// BatchBytes bounds the rows that are held at a time.
	BatchBytes int

	// Read reads the copy's rows by its key, and Fetch the source's by Table's, as they are now.
	Read, Fetch func(keys arrow.RecordBatch) change.Rows
	Write       func(change.Delta) error
	// Record appends to the history, if there is one. LastLSN is the _lsn of its last row.
	Record  func(arrow.RecordBatch) error
	LastLSN *int64

	// Counts has the changes that Apply has made by key. Displaced counts the rows that lost their key to another's.
	Counts    map[Op]int64
	Displaced int64
}

// Stamp says when, and in which transaction, something happened. A Txn of zero is none.
type Stamp struct {
	Txn change.TxnID
	At  int64
}

func stampOf(c change.Change) Stamp { return Stamp{c.Txn, c.At} }

// Marks returns the columns that mark a row as deleted. Their IDs are no source's.
func Marks(name string) []change.Column {
	return []change.Column{
		{Name: name, ID: -1, Type: change.Type{Kind: change.Bool}},
		{Name: name + "_at", ID: -2, Type: change.Type{Kind: change.TimestampTZ}},
	}
}

func (l *Ledger) soft() bool { return len(l.Copy.Columns) > len(l.Table.Columns) }

func (l *Ledger) rekeyed() bool { return !slices.Equal(l.Table.Key, l.Copy.Key) }

// Faithful reports whether the copy's unmarked rows are just the source's.
func (l *Ledger) Faithful() bool { return !l.Skip && !l.Surplus }

// Plain reports whether a fold is all that some changes need.
func (l *Ledger) Plain(list []change.Change) bool {
	return l.Faithful() && !l.soft() && !l.rekeyed() && l.Record == nil &&
		(!l.Filtered || !slices.ContainsFunc(list, func(c change.Change) bool { return len(c.Unsent) > 0 }))
}

// Apply applies changes, of which none is a truncate.
func (l *Ledger) Apply(rows arrow.RecordBatch, list []change.Change) error {
	if len(list) == 0 {
		return nil
	}
	view := change.NewView(l.Table.Columns, rows)
	if len(l.Copy.Key) == 0 {
		return l.applyToMultiset(view, list)
	}
	return l.applyByKey(view, list)
}

func (l *Ledger) applyToMultiset(view *change.View, list []change.Change) error {
	history := l.newOutput(l.historyColumns(), l.Record)
	for _, c := range list {
		if c.Old != change.None {
			l.record(history, whole(view, c.Old), Deleted, stampOf(c))
		}
		if c.Row != change.None {
			l.record(history, whole(view, c.Row), Created, stampOf(c))
		}
	}
	if err := history.close(); err != nil {
		return err
	}
	if l.Skip {
		list = slices.DeleteFunc(slices.Clone(list), func(c change.Change) bool { return c.Op == change.Delete })
	}
	delta, _ := change.Fold(&change.Changes{Table: l.Table, Rows: view.RecordBatch, List: list}, nil)
	return l.Write(delta)
}

// Unmarked turns rows of Copy into those of Table that are not marked as deleted.
func Unmarked(table *change.Table, rows change.Rows) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		return rows(func(batch arrow.RecordBatch) error {
			kept := change.Select(table.Columns, change.Project(batch, table.AllColumns()), func(row int) bool { return !marked(batch, len(table.Columns), row) })
			if kept == nil {
				return nil
			}
			return each(kept)
		})
	}
}

// Put writes whole rows to the copy. absent says that it has none of their keys.
func (l *Ledger) Put(rows arrow.RecordBatch, absent bool) error {
	if err := l.checkKeys(rows); err != nil {
		return err
	}
	if rows = l.withMarks(rows, false, 0); len(l.Copy.Key) == 0 || absent {
		return l.Write(change.Delta{Inserts: rows})
	}
	return l.Write(change.Delta{Updates: rows})
}

// Change makes one change to whole rows, whose keys are distinct, and records it.
func (l *Ledger) Change(op Op, rows arrow.RecordBatch, stamp Stamp) error {
	if l.Record != nil {
		if err := l.Recording(op, stamp)(rows); err != nil {
			return err
		}
	}
	if op == Deleted {
		return l.Remove(rows, stamp)
	}
	return l.Put(rows, op == Created && l.Faithful() && !l.soft())
}

// Remove takes whole rows out of the copy, as the delete policy says.
func (l *Ledger) Remove(rows arrow.RecordBatch, stamp Stamp) error {
	switch {
	case l.Skip:
		return nil
	case l.soft():
		return l.Write(change.Delta{Updates: l.withMarks(rows, true, stamp.At)})
	}
	return l.Write(change.Delta{Deletes: change.Project(rows, l.Copy.Identity())})
}

func (l *Ledger) withMarks(rows arrow.RecordBatch, deleted bool, at int64) arrow.RecordBatch {
	if !l.soft() {
		return rows
	}
	marks := change.NewRowBuilder(l.Copy.Columns[len(l.Table.Columns):])
	for range rows.NumRows() {
		appendMarks(marks.Columns, deleted, at)
	}
	return change.Assemble(l.Copy.Columns, slices.Concat(rows.Columns(), marks.Finish().Columns()))
}

// checkKeys refuses rows of which one has NULL in the copy's key.
func (l *Ledger) checkKeys(rows arrow.RecordBatch) error {
	for _, column := range l.Copy.Key {
		for row := 0; rows.Column(column).NullN() > 0; row++ {
			if rows.Column(column).IsNull(row) {
				return l.nullKey(rows, row, column)
			}
		}
	}
	return nil
}

func (l *Ledger) nullKey(rows arrow.RecordBatch, row, column int) error {
	which := "a row"
	if len(l.Table.Key) > 0 {
		which = "the row with " + change.KeyText(change.Project(rows, l.Table.Key), row)
	}
	name := l.Table.Columns[column].Name
	return &connector.Problem{
		Severity: connector.Hold,
		Cause:    which + " has NULL in the column " + name + ", which is in its `key`",
		Remedy:   "choose another `key`, or leave such rows out with `where: " + name + " IS NOT NULL`",
	}
}
