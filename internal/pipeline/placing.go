package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/ledger"
)

// placing is what one table needs at the destination, and what is there.
type placing struct {
	// stage has the source's key. copy has the destination's, and any marks. history may be nil.
	stage, copy, history *change.Table
	// loaded says that the copy has had rows, so that the columns it lacks are new ones.
	loaded bool
	owner  policy

	copyPlace, historyPlace *connector.Place
	problems                []*connector.Problem
}

// place lays out the tables that rows of some shape need.
func (p *Pipeline) place(shaped *change.Table, as change.TableName, rules policy) *placing {
	return p.placeStage(describeIn(p.traitsFor(rules), shaped, p.copyName(as, rules), rules), rules.keyIn(shaped), as, rules)
}

func (p *Pipeline) placeStage(stage *change.Table, key []int, as change.TableName, rules policy) *placing {
	pl := &placing{stage: stage, copy: new(*stage), owner: rules}
	if pl.copy.Key = key; rules.Mark != "" {
		pl.copy.Columns = slices.Concat(stage.Columns, ledger.Marks(rules.Mark))
	}
	if rules.History {
		pl.history = ledger.HistoryOf(stage, p.historyName(as))
	}
	return pl
}

func (s *session) placeTable(t *table) *placing {
	shaped := s.shapeOf(t).Out
	pl := s.place(shaped, t.As, t.Policy)
	if t.staging() { // as far as its scales have grown
		pl = s.placeStage(t.Load.Stage, t.Policy.keyIn(shaped), t.As, t.Policy)
	}
	pl.loaded = t.Copy != nil
	return pl
}

// claim finds out what the destination has, outside any transaction.
func (p *Pipeline) claim(ctx context.Context, placings []*placing, dryRun bool) error {
	var tables []*change.Table
	for _, pl := range placings {
		if tables = append(tables, pl.copy); pl.history != nil {
			tables = append(tables, pl.history)
		}
	}
	if len(tables) == 0 {
		return nil
	}
	places, err := p.writer.Claim(ctx, tables, dryRun)
	if err != nil {
		return err
	}
	for _, pl := range placings {
		if pl.copyPlace = places[pl.copy.Name]; pl.copyPlace.Foreign && len(pl.copy.Columns) > len(pl.stage.Columns) {
			last := len(pl.copy.Columns) - 1
			if _, lacks := pl.copyPlace.Lacks[pl.copy.Columns[last].Name]; lacks { // the time of a delete is optional
				pl.copy.Columns = pl.copy.Columns[:last]
			}
		}
		if pl.judge(pl.copy, pl.copyPlace); pl.history != nil {
			pl.historyPlace = places[pl.history.Name]
			pl.judge(pl.history, pl.historyPlace)
		}
	}
	for _, pl := range placings {
		pl.judgeCascades(placings)
	}
	return nil
}

// judgeCascades refuses a table from which the destination would delete rows that are to stay.
func (pl *placing) judgeCascades(all []*placing) {
	keeps := func(rules policy) bool { return rules.Skip || rules.Mark != "" }
	for _, parent := range all {
		if slices.Contains(pl.copyPlace.Follows, parent.copy.Name) && !keeps(parent.owner) && (keeps(pl.owner) || parent.owner.Filters()) {
			pl.problems = append(pl.problems, &connector.Problem{
				Cause:  fmt.Sprintf("a delete from %s cascades to %s at the destination, and would take rows that `deletes` or `where` leaves there", parent.copy.Name, pl.copy.Name),
				Remedy: "let Logwake turn the destination's foreign keys off, as the warning about them says; or drop that key there",
			})
		}
	}
}

func (pl *placing) judge(table *change.Table, place *connector.Place) {
	pl.problems = append(pl.problems, place.Problems...)
	for i, column := range table.Columns {
		statement, lacks := place.Lacks[column.Name]
		problem := &connector.Problem{Cause: fmt.Sprintf("the destination's table %s has no column %s", table.Name, column.Name), Remedy: statement}
		switch own := i < len(pl.stage.Columns); {
		case !lacks || !place.Foreign || own && pl.loaded:
			continue
		case own:
			problem.Remedy += "\nor leave the column out, with `exclude`"
		case table == pl.copy:
			problem.Cause += ", which `deletes: soft` sets"
			problem.Remedy += "\nor name its own column with `deleted_column`"
		}
		pl.problems = append(pl.problems, problem)
	}
}

// claimFor claims some tables' places, holds those that are refused, and returns the others' placings.
func (s *session) claimFor(ctx context.Context, tables []*table) (map[*table]*placing, error) {
	if len(tables) == 0 {
		return nil, nil
	}
	if err := s.commit(ctx); err != nil {
		return nil, err
	}
	granted := map[*table]*placing{}
	var placings []*placing
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool {
		if pl := s.placeTable(t); t.Policy.Local {
			granted[t], pl.copyPlace, t.claimed = pl, &connector.Place{Exists: t.Copy != nil}, true
		} else {
			placings = append(placings, pl)
		}
		return t.Policy.Local
	})
	if err := s.claim(ctx, placings, false); err != nil {
		return nil, err
	}
	for i, t := range tables {
		pl := placings[i]
		if t.Copy != nil && (pl.copyPlace.Foreign && !t.Foreign || !pl.copyPlace.Exists) {
			if t.Copy, t.Former, t.dirty = nil, nil, true; t.Following {
				s.reload(t, "its table at the destination was dropped or replaced")
			}
		}
		if refusal := merge(pl.problems); refusal != nil {
			s.hold(t, heldByValue, refusal)
			continue
		}
		if granted[t] = pl; !slices.Equal(t.Linked, pl.copyPlace.Linked) {
			t.Linked, t.dirty = pl.copyPlace.Linked, true
		}
		t.claimed = true
	}
	return granted, nil
}

// linkedTo returns the tables that the destination checks against one, directly or not, and that one.
func (s *session) linkedTo(t *table) []*table {
	group := []*table{t}
	for i := 0; i < len(group); i++ {
		for _, name := range group[i].Linked {
			for _, other := range s.tables {
				if other.Retired == "" && s.fold(other.As) == s.fold(name) && !slices.Contains(group, other) {
					group = append(group, other)
				}
			}
		}
	}
	return group
}

// hasRows looks at a table without taking the pipeline over.
func (p *Pipeline) hasRows(ctx context.Context, table *change.Table) (bool, error) {
	defer p.writer.Close()
	tx, err := p.writer.Begin(ctx)
	if err != nil {
		return false, err
	}
	err = tx.Read(ctx, connector.Target{Table: table.Only(table.Identity()[:1])}, nil, 1, func(arrow.RecordBatch) error { return io.EOF })
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}
