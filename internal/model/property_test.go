package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/duckdb"
	"logwake/internal/diff"
	"logwake/internal/duck"
	"logwake/internal/shape"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random models")
	seeds     = flag.Uint64("seeds", 3, "how many seeds to try")
)

var tables = []relation{{name: "a", key: []string{"id"}}, {name: "b", key: []string{"id"}}, {name: "c", key: []string{"id", "x"}}, {name: "bag"}}

func TestRandomModelsEqualTheirQueries(t *testing.T) {
	var all, traced, projected int
	chosen := []uint64{114} // whose ORDER BY ... LIMIT needs the row group pruner off
	for n := range *seeds {
		chosen = append(chosen, *firstSeed+n)
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, r := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			for _, table := range tables {
				w.apply(table.name, w.contents[table.name].mutate(r, 8, false))
			}
			writer := &author{Rand: r, tables: tables}
			for i := range 14 {
				plan := w.add(writer.model(fmt.Sprint("m", i))).job.Plan
				if all++; plan.Untraced == "" {
					traced++
				}
				if plan.Projection != nil {
					projected++
				}
			}
			w.commit()
			for range 10 {
				w.transact(r)
				w.check()
			}
		})
	}
	t.Logf("of %d models, %d are traced and %d run row by row", all, traced, projected)
	if all >= 40 {
		assert.Greater(t, traced, all/4)
		assert.Positive(t, projected)
	}
}

// world drives a Store as a pipeline does, beside a database that runs each query from scratch.
type world struct {
	*testing.T
	store   *Store
	token   string
	planner *shape.Planner
	oracle  *duck.Conn
	// contents has the source's tables, and what the destination has been sent of each model.
	contents map[string]*contents
	models   []*kept
}

type kept struct {
	relation
	job    Job
	inputs []*contents
}

func newWorld(t *testing.T) *world {
	path := filepath.Join(t.TempDir(), "store.models")
	db, err := duck.Open(duck.Options{Files: []string{path}})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	other, err := duck.Open(duck.Options{})
	require.NoError(t, err)
	t.Cleanup(other.Close)
	w := &world{T: t, store: NewStore(db, path, duckdb.New(db, path, "shop", false)), planner: shape.NewPlanner(db), contents: map[string]*contents{}}
	t.Cleanup(w.store.Release)
	t.Cleanup(w.planner.Close)
	w.oracle, err = other.Connect()
	require.NoError(t, err)
	t.Cleanup(w.oracle.Close)
	w.reopen()
	for _, table := range tables {
		w.contents[table.name] = newContents(table)
		require.NoError(t, w.tx().Create(t.Context(), connector.Target{Table: w.contents[table.name].Table}))
		require.NoError(t, w.oracle.Exec("CREATE TEMP TABLE "+table.name+" (id INTEGER, x INTEGER, y BIGINT, note VARCHAR)"))
	}
	return w
}

func (w *world) tx() connector.Tx {
	tx, err := w.store.Tx(w.Context())
	require.NoError(w, err)
	return tx
}

func (w *world) reopen() {
	w.store.Release()
	intact, err := w.store.Open(w.Context(), w.token)
	require.NoError(w, err)
	require.True(w, intact)
}

func (w *world) prepare() string {
	token, err := w.store.Prepare()
	require.NoError(w, err)
	if token == "" {
		return w.token
	}
	return token
}

func (w *world) commit() {
	w.token = w.prepare()
	require.NoError(w, w.store.Commit(w.Context()))
}

func (w *world) apply(name string, delta change.Delta) {
	missing, err := w.tx().Apply(w.Context(), connector.Target{Table: w.contents[name].Table}, delta)
	require.NoError(w, err)
	require.Empty(w, missing)
}

func (w *world) plan(r relation) *kept {
	query, err := Parse(w.planner, r.sql)
	require.NoError(w, err, r.sql)
	m := &kept{relation: r, job: Job{Store: w.store, Room: diff.Room{Bytes: 1 << 20, Dir: w.TempDir()}}}
	var inputs []*change.Table
	for _, name := range query.Inputs {
		input := w.contents[name[0]]
		inputs, m.inputs, m.job.Inputs = append(inputs, input.Table), append(m.inputs, input), append(m.job.Inputs, input.Name)
	}
	m.job.Plan, err = query.Plan(inputs, r.key)
	require.NoError(w, err, r.sql)
	return m
}

