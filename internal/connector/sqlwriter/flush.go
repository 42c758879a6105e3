package sqlwriter

import (
	"context"
	"fmt"
	"slices"
)

// flush writes what is pending. Tables with foreign keys go in one statement, so that the keys are
// checked, and their actions fire, only against the final state.
func (t *tx) flush(ctx context.Context) error {
	var linked []*pending
	for _, p := range t.pending {
		if len(p.table.Links) > 0 {
			linked = append(linked, p)
		} else if err := t.flushTogether(ctx, []*pending{p}); err != nil {
			return err
		}
	}
	if len(linked) > 0 {
		if err := t.flushTogether(ctx, linked); err != nil {
			return err
		}
	}
	for _, p := range t.pending {
		t.discard(p)
	}
	t.pending = nil
	return nil
}

func (t *tx) flushTogether(ctx context.Context, group []*pending) error {
	store := func() error {
		var statements []string
		for _, p := range group {
			statements = append(statements, t.storing(p, p.rows.From, p.lifted.Table)...)
		}
		return t.runFor(ctx, group[0], statements)
	}
	err := t.attempt(ctx, store)
	if fault := rowFault(err); fault != nil && fault.Kind == Duplicate {
		// Uniques are checked row by row, so a row may only be in the way until its own turn.
		for _, p := range group {
			if err := t.makeRoom(ctx, p); err != nil {
				return ofTable(p.name, err)
			}
		}
		err = t.attempt(ctx, store)
	}
	if err == nil && slices.ContainsFunc(group, (*pending).misleadsActions) {
		group = slices.DeleteFunc(slices.Clone(group), func(p *pending) bool { return len(p.key) == 0 })
		for _, p := range group {
			if p.lifted.Table != nil {
				t.Defer(t.inserting(p.rows.Table, p.lifted.From, p.columns))
				t.Defer("DELETE FROM " + p.lifted.From)
			}
		}
		err = t.attempt(ctx, store)
	}
	if err != nil {
		return t.blameFlush(ctx, group, err)
	}
	return nil
}

// misleadsActions reports whether a foreign key's action follows a value other than the table's key.
// If that has passed to another row, the action hits that row's children, which are then stored again.
func (p *pending) misleadsActions() bool {
	return slices.ContainsFunc(p.table.Links, func(l Link) bool {
		return l.Acts && l.Parent == p.table.Name && !sameSet(l.ParentColumns, namesOf(p.key))
	})
}

func (t *tx) runFor(ctx context.Context, p *pending, statements []string) error {
	if len(p.table.Links) > 0 {
		return t.run(ctx, t.Together(statements))
	}
	return t.run(ctx, statements...)
}

// storing returns the statements that delete what is gone, and store some pending and any lifted rows.
func (t *tx) storing(p *pending, rows string, lifted *Table) []string {
	if len(p.key) == 0 {
		return []string{t.inserting(p.table, rows, p.columns)}
	}
	gone := fmt.Sprintf("(SELECT %s FROM %s g WHERE %s)", t.List("g.", p.key), p.touched.From, t.absent(p.rows.Table, p.key, "g"))
	statements := []string{t.deleting(p.table, gone, p.key)}
	if p.truncated {
		statements[0] = fmt.Sprintf("DELETE FROM %s WHERE %s", p.table.From, t.absent(p.rows.Table, p.key, p.table.Ref))
	}
	if update := t.updating(p.target, rows, p.columns); update != "" {
		statements = append(statements, update)
	}
	if lifted != nil {
		statements = append(statements, t.inserting(p.table, lifted.From, p.liftedColumns))
	}
	return append(statements, t.insertingNew(p.target, rows))
}

// written returns the pending columns, the key's aside, on which some Uniques depend.
func (p *pending) written(uniques ...Unique) []Binding {
	return slices.DeleteFunc(slices.Clone(p.columns), func(c Binding) bool {
		return includes(p.key, c.Has) || !slices.ContainsFunc(uniques, func(u Unique) bool {
			return len(u.Columns) == 0 || slices.Contains(u.Columns, c.Has.Name)
		})
	})
}

// changing finds the pending rows, as s, that differ in some columns from the table's, as t.
func (t *tx) changing(p *pending, columns []Binding) string {
	return fmt.Sprintf("%s WHERE %s <> %s", t.joined(p.rows.From, p.table, p.key), t.Image("s", columns), t.Image("t", columns))
}

// makeRoom takes the unique values that are about to change out of the table.
func (t *tx) makeRoom(ctx context.Context, p *pending) error {
	uniques := p.table.secondary(p.key)
	switch {
	case len(p.key) == 0 || len(p.written(uniques...)) == 0:
		return nil
	case !p.table.referenced():
		return t.lift(ctx, p, p.written(uniques...))
	}
	for _, unique := range uniques {
		if err := t.park(ctx, p, p.written(unique)); err != nil {
			return err
		}
	}
	return nil
}

// lift deletes the rows that change in some columns, to be inserted again with all that else they had.
func (t *tx) lift(ctx context.Context, p *pending, columns []Binding) error {
	for _, column := range p.table.Columns {
		if !column.Generated {
			p.liftedColumns = append(p.liftedColumns, Binding{Has: column})
		}
	}
	p.lifted = t.scratch("lifted from "+p.table.Ref, p.liftedColumns, p.key)
	return t.run(ctx,
		t.merging(p.lifted.Table, p.liftedColumns, preferring(p.columns), t.changing(p, columns)),
		t.deleting(p.table, p.lifted.From, p.key),
		t.deleting(p.rows.Table, p.lifted.From, p.key),
		t.deleting(p.touched.Table, p.lifted.From, p.key))
}

// park gives the rows that change in a Unique's columns a spare value in one of them. It is for rows
// that cannot be lifted, since others refer to them.
func (t *tx) park(ctx context.Context, p *pending, columns []Binding) error {
	var choices [][2]string
	for _, column := range columns {
		name := t.Quote(column.Has.Name)
		greatest := fmt.Sprintf("greatest((SELECT max(%[1]s) FROM %[2]s), (SELECT max(%[1]s) FROM %[3]s))", name, p.table.From, p.rows.From)
		if spare := t.Spare(column.Has, greatest, "s."+ordinalName); spare != "" {
			choices = append(choices, [2]string{name, spare})
		}
		if column.Has.Nullable {
			choices = append(choices, [2]string{name, "NULL"})
		}
	}
	// Other constraints may refuse a choice. If none will do, storing the rows reports the one in the way.
	for _, choice := range choices {
		rows := fmt.Sprintf("(SELECT %s, row_number() OVER () AS %s FROM %s)", t.List("s.", p.key), ordinalName, t.changing(p, columns))
		err := t.attempt(ctx, func() error {
			return t.run(ctx, t.Update(p.table, rows, t.match(p.key, "t", "s"), [][2]string{choice}))
		})
		if rowFault(err) == nil {
			return err
		}
	}
	return nil
}
