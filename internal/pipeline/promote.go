package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/ledger"
	"logwake/internal/status"
)

// promotion is the turning live of one table, whose stage equals the source.
type promotion struct {
	*placing
	table         *table
	removes       bool // the rows that the stage lacks
	published     bool // the stage has become the copy
	current, past *alteration
}

// promote puts converged stages to their use. Linked tables come in one call, and commit together.
// Every definition is changed before any row is, since some destinations commit at each.
func (s *session) promote(ctx context.Context, tables []*table) error {
	for _, t := range tables {
		gather := s.settleOwed
		if t.Policy.Stored != "" {
			gather = s.buildModel
		}
		if err := gather(ctx, t); err != nil {
			return s.torn(t, err)
		}
		if t.Policy.Stored != "" && t.Policy.Local { // the store is all that it has
			verified := t.Load.Verify
			t.Copy = t.Result
			if s.finishLoad(t); verified {
				t.Verified = &status.Verification{Table: t.Name.String(), At: time.Now()}
			}
			continue
		}
		if t.Load.Verify {
			if err := s.torn(t, s.verify(ctx, t)); err != nil {
				return err
			}
		}
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.Load == nil })
	placings, err := s.claimFor(ctx, tables)
	if err != nil {
		return err
	}
	var promotions []*promotion
	for _, t := range tables {
		if placings[t] == nil || !s.converged(t) {
			continue
		}
		p := &promotion{placing: placings[t], table: t}
		if p.removes, err = s.decideRemoval(ctx, t, p.placing); err != nil {
			return s.torn(t, err)
		}
		promotions = append(promotions, p)
	}
	// A table waits for the answer about one that it is linked to, and loads again with it.
	for _, p := range promotions {
		group := s.linkedTo(p.table)
		if i := slices.IndexFunc(group, (*table).asking); i >= 0 && p.table.Load != nil && !p.table.Following {
			s.hold(p.table, heldByValue, &connector.Problem{Cause: "the destination checks its rows against " + group[i].Name.String() + ", which is held", Remedy: group[i].Hold.Remedy})
		}
	}
	promotions = slices.DeleteFunc(promotions, func(p *promotion) bool { return p.table.Load == nil })
	for _, p := range promotions {
		if err := s.torn(p.table, s.prepare(ctx, p)); err != nil {
			return err
		}
	}
	for _, p := range promotions {
		if err := s.torn(p.table, s.turnLive(ctx, p)); err != nil {
			return err
		}
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	for _, p := range promotions {
		if p.table.Policy.Mode == config.ModeFull {
			if err := s.endRun(ctx, p.table); err != nil {
				return err
			}
		}
	}
	s.board.nudge() // a run or a model may have been waiting for these
	return nil
}

// loadedRows reads some columns of what a load has found.
func (s *session) loadedRows(ctx context.Context, t *table, columns *change.Table) change.Rows {
	if t.Load.rows != nil {
		return t.Load.rows(columns)
	}
	return s.read(ctx, t, connector.Target{Table: columns, Staged: true}, nil)
}

// prepare gives the copy and the history their definitions.
func (s *session) prepare(ctx context.Context, p *promotion) (err error) {
	t := p.table
	create := func(table *change.Table) error {
		return s.define(ctx, t, func(tx connector.Tx) error { return tx.Create(ctx, connector.Target{Table: table}) })
	}
	stored := s.storedLayout(t.Copy, p.copy, t.Former, p.copyPlace)
	keeps := t.Policy.Mark != "" || t.Policy.Skip || !p.removes
	replaceable := t.Scrap || !sameKey(stored, p.copy) || s.traitsFor(t.Policy).Private && (t.staging() || t.Policy.Local && !t.Load.Refresh)
	p.current, p.past = &alteration{next: p.copy}, &alteration{next: p.history}
	switch stays := p.copyPlace.Exists && (p.copyPlace.Foreign || keeps || !replaceable); {
	case stays && !sameKey(stored, p.copy):
		return &connector.Problem{
			Cause:  "its key changed, and its copy keeps rows under the old one",
			Remedy: "deliver it under another name, with `as:`; or rename the destination's table, and reload",
		}
	case stays:
		p.current = &alteration{stored: stored, next: p.copy, former: t.Former, keepsRows: keeps}
		err = s.conform(ctx, t, p.current)
	case t.Policy.Mark != "" || t.Policy.Key != nil || !t.staging():
		err = create(p.copy)
	default:
		p.published = true
		err = s.define(ctx, t, func(tx connector.Tx) error { return tx.Publish(ctx, p.stage) })
	}
	switch h := cmp.Or(t.History, &history{}); {
	case err != nil || p.history == nil:
	case !p.historyPlace.Exists:
		t.History, err = nil, create(p.history)
	default:
		p.past = &alteration{stored: s.storedLayout(h.Table, p.history, h.Former, p.historyPlace), next: p.history, former: h.Former, isHistory: true}
		err = s.conform(ctx, t, p.past)
	}
	if errors.Is(err, connector.ErrReshaped) {
		return &connector.Problem{Cause: "its copy has a column of its own under a name that the source now has", Remedy: "rename or drop that column at the destination, and reload"}
	}
	return err
}

