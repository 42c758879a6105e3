package pipeline

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/cursor"
	"logwake/internal/diff"
	"logwake/internal/ledger"
	"logwake/internal/status"
)

func (t *table) cursorRules() (column int, rules cursor.Rules) {
	column = t.Source.Index(t.Policy.Cursor)
	return column, cursor.Rules{Kind: t.Source.Columns[column].Type.Kind, Overlap: t.rule.Overlap}
}

// openWait is how long a load waits for the transactions that are open as it begins. One that outlasts
// that costs a poll of the whole table when it ends.
const openWait = time.Second

// beginCursors notes where some tables' cursors stand, before their loads read anything.
func (s *session) beginCursors(ctx context.Context, tables []*table) error {
	if len(tables) == 0 {
		return nil
	}
	first, err := s.source.Horizon(ctx)
	if err != nil {
		return err
	}
	greatest := map[*table]int64{}
	for _, t := range tables {
		t.noteZone(first)
		column, rules := t.cursorRules()
		only := t.Source.Only([]int{column})
		only.Native, greatest[t] = t.Source.Native, cursor.Start
		scan, err := s.source.ScanRange(ctx, only, connector.Range{From: cursor.Start, Through: rules.Ceiling(first), Last: true}, 1)
		if err == nil {
			err = drain(scan, func(rows arrow.RecordBatch) error {
				greatest[t] = cursor.Values(rows.Column(0))(0)
				return nil
			})
		}
		if err != nil {
			delete(greatest, t)
			if err := s.afterRead(ctx, t, nil, err); err != nil {
				return err
			}
		}
	}
	horizon, err := s.source.Horizon(ctx)
	open := maps.Clone(horizon.Open)
	for began, wait := time.Now(), time.Millisecond; err == nil && len(open) > 0 && time.Since(began) < openWait; wait *= 3 {
		time.Sleep(wait)
		var now connector.Horizon
		now, err = s.source.Horizon(ctx)
		maps.DeleteFunc(open, func(name string, _ bool) bool { return !hasKey(now.Open, name) })
	}
	for t, value := range greatest {
		if err == nil && t.Load != nil {
			_, rules := t.cursorRules()
			t.Load.Tracker, t.dirty = rules.Begin(value, horizon, open), true
		}
	}
	return err
}

func hasKey[K comparable, V any](m map[K]V, key K) bool {
	_, has := m[key]
	return has
}

// rewindNumericCursor has the next poll read everything, since a truncate may have restarted a sequence.
func (t *table) rewindNumericCursor() {
	if t.Tracker == nil || t.Load != nil {
		return
	}
	if _, rules := t.cursorRules(); !cursor.Timed(rules.Kind) {
		t.stopPoll()
		t.Tracker, t.increment = &cursor.Tracker{Mark: cursor.Start, Floor: cursor.Start}, nil
	}
}

// increment is what one poll of an incremental table found.
type increment struct {
	horizon        connector.Horizon
	from, greatest int64
	nulls          int64
	// seen stands for every row that was read. sifted says that those of the last poll were left out, and that the others are new.
	seen   *diff.Seen
	sifted bool
}

