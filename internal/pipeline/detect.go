package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/ledger"
)

// whyNoDetection says why deletes cannot be detected in an incremental table, if so.
func whyNoDetection(source *change.Table, rules policy) string {
	switch {
	case len(source.Key) == 0:
		return "it has no key at the source"
	case rules.Key != nil:
		return "its `key` is not the source's"
	case rules.Skip:
		return "it has `deletes: skip`"
	}
	return ""
}

// detectDeletes ends a run that has succeeded, after a scan of the source's keys if one is due.
// No poll runs meanwhile, so every row of the copy is older than that scan.
func (s *session) detectDeletes(ctx context.Context, t *table) error {
	skip := func(why string) error {
		s.timetable.skip(t.Name, "delete detection: "+why)
		t.Undetected, t.dirty = why, true
		return s.endRun(ctx, t)
	}
	if every := t.rule.DetectDeletes; every == 0 || time.Since(t.Detected) < every {
		return s.endRun(ctx, t)
	}
	why := whyNoDetection(t.Source, t.Policy)
	if t.Surplus {
		why = keptAsTold
	}
	if why != "" {
		t.Detected = time.Now()
		return skip(why)
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	read := t.Source.Only(slices.DeleteFunc(t.Source.AllColumns(), func(i int) bool {
		name := t.Source.Columns[i].Name
		return !slices.Contains(t.Source.Key, i) && !slices.Contains(t.Policy.Reads, name) && (t.Keep == 0 || name != t.Policy.Cursor)
	}))
	read.Native = t.Source.Native
	p, began := s.newPoll(t), time.Now()
	p.failed = func(err error) error { return skip("the source's keys could not all be read: " + err.Error()) }
	p.deliver = func(ctx context.Context) error {
		t.Detected, t.Undetected, t.dirty = began, "", true
		why, err := s.sweepKeys(ctx, t, read, p.rows)
		if err := s.torn(t, err); err != nil {
			return err
		} else if why != "" {
			s.logger.Warn("no deletes were applied", "table", t.Name, "because", why)
			return skip(why)
		}
		return s.endRun(ctx, t)
	}
	s.launch(ctx, t, p, s.scanWhole(read, p.rows.Add))
	return nil
}

// sweepKeys removes the rows whose keys the source lacks, and fetches those that the copy lacks; or says why it does not.
func (s *session) sweepKeys(ctx context.Context, t *table, read *change.Table, found *diff.Spool) (why string, err error) {
	filter, shaped := s.planner.New(read, t.Policy.Rules), s.shapeOf(t).Out
	keys := t.Copy.Only(t.Copy.Key)
	marked := t.Copy.Only(slices.Concat(t.Copy.Key, t.Copy.AllColumns()[len(shaped.Columns):min(len(shaped.Columns)+1, len(t.Copy.Columns))]))
	gone, returned := diff.NewSpool(s.room()), diff.NewSpool(s.room())
	defer gone.Close()
	defer returned.Close()
	result, err := diff.Comparison{
		Table: keys, Expected: int64(found.Len()), Room: s.room(), Extra: gone.Add, Missing: returned.Add,
		Have: ledger.Unmarked(keys, s.read(ctx, t, connector.Target{Table: marked}, nil)),
		Want: func(each func(arrow.RecordBatch) error) error {
			return found.Rows(func(rows arrow.RecordBatch) error {
				if rows = t.unexpired(read, rows); rows == nil {
					return nil
				}
				rows, err := filter.Rows(rows)
				if err != nil || rows == nil {
					return err
				}
				return each(change.Project(rows, filter.Out.Key))
			})
		},
	}.Run()
	if err != nil {
		return "", err
	} else if result.Extra*2 > result.Had {
		return fmt.Sprintf("%s of the copy's %s rows would go, which is over half; to remove them, run `logwake reload %s`",
			humanize.Comma(result.Extra), humanize.Comma(result.Had), t.Name), nil
	}
	if !result.None() {
		t.increment = nil // a row that it stands for may have gone
	}
	err = gone.Rows(func(keys arrow.RecordBatch) error {
		rows := change.Spread(shaped.Columns, shaped.Key, keys)
		return s.applyPolled(ctx, t, rows, polledChanges(change.Delete, rows))
	})
	if err != nil {
		return "", err
	}
	var unread error
	err = returned.Rows(func(keys arrow.RecordBatch) error {
		rows := diff.NewSpool(s.room())
		defer rows.Close()
		if unread = cmp.Or(unread, s.fetch(ctx, t, keys, nil)(rows.Add)); unread != nil {
			return nil
		}
		return rows.Rows(func(batch arrow.RecordBatch) error {
			return s.applyPolled(ctx, t, batch, polledChanges(change.Update, batch))
		})
	})
	if unread != nil {
		s.timetable.skip(t.Name, "delete detection: the rows that have returned could not be read: "+unread.Error())
	}
	return "", err
}
