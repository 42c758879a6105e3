package mongodb

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
)

// Notes are drawn from a few, so that they often collide on the way to a commit, and sometimes at it.
func TestOnlyCommitsWithUniqueValuesLast(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := newDestination(t, k).open()
		w.create(notes)
		w.uniqueIndex("notes", "note")
		committed := map[string]string{}
		conformance.Check(t, 40, func(t *rapid.T) {
			w.reopen()
			state := maps.Clone(committed)
			for range rapid.IntRange(1, 4).Draw(t, "deltas") {
				require.NoError(t, w.try(notes, drawDelta(t, state)))
				requireNotes(t, w, state)
			}
			if rapid.Bool().Draw(t, "commit") {
				err := w.tx.Commit(w.Context(), connector.State{Position: "committed"})
				_, refused := errors.AsType[*connector.Problem](err)
				unique := len(slices.Compact(slices.Sorted(maps.Values(state)))) == len(state)
				require.True(t, unique && err == nil || !unique && refused, "unique is %v, and the commit gave %v", unique, err)
				if unique {
					committed = state
				}
			}
			w.reopen()
			requireNotes(t, w, committed)
		})
	})
}

// drawDelta changes notes by id, and returns the delta that does the same.
func drawDelta(t *rapid.T, state map[string]string) change.Delta {
	truncate := rapid.IntRange(0, 9).Draw(t, "truncate") == 9
	if truncate {
		clear(state)
	}
	var deletes, updates, inserts []row
	for _, n := range rapid.SliceOfDistinct(rapid.IntRange(0, 5), rapid.ID).Draw(t, "ids") {
		id, note := strconv.Itoa(n), rapid.StringMatching("[a-j]?").Draw(t, "note")
		_, exists := state[id]
		switch state[id] = note; {
		case note == "":
			deletes = append(deletes, row{id})
			delete(state, id)
		case exists || rapid.Bool().Draw(t, "upsert"):
			updates = append(updates, row{id, note})
		default:
			inserts = append(inserts, row{id, note})
		}
	}
	return change.Delta{
		Truncate: truncate, Deletes: encode(notes.Columns[:1], deletes...), Updates: encode(notes.Columns, updates...), Inserts: encode(notes.Columns, inserts...),
	}
}

func requireNotes(t *rapid.T, w *writing, state map[string]string) {
	var want []row
	for id, note := range state {
		want = append(want, row{id, note})
	}
	got, err := w.read(notes)
	require.NoError(t, err)
	conformance.RequireSameRows(t, want, got)
}
