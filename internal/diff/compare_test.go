package diff_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
	"logwake/internal/diff"
)

type row = conformance.Row

var (
	keyed    = conformance.NewTable("keyed", 1, conformance.Column("id", change.Int64), conformance.Column("note", change.Text))
	multiset = conformance.NewTable("multiset", 0, keyed.Columns...)
)

func rowsOf(columns []change.Column, rows []row) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		for batch := range slices.Chunk(rows, 7) {
			if err := each(conformance.Encode(columns, batch...)); err != nil {
				return err
			}
		}
		return nil
	}
}

func into(rows *[]row) func(arrow.RecordBatch) error {
	return func(batch arrow.RecordBatch) error {
		*rows = append(*rows, conformance.Decode(batch)...)
		return nil
	}
}

type found struct {
	diff.Result
	missing, differing, extra []row
}

func (f found) counts() [3]int64 { return [3]int64{f.Missing, f.Extra, f.Differing} }

// compare requires the same result in memory as in many parts on disk.
func compare(t *testing.T, table *change.Table, want, have []row) found {
	run := func(bytes int) (f found) {
		var err error
		f.Result, err = diff.Comparison{
			Table: table, Want: rowsOf(table.Columns, want), Have: rowsOf(table.Columns, have), Repeats: true,
			Room: diff.Room{Bytes: bytes, Dir: t.TempDir()}, Missing: into(&f.missing), Differing: into(&f.differing), Extra: into(&f.extra),
		}.Run()
		require.NoError(t, err)
		require.Equal(t, [2]int{len(want), len(have)}, [2]int{int(f.Rows), int(f.Had)})
		return f
	}
	roomy, tight := run(1<<20), run(200)
	require.Equal(t, roomy.counts(), tight.counts())
	conformance.RequireSameRows(t, slices.Concat(roomy.missing, roomy.differing, roomy.extra), slices.Concat(tight.missing, tight.differing, tight.extra))
	return roomy
}

func TestByKey(t *testing.T) {
	f := compare(t, keyed, []row{{"1", "same"}, {"2", nil}, {"3", nil}, {"4", "missing"}}, []row{{"1", "same"}, {"2", nil}, {"3", ""}, {"5", "extra"}})
	require.Equal(t, []change.Sample{
		{Kind: "missing", Key: "id=4"}, {Kind: "extra", Key: "id=5"}, {Kind: "differing", Key: "id=3", Columns: []string{"note"}},
	}, f.Samples)
	require.Equal(t, [][]row{{{"4", "missing"}}, {{"3", nil}}, {{"5", "extra"}}}, [][]row{f.missing, f.differing, f.extra})
}

func TestRepeatedKeys(t *testing.T) {
	a, b := row{"1", "a"}, row{"1", "b"}
	f := compare(t, keyed, []row{a}, []row{a, a})
	require.Equal(t, [3]int64{0, 1, 0}, f.counts())
	require.Equal(t, []row{a}, f.differing, "writing it again leaves one")
	for _, kept := range []row{a, b} {
		require.True(t, compare(t, keyed, []row{a, b}, []row{kept}).None())
	}
	f = compare(t, keyed, []row{a, b, a, b}, nil)
	require.EqualValues(t, 3, f.Repeated)
	require.Len(t, f.missing, 1)
	require.Equal(t, f.missing, compare(t, keyed, []row{b, a}, nil).missing)
}

func TestMultisetCountsCopies(t *testing.T) {
	a, b, c := row{"1", nil}, row{"2", "b"}, row{nil, nil}
	f := compare(t, multiset, []row{a, a, a, b, c}, []row{a, b, b, c})
	require.Equal(t, [][]row{{a, a}, {b}}, [][]row{f.missing, f.extra})
	require.Contains(t, f.Samples, change.Sample{Kind: "extra", Key: "id=2, note=b"})
}

func TestEveryTwoValuesOfAKindDiffer(t *testing.T) {
	for _, sample := range conformance.Samples {
		values := slices.Concat(sample.Values, []any{nil})
		table, want := conformance.SampleTable([]conformance.Sample{sample}, len(values)*len(values))
		var have []row
		for i, r := range want {
			have = append(have, row{r[0], values[i/len(values)]})
		}
		wrong := int64(len(want) - len(values))
		f := compare(t, table, want, have)
		require.Equal(t, [3]int64{0, 0, wrong}, f.counts(), sample.Name)
		require.Len(t, f.Samples, change.MaxSamples)
		table.Key = nil
		require.Equal(t, [3]int64{wrong, wrong, 0}, compare(t, table, want, have).counts(), sample.Name)
	}
}

func TestFormDoesNotCount(t *testing.T) {
	table := conformance.NewTable("docs", 0, conformance.Column("doc", change.JSON))
	require.True(t, compare(t, table, []row{{`{"b": 1.50, "a": [100, -0.0, 1e999999999]}`}}, []row{{`{"a":[1E+2,0,10e999999998],"b":1.5}`}}).None())
	require.False(t, compare(t, table, []row{{`12345678901234567890123`}}, []row{{`12345678901234567890124`}}).None())

	prices := func(scale int32) []change.Column {
		return []change.Column{{Name: "price", Type: conformance.Elastic(scale)}}
	}
	rows := []row{{"1.5"}, {"0"}, {"-100000000000000000000000.1"}}
	result, err := diff.Comparison{
		Table: conformance.NewTable("prices", 1, prices(0)...), Want: rowsOf(prices(1), rows), Have: rowsOf(prices(9), rows), Room: diff.Room{Bytes: 1 << 20},
	}.Run()
	require.NoError(t, err)
	require.True(t, result.None())
}

func TestVersions(t *testing.T) {
	columns := []change.Column{conformance.Column("id", change.Text), conformance.Column("order", change.Int64), conformance.Column("removal", change.Bool)}
	var history []row
	for i, step := range []string{"+a", "+b", "+a", "-b", "+c", "+c", "-c", "-d", "+d"} {
		history = append(history, row{step[1:], strconv.Itoa(i), strconv.FormatBool(step[0] == '-')})
	}
	for isMultiset, standing := range map[bool][]int{false: {2, 8}, true: {0, 2, 4, 8}} {
		var present, past, want []row
		require.NoError(t, diff.Versions{
			Columns: columns, Identity: []int{0}, Multiset: isMultiset, Rows: rowsOf(columns, history), Room: diff.Room{Bytes: 300, Dir: t.TempDir()},
			Version: func(view *change.View, i int) diff.Version {
				return diff.Version{Order: view.Column(1).(*array.Int64).Value(i), Removal: view.Column(2).(*array.Boolean).Value(i)}
			},
			Present: into(&present), Past: into(&past),
		}.Run())
		for _, i := range standing {
			want = append(want, history[i])
		}
		conformance.RequireSameRows(t, want, present)
		conformance.RequireSameRows(t, history, append(present, past...))
	}
}
