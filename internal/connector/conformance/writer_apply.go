package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector"
)

var applyCases = map[string]func(*writing){
	"deletes come first, and updates need no row": func(w *writing) {
		w.load(keyed, notes(3)...)
		w.apply(live(keyed), change.Delta{
			Deletes: Encode(keyed.Pick(keyed.Key), Row{"1"}, Row{"8"}),
			Updates: Encode(keyed.Columns, Row{"2", nil}, Row{"4", "new"}),
			Inserts: Encode(keyed.Columns, Row{"5", ""}),
		})
		w.commitsTo(keyed, Row{"2", nil}, Row{"3", "note 3"}, Row{"4", "new"}, Row{"5", ""})
	},
	"a truncate comes before all else": func(w *writing) {
		w.load(keyed, notes(3)...)
		w.insert(live(keyed), Row{"4", "gone"})
		delta := change.Delta{Truncate: true, Inserts: Encode(keyed.Columns, Row{"1", "new"}), Patches: moves([2]string{"2", "2"})}
		require.Equal(w, []int32{0}, w.apply(live(keyed), delta))
		w.commitsTo(keyed, Row{"1", "new"})
	},
	"patches stay, swap, move or lack a base": func(w *writing) {
		w.load(keyed, notes(5)...)
		missing := w.apply(live(keyed), change.Delta{
			Deletes: Encode(keyed.Pick(keyed.Key), Row{"4"}),
			Patches: moves([2]string{"1", "1"}, [2]string{"8", "5"}, [2]string{"2", "3"}, [2]string{"3", "2"}, [2]string{"4", "6"}, [2]string{"9", "9"}),
		})
		require.Equal(w, []int32{1, 5}, missing)
		w.commitsTo(keyed, Row{"1", "note 1"}, Row{"2", "note 3"}, Row{"3", "note 2"}, Row{"6", "note 4"})
	},
	"a multiset loses one identical row for each delete": func(w *writing) {
		for _, sample := range Samples {
			table := NewTable(sample.Name, 0, sample.Column)
			var all, removed, left []Row
			for i, value := range slices.Concat(sample.Values, []any{nil}) {
				copies := slices.Repeat([]Row{{value}}, 3)
				all, removed, left = append(all, copies...), append(removed, copies[:i%4]...), append(left, copies[i%4:]...)
			}
			w.load(table, all...)
			w.remove(live(table), removed...)
			w.commitsTo(table, left...)

			w.stage(table, all...)
			w.remove(staged(table), left...)
			w.publish(table)
			w.commitsTo(table, removed...)
		}
	},
	"every kind, in thousands of rows": func(w *writing) { loadAndPatch(w, Samples, 4500) },
	"a quarter of a million rows": func(w *writing) {
		loadAndPatch(w, slices.DeleteFunc(slices.Clone(Samples), func(s Sample) bool {
			return !slices.Contains([]string{"bool", "text", "struct"}, s.Name)
		}), 250_001)
	},
	"a value that does not fit is a Problem": func(w *writing) {
		table := NewTable("prices", 1, Column("id", change.Int64), change.Column{Name: "price", Type: Elastic(30)})
		w.load(table)
		unscaled := []change.Column{table.Columns[0], {Name: "price", Type: Elastic(0)}}
		_, err := w.tx().Apply(w.Context(), live(table), change.Delta{Inserts: Encode(unscaled, Row{"1", "1000000000"})})
		require.ErrorAs(w, err, new(*connector.Problem))
		w.reopen()
		w.commitsTo(table)
	},
	"random batches leave the source's rows": func(w *writing) {
		Check(w.T, 60, func(t *rapid.T) { replayHistory(t, w) })
	},
}

// moves returns patches of the table keyed, each from one id to another with its text unsent.
func moves(pairs ...[2]string) *change.Patches {
	var bases, rows []Row
	for _, pair := range pairs {
		bases, rows = append(bases, Row{pair[0]}), append(rows, Row{pair[1], nil})
	}
	return &change.Patches{
		Rows: Encode(keyed.Columns, rows...), Bases: Encode(keyed.Pick(keyed.Key), bases...),
		FromBase: [][]bool{nil, slices.Repeat([]bool{true}, len(rows))},
	}
}

// loadAndPatch sends n rows in one batch, and then as patches of which two in three take the next row's cells.
func loadAndPatch(w *writing, samples []Sample, n int) {
	table, rows := SampleTable(samples, n)
	w.load(table, rows...)
	w.sees(table, rows...)

	sent, want, bases, fromBase := slices.Clone(rows), slices.Clone(rows), make([]Row, n), make([]bool, n)
	for i := range rows {
		bases[i] = rows[(i+1)%n]
		if fromBase[i] = i%3 > 0; fromBase[i] {
			want[i] = slices.Concat(rows[i][:1], bases[i][1:])
			sent[i] = slices.Concat(rows[i][:1], make(Row, len(samples)))
		}
	}
	require.Empty(w, w.apply(live(table), change.Delta{Patches: &change.Patches{
		Rows: Encode(table.Columns, sent...), Bases: Encode(table.Pick(table.Key), bases...),
		FromBase: append([][]bool{nil}, slices.Repeat([][]bool{fromBase}, len(samples))...),
	}}))
	w.commitsTo(table, want...)
}

// replayHistory reports through t wherever the rows can be wrong, so that such a case is shrunk.
func replayHistory(t *rapid.T, w *writing) {
	h := DrawHistory(t, rapid.IntRange(0, 2).Draw(t, "key columns"))
	w.reopen()
	w.load(h.Table, h.States[0]...)
	h.DrawBatches(t, func(changes *change.Changes, _, after int) {
		delta, _ := change.Fold(changes, nil)
		missing, err := w.tx().Apply(w.Context(), live(h.Table), delta)
		require.NoError(t, err)
		require.Empty(t, missing)
		if after == len(h.Events) || rapid.Bool().Draw(t, "commit") {
			w.commit()
			RequireSameRows(t, h.States[after], w.destination.Rows(h.Table))
		}
	})
}
