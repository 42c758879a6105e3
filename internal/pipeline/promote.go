package pipeline

import (
	"cmp"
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

// promotion is the turning live of one table, whose stage equals the source.
type promotion struct {
	*placing
	table     *table
	removes   bool // the rows that the stage lacks
	published bool // the stage has become the copy
}

// promote puts converged stages to their use. Linked tables come in one call, and commit together.
// Every definition is changed before any row is, since some destinations commit at each.
func (s *session) promote(ctx context.Context, tables []*table) error {
	for _, t := range tables {
		if err := s.settleOwed(ctx, t); err != nil {
			return s.torn(t, err)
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
		if placings[t] == nil {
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
		if i := slices.IndexFunc(group, (*table).asking); i >= 0 && p.table.Load != nil && p.table.Copy == nil {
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
	return s.commit(ctx)
}

// prepare gives the copy and the history their definitions.
func (s *session) prepare(ctx context.Context, p *promotion) (err error) {
	t := p.table
	create := func(table *change.Table) error {
		return s.define(ctx, t, func(tx connector.Tx) error { return tx.Create(ctx, connector.Target{Table: table}) })
	}
	stored := s.storedLayout(t.Copy, p.copy, p.copyPlace)
	keeps := t.Policy.Mark != "" || t.Policy.Skip || !p.removes
	disposable := !p.copyPlace.Foreign && !keeps && (s.traits.Private || t.Scrap || !sameKey(stored, p.copy))
	switch {
	case p.copyPlace.Exists && !disposable && !sameKey(stored, p.copy):
		return &connector.Problem{
			Cause:  "its key changed, and its copy keeps rows under the old one",
			Remedy: "deliver it under another name, with `as:`; or rename the destination's table, and reload",
		}
	case p.copyPlace.Exists && !disposable:
		p.copy, err = s.conform(ctx, t, stored, p.copy)
	case t.Policy.Mark != "" || t.Policy.Key != nil:
		err = create(p.copy)
	default:
		p.published = true
		err = s.define(ctx, t, func(tx connector.Tx) error { return tx.Publish(ctx, p.stage) })
	}
	switch {
	case err != nil || p.history == nil:
	case !p.historyPlace.Exists:
		t.History, err = nil, create(p.history)
	case t.History == nil:
		p.history, err = s.conform(ctx, t, s.storedLayout(nil, p.history, p.historyPlace), p.history)
	default:
		p.history, err = s.conform(ctx, t, s.storedLayout(t.History.Table, p.history, p.historyPlace), p.history)
	}
	return err
}

// turnLive makes the rows right, through the table's policies.
func (s *session) turnLive(ctx context.Context, p *promotion) error {
	t, now := p.table, later(time.Now(), s.through())
	stamp := ledger.Stamp{At: now.UnixMicro()}
	t.Copy, t.Foreign, t.Surplus = p.copy, p.copyPlace.Foreign, !p.removes
	if p.history != nil {
		t.History = cmp.Or(t.History, &history{})
		t.History.follow(p.history, p.copy)
	}
	want := s.read(ctx, t, connector.Target{Table: p.stage, Staged: !p.published}, nil)
	if !p.published {
		found, err := s.mendCopy(ctx, t, want, stamp, p.removes)
		if err != nil {
			return err
		}
		if t.Surplus = t.Surplus && found.Extra > 0; found.Repeated > 0 {
			s.logger.Warn("rows share a `key`, and the copy has one for each", "table", t.Name, "left_out", found.Repeated)
		}
		t.Repeated = found.Repeated
	}
	if p.history != nil {
		if err := s.mendHistory(ctx, t, want, stamp, p.removes); err != nil {
			return err
		}
		t.History.cover(now)
	}
	if p.published {
		t.Load.Stage = nil
	}
	s.abandonLoad(t)
	t.Following, t.Checked, t.Verified = true, time.Now(), nil
	t.Answer, t.Unsettled, t.Scrap, t.FetchedUntil = "", false, false, ""
	return nil
}

// comparison compares rows that have a table's shape, by the destination's key.
func (s *session) comparison(t *table, want, have change.Rows) diff.Comparison {
	table := new(*s.shapeOf(t).Out)
	table.Key = t.Copy.Key
	return diff.Comparison{Table: table, Want: want, Have: have, Repeats: t.Policy.Key != nil, Room: s.room()}
}

// mendCopy writes the rows in which a copy differs from what it should have, and only those.
func (s *session) mendCopy(ctx context.Context, t *table, want change.Rows, stamp ledger.Stamp, removes bool) (diff.Result, error) {
	l, comparison := s.ledgerOf(ctx, t), s.comparison(t, want, s.copyRows(ctx, t))
	comparison.Missing = func(rows arrow.RecordBatch) error { return l.Put(rows, t.Policy.Mark == "") }
	comparison.Differing = func(rows arrow.RecordBatch) error { return l.Put(rows, false) }
	if removes {
		comparison.Extra = func(rows arrow.RecordBatch) error { return l.Remove(rows, stamp) }
	}
	return comparison.Run()
}

// verify ends a verification. The stage and the copy stand at the same position, so any difference is real.
func (s *session) verify(ctx context.Context, t *table) error {
	l, stamp := t.Load, ledger.Stamp{At: later(time.Now(), s.through()).UnixMicro()}
	want := s.read(ctx, t, t.target(&l.Stage), nil)
	var found diff.Result
	var err error
	if l.Repair {
		found, err = s.mendCopy(ctx, t, want, stamp, !t.Surplus)
	} else {
		found, err = s.comparison(t, want, s.copyRows(ctx, t)).Run()
	}
	if t.Policy.Skip || t.Surplus {
		found.Extra, found.Samples = 0, slices.DeleteFunc(found.Samples, func(s change.Sample) bool { return s.Kind == "extra" })
	}
	if err == nil && l.Repair && t.Policy.History && !found.None() {
		err = s.mendHistory(ctx, t, want, stamp, !t.Surplus)
	}
	s.abandonLoad(t)
	t.Checked = time.Now()
	t.Verified = &status.Verification{Table: t.Name.String(), At: t.Checked, Difference: found.Difference, Repaired: l.Repair && !found.None()}
	return err
}
