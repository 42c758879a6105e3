package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/ledger"
	"logwake/internal/model"
	"logwake/internal/shape"
)

var storeTraits = connector.Traits{Fold: duck.FoldName, Private: true}

// openStore opens the local store. If it is not as the destination last knew it, all that was in it is loaded again.
func (s *session) openStore(ctx context.Context) error {
	if len(s.config.Models) == 0 {
		if err := s.options.Store.Erase(); err != nil {
			return err
		}
	} else if intact, err := s.options.Store.Open(ctx, s.header.Store); err != nil || intact {
		return err
	}
	s.header.Store, s.headerDirty = "", true
	for _, t := range s.tables {
		if t.Policy.Local || t.Policy.Stored != "" {
			if t.Hold == nil && t.Retired == "" && len(s.config.Models) > 0 {
				s.reload(t, "the models' local store was lost")
			}
			if len(s.config.Models) == 0 {
				s.retire(t, "it is no longer selected")
			}
			if t.Result, t.dirty = nil, true; t.Policy.Local {
				t.Copy, t.Litter = nil, nil
			}
		}
	}
	return nil
}

// txFor returns the open transaction, or the store's that goes with it.
func (s *session) txFor(ctx context.Context, local bool) (connector.Tx, error) {
	if tx, err := s.begin(ctx); err != nil || !local {
		return tx, err
	}
	if !s.options.Store.IsOpen() { // it has nothing that is in use
		if _, err := s.options.Store.Open(ctx, s.header.Store); err != nil {
			return nil, err
		}
	}
	return s.options.Store.Tx(ctx)
}

// tidyStore removes what no model needs any more, since an input may be what a model masks. It is called after a commit.
func (s *session) tidyStore() error {
	if !s.storeUntidy || !s.options.Store.IsOpen() {
		return nil
	}
	var needed []change.TableName
	for _, t := range s.tables {
		if t.Retired == "" && (t.Policy.Local || t.Policy.Stored != "") {
			needed = append(needed, model.Name(t.Name))
		}
	}
	s.storeUntidy = false
	return s.options.Store.Keep(needed)
}

// arrangeModels takes up the stored models, each after those that it reads.
func (s *session) arrangeModels(choices []*choice) {
	s.models, s.storeUntidy = nil, true
	var plans []*model.Plan
	var inputs [][]change.TableName
	for _, c := range choices {
		if t := s.tables[c.name]; c.plan != nil {
			t.plan, t.inputs = c.plan, nil
			for _, name := range c.inputs {
				t.inputs = append(t.inputs, s.tables[name])
			}
			s.models, plans, inputs = append(s.models, t), append(plans, c.plan), append(inputs, s.jobOf(t).Inputs)
		}
	}
	s.options.Store.Trace(plans, inputs)
}

func (s *session) jobOf(t *table) model.Job {
	job := model.Job{Store: s.options.Store, Plan: t.plan, Room: s.room()}
	for _, input := range t.inputs {
		job.Inputs = append(job.Inputs, model.Name(input.Name))
	}
	return job
}

// inputsLive reports whether a stored model can be computed.
func (t *table) inputsLive() bool {
	return t.plan != nil && !slices.ContainsFunc(t.inputs, func(input *table) bool { return !input.Following || input.draining() })
}

// maintainModels brings the stored models in line with their inputs, just before a commit.
func (s *session) maintainModels(ctx context.Context) error {
	for _, t := range s.models {
		effect := model.Untouched
		for _, input := range t.inputs {
			effect = max(effect, s.options.Store.Effect(model.Name(input.Name)))
		}
		emptied := slices.IndexFunc(t.inputs, func(input *table) bool { return input.emptied })
		held := slices.IndexFunc(t.inputs, func(input *table) bool { return input.Hold != nil })
		switch {
		case held >= 0 && (t.Hold == nil || t.Hold.Kind == heldByInput):
			input := t.inputs[held]
			s.hold(t, heldByInput, &connector.Problem{Cause: "it reads " + input.Name.String() + ", which is held", Remedy: input.Hold.Remedy})
		case held < 0 && t.Hold != nil && t.Hold.Kind == heldByInput:
			s.reload(t, "what it reads is no longer held")
		case !t.Following:
		case !t.inputsLive(), effect == model.Replaced:
			s.reload(t, "what it reads is being loaded again")
		case emptied >= 0 && t.rule.Truncate == config.TruncateAsk && !t.Policy.Skip && !t.Policy.Local:
			s.ask(t, heldByTruncate, "most of the rows of "+t.inputs[emptied].Name.String()+", which it reads, are gone from the source")
		case effect != model.Untouched:
			if err := s.refreshModel(ctx, t, effect == model.Truncated || emptied >= 0); err != nil {
				return s.torn(t, err)
			}
		}
	}
	for _, t := range s.polledTables {
		t.emptied = false
	}
	return nil
}

