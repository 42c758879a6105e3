package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

func (t tx) Alter(_ context.Context, target connector.Target, to *change.Table, fill arrow.RecordBatch) error {
	if err := checkLayout(to); err != nil {
		return err
	}
	if fill != nil || target.Name.Schema != to.Name.Schema {
		return classify(t.rebuild(target.Table, to, fill))
	}
	steps := columnSteps(target.Table, to)
	if target.Name != to.Name {
		delete(t.churn, target.Name)
		if t.fold(target.Name) != t.fold(to.Name) {
			if err := t.conn.Exec("DROP TABLE IF EXISTS " + t.ident("", to.Name)); err != nil {
				return err
			}
		}
		steps = append(steps, "RENAME TO "+duck.Ident(to.Name.Name))
	}
	for _, step := range steps {
		if err := t.conn.Exec("ALTER TABLE " + t.targetIdent(target) + " " + step); err != nil {
			return classify(err)
		}
	}
	return nil
}

// columnSteps returns the ALTER TABLE clauses between two descriptions' columns. A name is given up
// before any is taken, since columns may have swapped theirs.
func columnSteps(from, to *change.Table) []string {
	var giveUp, take, drop []string
	aside := func(c change.Column) string { return duck.Ident(fmt.Sprint(stateSchema, "_", c.ID)) }
	for _, old := range from.Columns {
		column, kept := to.Column(old.ID)
		if !kept || column.Name != old.Name {
			giveUp = append(giveUp, "RENAME "+duck.Ident(old.Name)+" TO "+aside(old))
		}
		if !kept {
			drop = append(drop, "DROP "+aside(old))
		}
	}
	for _, column := range to.Columns {
		old, had := from.Column(column.ID)
		if !had {
			take = append(take, "ADD "+duck.Ident(column.Name)+" "+duck.TypeName(column.Type))
			continue
		}
		if column.Name != old.Name {
			take = append(take, "RENAME "+aside(old)+" TO "+duck.Ident(column.Name))
		}
		if duck.TypeName(column.Type) != duck.TypeName(old.Type) {
			take = append(take, "ALTER "+duck.Ident(column.Name)+" TYPE "+duck.TypeName(column.Type))
		}
	}
	return slices.Concat(giveUp, take, drop)
}

// rebuild copies a table into its new form, for what ALTER TABLE cannot do: take a value that is
// not a literal, or move to another schema.
func (t tx) rebuild(from, to *change.Table, fill arrow.RecordBatch) error {
	var cells []string
	added := 0
	for _, column := range to.Columns {
		switch old, had := from.Column(column.ID); {
		case had:
			cells = append(cells, "old."+duck.Ident(old.Name))
		case fill == nil:
			cells = append(cells, "NULL")
		default:
			cells = append(cells, duck.IncomingAs(added, column.Type))
			added++
		}
	}
	rebuilt := t.ident(rewritePrefix, to.Name)
	if err := t.conn.Exec(fmt.Sprintf("CREATE TABLE %s (%s)", rebuilt, columnDefinitions(to))); err != nil {
		return err
	}
	copyRows := fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s AS old", rebuilt, strings.Join(cells, ", "), t.ident("", from.Name))
	var err error
	if fill == nil {
		err = t.conn.Exec(copyRows)
	} else {
		err = t.conn.RunWith(copyRows+", "+duck.Incoming, fill)
	}
	if err != nil {
		return err
	}
	delete(t.churn, from.Name)
	if err := t.conn.Exec("DROP TABLE " + t.ident("", from.Name)); err != nil {
		return err
	}
	return t.replace(to.Name, rewritePrefix)
}
