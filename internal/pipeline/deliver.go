package pipeline

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/ledger"
	"logwake/internal/shape"
)

func (s *session) shapeOf(t *table) *shape.Shape {
	if t.shape == nil || t.shape.In != t.Source {
		t.shape = s.planner.New(t.Source, t.Policy.Rules)
	}
	return t.shape
}

// ledgerOf returns what writes a table's copy and history, under its policies.
func (s *session) ledgerOf(ctx context.Context, t *table) *ledger.Ledger {
	l := &ledger.Ledger{
		Table: s.shapeOf(t).Out, Copy: t.Copy, BatchBytes: s.options.BatchBytes / 2,
		Skip: t.Policy.Skip, Filtered: t.Policy.Filters(), Surplus: t.Surplus, BlindDeletes: t.logged() && t.Policy.Key != nil && t.Policy.blindDeletes(t.Source),
		Read: func(keys arrow.RecordBatch) change.Rows { return s.read(ctx, t, t.target(&t.Copy), keys) },
		Write: func(delta change.Delta) error {
			_, err := s.write(ctx, t, &t.Copy, delta)
			return err
		},
	}
	if t.Policy.History {
		l.LastLSN = &t.History.LastLSN
		l.Record = func(rows arrow.RecordBatch) error {
			t.dirty = true
			_, err := s.write(ctx, t, &t.History.Table, change.Delta{Inserts: rows})
			return err
		}
	}
	return l
}

// applyToCopy delivers changes that have their shape.
func (s *session) applyToCopy(ctx context.Context, t *table, changes *change.Changes) error {
	if t.FetchedUntil != "" && s.source.Reached(s.position, t.FetchedUntil) {
		t.FetchedUntil, t.dirty = "", true
	}
	for list := changes.List; ; {
		end := slices.IndexFunc(list, isTruncate)
		if end < 0 {
			return s.applyRows(ctx, t, changes, list)
		}
		truncate, before := list[end], list[:end]
		asks := t.asksAtTruncate()
		if asks { // the table stays as some moment had it
			before = slices.DeleteFunc(slices.Clone(before), func(c change.Change) bool { return c.Txn == truncate.Txn })
		}
		if err := s.applyRows(ctx, t, changes, before); err != nil || !t.Following {
			return err
		}
		if list = list[end+1:]; asks {
			s.ask(t, heldByTruncate, "it was truncated at the source")
			return nil
		}
		if err := s.truncate(ctx, t, ledger.Stamp{Txn: truncate.Txn, At: truncate.At}); err != nil {
			return err
		}
	}
}

func isTruncate(c change.Change) bool { return c.Op == change.Truncate }

func (t *table) asksAtTruncate() bool { return t.rule.Truncate == config.TruncateAsk && !t.Policy.Skip }

func (s *session) applyRows(ctx context.Context, t *table, changes *change.Changes, list []change.Change) error {
	if len(list) == 0 {
		return nil
	}
	l := s.ledgerOf(ctx, t)
	if l.Plain(list) && t.FetchedUntil == "" {
		delta, _ := change.Fold(&change.Changes{Table: changes.Table, Rows: changes.Rows, List: list}, nil)
		missing, err := s.write(ctx, t, &t.Copy, delta)
		if len(missing) > 0 {
			key := change.KeyText(change.Project(delta.Patches.Rows, changes.Table.Key), int(missing[0]))
			s.reload(t, "the copy lacks the row with "+key+", which the source updated")
		}
		return err
	}
	l.Early = t.FetchedUntil != ""
	l.Fetch = func(keys arrow.RecordBatch) change.Rows {
		return func(each func(arrow.RecordBatch) error) (err error) {
			if err := s.fetch(ctx, t, keys, list)(each); err != nil {
				return err
			}
			t.FetchedUntil, err = s.source.Head(ctx)
			l.Early, t.dirty = true, true
			return err
		}
	}
	err := l.Apply(changes.Rows, list)
	if l.Displaced > 0 {
		if t.Repeated == 0 {
			s.logger.Warn("rows share a `key`, and the copy has one for each", "table", t.Name)
		}
		t.Repeated, t.dirty = t.Repeated+l.Displaced, true
	}
	return s.torn(t, err)
}

