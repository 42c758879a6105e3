package conformance

import (
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// TestReader tests a connector.Reader, in a fresh Database for each case.
func TestReader(t *testing.T, newDatabase func(*testing.T) Database) {
	runCases(t, "", readerCases, func(t *testing.T) *reading { return newReading(t, newDatabase(t)) })
	t.Run("the identity is the database's", func(t *testing.T) {
		r := newReading(t, newDatabase(t))
		identity := r.identity()
		r.restart()
		require.Equal(t, identity, r.identity())
		require.NotEqual(t, identity, newReading(t, newDatabase(t)).identity())
	})
}

var readerCases = map[string]func(*reading){
	"tables have their columns and keys": func(r *reading) {
		require.Len(r, r.listings(), 2)
		orders := r.table("orders")
		require.Equal(r, []string{"id", "note"}, columnNames(orders))
		require.Equal(r, change.Int64, orders.Columns[0].Type.Kind)
		require.Equal(r, change.Text, orders.Columns[1].Type.Kind)
		require.Equal(r, []int{0}, orders.Key)
		require.Empty(r, r.table("visits").Key)
	},
	"a listing stays the same pointer until a definition changes": func(r *reading) {
		before := r.table("orders")
		r.insert("orders", notes(1)...)
		require.Same(r, before, r.table("orders"))
		r.database.AddColumn("orders", "added", "")
		require.Len(r, r.table("orders").Columns, 3)
		require.Len(r, before.Columns, 2)
	},
	"an ID follows the table, not its name": func(r *reading) {
		id := r.table("orders").ID
		r.database.RenameTable("orders", "old_orders")
		r.database.CreateTable("orders", true)
		require.Equal(r, id, r.table("old_orders").ID)
		require.NotEqual(r, id, r.table("orders").ID)
	},
	"chunks cover every key once, across restarts": func(r *reading) {
		r.insert("orders", notes(12)...)
		for _, limit := range []int{1, 5, 12, 13} {
			var all []Row
			for _, chunk := range r.chunks("orders", limit) {
				rows := r.rows(r.scan(r.table("orders"), chunk, ampleBytes))
				require.LessOrEqual(r, len(rows), limit)
				all = append(all, rows...)
			}
			RequireSameRows(r, notes(12), all)
		}
	},
	"chunks cover keys that come later": func(r *reading) {
		rows := notes(9)
		r.insert("orders", rows[2], rows[4], rows[6], rows[7])
		chunks := r.chunks("orders", 2)
		r.insert("orders", rows[0], rows[1], rows[3], rows[5], rows[8])
		var all []Row
		for _, chunk := range chunks {
			all = append(all, r.rows(r.scan(r.table("orders"), chunk, ampleBytes))...)
		}
		RequireSameRows(r, rows, all)
	},
	"an empty table and a multiset are one chunk": func(r *reading) {
		rows := []Row{{"1", nil}, {"1", nil}, {nil, ""}}
		r.insert("visits", rows...)
		for name, want := range map[string][]Row{"orders": nil, "visits": rows} {
			require.Equal(r, []connector.Chunk{{}}, r.chunks(name, 1))
			RequireSameRows(r, want, r.rows(r.scan(r.table(name), connector.Chunk{}, ampleBytes)))
		}
	},
	"batches are about the size asked for": func(r *reading) {
		r.insert("orders", notes(1000)...) // 16 bytes each
		rows, batches := r.drain(r.scan(r.table("orders"), connector.Chunk{}, 1600))
		RequireSameRows(r, notes(1000), rows)
		require.GreaterOrEqual(r, batches, 5)
		require.LessOrEqual(r, batches, 40)
	},
	"each scan has a snapshot of its own": func(r *reading) {
		rows := notes(3)
		r.insert("orders", rows[0])
		open := r.database.Begin()
		open.Insert("orders", rows[1])
		earlier := r.scan(r.table("orders"), connector.Chunk{}, 1)
		open.Commit()
		r.insert("orders", rows[2])
		later := r.rows(r.scan(r.table("orders"), connector.Chunk{}, 1))
		RequireSameRows(r, rows[:1], r.rows(earlier))
		RequireSameRows(r, rows, later)
	},
	"a scan may be closed early, and ends with its context": func(r *reading) {
		r.insert("orders", notes(1000)...)
		orders := r.table("orders")
		abandoned := r.scan(orders, connector.Chunk{}, 1)
		_, err := abandoned.Next()
		abandoned.Close()
		require.NoError(r, err)

		ctx, cancel := context.WithCancel(r.Context())
		canceled, err := r.source.Scan(ctx, orders, connector.Chunk{}, 1)
		cancel()
		require.NoError(r, err)
		_, err = canceled.Next()
		canceled.Close()
		require.Error(r, err)
		require.NotErrorIs(r, err, io.EOF)
		require.Len(r, r.rows(r.scan(orders, connector.Chunk{}, ampleBytes)), 1000)
	},
	"another table under the name is not read": func(r *reading) {
		stale := r.table("orders")
		r.database.DropTable("orders")
		r.database.CreateTable("orders", true)
		r.insert("orders", notes(1)...)
		scan, err := r.source.Scan(r.Context(), stale, connector.Chunk{}, ampleBytes)
		if err == nil {
			defer scan.Close()
			_, err = scan.Next()
		}
		require.ErrorIs(r, err, connector.ErrReshaped)
	},
	"Lookup finds the keys that exist": func(r *reading) {
		rows, orders := notes(1000), r.table("orders")
		r.insert("orders", rows[:900]...)
		for _, keys := range [][]Row{nil, rows[:1], rows[100:]} {
			scan, err := r.source.Lookup(r.Context(), orders, Encode(orders.Pick(orders.Key), keys...), 1000)
			require.NoError(r, err)
			RequireSameRows(r, keys[:min(len(keys), 800)], r.rows(scan))
		}
	},
	"a range has both its bounds, and NULLs only if asked": func(r *reading) {
		const least, most = math.MinInt64, math.MaxInt64
		r.insertVisits("3", nil, "-2", "2", "10", "2", nil, "1")
		for within, want := range map[connector.Range][]any{
			{From: 2, Through: 3}:                     {"2", "2", "3"},
			{From: 2, Through: 2}:                     {"2", "2"},
			{From: 4, Through: 9}:                     nil,
			{From: 3, Through: 2}:                     nil,
			{From: least, Through: -2}:                {"-2"},
			{From: 3, Through: most}:                  {"3", "10"},
			{From: least, Through: most}:              {"-2", "1", "2", "2", "3", "10"},
			{From: 3, Through: most, Nulls: true}:     {nil, nil, "3", "10"},
			{From: 4, Through: 9, Nulls: true}:        {nil, nil},
			{From: least, Through: most, Nulls: true}: {nil, nil, "-2", "1", "2", "2", "3", "10"},
		} {
			require.ElementsMatch(r, want, r.visitsIn(within), "%+v", within)
		}
	},
	"an ordered range ascends across batches": func(r *reading) {
		r.insertVisits("3", nil, "-2", "2", "10", "2", "1")
		require.Equal(r, []any{"-2", "1", "2", "2", "3"}, r.visitsIn(connector.Range{From: -2, Through: 9, Ordered: true}))
		withNulls := r.visitsIn(connector.Range{From: 2, Through: math.MaxInt64, Ordered: true, Nulls: true})
		require.Contains(r, withNulls, nil)
		require.Equal(r, []any{"2", "2", "3", "10"}, slices.DeleteFunc(withNulls, func(id any) bool { return id == nil }))
	},
	"the last of a range is one row with its greatest value": func(r *reading) {
		require.Empty(r, r.visitsIn(connector.Range{From: math.MinInt64, Through: math.MaxInt64, Last: true}))
		r.insertVisits("3", nil, "10", "2", "2")
		for through, want := range map[int64][]any{math.MaxInt64: {"10"}, 9: {"3"}, 2: {"2"}, 1: nil} {
			require.Equal(r, want, r.visitsIn(connector.Range{From: math.MinInt64, Through: through, Last: true}), "through %d", through)
		}
		require.Equal(r, []any{"10"}, r.visitsIn(connector.Range{From: math.MinInt64, Through: math.MaxInt64, Last: true, Nulls: true}))
	},
	"the horizon has the database's clock": func(r *reading) {
		h := r.horizon()
		require.WithinDuration(r, time.Now(), time.UnixMicro(h.Now), time.Minute)
		require.WithinDuration(r, time.UnixMicro(h.Now), time.UnixMicro(h.Local), 15*time.Hour)
		require.Greater(r, r.horizon().Now, h.Now)
	},
	"the horizon names a transaction for as long as it is open": func(r *reading) {
		for i, end := range []func(Transaction){Transaction.Commit, Transaction.Rollback} {
			before, txn := r.horizon().Open, r.database.Begin()
			txn.Insert("orders", notes(2)[i])
			begun := r.horizon().Open
			maps.DeleteFunc(begun, func(name string, _ bool) bool { _, earlier := before[name]; return earlier })
			require.Len(r, begun, 1)
			name := slices.Collect(maps.Keys(begun))[0]
			r.restart()
			require.Contains(r, r.horizon().Open, name)
			end(txn)
			require.NotContains(r, r.horizon().Open, name)
		}
	},
}

func (r *reading) insertVisits(ids ...any) {
	for _, id := range ids {
		r.insert("visits", Row{id, "seen"})
	}
}

// visitsIn returns the ids in a range, read in the smallest batches.
func (r *reading) visitsIn(within connector.Range) (ids []any) {
	scan, err := r.source.ScanRange(r.Context(), r.table("visits"), within, 1)
	require.NoError(r, err)
	for _, row := range r.rows(scan) {
		require.Equal(r, Row{row[0], "seen"}, row)
		ids = append(ids, row[0])
	}
	return ids
}

func (r *reading) horizon() connector.Horizon {
	h, err := r.source.Horizon(r.Context())
	require.NoError(r, err)
	return h
}

// chunks cuts up a table, with a new Source for each cursor.
func (r *reading) chunks(name string, limit int) (chunks []connector.Chunk) {
	for after := connector.Cursor(""); ; r.restart() {
		chunk, err := r.source.NextChunk(r.Context(), r.table(name), after, limit)
		require.NoError(r, err)
		require.Equal(r, after, chunk.After)
		require.False(r, slices.Contains(chunks, chunk), "a chunk came twice")
		if chunks, after = append(chunks, chunk), chunk.Through; after == "" {
			return chunks
		}
	}
}
