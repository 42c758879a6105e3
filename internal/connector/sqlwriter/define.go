package sqlwriter

import (
	"context"
	"errors"
	"slices"

	"logwake/internal/change"
	"logwake/internal/connector"
)

var errLateDDL = errors.New("a table cannot be redefined here once the transaction has used rows")

// redefine readies the transaction for statements that change the tables with the given names.
func (t *tx) redefine(ctx context.Context, names ...change.TableName) error {
	if slices.ContainsFunc(t.pending, func(p *pending) bool { return slices.Contains(names, p.table.Name) }) {
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	for _, name := range names {
		delete(t.tables, name)
		delete(t.stamps, name)
	}
	switch {
	case !t.traits.ImmediateDDL:
		t.begin()
		return nil
	case t.begun:
		return errLateDDL
	}
	return t.checkEpoch(ctx)
}

// replaceable returns what is under a name, and its owner, unless the pipeline may not replace it.
func (t *tx) replaceable(ctx context.Context, name change.TableName) (*Table, owner, error) {
	o, err := t.ownerOf(ctx, name)
	if err != nil {
		return nil, o, err
	}
	if problem := t.refuseName(name, o); problem != nil {
		return nil, o, problem
	}
	old, err := t.Describe(ctx, name)
	if old != nil && !o.made(old) {
		return nil, o, &Fault{Reason: "Logwake did not make it, and so will not replace it", Remedy: "drop it, or " + otherName + "; then reload the table"}
	}
	return old, o, err
}

func (t *tx) Create(ctx context.Context, of connector.Target) error {
	return t.do(ctx, of.Name, func() error {
		stage := t.stageOf(of.Name)
		if !of.Staged {
			// Made aside and moved in, a table replaces an older one in a single step.
			stage = t.own("new_" + Digest(t.pipeline))
		}
		if err := t.redefine(ctx, stage); err != nil {
			return err
		}
		if err := t.Provide(ctx, stage.Schema, of.Columns); err != nil {
			return err
		}
		t.Defer("DROP TABLE IF EXISTS " + t.Ref(stage))
		if err := t.run(ctx, t.Catalog.Create(stage, of.Table)...); err != nil || of.Staged {
			return err
		}
		return t.install(ctx, stage, of.Table)
	})
}

func (t *tx) Unstage(ctx context.Context, name change.TableName) error {
	return t.do(ctx, name, func() error {
		if err := t.redefine(ctx, t.stageOf(name)); err != nil {
			return err
		}
		return t.run(ctx, "DROP TABLE IF EXISTS "+t.Ref(t.stageOf(name)))
	})
}

func (t *tx) Publish(ctx context.Context, table *change.Table) error {
	return t.do(ctx, table.Name, func() error { return t.install(ctx, t.stageOf(table.Name), table) })
}

// install makes a stage the table.
func (t *tx) install(ctx context.Context, name change.TableName, table *change.Table) error {
	if err := t.redefine(ctx, name, table.Name); err != nil {
		return err
	}
	stage, err := t.Describe(ctx, name)
	if err != nil {
		return err
	}
	op := operation{subject: table.Name, name: publishing, tables: []change.TableName{name, table.Name}, afresh: stage != nil}
	return t.perform(ctx, op, func() (p plan, err error) {
		if stage == nil {
			return p, errStageGone
		}
		key, err := t.bind(stage, table.Pick(table.Key))
		if err != nil {
			return p, err
		}
		p.Statements, err = t.move(ctx, stage, table.Name)
		if len(key) > 0 && !stage.keyedBy(key) {
			p.Statements = append(p.Statements, t.addKey(t.Ref(table.Name), key))
		}
		return p, err
	}, nil)
}

// move records a table of Logwake's under a new name, and returns the statements that put it there.
func (t *tx) move(ctx context.Context, table *Table, to change.TableName) ([]string, error) {
	old, o, err := t.replaceable(ctx, to)
	if err != nil {
		return nil, err
	}
	if old != nil && old.Name == table.Name { // the names differ only in case
		old = nil
	}
	if err := t.Provide(ctx, to.Schema, nil); err != nil {
		return nil, err
	}
	t.record(to, o, table.Mark)
	return t.Move(ctx, table, to, old)
}
