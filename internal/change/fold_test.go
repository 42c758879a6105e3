package change_test

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
)

type row = conformance.Row

// keyedCopy applies deltas in the order that Delta lays down.
type keyedCopy struct {
	conformance.History
	rows map[string]row
}

// newKeyedCopy has each key as it was in the state that readAt names, by default the first.
func newKeyedCopy(h conformance.History, readAt map[string]int) keyedCopy {
	c := keyedCopy{h, map[string]row{}}
	for state, rows := range h.States {
		for _, r := range rows {
			if readAt[h.Key(r)] == state {
				c.rows[h.Key(r)] = r
			}
		}
	}
	return c
}

func (c keyedCopy) apply(t *rapid.T, delta change.Delta) (missing []row) {
	if delta.Truncate {
		clear(c.rows)
	}
	var patched []row
	if p := delta.Patches; p != nil {
		bases := conformance.Decode(p.Bases)
		for i, r := range conformance.Decode(p.Rows) {
			base := c.rows[c.Key(bases[i])]
			if base == nil {
				missing = append(missing, r)
				continue
			}
			for column, fromBase := range p.FromBase {
				if fromBase != nil && fromBase[i] {
					r[column] = base[column]
				}
			}
			patched = append(patched, r)
		}
	}
	deletes, updates, inserts := conformance.Decode(delta.Deletes), conformance.Decode(delta.Updates), conformance.Decode(delta.Inserts)
	touched := map[string]bool{}
	for _, r := range slices.Concat(deletes, updates, inserts, patched, missing) {
		require.False(t, touched[c.Key(r)], "two changes of one key")
		touched[c.Key(r)] = true
	}
	for _, r := range slices.Concat(deletes, updates, patched, missing) {
		delete(c.rows, c.Key(r))
	}
	for _, r := range slices.Concat(updates, inserts, patched) {
		require.NotContains(t, c.rows, c.Key(r), "an insert of a key that is there")
		c.rows[c.Key(r)] = r
	}
	return missing
}

func TestFoldEqualsEachChangeInOrder(t *testing.T) {
	conformance.Check(t, 2000, func(t *rapid.T) {
		h := conformance.DrawHistory(t, rapid.IntRange(1, 2).Draw(t, "key columns"), conformance.Samples)
		c := newKeyedCopy(h, nil)
		h.DrawBatches(t, func(changes *change.Changes, _, after int) {
			delta, reread := change.Fold(changes, nil)
			require.Nil(t, reread)
			require.Empty(t, c.apply(t, delta))
			conformance.RequireSameRows(t, h.States[after], slices.Collect(maps.Values(c.rows)))
		})
	})
}

func TestFoldConvergesOnATableThatIsAhead(t *testing.T) {
	conformance.Check(t, 3000, func(t *rapid.T) {
		h := conformance.DrawHistory(t, rapid.IntRange(1, 2).Draw(t, "key columns"), conformance.Samples)
		readAt := map[string]int{}
		for _, r := range slices.Concat(h.States...) {
			if _, drawn := readAt[h.Key(r)]; !drawn {
				readAt[h.Key(r)] = rapid.IntRange(0, len(h.Events)).Draw(t, "read at")
			}
		}
		c := newKeyedCopy(h, readAt)
		var again []row
		h.DrawBatches(t, func(changes *change.Changes, before, _ int) {
			delta, reread := change.Fold(changes, &change.Replay{Early: func(keys arrow.RecordBatch, i int) bool {
				return readAt[h.Key(conformance.Decode(keys)[i])] > before
			}})
			again = slices.Concat(again, conformance.Decode(reread), c.apply(t, delta))
		})
		last := h.States[len(h.Events)]
		for _, r := range last {
			if c.rows[h.Key(r)] == nil && slices.ContainsFunc(again, func(key row) bool { return h.Key(key) == h.Key(r) }) {
				c.rows[h.Key(r)] = r
			}
		}
		conformance.RequireSameRows(t, last, slices.Collect(maps.Values(c.rows)))
	})
}

func TestFoldNetsAMultiset(t *testing.T) {
	conformance.Check(t, 2000, func(t *rapid.T) {
		h := conformance.DrawHistory(t, 0, conformance.Samples)
		h.DrawBatches(t, func(changes *change.Changes, before, after int) {
			delta, _ := change.Fold(changes, nil)
			require.Nil(t, delta.Updates)
			require.Nil(t, delta.Patches)
			had, deletes, inserts := h.States[before], conformance.Decode(delta.Deletes), conformance.Decode(delta.Inserts)
			if delta.Truncate {
				had = nil
			}
			for _, r := range deletes {
				require.NotContains(t, inserts, r)
			}
			conformance.RequireSameRows(t, slices.Concat(h.States[after], deletes), slices.Concat(had, inserts))
		})
	})
}

func TestFoldTellsLongAndAdjoiningKeysApart(t *testing.T) {
	table := conformance.NewTable("t", 2, conformance.Column("a", change.Text), conformance.Column("b", change.Text))
	var rows []row
	var events []conformance.Event
	for _, length := range []int{200, 40_000} {
		text := strings.Repeat("\x01", length)
		for cut := range 200 {
			r := row{text[:cut], text[cut:]}
			rows, events = append(rows, r), append(events, conformance.Event{Op: change.Update, Old: r, New: r})
		}
	}
	delta, _ := change.Fold(conformance.Logged(table, slices.Repeat(events, 2)...), nil)
	require.True(t, reflect.DeepEqual(rows, conformance.Decode(delta.Updates)))
}
