// Package writertest drives a connector.Writer as the engine does, for the tests of each dialect.
package writertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Engine is an open Writer. Its first step after each commit begins a transaction.
type Engine struct {
	connector.Writer
	t  testing.TB
	tx connector.Tx
}

// Open opens a Writer until the test ends.
func Open(t testing.TB, writer connector.Writer) *Engine {
	t.Helper()
	e := &Engine{Writer: writer, t: t}
	t.Cleanup(writer.Close)
	e.Restart()
	return e
}

// Restart abandons any transaction, as a crash or an error does.
func (e *Engine) Restart() {
	e.t.Helper()
	_, err := e.Open(e.t.Context())
	require.NoError(e.t, err)
	e.tx = nil
}

// Tx returns the open transaction.
func (e *Engine) Tx() connector.Tx {
	if e.tx == nil {
		var err error
		e.tx, err = e.Begin(e.t.Context())
		require.NoError(e.t, err)
	}
	return e.tx
}

// Take claims some tables, none of which may refuse.
func (e *Engine) Take(tables ...*change.Table) map[change.TableName]*connector.Place {
	e.t.Helper()
	places, err := e.Claim(e.t.Context(), tables, false)
	require.NoError(e.t, err)
	for _, place := range places {
		require.Nil(e.t, place.Refusal())
	}
	return places
}

// Load makes a table of some rows, by way of a stage.
func (e *Engine) Load(table *change.Table, batches ...arrow.RecordBatch) {
	e.t.Helper()
	e.Take(table)
	stage := connector.Target{Table: table, Staged: true}
	require.NoError(e.t, e.Tx().Create(e.t.Context(), stage))
	for _, rows := range batches {
		_, err := e.Tx().Apply(e.t.Context(), stage, change.Delta{Inserts: rows})
		require.NoError(e.t, err)
	}
	e.Commit()
	require.NoError(e.t, e.Tx().Publish(e.t.Context(), table))
	e.Commit()
}

// Apply applies a delta that has no patch without a base.
func (e *Engine) Apply(table *change.Table, delta change.Delta) {
	e.t.Helper()
	missing, err := e.Tx().Apply(e.t.Context(), connector.Target{Table: table}, delta)
	require.NoError(e.t, err)
	require.Empty(e.t, missing)
}

// Commit commits.
func (e *Engine) Commit() {
	e.t.Helper()
	require.NoError(e.t, e.Tx().Commit(e.t.Context(), connector.State{Position: "committed"}))
	e.tx = nil
}

// Refusal returns the Problem with which a delta fails, at once or at the commit.
func (e *Engine) Refusal(table *change.Table, delta change.Delta) (problem *connector.Problem) {
	e.t.Helper()
	_, err := e.Tx().Apply(e.t.Context(), connector.Target{Table: table}, delta)
	if err == nil {
		err = e.Tx().Commit(e.t.Context(), connector.State{Position: "refused"})
	}
	require.ErrorAs(e.t, err, &problem)
	e.Restart()
	return problem
}

// Read returns a small table's rows, or nil if it has none.
func (e *Engine) Read(table *change.Table) (rows arrow.RecordBatch) {
	e.t.Helper()
	require.NoError(e.t, e.Tx().Read(e.t.Context(), connector.Target{Table: table}, nil, 1<<30, func(batch arrow.RecordBatch) error {
		rows = batch
		return nil
	}))
	e.Commit()
	return rows
}

// Check returns what a dry run says of a table: a line for each problem, with its remedy.
func Check(t testing.TB, writer connector.Writer, table *change.Table) string {
	t.Helper()
	places, err := writer.Claim(t.Context(), []*change.Table{table}, true)
	require.NoError(t, err)
	var lines []string
	for _, problem := range places[table.Name].Problems {
		severity := "warning: "
		if problem.Blocks() {
			severity = "blocker: "
		}
		lines = append(lines, severity+problem.Cause+" | "+problem.Remedy)
	}
	return strings.Join(lines, "\n")
}

// OpenAtOnce requires that several pipelines can be the first to open a destination.
func OpenAtOnce(t testing.TB, newWriter func(pipeline string) connector.Writer) {
	var group errgroup.Group
	for i := range 6 {
		writer := newWriter(fmt.Sprint("pipeline ", i))
		t.Cleanup(writer.Close)
		group.Go(func() error {
			_, err := writer.Open(t.Context())
			return err
		})
	}
	require.NoError(t, group.Wait())
}

// OutlastSilence requires that a statement may take long, and that a connection which goes deaf loses
// its transaction and its lease. The Writer has a connect timeout of a second, and slow takes five.
func OutlastSilence(t testing.TB, writer, standby connector.Writer, deafen func(), table *change.Table, slow, quick change.Delta) {
	e := Open(t, writer)
	lease, err := e.Lead(t.Context())
	require.NoError(t, err)
	defer lease.End()
	e.Apply(table, slow)

	deafen()
	err = e.Tx().Commit(t.Context(), connector.State{})
	require.Error(t, err)
	require.NotErrorAs(t, err, new(*connector.Problem))
	require.Eventually(t, func() bool {
		next, err := standby.Lead(t.Context())
		if err == nil {
			next.End()
		}
		return err == nil
	}, 2*connector.LeaseTime, 200*time.Millisecond)
	select {
	case <-lease.Lost():
	default:
		t.Fatal("two processes lead")
	}
	e.Restart()
	e.Apply(table, quick) // which the lost transaction's locks must not keep waiting
}
