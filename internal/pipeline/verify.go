package pipeline

import (
	"context"
	"slices"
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

func (s *session) beginVerify(t *table, repair bool) {
	switch {
	case !t.Following:
	case t.Load == nil:
		t.stopPoll()
		t.Load, t.dirty = &load{Verify: true, Repair: repair}, true
	case t.Load.Verify && repair:
		t.Load.Repair, t.dirty = true, true
	}
}

// scheduleVerify begins the verifications that are due, one table at a time: each needs room for a second copy.
func (s *session) scheduleVerify(context.Context) error {
	every := s.config.Verify.Every
	if every == 0 || s.header.Paused && !s.options.Once {
		return nil
	}
	var due []*table
	for _, t := range s.tables {
		if t.Load != nil && t.Load.Verify {
			return nil
		}
		// A full table is compared by each of its runs, and is behind between them.
		if t.Following && t.Policy.Mode != config.ModeFull && t.Load == nil && t.poll == nil && time.Since(t.Checked) >= every && (!s.options.Once || t.Checked.Before(s.board.began)) {
			due = append(due, t)
		}
	}
	if len(due) > 0 {
		s.beginVerify(slices.MinFunc(due, func(a, b *table) int { return a.Checked.Compare(b.Checked) }), s.config.Verify.Repair)
	}
	return nil
}

// verify ends a verification. A stage and a copy that follow the log stand at the same position, so any
// difference is real. An incremental table is judged only by the rows that no later poll will read.
func (s *session) verify(ctx context.Context, t *table) error {
	l, stamp := t.Load, ledger.Stamp{At: later(time.Now(), s.through()).UnixMicro()}
	want, incremental := s.loadedRows(ctx, t, s.placeTable(t).stage), t.Policy.Mode == config.ModeIncremental
	comparison := s.comparison(t, want, s.copyRows(ctx, t))
	if incremental {
		from, rank := t.Tracker.From(connector.Horizon{}), comparison.Rank
		if rank == nil {
			comparison.Want = s.byCursor(t, want, func(value int64, null bool) bool { return !null && value < from })
			want = comparison.Want
		} else { // an older row with the same key must not stand for a recent one
			comparison.Rank = func(rows arrow.RecordBatch, row int) int64 {
				if value := rank(rows, row); value != cursor.Start && value < from {
					return value
				}
				return diff.Unjudged
			}
		}
	}
	keeps := t.Surplus || incremental
	var found diff.Result
	var err error
	if l.Repair {
		found, err = s.mendCopy(ctx, t, comparison, stamp, !keeps)
		t.increment = nil
	} else {
		found, err = comparison.Run()
	}
	verified := &status.Verification{Table: t.Name.String(), At: time.Now(), Difference: found.Difference}
	if keeps || t.Policy.Skip {
		verified.Extra, verified.Samples = 0, slices.DeleteFunc(found.Samples, func(s change.Sample) bool { return s.Kind == "extra" })
	}
	if !incremental {
		verified.Kept = found.Extra - verified.Extra
	}
	if verified.Repaired = l.Repair && !verified.None(); err == nil && verified.Repaired && t.Policy.History {
		err = s.mendHistory(ctx, t, want, stamp, !keeps, false)
	}
	s.abandonLoad(t)
	t.Checked, t.Verified = verified.At, verified
	s.board.nudge()
	return err
}
