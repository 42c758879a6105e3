// Package query answers read-only SQL over the replicas of a process. It settles which table a name
// means, whether that table may be read now, and what a query may cost; the protocols only carry it.
package query

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/status"
)

// Pipeline is what queries need to know of a pipeline that writes into a replica.
type Pipeline interface {
	// Catalog names the replica.
	Catalog() string
	// Tables is cheap and current. A table stops being Live here before the commit that makes it
	// so, and turns Live only after.
	Tables() []status.Placed
	// Through returns a time up to which its live tables have every change.
	Through() time.Time
	// AwaitFresh returns once all that the source had committed is visible in some of its Tables, or in all.
	AwaitFresh(ctx context.Context, tables []change.TableName) error
}

// Limits bound what queries may cost. A zero field takes its default.
type Limits struct {
	// StatementBytes bounds the text of a query.
	StatementBytes int
	// Nesting bounds the depth of its brackets.
	Nesting int
	// Time bounds a query, the reading of its result included: an open snapshot holds up checkpoints.
	Time time.Duration
	// FreshWait bounds the wait of a Fresh query.
	FreshWait time.Duration
	// Concurrent bounds the queries that run at once. One more waits for QueueWait, and is then refused.
	Concurrent int
	QueueWait  time.Duration
}

func (l Limits) withDefaults() Limits {
	return Limits{
		StatementBytes: cmp.Or(l.StatementBytes, 1<<20),
		Nesting:        cmp.Or(l.Nesting, 200),
		Time:           cmp.Or(l.Time, 5*time.Minute),
		FreshWait:      cmp.Or(l.FreshWait, 30*time.Second),
		Concurrent:     cmp.Or(l.Concurrent, 64),
		QueueWait:      cmp.Or(l.QueueWait, time.Second),
	}
}

// Request is one query.
type Request struct {
	SQL string
	// Parameters are values as encoding/json decodes them, with numbers as json.Number.
	Parameters []any
	// Fresh first waits for all that the tables' sources have committed.
	Fresh bool
	// Stale allows held tables.
	Stale bool
}

// Service runs queries. It is safe for concurrent use.
type Service struct {
	limits Limits
	pool   *pool
	names  names
}

// New returns a Service for every catalog of db.
func New(db *duck.DB, pipelines []Pipeline, limits Limits) *Service {
	limits = limits.withDefaults()
	return &Service{limits: limits, pool: newPool(db, limits), names: names{pipelines: pipelines}}
}

// Close interrupts the running queries, waits until their Results are closed, and releases the connections.
func (s *Service) Close() { s.pool.close() }

// Query starts a query, which runs on until ctx is done or its Result is closed.
func (s *Service) Query(ctx context.Context, r Request) (*Result, error) {
	if len(r.SQL) > s.limits.StatementBytes {
		return nil, failf(ErrTooLarge, "the statement has %d bytes, and the limit is %d; pass long values as parameters",
			len(r.SQL), s.limits.StatementBytes)
	}
	asked := r
	past, err := s.expandAsOf(ctx, &r)
	if err != nil {
		return nil, err
	}
	if r.Fresh {
		if err := s.awaitFresh(ctx, r); err != nil {
			return nil, err
		}
	}
	lease, err := s.pool.acquire(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := s.start(lease.Sandbox, r)
	if err == nil && s.prunedSince(past) {
		rows.Close()
		lease.release()
		return s.Query(ctx, asked)
	}
	if err != nil {
		defer lease.release()
		return nil, lease.explain(err)
	}
	return &Result{lease: lease, rows: rows}, nil
}

// admit parses a request and finds its tables, all of which may be read.
func (s *Service) admit(sandbox *duck.Sandbox, r Request) (*duck.Statement, []table, error) {
	statement, err := sandbox.Parse(r.SQL, s.limits.Nesting)
	if err != nil {
		return nil, nil, err
	}
	tables, err := s.names.resolve(sandbox, statement.Tables)
	if err != nil {
		return nil, nil, err
	}
	return statement, tables, checkStates(tables, r)
}

// start checks the tables on both sides of taking the snapshot. The first check keeps out a table that
// turns live just after the snapshot, and the second one a table that is held just before it.
func (s *Service) start(sandbox *duck.Sandbox, r Request) (*duck.Rows, error) {
	statement, tables, err := s.admit(sandbox, r)
	if err != nil {
		return nil, err
	}
	rows, err := sandbox.Query(statement, r.Parameters)
	if refusal := checkStates(s.names.withCurrentStates(tables), r); refusal != nil {
		if err == nil {
			rows.Close()
		}
		return nil, refusal
	}
	return rows, err
}

// awaitFresh holds no connection while it waits, so that a source that is down starves no other query.
func (s *Service) awaitFresh(ctx context.Context, r Request) error {
	lease, err := s.pool.acquire(ctx)
	if err != nil {
		return err
	}
	// The names and states are judged after the wait, which may change them.
	writers := map[int][]change.TableName{}
	for i := range s.names.pipelines {
		writers[i] = nil
	}
	statement, err := lease.Parse(r.SQL, s.limits.Nesting)
	if err == nil {
		if tables, err := s.names.resolve(lease.Sandbox, statement.Tables); err == nil {
			writers = s.names.writersOf(tables)
		}
	}
	err = lease.explain(err)
	lease.release()
	if err != nil {
		return err
	}
	ctx, cancel := s.pool.bound(ctx, s.limits.FreshWait,
		failf(ErrTimeout, "the replica did not catch up with its source within %s; see `logwake status`", s.limits.FreshWait))
	defer cancel()
	group, waiting := errgroup.WithContext(ctx)
	for i, tables := range writers {
		group.Go(func() error { return s.names.pipelines[i].AwaitFresh(waiting, tables) })
	}
	if err := group.Wait(); err != nil {
		return cmp.Or(context.Cause(ctx), failf(ErrUnavailable, "cannot give a fresh answer: %v", err))
	}
	return nil
}
