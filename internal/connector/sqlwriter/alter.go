package sqlwriter

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

func (t *tx) Alter(ctx context.Context, from connector.Target, to *change.Table, fill arrow.RecordBatch) error {
	return t.do(ctx, from.Name, func() error {
		if sameDefinition(from.Table, to) {
			return nil
		}
		names := []change.TableName{from.Name, to.Name}
		if from.Staged {
			names = []change.TableName{t.stageOf(from.Name)}
		}
		if err := t.redefine(ctx, names...); err != nil {
			return err
		}
		values := map[string]arrow.Array{}
		for i, column := range added(from.Table, to) {
			if fill != nil && fill.Column(i).IsValid(0) {
				values[column.Name] = fill.Column(i)
			}
		}
		call, _ := json.Marshal([]any{from.Staged, to.Name, from.Columns, to.Columns})
		defer delete(t.tables, names[0])
		return t.perform(ctx, operation{subject: from.Name, name: Digest(string(call)), tables: names},
			func() (plan, error) { return t.planAlter(ctx, from, to, values) },
			func(columns []string) error { return t.fill(ctx, from, to, columns, values) })
	})
}

func added(from, to *change.Table) []change.Column {
	return slices.DeleteFunc(slices.Clone(to.Columns), func(c change.Column) bool {
		_, had := from.Column(c.ID)
		return had
	})
}

// sameDefinition reports whether two descriptions differ at most in their elastic scales.
func sameDefinition(from, to *change.Table) bool {
	return from.Name == to.Name && slices.EqualFunc(from.Columns, to.Columns, func(a, b change.Column) bool {
		return a.ID == b.ID && a.Name == b.Name && a.Declared == b.Declared && a.Type.Equal(b.Type)
	})
}

func (t *tx) planAlter(ctx context.Context, from connector.Target, to *change.Table, fill map[string]arrow.Array) (p plan, err error) {
	table, err := t.describe(ctx, from)
	if err != nil {
		return p, err
	}
	a := &Alteration{Table: table, To: to, Fill: fill}
	if table.foreign {
		err = t.compareForeign(a, from.Table)
	} else {
		err = t.compare(ctx, a, from)
	}
	if err != nil {
		return p, err
	}
	declared := slices.DeleteFunc(slices.Clone(to.Columns), func(c change.Column) bool {
		old, had := from.Column(c.ID)
		return had && old.Declared == c.Declared
	})
	if err := t.Provide(ctx, table.Name.Schema, declared); err != nil {
		return p, err
	}
	var filled bool
	if p.Statements, filled, err = t.Catalog.Alter(a); err != nil {
		return p, err
	}
	for _, column := range added(from.Table, to) {
		// A column that was there already may have other values.
		isNew := slices.ContainsFunc(a.Add, func(c change.Column) bool { return c.ID == column.ID })
		if !isNew || !filled && fill[column.Name] != nil {
			p.Fill = append(p.Fill, column.Name)
		}
	}
	if from.Name == to.Name || from.Staged || table.foreign {
		return p, nil
	}
	move, err := t.move(ctx, table, to.Name)
	p.Statements = append(p.Statements, move...)
	return p, err
}

// compare plans the alteration of a table that Logwake made.
func (t *tx) compare(ctx context.Context, a *Alteration, from connector.Target) error {
	columns, err := t.bind(a.Table, from.Columns)
	if err != nil {
		return err
	}
	var narrowed []Binding
	for _, old := range columns {
		now, kept := a.To.Column(old.ID)
		if !kept {
			a.Drop = append(a.Drop, old.Has.Name)
			continue
		}
		if now.Name != old.Has.Name {
			a.Rename = append(a.Rename, [2]string{old.Has.Name, now.Name})
		}
		if t.TypeOf(now) != t.TypeOf(old.Column) {
			a.Retype = append(a.Retype, now)
		}
		if !widens(old.Type, now.Type) {
			narrowed = append(narrowed, Binding{now, old.Has})
		}
	}
	a.Add = slices.DeleteFunc(added(from.Table, a.To), func(c change.Column) bool {
		has := t.column(a.Table, c.Name)
		return has != nil && !includes(columns, has) // the user has added it
	})
	if len(narrowed) == 0 {
		return nil
	}
	// A server may round a value to its new type. Reading it as that type cannot.
	r := t.newReading(&target{name: from.Name, table: a.Table, columns: narrowed}, loanBytes, func(arrow.RecordBatch) error { return nil })
	return r.query(ctx, preferring(nil), a.Table.From+" t")
}

func widens(from, to change.Type) bool {
	switch {
	case IsInteger(from.Kind) && IsInteger(to.Kind):
		return integerRanges[from.Kind] <= integerRanges[to.Kind]
	case from.Kind == change.Decimal && to.Kind == change.Decimal && !from.Elastic && !to.Elastic:
		return from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
	}
	return from.Equal(to)
}

// compareForeign plans the alteration of a user's table, which only gains and renames columns.
func (t *tx) compareForeign(a *Alteration, from *change.Table) error {
	var renamed []*Column
	for _, now := range a.To.Columns {
		old, had := from.Column(now.ID)
		switch was, is := t.column(a.Table, old.Name), t.column(a.Table, now.Name); {
		case !had || was == is || was == nil: // the user may have renamed it first
		case is == nil:
			a.Rename, renamed = append(a.Rename, [2]string{was.Name, now.Name}), append(renamed, was)
		default: // either column may have the values
			return connector.ErrReshaped
		}
	}
	for _, now := range a.To.Columns {
		has := t.column(a.Table, now.Name)
		if (has == nil || slices.Contains(renamed, has)) && !slices.ContainsFunc(a.Rename, func(names [2]string) bool { return names[1] == now.Name }) {
			a.Add = append(a.Add, now)
		}
	}
	return nil
}

// fill gives every row the same values in some new columns.
func (t *tx) fill(ctx context.Context, from connector.Target, to *change.Table, columns []string, values map[string]arrow.Array) error {
	clear(t.tables)
	filled := &change.Table{Name: from.Name}
	if kept, err := t.Describe(ctx, from.Name); err != nil {
		return err
	} else if kept == nil && !from.Staged {
		filled.Name = to.Name
	}
	for _, name := range columns {
		filled.Columns = append(filled.Columns, to.Columns[to.Index(name)])
	}
	table, err := t.resolve(ctx, connector.Target{Table: filled, Staged: from.Staged})
	if err != nil {
		return err
	}
	row := Rows{Indexes: []int32{0}}
	for _, column := range table.columns {
		value := values[column.Name]
		if value == nil {
			null := change.NewBuilder(column.Type)
			null.AppendNull()
			value = null.Finish()
		}
		row.Columns = append(row.Columns, Cells{column, value})
	}
	if err := t.requireFit(table, row); err != nil {
		return err
	}
	return t.lend(ctx, row, func(s source) error {
		_, err := t.Exec(ctx, t.Update(table.table, s.relation, "1 = 1", t.assign(table.columns)), s.args...)
		return err
	})
}
