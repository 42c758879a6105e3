package conformance

import (
	"fmt"
	"strconv"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

// Builder is a Destination whose user makes tables too.
type Builder interface {
	// CreatePeople makes a table with these columns, in this order:
	//
	//	tag    text, "none" unless given where the system has defaults
	//	email  text of up to 20 characters, required and unique
	//	id     a 64-bit integer and the key, which the system would generate
	//	doc    text
	CreatePeople(name change.TableName)
}

// people makes the user's table, and describes some of its columns with a narrower key.
func (w *writing) people(rows ...Row) *change.Table {
	table := w.table("people", 1, Column("id", change.Int32), Column("email", change.Text), Column("doc", change.Text))
	w.destination.(Builder).CreatePeople(table.Name)
	w.claim(table)
	w.insert(live(table), rows...)
	w.commit()
	return table
}

// tagged describes people with the column that is the user's own.
func tagged(people *change.Table) *change.Table {
	return edited(people, func(t *change.Table) {
		t.Columns = append(t.Columns, change.Column{Name: "tag", ID: 9, Type: change.Type{Kind: change.Text}})
	})
}

var foreignCases = map[string]func(*writing){
	"it is found, and stays foreign": func(w *writing) {
		people := w.people()
		w.reopen()
		place := w.places(true, people)[people.Name]
		require.True(w, place.Exists && place.Foreign)
		require.Empty(w, place.Lacks)
		require.Len(w, w.another("second").refusals(false, people), 1)
	},
	"its other columns are left alone": func(w *writing) {
		people := w.people()
		w.update(live(tagged(people)), Row{"0", "a", "doc", "mine"}, Row{"2", "b", "doc", "mine too"})
		w.commit()
		w.apply(live(people), change.Delta{
			Updates: Encode(people.Columns, Row{"0", "c", nil}),
			Patches: &change.Patches{
				Rows: Encode(people.Columns, Row{"2", "d", nil}), Bases: Encode(people.Pick(people.Key), Row{"2"}), FromBase: [][]bool{nil, nil, {true}},
			},
		})
		w.commitsTo(tagged(people), Row{"0", "c", nil, "mine"}, Row{"2", "d", "doc", "mine too"})
	},
	"an insert replaces a row that somebody else wrote": func(w *writing) {
		people := w.people(Row{"1", "a", nil})
		w.insert(live(people), Row{"1", "b", "doc"}, Row{"2", "c", nil})
		w.commitsTo(people, Row{"1", "b", "doc"}, Row{"2", "c", nil})
	},
	"a unique value passes from a deleted row to a new one": func(w *writing) {
		people := w.people(Row{"1", "a", nil}, Row{"2", "b", nil})
		w.apply(live(people), change.Delta{Deletes: Encode(people.Pick(people.Key), Row{"1"}), Inserts: Encode(people.Columns, Row{"3", "a", nil})})
		w.insert(live(people), Row{"4", "b", nil})
		w.remove(live(people), Row{"2"})
		w.commitsTo(people, Row{"3", "a", nil}, Row{"4", "b", nil})
	},
	"rows pass unique values round": func(w *writing) {
		const n = 50
		people := w.people()
		var before, after, want []Row
		for i := range n {
			id, next := strconv.Itoa(i), fmt.Sprint("email ", (i+1)%n)
			before, after = append(before, Row{id, fmt.Sprint("email ", i), nil, "tag " + id}), append(after, Row{id, next, nil})
			want = append(want, Row{id, next, nil, "tag " + id})
		}
		w.update(live(tagged(people)), before...)
		w.commit()
		w.update(live(people), after[:n/2]...)
		RequireSameRows(w, after[:1], w.read(live(people), Row{"0"}))
		w.update(live(people), after[n/2:]...)
		w.commitsTo(tagged(people), want...)
	},
	"a row that breaks its rules is named": func(w *writing) {
		people := w.people(Row{"1", "a", nil})
		for _, email := range []any{"longer than twenty characters", nil, "a"} {
			problem := w.refusal(live(people), change.Delta{Inserts: Encode(people.Columns, Row{"6", "b", nil}, Row{"7", email, nil}, Row{"8", "c", nil})})
			require.ErrorContains(w, problem, "id=7")
			require.ErrorContains(w, problem, "email")
		}
		w.sees(people, Row{"1", "a", nil})
	},
	"it gains columns, and loses none": func(w *writing) {
		people := w.people(Row{"1", "a", "doc"})
		later := edited(people, func(t *change.Table) {
			t.Columns[2] = change.Column{Name: "age", ID: 4, Type: change.Type{Kind: change.Int32}}
		})
		require.NoError(w, w.ddl().Alter(w.Context(), live(people), later, Encode(later.Columns[2:], Row{"7"})))
		w.commitsTo(later, Row{"1", "a", "7"})
		w.sees(people, Row{"1", "a", "doc"})
	},
}