// refreshModel writes the rows that have changed, to the store and to the destination.
func (s *session) refreshModel(ctx context.Context, t *table, truncated bool) error {
	job, stamp := s.jobOf(t), ledger.Stamp{At: time.Now().UnixMicro()}
	if s.usesLog() && !s.applied.IsZero() && !slices.ContainsFunc(t.inputs, (*table).polled) {
		stamp.At = s.applied.UnixMicro()
	}
	deliver := func(op ledger.Op) func(arrow.RecordBatch) error {
		return func(rows arrow.RecordBatch) error {
			if err := s.keepResult(ctx, t, op, rows); err != nil || t.Policy.Local {
				return err
			}
			switch {
			case op != ledger.Deleted || !truncated || t.Policy.Skip || t.rule.Truncate == config.TruncateApply:
				return s.ledgerOf(ctx, t).Change(op, rows, stamp)
			case t.rule.Truncate == config.TruncateAsk:
				s.ask(t, heldByTruncate, "a table that it reads was truncated at the source")
				t.Hold.At = s.position
				return s.rewindFor(t)
			}
			t.Surplus, t.dirty = true, true
			return nil
		}
	}
	job.Missing, job.Differing, job.Extra = deliver(ledger.Created), deliver(ledger.Updated), deliver(ledger.Deleted)
	_, err := job.Refresh(ctx, t.Result)
	return err
}

func (s *session) keepResult(ctx context.Context, t *table, op ledger.Op, rows arrow.RecordBatch) error {
	delta := map[ledger.Op]change.Delta{
		ledger.Created: {Inserts: rows}, ledger.Updated: {Updates: rows}, ledger.Deleted: {Deletes: change.Project(rows, t.Result.Identity())},
	}[op]
	_, err := s.write(ctx, t, &t.Result, delta)
	return err
}

// buildModel computes a stored model from nothing, into the store. Its load then has those rows to promote or verify.
func (s *session) buildModel(ctx context.Context, t *table) error {
	tx, err := s.txFor(ctx, true)
	if err != nil {
		return err
	}
	if !t.Load.Verify {
		t.Result, t.dirty = new(*t.plan.Out), true
		t.Result.Name = model.Name(t.Name)
		if err := tx.Create(ctx, connector.Target{Table: t.Result}); err != nil {
			return s.refused(t, err)
		}
		job := s.jobOf(t)
		job.Missing = func(rows arrow.RecordBatch) error { return s.keepResult(ctx, t, ledger.Created, rows) }
		if _, err := job.Build(ctx); err != nil {
			return err
		}
	}
	t.Load.rows = func(columns *change.Table) change.Rows {
		return func(each func(arrow.RecordBatch) error) error {
			tx, err := s.txFor(ctx, true)
			if err != nil {
				return err
			}
			return tx.Read(ctx, connector.Target{Table: t.Result.Only(placesIn(t.Result, columns.Columns))}, nil, s.options.BatchBytes/4, each)
		}
	}
	return nil
}

// needCopy moves a model that ran row by row into the store, which has the cells that the log leaves out.
func (s *session) needCopy(t *table, err error) bool {
	if !errors.Is(err, shape.ErrUnsent) {
		return false
	}
	s.reload(t, err.Error()+", so it now keeps a copy of its input")
	t.NeedsCopy = t.Policy.Projection.Out.ID
	s.unsettle()
	return true
}
