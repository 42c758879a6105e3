package conformance

import (
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

var readCases = map[string]func(*writing){
	"a transaction reads what it has written": func(w *writing) {
		w.load(w.keyed, notes(3)...)
		w.stage(w.keyed, Row{"7", "staged"})
		w.remove(live(w.keyed), Row{"1"})
		w.update(live(w.keyed), Row{"2", "new"}, Row{"4", nil})
		RequireSameRows(w, []Row{{"2", "new"}, {"3", "note 3"}, {"4", nil}}, w.read(live(w.keyed)))
		RequireSameRows(w, []Row{{"2", "new"}, {"4", nil}}, w.read(live(w.keyed), Row{"1"}, Row{"2"}, Row{"4"}, Row{"7"}))
		RequireSameRows(w, []Row{{"7", "staged"}}, w.read(staged(w.keyed)))
	},
	"some columns, as wider types": func(w *writing) {
		table := w.table("prices", 1, Column("id", change.Int32), Column("note", change.Text), change.Column{Name: "price", Type: Elastic(1)})
		w.load(table, Row{"1", "a", "1.5"})
		wider := edited(table.Only([]int{2, 0}), func(t *change.Table) {
			t.Columns[0].Type, t.Columns[1].Type.Kind = Elastic(3), change.Int64
		})
		RequireSameRows(w, []Row{{"1.500", "1"}}, w.read(live(wider)))
		RequireSameRows(w, []Row{{"1.500", "1"}}, w.read(live(wider), Row{"1"}))
		RequireSameRows(w, []Row{{"a"}}, w.read(live(table.Only([]int{1}))))
	},
	"batches are about the size asked for": func(w *writing) {
		rows := notes(20_000)
		for _, row := range rows {
			row[1] = strings.Repeat("x", 100)
		}
		w.load(w.keyed, rows...)
		batches := 0
		require.NoError(w, w.tx().Read(w.Context(), live(w.keyed), nil, 300_000, func(arrow.RecordBatch) error {
			batches++
			return nil
		}))
		require.GreaterOrEqual(w, batches, 4)
		require.LessOrEqual(w, batches, 30)
		RequireSameRows(w, rows[5000:], w.read(live(w.keyed), rows[5000:]...))
	},
	"the caller's error ends it": func(w *writing) {
		w.load(w.keyed, notes(3)...)
		err := w.tx().Read(w.Context(), live(w.keyed), nil, 1, func(arrow.RecordBatch) error { return errors.ErrUnsupported })
		require.ErrorIs(w, err, errors.ErrUnsupported)
		w.reopen()
		w.commitsTo(w.keyed, notes(3)...)
	},
}
