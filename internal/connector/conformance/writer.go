package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Destination is an empty system to write to. Its reads see what has been committed.
type Destination interface {
	// Writer returns a new Writer, which the suite closes.
	Writer(pipeline string) connector.Writer
	// Columns names a table's columns in order. A table that does not exist has none.
	Columns(name change.TableName) []string
	Rows(table *change.Table) []Row
	// CreateForeign makes a table as somebody other than Logwake would.
	CreateForeign(name change.TableName)
}

// TestWriter tests a connector.Writer, in a fresh Destination for each case.
func TestWriter(t *testing.T, newDestination func(*testing.T) Destination) {
	for name, suite := range map[string]map[string]func(*writing){
		"state": stateCases, "claim": claimCases, "stage": stageCases, "apply": applyCases, "alter": alterCases, "compare": compareCases,
	} {
		runCases(t, name+"/", suite, func(t *testing.T) *writing { return openWriter(t, newDestination(t), "first") })
	}
}

func runCases[T any](t *testing.T, prefix string, cases map[string]func(T), setUp func(*testing.T) T) {
	for name, test := range cases {
		t.Run(prefix+name, func(t *testing.T) { test(setUp(t)) })
	}
}

// writing is an open Writer under test. Its first step after each commit begins a transaction.
type writing struct {
	*testing.T
	destination Destination
	writer      connector.Writer
	open        connector.Tx
}

func openWriter(t *testing.T, destination Destination, pipeline string) *writing {
	w := &writing{T: t, destination: destination, writer: destination.Writer(pipeline)}
	t.Cleanup(w.writer.Close)
	w.reopen()
	return w
}

func (w *writing) another(pipeline string) *writing { return openWriter(w.T, w.destination, pipeline) }

func (w *writing) reopen() connector.State {
	w.open = nil
	state, err := w.writer.Open(w.Context())
	require.NoError(w, err)
	return state
}

func (w *writing) tx() connector.Tx {
	if w.open == nil {
		var err error
		w.open, err = w.writer.Begin(w.Context())
		require.NoError(w, err)
	}
	return w.open
}

func (w *writing) commitState(state connector.State) {
	require.NoError(w, w.tx().Commit(w.Context(), state))
	w.open = nil
}

func (w *writing) commit() { w.commitState(connector.State{Position: "committed"}) }

func (w *writing) refusals(dryRun bool, names ...change.TableName) map[change.TableName]*connector.Problem {
	refused, err := w.writer.Claim(w.Context(), names, dryRun)
	require.NoError(w, err)
	return refused
}

func (w *writing) claim(names ...change.TableName) { require.Empty(w, w.refusals(false, names...)) }

func live(table *change.Table) connector.Target { return connector.Target{Table: table} }

func staged(table *change.Table) connector.Target {
	return connector.Target{Table: table, Staged: true}
}

func (w *writing) apply(target connector.Target, delta change.Delta) (missing []int32) {
	missing, err := w.tx().Apply(w.Context(), target, delta)
	require.NoError(w, err)
	return missing
}

func (w *writing) insert(target connector.Target, rows ...Row) {
	w.apply(target, change.Delta{Inserts: Encode(target.Columns, rows...)})
}

func (w *writing) remove(target connector.Target, identities ...Row) {
	w.apply(target, change.Delta{Deletes: Encode(target.Pick(target.Identity()), identities...)})
}

func (w *writing) stage(table *change.Table, rows ...Row) {
	require.NoError(w, w.tx().Stage(w.Context(), table))
	w.insert(staged(table), rows...)
}

func (w *writing) publish(table *change.Table) {
	require.NoError(w, w.tx().Publish(w.Context(), table))
}

// load makes a table that has just these rows, and commits.
func (w *writing) load(table *change.Table, rows ...Row) {
	w.claim(table.Name)
	w.stage(table, rows...)
	w.publish(table)
	w.commit()
}

// sees requires that a reader finds the table's columns, and these rows.
func (w *writing) sees(table *change.Table, rows ...Row) {
	w.Helper()
	require.Equal(w, columnNames(table), w.destination.Columns(table.Name))
	RequireSameRows(w, rows, w.destination.Rows(table))
}

func (w *writing) commitsTo(table *change.Table, rows ...Row) {
	w.Helper()
	w.commit()
	w.sees(table, rows...)
}

func columnNames(table *change.Table) (names []string) {
	for _, column := range table.Columns {
		names = append(names, column.Name)
	}
	return names
}

// edited returns a later description of a table.
func edited(table *change.Table, edit func(*change.Table)) *change.Table {
	later := *table
	later.Columns = slices.Clone(table.Columns)
	edit(&later)
	return &later
}

var (
	keyed    = NewTable(`odd "name"`, 1, Column("id", change.Int64), Column("select", change.Text))
	multiset = NewTable("visits", 0, Column("id", change.Int64), Column("note", change.Text))
)
