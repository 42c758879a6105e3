package conformance

import (
	"cmp"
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
		require.Equal(w, want, w.another("First").reopen())
		require.Empty(w, w.another("second").reopen().Records)
	},
	"record keys are opaque": func(w *writing) {
		want := connector.State{Position: "1", Records: map[string]string{"@a": "1", "_a": "2", "position": "3", "a": "4", "A": "5"}}
		want.Records["a "] = "6"
		want.Records[strings.Repeat("long.$", 100)] = strings.Repeat("é", 100_000)
		w.commitState(want)
		require.Equal(w, want, w.reopen())
	},
	"looking disturbs no transaction": func(w *writing) {
		w.load(w.keyed)
		w.insert(live(w.keyed), notes(1)...)
		onlooker := w.destination.Writer("first")
		defer onlooker.Close()
		state, err := onlooker.State(w.Context())
		require.NoError(w, err)
		require.EqualValues(w, "committed", state.Position)
		w.commitsTo(w.keyed, notes(1)...)
	},
	"a transaction shows all at once": func(w *writing) {
		changeTwoTables(w)
		w.commitsTo(w.keyed)
		w.sees(w.multiset, notes(3)...)
	},
	"Close rolls back": func(w *writing) {
		changeTwoTables(w)
		w.writer.Close()
		w.reopen()
		w.commitsTo(w.keyed, notes(1)...)
		w.sees(w.multiset, notes(1)...)
	},
	"a later Writer fences an idle one": func(w *writing) {
		w.load(w.keyed)
		requireFenced(w, w.another("first"))
	},
	"a later Writer fences one in mid-transaction": func(w *writing) {
		w.load(w.keyed)
		if w.insert(live(w.keyed), Row{"2", nil}); w.OneWriter {
			w.reopen()
		}
		requireFenced(w, w.another("first"))
	},
	"pipelines write side by side": func(w *writing) {
		w.load(w.keyed)
		if w.insert(live(w.keyed), notes(1)...); w.OneWriter {
			w.commit()
		}
		w.another("second").load(w.multiset, notes(2)...)
		w.commitsTo(w.keyed, notes(1)...)
		w.sees(w.multiset, notes(2)...)
	},
}

// changeTwoTables leaves a transaction open, and requires that none of it shows.
func changeTwoTables(w *writing) {
	w.load(w.keyed, notes(1)...)
	w.load(w.multiset, notes(1)...)
	w.update(live(w.keyed), Row{"1", "changed"}, Row{"2", "new"})
	w.remove(live(w.keyed), Row{"1"}, Row{"2"})
	w.apply(live(w.multiset), change.Delta{Truncate: true, Inserts: Encode(w.multiset.Columns, notes(3)...)})
	if !w.NoIsolation {
		w.sees(w.keyed, notes(1)...)
		w.sees(w.multiset, notes(1)...)
	}
}

// requireFenced lets the earlier Writer fail at any step.
func requireFenced(earlier, later *writing) {
	ctx, tx := earlier.Context(), earlier.open
	var err error
	if tx == nil {
		tx, err = earlier.writer.Begin(ctx)
	}
	if err == nil {
		_, err = tx.Apply(ctx, live(earlier.keyed), change.Delta{Inserts: Encode(earlier.keyed.Columns, notes(1)...)})
	}
	if err == nil {
		err = tx.Commit(ctx, connector.State{Position: "stale"})
	}
	require.Error(earlier, err)
	require.NotErrorAs(earlier, err, new(*connector.Problem))
	earlier.writer.Close()
	later.commitsTo(later.keyed)
	require.EqualValues(later, "committed", later.reopen().Position)
}

var leadCases = map[string]func(*writing){
	"a pipeline has one leader at a time": func(w *writing) {
		lead := func(w *writing) connector.Lease {
			lease, err := w.writer.Lead(w.Context())
			require.NoError(w, err)
			return lease
		}
		standby := w.another("FIRST")
		lease := lead(w)
		lead(w.another("second")).End()
		w.writer.Close()
		if !w.OneProcess {
			_, err := standby.writer.Lead(w.Context())
			require.ErrorIs(w, err, connector.ErrTaken)
		}
		select {
		case <-lease.Lost():
			w.Fatal("the lease was lost")
		default:
		}
		lease.End()
		lead(standby).End()
	},
}

