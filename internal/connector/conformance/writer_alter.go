package conformance

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// alteration is a step from a table of id, a, b and price.
type alteration struct {
	edit func(*change.Table)
	fill Row
	// becomes is what the step makes of the cells "a", "b", "1.5".
	becomes Row
	// staged marks what a stage must do too.
	staged bool
}

func addColumns(t *change.Table) {
	t.Columns = append(t.Columns, change.Column{Name: "c", ID: 5, Type: change.Type{Kind: change.Text}}, change.Column{Name: "d", ID: 6, Type: parcel})
}

var alterations = map[string]alteration{
	"rename":            {edit: func(t *change.Table) { t.Name.Name += " renamed" }, becomes: Row{"a", "b", "1.5"}},
	"another schema":    {edit: func(t *change.Table) { t.Name.Schema = "archive" }, becomes: Row{"a", "b", "1.5"}},
	"swap column names": {edit: func(t *change.Table) { t.Columns[1].Name, t.Columns[2].Name = "b", "a" }, becomes: Row{"a", "b", "1.5"}},
	"drop":              {edit: func(t *change.Table) { t.Columns = slices.Delete(t.Columns, 1, 2) }, becomes: Row{"b", "1.5"}},
	"drop, add again":   {edit: func(t *change.Table) { t.Columns[3].ID = 5 }, becomes: Row{"a", "b", nil}},
	"add":               {edit: addColumns, becomes: Row{"a", "b", "1.5", nil, nil}},
	"add with fill":     {edit: addColumns, fill: Row{"it's", parcels[1]}, becomes: Row{"a", "b", "1.5", "it's", parcels[1]}},
	"wider decimal":     {edit: func(t *change.Table) { t.Columns[3].Type = Elastic(3) }, staged: true, becomes: Row{"a", "b", "1.500"}},
	"add in the middle": {
		edit: func(t *change.Table) {
			t.Columns = slices.Insert(t.Columns, 2, change.Column{Name: "c", ID: 5, Type: change.Type{Kind: change.Bool}})
		},
		fill: Row{"true"}, becomes: Row{"a", "true", "b", "1.5"},
	},
	"wider integer": {edit: func(t *change.Table) { t.Columns[0].Type.Kind = change.Int64 }, becomes: Row{"a", "b", "1.5"}},
}

var alterCases = map[string]func(*writing){
	"alone":             func(w *writing) { w.eachAlteration(live, true) },
	"after other work":  func(w *writing) { w.eachAlteration(live, false) },
	"a stage":           func(w *writing) { w.eachAlteration(staged, false) },
	"too narrow a type": alterBeyondTheValues,
	"a dropped column's values are gone": func(w *writing) {
		w.load(w.keyed, notes(1)...)
		without := w.keyed.Only(w.keyed.Key)
		require.NoError(w, w.ddl().Alter(w.Context(), live(w.keyed), without, nil))
		w.commit()
		if _, lacks := w.places(true, w.keyed)[w.keyed.Name].Lacks["select"]; !lacks {
			w.sees(w.keyed, Row{"1", nil})
		}
	},
}

// eachAlteration deletes and inserts before and after each step, in a keyed table and a multiset.
func (w *writing) eachAlteration(target func(*change.Table) connector.Target, commitFirst bool) {
	for name, step := range alterations {
		if !step.staged && target(nil).Staged || name == "another schema" && w.traits.Flat {
			continue
		}
		for keyColumns, shape := range []string{"multiset", "keyed"} {
			w.Run(name+"/"+shape, func(t *testing.T) {
				table := w.table(name+" "+shape, keyColumns,
					Column("id", change.Int32), Column("a", change.Text), Column("b", change.Text), change.Column{Name: "price", Type: Elastic(1)})
				step.run(openWriter(t, w.destination, "first"), target(table), commitFirst)
			})
		}
	}
}

func (a alteration) run(w *writing, from connector.Target, commitFirst bool) {
	before := func(id string) Row { return Row{id, "a", "b", "1.5"} }
	after := func(id string) Row { return append(Row{id}, a.becomes...) }
	to := connector.Target{Table: edited(from.Table, a.edit), Staged: from.Staged}
	var fill arrow.RecordBatch
	if a.fill != nil {
		fill = Encode(slices.DeleteFunc(slices.Clone(to.Columns), func(c change.Column) bool { return c.ID <= len(from.Columns) }), a.fill)
	}
	w.claim(from.Table)
	w.claim(to.Table)
	if from.Staged {
		w.stage(from.Table, before("1"), before("2"), before("3"))
		w.commit()
	} else {
		w.load(from.Table, before("1"), before("2"), before("3"))
	}

	w.remove(from, before("1"))
	w.insert(from, before("4"), before("5"))
	if commitFirst {
		w.commit()
	}
	tx := w.tx()
	if !a.staged { // a scale rises in the middle of a transaction
		tx = w.ddl()
	}
	require.NoError(w, tx.Alter(w.Context(), from, to.Table, fill))
	w.remove(to, after("2"), after("4"))
	w.insert(to, after("6"))
	if to.Staged {
		w.publish(to.Table)
	}
	w.commitsTo(to.Table, after("3"), after("5"), after("6"))
	if from.Name != to.Name {
		require.False(w, w.destination.Exists(from.Name))
	}
	require.False(w, w.places(true, to.Table)[to.Name].Foreign)
}

func alterBeyondTheValues(w *writing) {
	table, row := w.table("counts", 0, Column("n", change.Int64)), Row{"1000000000"}
	w.load(table, row)
	err := w.ddl().Alter(w.Context(), live(table), edited(table, func(t *change.Table) { t.Columns[0].Type.Kind = change.Int16 }), nil)
	require.ErrorAs(w, err, new(*connector.Problem))
	w.reopen()
	w.commitsTo(table, row)
}