// pollIncrement reads past the cursor. Polls overlap, so most of the rows were read last time too.
func (s *session) pollIncrement(ctx context.Context, t *table) {
	p, found, last, tracker := s.newPoll(t), &increment{greatest: cursor.Start}, t.increment, t.Tracker
	if last != nil {
		t.increment = &increment{nulls: last.nulls} // this poll uses up what that saw, even if it fails
	}
	column, rules := t.cursorRules()
	ordered := t.Policy.Key != nil // of rows that share a key, the latest is written last
	p.deliver = func(ctx context.Context) error {
		t.noteZone(found.horizon)
		if err := s.torn(t, s.deliverIncrement(ctx, t, found, p.rows)); err != nil {
			return err
		}
		t.Tracker, t.increment, t.dirty = rules.Advance(tracker, found.horizon, found.greatest), found, true
		if err := s.torn(t, s.expire(ctx, t)); err != nil {
			return err
		}
		return s.detectDeletes(ctx, t)
	}
	keyless := len(t.Copy.Key) == 0
	s.launch(ctx, t, p, func(ctx context.Context) (err error) {
		if found.horizon, err = s.source.Horizon(ctx); err != nil {
			return err
		}
		found.from, found.seen = tracker.From(found.horizon), diff.NewSeen(p.source, s.room())
		var earlier *diff.Seen
		if last != nil && last.seen != nil && last.seen.Whole() && (!keyless || found.from >= last.from) {
			earlier, found.sifted = last.seen, true
		}
		scan, err := s.source.ScanRange(ctx, p.source,
			connector.Range{Column: column, From: found.from, Through: math.MaxInt64, Nulls: true, Ordered: ordered}, s.options.BatchBytes/4)
		if err != nil {
			return err
		}
		err = drain(scan, func(rows arrow.RecordBatch) error {
			found.note(rows.Column(column), rules.Ceiling(found.horizon))
			return p.rows.Add(found.seen.Sift(rows, earlier))
		})
		p.idle = p.rows.Len() == 0
		return err
	})
}

func (i *increment) note(values arrow.Array, ceiling int64) {
	i.nulls += int64(values.NullN())
	for row, value := 0, cursor.Values(values); row < values.Len(); row++ {
		if values.IsValid(row) && value(row) <= ceiling {
			i.greatest = max(i.greatest, value(row))
		}
	}
}

func (s *session) deliverIncrement(ctx context.Context, t *table, found *increment, rows *diff.Spool) error {
	if len(t.Copy.Key) > 0 {
		return rows.Rows(func(batch arrow.RecordBatch) error { return s.upsert(ctx, t, batch) })
	}
	l, stamp := s.ledgerOf(ctx, t), ledger.Stamp{At: time.Now().UnixMicro()}
	add := func(batch arrow.RecordBatch) error {
		s.count(t.Name, status.Counts{Inserted: batch.NumRows()})
		return l.Change(ledger.Created, batch, stamp)
	}
	shaped := func(each func(arrow.RecordBatch) error) error { return rows.Rows(s.shaping(t, each)) }
	if found.sifted || rows.Len() == 0 {
		return shaped(add)
	}
	// Without a key, only the copy can say which of them it has.
	comparison := s.comparison(t, shaped, s.byCursor(t, s.copyRows(ctx, t), func(value int64, null bool) bool { return null || value >= found.from }))
	comparison.Missing = add
	_, err := comparison.Run()
	return err
}

// upsert writes those of the source's rows in which the copy differs.
func (s *session) upsert(ctx context.Context, t *table, rows arrow.RecordBatch) error {
	if rows = t.unexpired(t.Source, rows); rows == nil {
		return nil
	}
	changes, err := s.shapeOf(t).Changes(&change.Changes{Table: t.Source, Rows: rows, List: polledChanges(change.Update, rows)}, nil)
	if err != nil {
		return err
	}
	return s.applyPolled(ctx, t, changes.Rows, changes.List)
}

func polledChanges(op change.Op, rows arrow.RecordBatch) []change.Change {
	list, now := make([]change.Change, rows.NumRows()), time.Now().UnixMicro()
	for i := range list {
		if list[i] = (change.Change{Op: op, Row: int32(i), Old: change.None, At: now}); op == change.Delete {
			list[i].Row, list[i].Old = change.None, int32(i)
		}
	}
	return list
}

func (s *session) applyPolled(ctx context.Context, t *table, rows arrow.RecordBatch, list []change.Change) error {
	l := s.ledgerOf(ctx, t)
	l.Polled = true
	err := l.Apply(rows, list)
	s.count(t.Name, status.Counts{Inserted: l.Counts[ledger.Created], Updated: l.Counts[ledger.Updated], Deleted: l.Counts[ledger.Deleted]})
	return err
}