var claimCases = map[string]func(*writing){
	"a name has one owner until Release": func(w *writing) {
		w.load(w.keyed, notes(1)...)
		w.reopen()
		w.claim(w.keyed)
		second := w.another("second")
		for _, dryRun := range []bool{true, false} {
			refused := second.refusals(dryRun, w.keyed, w.multiset)
			require.Len(w, refused, 1)
			require.ErrorContains(w, refused[w.keyed.Name], "first")
		}
		require.NoError(w, w.writer.Release(w.Context()))
		require.False(w, w.places(true, w.keyed)[w.keyed.Name].Foreign)
		second.claim(w.keyed)
		require.Len(w, w.refusals(false, w.keyed, w.multiset), 2)
		w.sees(w.keyed, notes(1)...)
	},
	"a dry run takes nothing": func(w *writing) {
		require.Empty(w, w.refusals(true, w.keyed))
		w.another("second").claim(w.keyed)
	},
	"a place says what is there": func(w *writing) {
		require.Equal(w, &connector.Place{}, w.places(false, w.keyed)[w.keyed.Name])
		w.stage(w.keyed)
		w.commit()
		require.False(w, w.places(false, w.keyed)[w.keyed.Name].Exists)
		w.load(w.keyed)
		place := w.places(false, w.keyed)[w.keyed.Name]
		require.True(w, place.Exists)
		require.False(w, place.Foreign)
		require.Empty(w, place.Lacks)
		require.Empty(w, place.Problems)
	},
	"names collide exactly when Fold says so": func(w *writing) {
		second := w.another("second")
		for _, name := range []string{"orders", "é"} {
			upper := strings.ToUpper(name)
			w.claim(w.table(name, 0, w.keyed.Columns...))
			refused := second.refusals(false, w.table(upper, 0, w.keyed.Columns...))
			require.Equal(w, w.traits.Fold(name) == w.traits.Fold(upper), len(refused) == 1, name)
		}
	},
	"the longest names stay apart": func(w *writing) {
		long := strings.Repeat("n", cmp.Or(w.traits.MaxName, 200)-1)
		a, b := w.table(long+"a", 1, Column(long+"a", change.Int64), Column(long+"b", change.Text)), w.table(long+"b", 1, w.keyed.Columns...)
		beside := w.table(long+"a and more", 0, w.keyed.Columns...)
		w.claim(a, b)
		w.stage(a, notes(1)...)
		w.stage(b, notes(2)...)
		w.stage(beside, notes(3)...)
		w.publish(a)
		w.publish(b)
		w.commitsTo(a, notes(1)...)
		w.sees(b, notes(2)...)
	},
}

var stageCases = map[string]func(*writing){
	"survives a restart, hidden until it is published": func(w *writing) {
		w.load(w.keyed, Row{"9", "old"})
		w.stage(w.keyed, notes(2)...)
		w.commitsTo(w.keyed, Row{"9", "old"})
		w.reopen()
		w.publish(w.keyed)
		w.commitsTo(w.keyed, notes(2)...)
	},
	"rows that were not committed can come again": func(w *writing) {
		w.claim(w.keyed)
		w.stage(w.keyed, notes(1)...)
		w.commit()
		w.insert(staged(w.keyed), notes(3)[1:]...)
		w.reopen()
		w.insert(staged(w.keyed), Row{"2", "again"})
		w.publish(w.keyed)
		w.commitsTo(w.keyed, notes(1)[0], Row{"2", "again"})
	},
	"replaces an earlier one": func(w *writing) {
		w.claim(w.multiset)
		w.stage(w.multiset, notes(3)...)
		w.commit()
		require.False(w, w.destination.Exists(w.multiset.Name))
		w.load(w.multiset, notes(2)...)
		w.sees(w.multiset, notes(2)...)
	},
	"takes changes between chunks": func(w *writing) {
		w.claim(w.keyed)
		w.stage(w.keyed, notes(3)...)
		w.apply(staged(w.keyed), change.Delta{Deletes: Encode(w.keyed.Pick(w.keyed.Key), Row{"1"}), Patches: w.moves([2]string{"1", "9"})})
		w.update(staged(w.keyed), Row{"3", "new"}, Row{"4", nil})
		w.publish(w.keyed)
		w.commitsTo(w.keyed, notes(2)[1], Row{"3", "new"}, Row{"4", nil}, Row{"9", "note 1"})
	},
	"a table can be made beside it": func(w *writing) {
		w.claim(w.keyed)
		w.stage(w.keyed, notes(2)...)
		require.NoError(w, w.ddl().Create(w.Context(), live(w.keyed)))
		w.insert(live(w.keyed), w.read(staged(w.keyed), Row{"1"})...)
		w.commitsTo(w.keyed, notes(1)...)
	},
	"Unstage leaves the table, and may be repeated": func(w *writing) {
		w.load(w.keyed, notes(1)...)
		w.stage(w.keyed, notes(2)...)
		for range 2 {
			require.NoError(w, w.ddl().Unstage(w.Context(), w.keyed.Name))
		}
		w.commit()
		require.Error(w, w.ddl().Publish(w.Context(), w.keyed))
		w.reopen()
		w.sees(w.keyed, notes(1)...)
	},
}