// torn takes an error that may have left part of some changes written.
func (s *session) torn(t *table, err error) error {
	if err == nil {
		return nil
	}
	if err := s.setAside(t, err); err != nil {
		return err
	}
	return s.rewindFor(t)
}

// lookup reads rows from the source, from a snapshot that has some changes in it.
func (s *session) lookup(ctx context.Context, seeing []change.Change) shape.Lookup {
	return func(table *change.Table, keys arrow.RecordBatch) change.Rows {
		return func(each func(arrow.RecordBatch) error) error {
			scan, _, err := openSeeing(appendTxns(nil, seeing), func() (connector.Scan, error) {
				return s.source.Lookup(ctx, table, keys, s.options.BatchBytes/4)
			})
			if err != nil {
				return err
			}
			return drain(scan, each)
		}
	}
}

// fetch is lookup for keys and rows that have their shape.
func (s *session) fetch(ctx context.Context, t *table, keys arrow.RecordBatch, seeing []change.Change) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		keys, err := s.shapeOf(t).SourceKeys(keys)
		if err != nil {
			return err
		}
		return s.lookup(ctx, seeing)(t.Source, keys)(s.shaping(t, each))
	}
}

// shaping returns a function that shapes a scan's rows, and passes on any that are left.
func (s *session) shaping(t *table, next func(arrow.RecordBatch) error) func(arrow.RecordBatch) error {
	return func(rows arrow.RecordBatch) error {
		if rows = t.unexpired(t.Source, rows); rows == nil {
			return nil
		}
		rows, err := s.shapeOf(t).Rows(rows)
		if err != nil || rows == nil {
			return err
		}
		return next(rows)
	}
}

func drain(scan connector.Scan, each func(arrow.RecordBatch) error) error {
	defer scan.Close()
	for {
		rows, err := scan.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = each(rows)
		}
		if err != nil {
			return err
		}
	}
}

func appendTxns(ids []change.TxnID, changes []change.Change) []change.TxnID {
	for _, c := range changes {
		if n := len(ids); n == 0 || ids[n-1] != c.Txn {
			ids = append(ids, c.Txn)
		}
	}
	return ids
}

// truncate empties a table, as far as its policies let it.
func (s *session) truncate(ctx context.Context, t *table, stamp ledger.Stamp) error {
	if t.rule.Truncate == config.TruncateIgnore {
		t.Surplus, t.dirty = true, true
		return nil
	}
	l := s.ledgerOf(ctx, t)
	if t.Policy.History && (!l.Faithful() || l.BlindDeletes) {
		if err := s.mendHistory(ctx, t, change.NoRows, stamp, true, false); err != nil {
			return s.torn(t, err)
		}
		l.Record = nil
	}
	if t.Policy.Skip {
		return nil
	}
	rows := diff.NewSpool(s.room())
	defer rows.Close()
	var err error
	if l.Record != nil || t.Policy.Mark != "" {
		err = s.copyRows(ctx, t)(rows.Add)
	}
	if err == nil && l.Record != nil {
		err = rows.Rows(l.Recording(ledger.Deleted, stamp))
	}
	if err == nil && t.Policy.Mark != "" {
		err = rows.Rows(func(batch arrow.RecordBatch) error { return l.Remove(batch, stamp) })
	} else if err == nil {
		err = l.Write(change.Delta{Truncate: true})
	}
	t.dirty, t.Surplus = t.dirty || t.Surplus, false
	return s.torn(t, err)
}

// copyRows reads the rows of a copy that are not marked as deleted.
func (s *session) copyRows(ctx context.Context, t *table) change.Rows {
	return ledger.Unmarked(s.shapeOf(t).Out, s.read(ctx, t, t.target(&t.Copy), nil))
}