// byCursor returns those of some rows, which have the table's shape, whose cursor passes a test.
func (s *session) byCursor(t *table, rows change.Rows, test func(value int64, null bool) bool) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		return rows(func(batch arrow.RecordBatch) error {
			columns := t.Copy.Columns[:batch.NumCols()]
			if batch = selectByCursor(columns, s.shapeOf(t).Out.Index(t.Policy.Cursor), batch, test); batch == nil {
				return nil
			}
			return each(batch)
		})
	}
}

func selectByCursor(columns []change.Column, column int, rows arrow.RecordBatch, test func(value int64, null bool) bool) arrow.RecordBatch {
	values, value := rows.Column(column), cursor.Values(rows.Column(column))
	return change.Select(columns, rows, func(row int) bool { return test(value(row), values.IsNull(row)) })
}

// cursorRank ranks rows that have the table's shape by their cursor, NULL first.
func (s *session) cursorRank(t *table) func(rows arrow.RecordBatch, row int) int64 {
	column := s.shapeOf(t).Out.Index(t.Policy.Cursor)
	return func(rows arrow.RecordBatch, row int) int64 {
		if rows.Column(column).IsNull(row) {
			return cursor.Start
		}
		return min(cursor.Values(rows.Column(column))(row), diff.Unjudged-1)
	}
}

// takeKeep takes up a table's `keep`. A longer one brings rows back.
func (s *session) takeKeep(t *table) {
	keep := t.rule.Keep
	if t.Policy.Mode != config.ModeIncremental {
		keep = 0
	}
	if keep != t.Keep {
		if t.Keep > 0 && (keep == 0 || keep > t.Keep) && t.Following {
			s.reload(t, "its `keep` is longer")
		}
		t.Keep, t.Expired, t.dirty = keep, time.Time{}, true
	}
}

func (t *table) noteZone(h connector.Horizon) {
	t.Behind = time.Duration(max(h.Now-h.Local, 0)) * time.Microsecond
}

// cutoff is the least cursor value that `keep` keeps.
func (t *table) cutoff() int64 {
	_, rules := t.cursorRules()
	cutoff := time.Now().Add(-t.Keep)
	if rules.Kind != change.TimestampTZ {
		cutoff = cutoff.Add(-t.Behind)
	}
	return rules.At(cutoff.UnixMicro())
}

// unexpired leaves out of the source's rows those that are past `keep`. It returns nil if that is all.
func (t *table) unexpired(table *change.Table, rows arrow.RecordBatch) arrow.RecordBatch {
	if t.Keep == 0 {
		return rows
	}
	cutoff := t.cutoff()
	return selectByCursor(table.Columns, table.Index(t.Policy.Cursor), rows, func(value int64, null bool) bool { return null || value >= cutoff })
}

// expire removes the rows that are past `keep`. That reads the whole copy, so not every run does it.
func (s *session) expire(ctx context.Context, t *table) error {
	if t.Keep == 0 || !s.forced(t) && time.Since(t.Expired) < min(t.Keep/100, time.Hour) {
		return nil
	}
	cutoff, old, l := t.cutoff(), diff.NewSpool(s.room()), s.ledgerOf(ctx, t)
	defer old.Close()
	err := s.byCursor(t, s.read(ctx, t, t.target(&t.Copy), nil), func(value int64, null bool) bool { return !null && value < cutoff })(old.Add)
	if t.Expired = time.Now(); err == nil && l.Record != nil {
		err = ledger.Unmarked(l.Table, old.Rows)(l.Recording(ledger.Deleted, ledger.Stamp{At: t.Expired.UnixMicro()}))
	}
	if err != nil {
		return err
	}
	s.count(t.Name, status.Counts{Deleted: int64(old.Len())})
	return old.Rows(func(rows arrow.RecordBatch) error {
		return l.Write(change.Delta{Deletes: change.Project(rows, t.Copy.Identity())})
	})
}

func (s *session) forced(t *table) (forced bool) {
	s.timetable.note(t.Name, func(_ *status.Run, was bool) { forced = was })
	return forced
}
