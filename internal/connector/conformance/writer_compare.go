package conformance

import (
	"slices"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

var compareCases = map[string]func(*writing){
	"by key": func(w *writing) {
		source := []Row{{"1", "same"}, {"2", nil}, {"3", nil}, {"4", "missing"}}
		found := w.compare(keyed, source, []Row{{"1", "same"}, {"2", nil}, {"3", ""}, {"5", "extra"}})
		require.Equal(w, [3]int64{1, 1, 1}, counts(found))
		require.ElementsMatch(w, []change.Sample{
			{Kind: "missing", Key: "id=4"}, {Kind: "extra", Key: "id=5"}, {Kind: "differing", Key: "id=3", Columns: []string{"select"}},
		}, found.Samples)
	},
	"a duplicated key": func(w *writing) {
		require.Equal(w, [3]int64{0, 1, 0}, counts(w.compare(keyed, notes(2), append(notes(2), notes(1)...))))
	},
	"a multiset counts copies": func(w *writing) {
		a, b, c := Row{"1", nil}, Row{"2", "b"}, Row{nil, nil}
		found := w.compare(multiset, []Row{a, a, a, b, c}, []Row{a, b, b, c})
		require.Equal(w, [3]int64{2, 1, 0}, counts(found))
		require.Contains(w, found.Samples, change.Sample{Kind: "extra", Key: "id=2, note=b"})
	},
	"a multiset's deletes count": func(w *writing) {
		w.load(multiset, notes(2)[1])
		w.stage(multiset, notes(2)...)
		w.remove(staged(multiset), notes(1)...)
		found, err := w.tx().Compare(w.Context(), multiset, false)
		require.NoError(w, err)
		require.Equal(w, change.Difference{Rows: 1}, found)
	},
	"samples are few": func(w *writing) {
		found := w.compare(keyed, notes(20), nil)
		require.Equal(w, [3]int64{20, 0, 0}, counts(found))
		require.Len(w, found.Samples, change.MaxSamples)
	},
	"every two values of a kind differ": func(w *writing) {
		for _, sample := range Samples {
			values := slices.Concat(sample.Values, []any{nil})
			table, source := SampleTable([]Sample{sample}, len(values)*len(values))
			var copied []Row
			for i, row := range source {
				copied = append(copied, Row{row[0], values[i/len(values)]})
			}
			wrong := int64(len(source) - len(values))
			require.Equal(w, [3]int64{0, 0, wrong}, counts(w.compare(table, source, copied)), sample.Name)
			table = edited(table, func(t *change.Table) { t.Key = nil })
			require.Equal(w, [3]int64{wrong, wrong, 0}, counts(w.compare(table, source, copied)), sample.Name)
		}
	},
	"the stage is removed": func(w *writing) {
		require.True(w, w.compare(keyed, notes(2), notes(2)).None())
		require.Error(w, w.tx().Publish(w.Context(), keyed))
	},
}

func counts(d change.Difference) (missingExtraDiffering [3]int64) {
	return [3]int64{d.Missing, d.Extra, d.Differing}
}

// compare requires that only a repair changes the copy, and that it finds the same either way.
func (w *writing) compare(table *change.Table, source, copied []Row) change.Difference {
	w.load(table, copied...)
	run := func(repair bool, want []Row) change.Difference {
		w.stage(table, source...)
		found, err := w.tx().Compare(w.Context(), table, repair)
		require.NoError(w, err)
		require.EqualValues(w, len(source), found.Rows)
		w.commitsTo(table, want...)
		return found
	}
	found := run(false, copied)
	require.Equal(w, counts(found), counts(run(true, source)))
	return found
}
