package conformance

import (
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// TestLog tests a connector.Log, in a fresh Database for each case.
func TestLog(t *testing.T, newDatabase func(*testing.T) Database) {
	runCases(t, "", logCases, func(t *testing.T) *following { return newFollowing(newReading(t, newDatabase(t))) })
	t.Run("Plan makes nothing", func(t *testing.T) {
		f := &following{reading: newReading(t, newDatabase(t))}
		require.NotEmpty(t, f.plan())
		require.False(t, f.listings()["orders"].Captured)
		require.Empty(t, f.drop())
	})
}

var logCases = map[string]func(*following){
	"every operation has its images": func(f *following) {
		txn := f.database.Begin()
		for _, table := range []string{"orders", "visits"} {
			txn.Insert(table, Row{"1", "a"})
			txn.Update(table, "1", Row{"1", nil})
			txn.Update(table, "1", Row{"2", "b"})
			txn.Delete(table, "2")
			txn.Truncate(table)
		}
		txn.Commit()
		require.Equal(f, [][]string{{
			"insert orders [1 a]", "update orders [1 <nil>]", "update orders from [1] [2 b]", "delete orders from [2]", "truncate orders",
			"insert visits [1 a]", "update visits from [1 a] [1 <nil>]", "update visits from [1 <nil>] [2 b]", "delete visits from [2 b]", "truncate visits",
		}}, f.follow(f.began, f.track("orders"), f.track("visits")).catchUp())
	},
	"transactions come whole, in commit order": func(f *following) {
		run := f.follow(f.began, f.track("orders"))
		slow, failed := f.database.Begin(), f.database.Begin()
		slow.Insert("orders", Row{"1", "slow"})
		failed.Insert("orders", Row{"2", "failed"})
		f.insert("orders", Row{"3", "quick"})
		failed.Rollback()
		require.Equal(f, [][]string{{"insert orders [3 quick]"}}, run.catchUp())
		slow.Insert("orders", Row{"4", "slow"})
		slow.Commit()
		require.Equal(f, [][]string{{"insert orders [1 slow]", "insert orders [4 slow]"}}, run.catchUp())
	},
	"only tracked tables come, from their Since": func(f *following) {
		f.insert("orders", Row{"1", "early"})
		tracking := connector.Tracking{Table: f.table("orders"), Since: f.head()}
		f.insert("visits", Row{"2", "untracked"})
		f.insert("orders", Row{"3", "late"})
		require.Equal(f, [][]string{{"insert orders [3 late]"}}, f.follow(f.began, tracking).catchUp())
	},
	"the head is reached with nothing to yield": func(f *following) {
		run := f.follow(f.began, f.track("orders"))
		require.Empty(f, run.catchUp())
		f.database.CreateTable("uncaptured", true)
		f.insert("uncaptured", notes(1)...)
		require.Empty(f, run.catchUp())
		require.True(f, f.source.Reached(run.position, run.position))
		require.False(f, f.source.Reached(f.began, run.position))
		require.False(f, f.source.Reached("", f.began))
	},
	"what is not confirmed comes again": func(f *following) {
		f.insert("orders", Row{"1", "a"})
		first := f.follow(f.began, f.track("orders"))
		first.catchUp()
		between := first.position
		f.insert("orders", Row{"2", "b"})
		first.catchUp()
		first.stop()
		require.True(f, f.source.Reached(f.began, f.database.Acknowledged()))

		f.restart()
		require.Equal(f, f.handle, f.plan())
		again := f.follow(f.began, f.track("orders"))
		require.Equal(f, [][]string{{"insert orders [1 a]"}, {"insert orders [2 b]"}}, again.catchUp())
		again.stop()
		require.Equal(f, [][]string{{"insert orders [2 b]"}}, f.follow(between, f.track("orders")).catchUp())
	},
	"the last confirmation is told on the way out": func(f *following) {
		f.insert("orders", Row{"1", "a"})
		run := f.follow(f.began, f.track("orders"))
		run.catchUp()
		confirmed := run.position
		f.insert("orders", Row{"2", "b"})
		run.catchUp()
		run.feed.Confirm(confirmed)
		run.stop()
		told := f.database.Acknowledged()
		require.True(f, f.source.Reached(told, confirmed) && f.source.Reached(confirmed, told), "told %s, not %s", told, confirmed)
	},
	"Start discards what was retained": func(f *following) {
		f.insert("orders", notes(1)...)
		anew := f.start()
		require.ErrorAs(f, <-f.follow(f.began).ended, new(*connector.Gap))
		require.Empty(f, f.follow(anew, f.track("orders")).catchUp())
	},
	"Capture keeps only the tables given": func(f *following) {
		require.True(f, f.listings()["visits"].Captured)
		f.capture("orders")
		require.True(f, f.listings()["orders"].Captured)
		require.False(f, f.listings()["visits"].Captured)
	},
	"Measure shows a backlog": func(f *following) {
		f.insert("orders", notes(100)...)
		head := f.head()
		measured, err := f.source.Measure(f.Context())
		require.NoError(f, err)
		require.True(f, f.source.Reached(measured.Head, head))
		require.Positive(f, measured.Retained)
	},
	"Writers, snapshots and changes agree on transactions": func(f *following) {
		open := f.database.Begin()
		open.Insert("orders", Row{"1", "open"})
		f.insert("orders", Row{"2", "seen"})
		orders := f.table("orders")
		writers, err := f.source.Writers(f.Context(), orders)
		require.NoError(f, err)
		scan := f.scan(orders, connector.Chunk{}, ampleBytes)
		open.Commit()
		f.insert("orders", Row{"3", "later"})
		RequireSameRows(f, []Row{{"2", "seen"}}, f.rows(scan))

		run := f.follow(f.began, f.track("orders"))
		require.Len(f, run.catchUp(), 3)
		require.Contains(f, writers, run.txns[1])
		require.NotContains(f, writers, run.txns[0])
		for i, txn := range run.txns {
			require.Equal(f, i == 0, scan.Snapshot().Sees(txn), "transaction %d", i)
		}
	},
	"an added column is filled, in old rows and old changes": func(f *following) {
		before := f.table("orders")
		f.insert("orders", Row{"1", "a"})
		f.database.AddColumn("orders", "added", "filled")
		f.insert("orders", Row{"2", "b", "sent"})
		evolution := f.evolve(before, "orders")
		require.Empty(f, evolution.Reload)
		require.True(f, evolution.Reshaped)
		require.Equal(f, []Row{{"filled"}}, Decode(evolution.Fill))
		require.Equal(f, [][]string{{"insert orders [1 a filled]"}, {"insert orders [2 b sent]"}},
			f.follow(f.began, connector.Tracking{Table: evolution.Table, Since: f.began}).catchUp())
	},
	"a rename needs no reload": func(f *following) {
		before := f.table("orders")
		f.database.RenameTable("orders", "sales")
		evolution := f.evolve(before, "sales")
		require.Empty(f, evolution.Reload)
		require.Equal(f, "sales", evolution.Table.Name.Name)
	},
	"a rewrite needs a reload, and nothing else": func(f *following) {
		before := f.table("orders")
		f.database.RewriteNotes("orders")
		evolution := f.evolve(before, "orders")
		require.NotEmpty(f, evolution.Reload)
		require.Equal(f, connector.Evolution{Reload: evolution.Reload}, evolution)
	},
	"Drop finds what was made by the Handle, and leaves the tables": func(f *following) {
		f.insert("orders", notes(1)...)
		f.restart()
		f.plan()
		require.NotEmpty(f, f.drop())
		require.Empty(f, f.drop())
		require.False(f, f.listings()["orders"].Captured)
		RequireSameRows(f, notes(1), f.rows(f.scan(f.table("orders"), connector.Chunk{}, ampleBytes)))
		require.ErrorAs(f, <-f.follow(f.began).ended, new(*connector.Gap))
	},
}

func (f *following) evolve(before *change.Table, name string) connector.Evolution {
	evolution, err := f.source.Evolve(f.Context(), before, f.table(name), f.began)
	require.NoError(f, err)
	return evolution
}
