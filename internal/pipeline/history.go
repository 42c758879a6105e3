package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/ledger"
	"logwake/internal/status"
)

// history is the facts about a table's history. They outlast the setting, since the table does.
type history struct {
	Table *change.Table `json:"table"`
	// Key has the IDs of the columns by which its rows are ranked.
	Key     []int         `json:"key,omitempty"`
	LastLSN int64         `json:"last_lsn"`
	Covered []status.Span `json:"covered,omitempty"`
	Former  []former      `json:"former,omitempty"`
	Pruned  time.Time     `json:"pruned,omitzero"`
}

// follow takes up the descriptions that a load has left.
func (h *history) follow(table, current *change.Table) {
	key := current.Pick(current.Key)
	if h.Table != nil && (h.Table.ID != table.ID || !slices.Equal(h.Key, idsOf(key))) && !slices.Equal(columnNamesOf(h.Table.Pick(h.key())), columnNamesOf(key)) {
		h.Covered = nil // its rows cannot be ranked by the new key
	}
	h.Table, h.Key = table, idsOf(key)
}

// cover begins a span, unless one is going on.
func (h *history) cover(from time.Time) {
	if n := len(h.Covered); n == 0 || !h.Covered[n-1].To.IsZero() {
		h.Covered = append(h.Covered, status.Span{From: from})
	}
}

// uncover ends the span that is going on, if any.
func (h *history) uncover(to time.Time) {
	if h == nil || len(h.Covered) == 0 {
		return
	}
	if last := &h.Covered[len(h.Covered)-1]; last.To.IsZero() {
		last.To = later(to, last.From)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (h *history) key() (key []int) {
	for _, id := range h.Key {
		key = append(key, slices.IndexFunc(h.Table.Columns, func(c change.Column) bool { return c.ID == id }))
	}
	return key
}

func (h *history) describe(rules policy) *status.History {
	own := h.Table.Columns[:len(h.Table.Columns)-len(ledger.HistoryColumns)]
	return &status.History{
		At: h.Table.Name, Columns: columnNamesOf(own), Key: columnNamesOf(h.Table.Pick(h.key())),
		Covered: slices.Clone(h.Covered), Only: rules.Only, Ended: !rules.History,
	}
}

// through returns a time up to which the tables that follow the log have every change.
func (s *session) through() time.Time { return later(s.header.Through, later(s.applied, s.Through())) }

// Through returns a time up to which the live tables have every change.
func (p *Pipeline) Through() time.Time {
	p.board.mu.Lock()
	defer p.board.mu.Unlock()
	return later(p.board.through, p.board.lag.caughtUp)
}

// noteThrough keeps that time in the state for the histories' sake, without a commit of its own every moment.
func (s *session) noteThrough(urgent bool) {
	for _, t := range s.tables {
		if t.Following && t.Policy.History {
			if through := s.through(); through.After(s.header.Through) && (urgent || through.Sub(s.header.Through) >= idleCommitEvery) {
				s.header.Through, s.headerDirty = through, true
			}
			return
		}
	}
}

func (s *session) archiveOf(ctx context.Context, t *table) ledger.Archive {
	return ledger.Archive{
		History: t.History.Table, Key: t.History.key(), Room: s.room(),
		Read: func(columns *change.Table) change.Rows { return s.read(ctx, t, connector.Target{Table: columns}, nil) },
	}
}

// mendHistory records what makes a history's present equal to some rows. It is compared with them
// itself, since a copy that keeps deleted rows cannot say what the history lacks.
func (s *session) mendHistory(ctx context.Context, t *table, want change.Rows, stamp ledger.Stamp, removes, refresh bool) error {
	present := diff.NewSpool(s.room())
	defer present.Close()
	last, err := s.archiveOf(ctx, t).Present(present.Add)
	if err != nil {
		return err
	}
	t.History.LastLSN = max(t.History.LastLSN, last)
	l := s.ledgerOf(ctx, t)
	comparison := s.comparison(t, want, present.Rows)
	comparison.Missing, comparison.Differing = l.Recording(ledger.Read, stamp), l.Recording(ledger.Read, stamp)
	if refresh {
		comparison.Missing, comparison.Differing = l.Recording(ledger.Created, stamp), l.Recording(ledger.Updated, stamp)
	}
	if removes {
		comparison.Extra = l.Recording(ledger.Deleted, stamp)
	}
	_, err = comparison.Run()
	return err
}

// pruneHistories prunes each history that has a limit, about ten times within it and at least daily.
func (s *session) pruneHistories(ctx context.Context) error {
	for _, t := range s.tables {
		keep, h := t.rule.History.Keep, t.History
		if keep == 0 || !t.Following || t.draining() || !t.Policy.History || time.Since(h.Pruned) < min(max(keep/10, time.Second), 24*time.Hour) {
			continue
		}
		// The last state that the history has must stay, however old it is.
		cutoff := slices.MinFunc([]time.Time{time.Now().Add(-keep), s.through()}, time.Time.Compare)
		if !cutoff.After(h.Covered[0].From) {
			continue
		}
		last := len(h.Covered) - 1
		h.Covered = append(slices.DeleteFunc(h.Covered[:last:last], func(span status.Span) bool { return span.To.Before(cutoff) }), h.Covered[last])
		h.Covered[0].From, h.Pruned, t.dirty = later(h.Covered[0].From, cutoff), time.Now(), true
		err := s.archiveOf(ctx, t).Prune(cutoff.UnixMicro(), func(keys arrow.RecordBatch) error {
			_, err := s.write(ctx, t, &h.Table, change.Delta{Deletes: keys})
			return err
		})
		if err != nil {
			return s.torn(t, err)
		}
	}
	return nil
}
