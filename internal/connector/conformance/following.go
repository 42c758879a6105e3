package conformance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// patience ends a case that would otherwise hang.
const patience = time.Minute

// following is a Log under test, which has captured orders and visits and was started at began.
type following struct {
	*reading
	handle connector.Handle
	began  change.Position
}

func newFollowing(r *reading) *following {
	f := &following{reading: r}
	f.handle = f.plan()
	r.Cleanup(func() { _, _ = f.source.Drop(context.Background(), "") })
	f.capture("orders", "visits")
	f.began = f.start()
	return f
}

func (f *following) plan() connector.Handle {
	handle, problems, err := f.source.Plan(f.Context(), f.handle)
	require.NoError(f, err)
	for _, problem := range problems {
		require.False(f, problem.Blocks(), problem.Error())
	}
	return handle
}

func (f *following) capture(names ...string) {
	var tables []*change.Table
	for _, name := range names {
		tables = append(tables, f.table(name))
	}
	require.NoError(f, f.source.Capture(f.Context(), tables))
}

func (f *following) start() change.Position {
	position, err := f.source.Start(f.Context())
	require.NoError(f, err)
	return position
}

func (f *following) head() change.Position {
	head, err := f.source.Head(f.Context())
	require.NoError(f, err)
	return head
}

func (f *following) drop() []string {
	dropped, err := f.source.Drop(f.Context(), "")
	require.NoError(f, err)
	return dropped
}

// run is one call of Follow.
type run struct {
	*following
	feed     *connector.Feed
	ended    chan error
	stop     func()
	position change.Position
	txns     []change.TxnID // of each change taken
}

func (f *following) follow(from change.Position, tracked ...connector.Tracking) *run {
	r := &run{following: f, ended: make(chan error, 1), feed: connector.NewFeed(from, connector.Limits{Changes: 1, Bytes: ampleBytes})}
	tables := map[string]connector.Tracking{}
	for _, tracking := range tracked {
		tables[tracking.Table.ID] = tracking
	}
	r.feed.Track(tables)
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	var follower sync.WaitGroup
	follower.Go(func() { r.ended <- f.source.Follow(ctx, from, r.feed) })
	r.stop = func() {
		cancel()
		follower.Wait()
	}
	f.Cleanup(r.stop)
	return r
}

func (f *following) track(name string) connector.Tracking {
	return connector.Tracking{Table: f.table(name), Since: f.began}
}

// catchUp takes batches until the head, and returns the changes of each that has any. The limit of
// one change makes each transaction a batch.
func (r *run) catchUp() (transactions [][]string) {
	for head := r.head(); !r.source.Reached(r.position, head); {
		select {
		case err := <-r.ended:
			require.FailNow(r, "Follow ended before the head", "%v", err)
		case <-r.feed.Ready():
		}
		if batch := r.feed.Take(); batch != nil {
			require.False(r, batch.Partial)
			require.True(r, r.position == "" || r.source.Reached(batch.Position, r.position), "the position went back")
			if r.position = batch.Position; len(batch.Tables) > 0 {
				require.NotZero(r, batch.Committed)
				transactions = append(transactions, r.describe(batch))
			}
		}
	}
	return transactions
}

var opNames = map[change.Op]string{change.Insert: "insert", change.Update: "update", change.Delete: "delete", change.Truncate: "truncate"}

// describe writes each change with only what the contract fixes, table by table.
func (r *run) describe(batch *change.Batch) (lines []string) {
	slices.SortFunc(batch.Tables, func(a, b *change.Changes) int { return cmp.Compare(a.Table.Name.Name, b.Table.Name.Name) })
	for _, changes := range batch.Tables {
		require.NoError(r, changes.Err)
		rows, identities := Decode(changes.Rows), Decode(change.Project(changes.Rows, changes.Table.Identity()))
		for _, c := range changes.List {
			line := opNames[c.Op] + " " + changes.Table.Name.Name
			if c.Old != change.None && (c.Row == change.None || Text(identities[c.Old]) != Text(identities[c.Row])) {
				line += fmt.Sprint(" from ", identities[c.Old])
			}
			if c.Row != change.None {
				line += fmt.Sprint(" ", rows[c.Row])
			}
			lines, r.txns = append(lines, line), append(r.txns, c.Txn)
		}
	}
	return lines
}
