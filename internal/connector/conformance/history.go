package conformance

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
)

// Check tests a property on the same cases in every run, unless a -rapid flag asks for others.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-rapid.") }) {
		for name, value := range map[string]string{"seed": "1", "checks": strconv.Itoa(cases), "nofailfile": "true"} {
			require.NoError(t, flag.Set("rapid."+name, value))
		}
	}
	rapid.Check(t, property)
}

// Event is a change with its images in full.
type Event struct {
	Op       change.Op
	Old, New Row
	Unsent   []int
}

// History is the life of a table at a source. It has few keys, so that changes meet.
type History struct {
	Table  *change.Table
	Events []Event
	// States has the rows before each event, and after the last.
	States [][]Row
}

// DrawHistory draws a table with a key of so many columns, up to two, and some of the given ones; and what happens to it.
func DrawHistory(t *rapid.T, keyColumns int, others []Sample) History {
	samples := []Sample{
		{Column("region", change.Text), []any{"", "a", "b"}},
		{Column("id", change.Int32), []any{"1", "2"}},
	}[:keyColumns]
	name := func(s Sample) string { return s.Name }
	samples = append(samples, rapid.SliceOfNDistinct(rapid.SampledFrom(others), 1, 3, name).Draw(t, "columns")...)
	var columns []change.Column
	for _, sample := range samples {
		columns = append(columns, sample.Column)
	}
	anyRow := rapid.Custom(func(t *rapid.T) (row Row) {
		for i, sample := range samples {
			if i >= keyColumns {
				sample.Values = slices.Concat([]any{nil}, sample.Values)
			}
			row = append(row, rapid.SampledFrom(sample.Values).Draw(t, sample.Name))
		}
		return row
	})

	h := History{Table: NewTable("history", keyColumns, columns...)}
	var rows []Row
	for _, row := range rapid.SliceOfN(anyRow, 0, 5).Draw(t, "first rows") {
		if !h.taken(rows, row) {
			rows = append(rows, row)
		}
	}
	h.States = [][]Row{rows}
	for range rapid.IntRange(1, 30).Draw(t, "events") {
		var event Event
		event, rows = h.drawEvent(t, slices.Clone(rows), anyRow.Draw(t, "row"))
		h.Events, h.States = append(h.Events, event), append(h.States, rows)
	}
	return h
}

// Key returns the text of a row's key.
func (h History) Key(row Row) string { return Text(row[:len(h.Table.Key)]) }

func (h History) taken(rows []Row, row Row) bool {
	return len(h.Table.Key) > 0 && slices.ContainsFunc(rows, func(other Row) bool { return h.Key(other) == h.Key(row) })
}

var opsByWeight = slices.Concat(
	slices.Repeat([]change.Op{change.Update, change.Insert, change.Update, change.Delete}, 5), []change.Op{change.Truncate, change.Update})

func (h History) drawEvent(t *rapid.T, rows []Row, row Row) (Event, []Row) {
	op, keyColumns := rapid.SampledFrom(opsByWeight).Draw(t, "op"), len(h.Table.Key)
	if op == change.Truncate {
		return Event{Op: op}, nil
	}
	if len(rows) == 0 || op == change.Insert && !h.taken(rows, row) {
		return Event{Op: change.Insert, New: row}, append(rows, row)
	}
	i := rapid.IntRange(0, len(rows)-1).Draw(t, "victim")
	event := Event{Op: change.Delete, Old: rows[i]}
	if rows = slices.Delete(rows, i, i+1); op == change.Delete {
		return event, rows
	}
	event.Op, event.New = change.Update, row
	if h.taken(rows, row) {
		copy(row, event.Old[:keyColumns])
	}
	for column := keyColumns; keyColumns > 0 && column < len(row); column++ {
		if rapid.Bool().Draw(t, "unsent") {
			row[column], event.Unsent = event.Old[column], append(event.Unsent, column)
		}
	}
	return event, append(rows, row)
}

// DrawBatches cuts the history at random, and gives apply each batch as a log would send it, with
// the indexes of the States before and after it.
func (h History) DrawBatches(t *rapid.T, apply func(changes *change.Changes, before, after int)) {
	for before, after := 0, 0; before < len(h.Events); before = after {
		after = rapid.IntRange(before+1, len(h.Events)).Draw(t, "batch end")
		apply(Logged(h.Table, h.Events[before:after]...), before, after)
	}
}

// Logged returns events with all that a log may leave out left out.
func Logged(table *change.Table, events ...Event) *change.Changes {
	changes, keyColumns := &change.Changes{Table: table}, len(table.Key)
	var images []Row
	for _, event := range events {
		c := change.Change{Op: event.Op, Row: change.None, Old: change.None, Unsent: event.Unsent}
		if event.Old != nil && (event.New == nil || keyColumns == 0 || Text(event.Old[:keyColumns]) != Text(event.New[:keyColumns])) {
			image := make(Row, len(event.Old))
			copy(image, event.Old[:len(table.Identity())])
			c.Old, images = int32(len(images)), append(images, image)
		}
		if event.New != nil {
			image := slices.Clone(event.New)
			for _, column := range event.Unsent {
				image[column] = nil
			}
			c.Row, images = int32(len(images)), append(images, image)
		}
		changes.List = append(changes.List, c)
	}
	changes.Rows = Encode(table.Columns, images...)
	return changes
}
