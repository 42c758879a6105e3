package conformance

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Destination is an empty system to write to.
type Destination interface {
	// Writer returns a new Writer, which the suite closes.
	Writer(pipeline string) connector.Writer
	// Exists reports whether the system's own clients find a table.
	Exists(name change.TableName) bool
	Limits() Limits
}

// Limits are what a system cannot do.
type Limits struct {
	// Refused has, by Sample's name, the values that the system cannot hold, which must be Problems.
	Refused map[string][]any
	// Rewritten has the JSON texts that come back as other texts of the same value.
	Rewritten map[string]string
	// NoIsolation says that readers see a transaction before it commits.
	NoIsolation bool
	// OneWriter says that a transaction keeps every other writer waiting.
	OneWriter bool
	// OneProcess says that no second process can open the destination, so that every Lead succeeds.
	OneProcess bool
}

// TestWriter tests a connector.Writer, in a fresh Destination for each case. One that is a Builder
// must work with its user's tables, and any other must refuse them.
func TestWriter(t *testing.T, newDestination func(*testing.T) Destination) {
	for name, suite := range map[string]map[string]func(*writing){
		"state": stateCases, "lead": leadCases, "claim": claimCases, "stage": stageCases,
		"apply": applyCases, "read": readCases, "alter": alterCases,
	} {
		runCases(t, name+"/", suite, func(t *testing.T) *writing { return openWriter(t, newDestination(t), "first") })
	}
	if _, builds := newDestination(t).(Builder); builds {
		runCases(t, "foreign/", foreignCases, func(t *testing.T) *writing { return openWriter(t, newDestination(t), "first") })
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
	Limits
	destination Destination
	writer      connector.Writer
	traits      connector.Traits
	open        connector.Tx
	used        bool // the open transaction has read or written rows

	keyed, multiset *change.Table
}

func openWriter(t *testing.T, destination Destination, pipeline string) *writing {
	w := &writing{T: t, Limits: destination.Limits(), destination: destination, writer: destination.Writer(pipeline)}
	w.traits = w.writer.Traits()
	w.keyed = w.table("odd \"na`me\"", 1, Column("id", change.Int64), Column("select", change.Text))
	w.multiset = w.table("visits", 0, Column("id", change.Int64), Column("note", change.Text))
	t.Cleanup(w.writer.Close)
	w.reopen()
	return w
}

// table is NewTable with a name that the destination can have.
func (w *writing) table(name string, keyColumns int, columns ...change.Column) *change.Table {
	return w.placed(NewTable(name, keyColumns, columns...))
}

func (w *writing) placed(table *change.Table) *change.Table {
	if w.traits.Flat {
		table.Name.Schema = ""
	}
	return table
}

// samples is Samples less what the destination cannot hold as it is.
func (w *writing) samples() []Sample {
	held := slices.Clone(Samples)
	for i, sample := range held {
		held[i].Values = slices.DeleteFunc(slices.Clone(sample.Values), func(value any) bool {
			text, _ := value.(string)
			return w.refuses(sample, value) || sample.Type.Kind == change.JSON && w.Rewritten[text] != ""
		})
	}
	return held
}

func (w *writing) refuses(sample Sample, value any) bool {
	return slices.ContainsFunc(w.Refused[sample.Name], func(refused any) bool { return Text(Row{refused}) == Text(Row{value}) })
}

func (w *writing) another(pipeline string) *writing { return openWriter(w.T, w.destination, pipeline) }

func (w *writing) reopen() connector.State {
	w.open, w.used = nil, false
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

// ddl is tx for a change of definition, made as the engine makes it.
func (w *writing) ddl() connector.Tx {
	if w.used && w.traits.ImmediateDDL {
		w.commit()
	}
	return w.tx()
}

func (w *writing) commitState(state connector.State) {
	w.Helper()
	require.NoError(w, w.tx().Commit(w.Context(), state))
	w.open, w.used = nil, false
}

func (w *writing) commit() {
	w.Helper()
	w.commitState(connector.State{Position: "committed"})
}

func (w *writing) places(dryRun bool, tables ...*change.Table) map[change.TableName]*connector.Place {
	places, err := w.writer.Claim(w.Context(), tables, dryRun)
	require.NoError(w, err)
	require.Len(w, places, len(tables))
	return places
}

func (w *writing) refusals(dryRun bool, tables ...*change.Table) map[change.TableName]*connector.Problem {
	refused := map[change.TableName]*connector.Problem{}
	for name, place := range w.places(dryRun, tables...) {
		if place.Refusal() != nil {
			refused[name] = place.Refusal()
		}
	}
	return refused
}

func (w *writing) claim(tables ...*change.Table) {
	w.Helper()
	require.Empty(w, w.refusals(false, tables...))
}

func live(table *change.Table) connector.Target { return connector.Target{Table: table} }

func staged(table *change.Table) connector.Target {
	return connector.Target{Table: table, Staged: true}
}

func (w *writing) apply(target connector.Target, delta change.Delta) (missing []int32) {
	w.Helper()
	missing, err := w.tx().Apply(w.Context(), target, delta)
	require.NoError(w, err)
	w.used = true
	return missing
}

// refusal requires that a delta fails, at once or at the commit, with a Problem.
func (w *writing) refusal(target connector.Target, delta change.Delta) (problem *connector.Problem) {
	w.Helper()
	_, err := w.tx().Apply(w.Context(), target, delta)
	if err == nil {
		require.ErrorAs(w, w.tx().Commit(w.Context(), connector.State{Position: "refused"}), &problem)
		require.Equal(w, target.Name, problem.Table)
	} else {
		require.ErrorAs(w, err, &problem)
	}
	require.NotEqualValues(w, "refused", w.reopen().Position)
	return problem
}

func (w *writing) insert(target connector.Target, rows ...Row) {
	w.Helper()
	w.apply(target, change.Delta{Inserts: Encode(target.Columns, rows...)})
}

func (w *writing) update(target connector.Target, rows ...Row) {
	w.Helper()
	w.apply(target, change.Delta{Updates: Encode(target.Columns, rows...)})
}

func (w *writing) remove(target connector.Target, identities ...Row) {
	w.Helper()
	w.apply(target, change.Delta{Deletes: Encode(target.Pick(target.Identity()), identities...)})
}

func (w *writing) stage(table *change.Table, rows ...Row) {
	w.Helper()
	require.NoError(w, w.ddl().Create(w.Context(), staged(table)))
	w.insert(staged(table), rows...)
}

func (w *writing) publish(table *change.Table) {
	w.Helper()
	require.NoError(w, w.ddl().Publish(w.Context(), table))
}

// load makes a table that has just these rows, and commits.
func (w *writing) load(table *change.Table, rows ...Row) {
	w.Helper()
	w.claim(table)
	w.stage(table, rows...)
	w.publish(table)
	w.commit()
}

func (w *writing) readIn(tx connector.Tx, target connector.Target, keys arrow.RecordBatch) (rows []Row) {
	w.Helper()
	require.NoError(w, tx.Read(w.Context(), target, keys, ampleBytes, func(batch arrow.RecordBatch) error {
		require.True(w, batch.Schema().Equal(Encode(target.Columns).Schema()), "the rows are %s", batch.Schema())
		rows = append(rows, Decode(batch)...)
		return nil
	}))
	return rows
}

// read reads in the open transaction; with no keys, every row.
func (w *writing) read(target connector.Target, keys ...Row) []Row {
	w.Helper()
	var wanted arrow.RecordBatch
	if w.used = true; keys != nil {
		wanted = Encode(target.Pick(target.Key), keys...)
	}
	return w.readIn(w.tx(), target, wanted)
}

// committed reads as somebody else does.
func (w *writing) committed(table *change.Table) []Row {
	w.Helper()
	onlooker := w.destination.Writer("first")
	defer onlooker.Close()
	tx, err := onlooker.Begin(w.Context())
	require.NoError(w, err)
	return w.readIn(tx, live(table), nil)
}

func (w *writing) sees(table *change.Table, rows ...Row) {
	w.Helper()
	require.True(w, w.destination.Exists(table.Name))
	RequireSameRows(w, rows, w.committed(table))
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