// turnLive makes the rows right, through the table's policies.
func (s *session) turnLive(ctx context.Context, p *promotion) error {
	t, now := p.table, later(time.Now(), s.through())
	stamp, surplus := ledger.Stamp{At: now.UnixMicro()}, !p.removes && (t.Answer != leave || t.Surplus)
	t.Copy, t.Former, t.Foreign, t.Surplus = p.current.next, p.current.former, p.copyPlace.Foreign, surplus
	if p.history != nil {
		t.History = cmp.Or(t.History, &history{})
		if t.History.follow(p.past.next, t.Copy); p.past.retyped {
			t.History.Covered = nil // as_of would find NULL there
		}
		t.History.Former = p.past.former
	}
	want, counts := s.loadedRows(ctx, t, p.stage), status.Counts{Inserted: t.Load.Rows}
	if p.published {
		want = s.read(ctx, t, connector.Target{Table: p.stage}, nil)
	} else {
		found, err := s.mendCopy(ctx, t, s.comparison(t, want, s.copyRows(ctx, t)), stamp, p.removes)
		if err != nil {
			return err
		}
		t.emptied = t.Load.Refresh && p.removes && found.Extra*2 > found.Had
		if t.Surplus = t.Surplus && found.Extra > 0; found.Repeated > 0 && t.Repeated == 0 {
			s.logger.Warn("rows share a `key`, and the copy has one for each", "table", t.Name, "left_out", found.Repeated)
		}
		if t.Repeated, counts = found.Repeated, (status.Counts{Inserted: found.Missing, Updated: found.Differing}); p.removes && !t.Policy.Skip {
			counts.Deleted = found.Extra
		}
	}
	if p.history != nil {
		if err := s.mendHistory(ctx, t, want, stamp, p.removes, t.Load.Refresh); err != nil {
			return err
		}
		t.History.cover(now)
	}
	if t.logged() {
		s.count(theLog, counts)
	} else {
		s.count(t.Name, counts)
	}
	if p.published {
		t.Load.Stage = nil
	}
	s.finishLoad(t)
	return nil
}

func (s *session) finishLoad(t *table) {
	t.stopPoll()
	if t.Tracker, t.increment, t.Detected = t.Load.Tracker, nil, time.Now(); t.Answer == leave {
		t.Detected = time.Time{}
	}
	if !t.Load.Refresh {
		t.Verified = nil
	} else if t.Verified != nil && !t.Verified.None() {
		t.Verified = new(*t.Verified) // the status has the old one
		t.Verified.Repaired = true
	}
	s.abandonLoad(t)
	t.Following, t.Checked, t.Undetected = true, time.Now(), ""
	t.Answer, t.Unsettled, t.Scrap, t.FetchedUntil, t.Redefined = "", false, false, "", ""
}

// comparison compares rows that have a table's shape, by the destination's key.
func (s *session) comparison(t *table, want, have change.Rows) diff.Comparison {
	table := new(*s.shapeOf(t).Out)
	table.Key = t.Copy.Key
	comparison := diff.Comparison{Table: table, Want: want, Have: have, Repeats: t.Policy.Key != nil, Room: s.room()}
	if comparison.Repeats && t.Policy.Cursor != "" {
		comparison.Rank = s.cursorRank(t)
	}
	if t.Load != nil {
		comparison.Expected = t.Load.Rows
	}
	return comparison
}

// mendCopy writes the rows in which a copy differs from what it should have, and only those.
func (s *session) mendCopy(ctx context.Context, t *table, comparison diff.Comparison, stamp ledger.Stamp, removes bool) (diff.Result, error) {
	l := s.ledgerOf(ctx, t)
	if t.Answer == config.TruncateApply {
		l.Skip = false
	}
	if t.Policy.Mark != "" && t.Redefined != bySource && !t.Load.Refresh {
		if err := s.fillMarks(ctx, t, l); err != nil {
			return diff.Result{}, err
		}
	}
	comparison.Missing = func(rows arrow.RecordBatch) error { return l.Put(rows, t.Policy.Mark == "") }
	comparison.Differing = func(rows arrow.RecordBatch) error { return l.Put(rows, false) }
	if removes {
		comparison.Extra = func(rows arrow.RecordBatch) error { return l.Remove(rows, stamp) }
	}
	return comparison.Run()
}

// fillMarks marks as not deleted the rows that were there before their mark was, which WHERE NOT would hide.
func (s *session) fillMarks(ctx context.Context, t *table, l *ledger.Ledger) error {
	unmarked, own := diff.NewSpool(s.room()), l.Table.AllColumns()
	defer unmarked.Close()
	err := s.read(ctx, t, t.target(&t.Copy), nil)(func(rows arrow.RecordBatch) error {
		return unmarked.Add(change.Select(l.Table.Columns, change.Project(rows, own), rows.Column(len(own)).IsNull))
	})
	if err != nil {
		return err
	}
	return unmarked.Rows(func(rows arrow.RecordBatch) error { return l.Put(rows, false) })
}
