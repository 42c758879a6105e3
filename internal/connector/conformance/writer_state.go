package conformance

import (
	"strings"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

var stateCases = map[string]func(*writing){
	"starts empty": func(w *writing) {
		state := w.reopen()
		require.Empty(w, state.Position)
		require.Empty(w, state.Records)
	},
	"records are replaced, deleted or kept": func(w *writing) {
		const odd = "it's \"naïve\"\n\\"
		w.commitState(connector.State{Position: "1", Records: map[string]string{"replaced": "a", "deleted": "b", odd: odd}})
		w.commitState(connector.State{Position: odd, Records: map[string]string{"replaced": "c", "deleted": "", "never set": ""}})
		want := connector.State{Position: odd, Records: map[string]string{"replaced": "c", odd: odd}}
		require.Equal(w, want, w.reopen())
		require.Equal(w, want, w.another("first").reopen())
		require.Empty(w, w.another("second").reopen().Records)
	},
	"record keys are opaque": func(w *writing) {
		want := connector.State{Position: "1", Records: map[string]string{"@a": "1", "_a": "2", "position": "3", "a": "4", "A": "5"}}
		w.commitState(want)
		require.Equal(w, want, w.reopen())
	},
	"looking disturbs no transaction": func(w *writing) {
		w.load(keyed)
		w.insert(live(keyed), notes(1)...)
		onlooker := w.destination.Writer("first")
		defer onlooker.Close()
		state, err := onlooker.State(w.Context())
		require.NoError(w, err)
		require.EqualValues(w, "committed", state.Position)
		w.commitsTo(keyed, notes(1)...)
	},
	"a transaction shows all at once": func(w *writing) {
		changeTwoTables(w)
		w.commitsTo(keyed)
		w.sees(multiset, notes(3)...)
	},
	"Close rolls back": func(w *writing) {
		changeTwoTables(w)
		w.writer.Close()
		w.reopen()
		w.commitsTo(keyed, notes(1)...)
		w.sees(multiset, notes(1)...)
	},
	"a later Writer fences an idle one": func(w *writing) {
		w.load(keyed)
		later := w.another("first")
		w.insert(live(keyed), notes(1)...)
		requireFenced(w, later)
	},
	"a later Writer fences one in mid-transaction": func(w *writing) {
		w.load(keyed)
		w.insert(live(keyed), notes(1)...)
		requireFenced(w, w.another("first"))
	},
	"pipelines write side by side": func(w *writing) {
		w.load(keyed)
		w.insert(live(keyed), notes(1)...)
		w.another("second").load(multiset, notes(2)...)
		w.commitsTo(keyed, notes(1)...)
		w.sees(multiset, notes(2)...)
	},
}

// changeTwoTables leaves a transaction open, and requires that none of it shows.
func changeTwoTables(w *writing) {
	w.load(keyed, notes(1)...)
	w.load(multiset, notes(1)...)
	w.remove(live(keyed), Row{"1"})
	w.stage(multiset, notes(3)...)
	w.publish(multiset)
	w.sees(keyed, notes(1)...)
	w.sees(multiset, notes(1)...)
}

func requireFenced(earlier, later *writing) {
	require.Error(earlier, earlier.tx().Commit(earlier.Context(), connector.State{Position: "stale"}))
	earlier.writer.Close()
	require.EqualValues(later, "committed", later.reopen().Position)
	later.commitsTo(keyed)
}

var claimCases = map[string]func(*writing){
	"a name has one owner until Release": func(w *writing) {
		w.load(keyed, notes(1)...)
		w.reopen()
		w.claim(keyed.Name)
		second := w.another("second")
		for _, dryRun := range []bool{true, false} {
			refused := second.refusals(dryRun, keyed.Name, multiset.Name)
			require.Len(w, refused, 1)
			require.ErrorContains(w, refused[keyed.Name], "first")
		}
		require.NoError(w, w.writer.Release(w.Context()))
		second.claim(keyed.Name)
		require.Len(w, w.refusals(false, keyed.Name, multiset.Name), 2)
		w.sees(keyed, notes(1)...)
	},
	"a dry run takes nothing": func(w *writing) {
		require.Empty(w, w.refusals(true, keyed.Name))
		w.another("second").claim(keyed.Name)
	},
	"a foreign table is refused": func(w *writing) {
		w.destination.CreateForeign(keyed.Name)
		require.Contains(w, w.refusals(false, keyed.Name), keyed.Name)
	},
	"names collide exactly when SameName says so": func(w *writing) {
		second := w.another("second")
		for _, name := range []string{"orders", "é"} {
			upper := strings.ToUpper(name)
			w.claim(change.TableName{Schema: "shop", Name: name})
			refused := second.refusals(false, change.TableName{Schema: "shop", Name: upper})
			require.Equal(w, w.writer.SameName(name) == w.writer.SameName(upper), len(refused) == 1, name)
		}
	},
}

var stageCases = map[string]func(*writing){
	"survives a restart, hidden until it is published": func(w *writing) {
		w.load(keyed, Row{"9", "old"})
		w.stage(keyed, notes(2)...)
		w.commitsTo(keyed, Row{"9", "old"})
		w.reopen()
		w.publish(keyed)
		w.commitsTo(keyed, notes(2)...)
	},
	"replaces an earlier one, and its deletes": func(w *writing) {
		w.claim(multiset.Name)
		w.stage(multiset, notes(3)...)
		w.remove(staged(multiset), notes(1)...)
		w.commit()
		require.Empty(w, w.destination.Columns(multiset.Name))
		w.load(multiset, notes(2)...)
		w.sees(multiset, notes(2)...)
	},
	"Unstage leaves the table, and may be repeated": func(w *writing) {
		w.load(keyed, notes(1)...)
		w.stage(keyed, notes(2)...)
		for range 2 {
			require.NoError(w, w.tx().Unstage(w.Context(), keyed.Name))
		}
		w.commit()
		require.Error(w, w.tx().Publish(w.Context(), keyed))
		w.reopen()
		w.sees(keyed, notes(1)...)
	},
	"a multiset may lose a row before it gets it": func(w *writing) {
		row := Row{"1", nil}
		w.claim(multiset.Name)
		w.stage(multiset)
		w.remove(staged(multiset), row, row)
		w.commit()
		w.reopen()
		w.insert(staged(multiset), row, row, row)
		w.publish(multiset)
		w.commitsTo(multiset, row)
	},
	"a truncate forgets a multiset's deletes": func(w *writing) {
		w.claim(multiset.Name)
		w.stage(multiset, notes(3)...)
		w.remove(staged(multiset), notes(1)...)
		w.apply(staged(multiset), change.Delta{Truncate: true, Inserts: Encode(multiset.Columns, notes(1)...)})
		w.publish(multiset)
		w.commitsTo(multiset, notes(1)...)
	},
}
