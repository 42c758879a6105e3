package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/testbed"
)

func ownServer(t *testing.T, k kind, settings ...string) *destination {
	server, err := testbed.StartMongoDB(testbed.MongoDBOptions{Standalone: k.standalone, Settings: settings})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return newDestinationOn(t, k, server)
}

func (d *destination) behindProxy() *testbed.Proxy {
	proxy, err := testbed.StartProxy(d.server.Port)
	require.NoError(d, err)
	d.Cleanup(proxy.Close)
	d.url = strings.Replace(d.url, fmt.Sprint(":", d.server.Port), fmt.Sprint(":", proxy.Port), 1)
	return proxy
}

func requirePassing(t *testing.T, err error) {
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*connector.Problem))
}

func TestACrashLeavesWhatWasCommitted(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := ownServer(t, k).open()
		w.create(notes, numbered(100, "committed")...)
		w.update(notes, numbered(200, "lost")...)
		require.NoError(t, w.try(notes, change.Delta{Truncate: true, Inserts: encode(notes.Columns, numbered(50, "lost")...)}))
		w.server.Crash()
		require.NoError(t, w.server.Start())
		require.EqualValues(t, "committed", w.reopen().Position)
		w.reads(notes, numbered(100, "committed")...)
		require.Zero(t, w.count(w.writer.(*Writer).journalName(), bson.M{}))
	})
}

func TestATransactionOutlivesTheServers(t *testing.T) {
	t.Parallel()
	w := ownServer(t, kinds["replica set"], "--setParameter=transactionLifetimeLimitSeconds=1").open()
	w.create(notes)
	w.update(notes, row{"1", "early"})
	require.Eventually(t, func() bool { return strings.Contains(w.server.Log(), "transactionLifetimeLimitSeconds'") }, 20*time.Second, 50*time.Millisecond)
	w.update(notes, row{"2", "late"})
	w.stores("notes")
	w.commit()
	w.reads(notes, row{"1", "early"}, row{"2", "late"})
}

func TestATransactionOutgrowsTheCache(t *testing.T) {
	t.Parallel()
	w := ownServer(t, kinds["replica set"], "--wiredTigerCacheSizeGB=0.25").open()
	w.create(notes)
	require.NoError(t, w.try(notes, change.Delta{Inserts: encode(notes.Columns, numbered(150_000, strings.Repeat("x", 1200))...)}))
	require.NotZero(t, w.count("notes", bson.M{}), "the transaction is still the server's")
	w.commit()
	require.Equal(t, 150_000, w.count("notes", bson.M{}))
}

func TestAnOrdinaryBatchIsIsolated(t *testing.T) {
	t.Parallel()
	w := ownServer(t, kinds["replica set"], "--wiredTigerCacheSizeGB=2").open()
	w.create(notes)
	require.NoError(t, w.try(notes, change.Delta{Inserts: encode(notes.Columns, numbered(200_000, strings.Repeat("x", 320))...)}))
	require.Zero(t, w.count("notes", bson.M{}))
	w.commit()
	require.Equal(t, 200_000, w.count("notes", bson.M{}))
}

func TestAnEarlierWriterChangesNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		earlier, staged := newDestination(t, k).open(), connector.Target{Table: notes, Staged: true}
		insert := func(w *writing, id string) error {
			_, err := w.tx.Apply(t.Context(), staged, change.Delta{Inserts: encode(notes.Columns, row{id, nil})})
			return err
		}
		earlier.create(notes)
		require.NoError(t, earlier.tx.Create(t.Context(), staged))
		require.NoError(t, insert(earlier, "1"))
		later := earlier.open()
		_ = insert(earlier, "2") // it lands in a collection that nobody reads
		require.ErrorIs(t, earlier.tx.Commit(t.Context(), connector.State{}), connector.ErrTaken)

		require.NoError(t, insert(later, "3"))
		later.commit()
		for range 2 {
			later.reopen()
			require.NoError(t, later.tx.Publish(t.Context(), notes))
		}
		later.reads(notes, row{"3", nil})
	})
}

func TestAnEarlierWriterLearnsThatItIsTaken(t *testing.T) {
	earlier := openOnReplicaSet(t)
	staged := connector.Target{Table: notes, Staged: true}
	require.NoError(t, earlier.tx.Create(t.Context(), staged))
	earlier.open()
	_, err := earlier.tx.Apply(t.Context(), staged, change.Delta{})
	require.ErrorIs(t, err, connector.ErrTaken)
	require.ErrorIs(t, earlier.tx.Create(t.Context(), connector.Target{Table: notes}), connector.ErrTaken)
}