// add builds a model. Its callbacks refuse a row that is not news to the destination.
func (w *world) add(r relation) *kept {
	m := w.plan(r)
	mirror := &contents{Table: new(*m.job.Plan.Out)}
	mirror.Name, w.contents[r.name] = Name(change.TableName{Name: r.name}), mirror
	m.job.Missing = func(rows arrow.RecordBatch) error {
		for _, row := range conformance.Decode(rows) {
			require.True(w, r.key == nil || mirror.find(row) < 0, "%v is not missing from %s", row, r.sql)
			mirror.rows = append(mirror.rows, row)
		}
		w.apply(r.name, change.Delta{Inserts: rows})
		return nil
	}
	m.job.Differing = func(rows arrow.RecordBatch) error {
		for _, row := range conformance.Decode(rows) {
			i := mirror.find(row)
			require.True(w, i >= 0 && !slices.Equal(mirror.rows[i], row), "%v does not differ in %s", row, r.sql)
			mirror.rows[i] = row
		}
		w.apply(r.name, change.Delta{Updates: rows})
		return nil
	}
	m.job.Extra = func(rows arrow.RecordBatch) error {
		for _, row := range conformance.Decode(rows) {
			i := mirror.find(row)
			require.GreaterOrEqual(w, i, 0, "%v is not in %s", row, r.sql)
			mirror.rows = slices.Delete(mirror.rows, i, i+1)
		}
		w.apply(r.name, change.Delta{Deletes: change.Project(rows, mirror.Identity())})
		return nil
	}
	require.NoError(w, w.tx().Create(w.Context(), connector.Target{Table: mirror.Table}))
	_, err := m.job.Build(w.Context())
	require.NoError(w, err, r.sql)
	require.NoError(w, w.oracle.Exec("CREATE TEMP VIEW "+r.name+" AS "+r.sql))

	w.models = append(w.models, m)
	var plans []*Plan
	var inputs [][]change.TableName
	for _, m := range w.models {
		plans, inputs = append(plans, m.job.Plan), append(inputs, m.job.Inputs)
	}
	w.store.Trace(plans, inputs)
	return m
}

func (w *world) refresh(m *kept) (diff.Result, error) {
	if !slices.ContainsFunc(m.job.Inputs, func(name change.TableName) bool { return w.store.Effect(name) != Untouched }) {
		return diff.Result{}, nil
	}
	return m.job.Refresh(w.Context(), w.contents[m.name].Table)
}

// transact makes random changes, and ends in a commit, a rollback, or a crash on either side of the destination's commit.
func (w *world) transact(r *rand.Rand) {
	before := map[string][]row{}
	for name, c := range w.contents {
		before[name] = slices.Clone(c.rows)
	}
	for range 1 + r.IntN(4) {
		name := pick(r, tables...).name
		if r.IntN(25) == 0 {
			w.apply(name, w.contents[name].mutate(r, r.IntN(8), true))
		} else {
			w.apply(name, w.contents[name].mutate(r, 1+r.IntN(4), false))
		}
	}
	for _, m := range w.models {
		found, err := w.refresh(m)
		require.NoError(w, err, m.sql)
		mirror := w.contents[m.name]
		missing, extra := netChange(mirror, before[m.name])
		require.Equal(w, [2]int64{missing, extra}, [2]int64{found.Missing, found.Extra}, "a row was removed and sent again: %s", m.sql)
	}
	switch ending := r.IntN(12); ending {
	case 0, 1:
		if ending == 1 {
			w.prepare()
		}
		for name, rows := range before {
			w.contents[name].rows = rows
		}
		w.reopen()
	case 2:
		w.token = w.prepare()
		w.reopen()
	case 3:
		w.commit()
		w.reopen()
	default:
		w.commit()
	}
}

// netChange counts the identities that have come and gone.
func netChange(now *contents, before []row) (come, gone int64) {
	surplus := map[string]int64{}
	for _, r := range now.rows {
		surplus[conformance.Text(now.identity(r))]++
	}
	for _, r := range before {
		surplus[conformance.Text(now.identity(r))]--
	}
	for _, n := range surplus {
		come, gone = come+max(n, 0), gone+max(-n, 0)
	}
	return come, gone
}

// check holds each model's mirror, and its Projection, against its query.
func (w *world) check() {
	for _, table := range tables {
		c := w.contents[table.name]
		require.NoError(w, w.oracle.Exec("DELETE FROM "+table.name))
		require.NoError(w, w.oracle.RunWith("INSERT INTO "+table.name+" FROM "+duck.Incoming, encode(c.Columns, c.rows)))
	}
	for _, m := range w.models {
		var want []row
		require.NoError(w, w.oracle.Select("FROM "+m.name, nil, m.job.Plan.Out.Columns, 1<<20)(func(rows arrow.RecordBatch) error {
			want = append(want, conformance.Decode(rows)...)
			return nil
		}), m.sql)
		require.ElementsMatch(w, want, w.contents[m.name].rows, "%s, with the key %v: %s", m.name, m.key, m.sql)
		if projection, input := m.job.Plan.Projection, m.inputs[0]; projection != nil && len(input.rows) > 0 {
			rows, err := w.planner.New(input.Table, shape.Rules{Projection: projection}).Rows(encode(input.Columns, input.rows))
			require.NoError(w, err, m.sql)
			require.ElementsMatch(w, want, conformance.Decode(rows), "row by row: %s", m.sql)
		}
	}
}
