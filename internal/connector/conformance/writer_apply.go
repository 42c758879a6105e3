package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
)

var applyCases = map[string]func(*writing){
	"deletes come first, and updates need no row": func(w *writing) {
		w.load(w.keyed, notes(3)...)
		w.apply(live(w.keyed), change.Delta{
			Deletes: Encode(w.keyed.Pick(w.keyed.Key), Row{"1"}, Row{"8"}),
			Updates: Encode(w.keyed.Columns, Row{"2", nil}, Row{"4", "new"}),
			Inserts: Encode(w.keyed.Columns, Row{"5", ""}),
		})
		w.commitsTo(w.keyed, Row{"2", nil}, Row{"3", "note 3"}, Row{"4", "new"}, Row{"5", ""})
	},
	"a truncate comes before all else": func(w *writing) {
		w.load(w.keyed, notes(3)...)
		w.insert(live(w.keyed), Row{"4", "gone"})
		delta := change.Delta{Truncate: true, Inserts: Encode(w.keyed.Columns, Row{"1", "new"}), Patches: w.moves([2]string{"2", "2"})}
		require.Equal(w, []int32{0}, w.apply(live(w.keyed), delta))
		w.commitsTo(w.keyed, Row{"1", "new"})
	},
	"patches stay, swap, move or lack a base": func(w *writing) {
		w.load(w.keyed, notes(5)...)
		missing := w.apply(live(w.keyed), change.Delta{
			Deletes: Encode(w.keyed.Pick(w.keyed.Key), Row{"4"}),
			Patches: w.moves([2]string{"1", "1"}, [2]string{"8", "5"}, [2]string{"2", "3"}, [2]string{"3", "2"}, [2]string{"4", "6"}, [2]string{"9", "9"}),
		})
		require.Equal(w, []int32{1, 5}, missing)
		w.commitsTo(w.keyed, Row{"1", "note 1"}, Row{"2", "note 3"}, Row{"3", "note 2"}, Row{"6", "note 4"})
	},
	"a multiset loses one identical row for each delete": func(w *writing) {
		for _, sample := range w.samples() {
			table := w.table(sample.Name, 0, sample.Column)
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
	"every kind, in thousands of rows": func(w *writing) { loadAndPatch(w, w.samples(), 4500) },
	"seventy thousand rows": func(w *writing) {
		loadAndPatch(w, slices.DeleteFunc(w.samples(), func(s Sample) bool {
			return !slices.Contains([]string{"bool", "text", "struct"}, s.Name)
		}), 70_001)
	},
	"keys that differ at all stay apart": func(w *writing) {
		long := strings.Repeat("k", 1500)
		table := w.table("words", 2, Column("word", change.Text), Column("bytes", change.Bytes), Column("note", change.Text))
		var rows []Row
		for _, word := range []string{"", " ", "a", "A", "á", "a ", long + "a", long + "b"} {
			rows = append(rows, Row{word, "", word}, Row{word, "00", nil})
		}
		w.load(table, rows...)
		w.remove(live(table), rows[4], rows[12])
		w.update(live(table), Row{"a ", "00", "new"})
		RequireSameRows(w, rows[6:7], w.read(live(table), rows[4], rows[6]))
		w.commitsTo(table, slices.Concat(rows[:4], rows[5:11], []Row{{"a ", "00", "new"}}, rows[13:])...)
	},
	"every kind of key finds its row": func(w *writing) {
		for _, sample := range w.samples() {
			if slices.Contains([]change.Kind{change.Float32, change.Float64, change.JSON, change.Interval, change.List, change.Struct}, sample.Type.Kind) {
				continue // their equality is each system's own
			}
			table := w.table(sample.Name, 1, sample.Column, Column("note", change.Text))
			var rows []Row
			for _, value := range sample.Values {
				rows = append(rows, Row{value, "old"})
			}
			w.load(table, rows...)
			rows[1][1] = "new"
			w.remove(live(table), rows[0])
			w.update(live(table), rows[1])
			RequireSameRows(w, rows[1:], w.read(live(table), rows...))
			w.commitsTo(table, rows[1:]...)
		}
	},
	"a value is kept, or is a Problem with its key and column": func(w *writing) {
		for _, sample := range Samples {
			for _, value := range sample.Values {
				table := w.table(sample.Name, 1, Column("id", change.Int64), sample.Column)
				if text, _ := value.(string); sample.Type.Kind == change.JSON && w.Rewritten[text] != "" {
					w.load(table, Row{"7", value})
					w.sees(table, Row{"7", w.Rewritten[text]})
				} else if w.refuses(sample, value) {
					w.load(table)
					problem := w.refusal(live(table), change.Delta{Updates: Encode(table.Columns, Row{"6", nil}, Row{"7", value})})
					require.ErrorContains(w, problem, "id=7")
					require.ErrorContains(w, problem, "column "+sample.Name)
					w.sees(table)
				}
			}
		}
	},
	"elastic values come at any lower scale": func(w *writing) {
		table := w.table("prices", 1, change.Column{Name: "price", Type: Elastic(3)})
		coarse := []change.Column{{Name: "price", Type: Elastic(1)}}
		w.load(table, Row{"1.500"}, Row{"1.501"})
		w.apply(live(table), change.Delta{Deletes: Encode(coarse, Row{"1.5"}), Inserts: Encode(coarse, Row{"2.5"})})
		w.commitsTo(table, Row{"1.501"}, Row{"2.500"})
	},
	"random batches leave the source's rows": func(w *writing) {
		Check(w.T, 30, func(t *rapid.T) { replayHistory(t, w) })
	},
}

// moves returns patches of the table keyed, each from one id to another with its text unsent.
func (w *writing) moves(pairs ...[2]string) *change.Patches {
	var bases, rows []Row
	for _, pair := range pairs {
		bases, rows = append(bases, Row{pair[0]}), append(rows, Row{pair[1], nil})
	}
	return &change.Patches{
		Rows: Encode(w.keyed.Columns, rows...), Bases: Encode(w.keyed.Pick(w.keyed.Key), bases...),
		FromBase: [][]bool{nil, slices.Repeat([]bool{true}, len(rows))},
	}
}

// loadAndPatch sends n rows in one batch, and then as patches of which two in three take the next row's cells.
func loadAndPatch(w *writing, samples []Sample, n int) {
	table, rows := SampleTable(samples, n)
	w.load(w.placed(table), rows...)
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
	h := DrawHistory(t, rapid.IntRange(0, 2).Draw(t, "key columns"), w.samples())
	w.reopen()
	w.load(w.placed(h.Table), h.States[0]...)
	h.DrawBatches(t, func(changes *change.Changes, _, after int) {
		delta, _ := change.Fold(changes, nil)
		missing, err := w.tx().Apply(w.Context(), live(h.Table), delta)
		require.NoError(t, err)
		require.Empty(t, missing)
		w.used = true
		if after == len(h.Events) || rapid.Bool().Draw(t, "commit") {
			w.commit()
			RequireSameRows(t, h.States[after], w.committed(h.Table))
		}
	})
}