func TestASilentServerIsAPassingError(t *testing.T) {
	t.Parallel()
	d := newDestination(t, kinds["replica set"])
	proxy := d.behindProxy()
	w := d.open()
	w.writer.(*Writer).address.patience = 3 * time.Second
	w.reopen()
	w.create(notes)
	w.update(notes, row{"1", "lost"})
	proxy.Deafen()
	requirePassing(t, w.tx.Commit(t.Context(), connector.State{Position: "lost"}))
	require.EqualValues(t, "committed", w.reopen().Position)
	w.update(notes, row{"1", "again"})
	w.commit()

	proxy.Close()
	w.writer.Close()
	started := time.Now()
	_, err := w.writer.Open(t.Context())
	requirePassing(t, err)
	require.Less(t, time.Since(started), 2*connectTime)
}

func TestALeaseEndsWithTheNetwork(t *testing.T) {
	t.Parallel()
	d := newDestination(t, kinds["replica set"])
	standby := d.Writer("test")
	proxy := d.behindProxy()
	lease, err := d.Writer("test").Lead(t.Context())
	require.NoError(t, err)
	defer lease.End()
	defer proxy.Stall()()
	select {
	case <-lease.Lost():
	case <-time.After(connector.LeaseTime + time.Second):
		t.Fatal("the lease was kept")
	}
	require.Eventually(t, func() bool {
		next, err := standby.Lead(t.Context())
		if err == nil {
			next.End()
		}
		return err == nil
	}, 3*time.Second, 100*time.Millisecond)
}

func TestSetUpProblems(t *testing.T) {
	t.Parallel()
	d := newDestination(t, kinds["replica set"])
	check := func(url string) error {
		writer, err := NewWriter(url, connector.WriterOptions{Pipeline: "test"})
		if err != nil {
			return err
		}
		defer writer.Close()
		if _, err = writer.State(t.Context()); err == nil {
			_, err = writer.Claim(t.Context(), []*change.Table{notes}, true)
		}
		if err != nil {
			require.NotContains(t, err.Error(), testbed.Password)
		}
		return err
	}
	require.NoError(t, check(d.url))
	require.NoError(t, check(d.server.RootURL(d.db.Name())))
	made, err := d.db.ListCollectionNames(t.Context(), bson.M{})
	require.NoError(t, err)
	require.Empty(t, made)

	credentials := d.db.Name() + ":" + testbed.Password + "@"
	requireProblem(t, check(strings.Replace(d.url, "/"+d.db.Name()+"?", "/?", 1)), "names no database")
	requireProblem(t, check(d.url+"&maxPoolSize=many"), "not valid")
	requireProblem(t, check(strings.Replace(d.url, "@", "%zz@", 1)), "percent-encoded")
	requireProblem(t, check(strings.Replace(d.url, "@", "/x@", 1)), "percent-encoded")
	requireProblem(t, check(strings.Replace(d.url, "@", "wrong@", 1)), "authSource")
	requireProblem(t, check(strings.Replace(d.url, credentials, "", 1)), "readWrite")
	d.run(fmt.Sprintf(`{"createUser": "reader", "pwd": %q, "roles": ["read"]}`, testbed.Password))
	requireProblem(t, check(strings.Replace(d.url, d.db.Name(), "reader", 1)), "insert", `grantRolesToUser("reader"`)

	d.run(`{"insert": "_logwake_format", "documents": [{"_id": "format", "version": 2}]}`)
	writer := d.Writer("test")
	defer writer.Close()
	var problem *connector.Problem
	_, err = writer.Open(t.Context())
	require.ErrorAs(t, err, &problem)
	require.Equal(t, connector.Stop, problem.Severity)
}

// The cells are more than one of the server's answers holds, and the rows move in a ring.
func TestLargeRowsMoveAndAreUndone(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		const n = 20
		w := newDestination(t, k).open()
		before, after := numbered(n, ""), numbered(n, "")
		for i := range n {
			before[i][1] = fmt.Sprint(i, strings.Repeat("x", 1<<20))
			after[(i+1)%n][1] = before[i][1]
		}
		w.create(notes, before...)
		// Cursors and commands must work under a caller's deadline too.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := w.tx.Apply(ctx, connector.Target{Table: notes}, change.Delta{Patches: &change.Patches{
			Rows:     encode(notes.Columns, append(numbered(n, "")[1:], row{"0", nil})...),
			Bases:    encode(notes.Columns[:1], before...),
			FromBase: [][]bool{nil, slices.Repeat([]bool{true}, n)},
		}})
		require.NoError(t, err)
		w.reads(notes, after...)
		_, err = w.writer.Open(ctx)
		require.NoError(t, err)
		w.begin()
		w.reads(notes, before...)
	})
}
