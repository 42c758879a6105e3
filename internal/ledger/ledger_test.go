package ledger_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
	"logwake/internal/ledger"
)

type row = conformance.Row

// store is a destination in a map.
type store struct {
	keyColumns int
	rows       map[string]row
	history    []row
}

func (s *store) key(r row) string { return conformance.Text(r[:s.keyColumns]) }

func (s *store) read(columns []change.Column) func(arrow.RecordBatch) change.Rows {
	return func(keys arrow.RecordBatch) change.Rows {
		return func(each func(arrow.RecordBatch) error) error {
			for _, key := range conformance.Decode(keys) {
				if found, ok := s.rows[s.key(key)]; ok {
					if err := each(conformance.Encode(columns, found)); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
}

func (s *store) write(t *rapid.T, delta change.Delta) {
	for _, key := range conformance.Decode(delta.Deletes) {
		delete(s.rows, s.key(key))
	}
	for _, r := range conformance.Decode(delta.Inserts) {
		require.NotContains(t, s.rows, s.key(r))
	}
	for _, r := range slices.Concat(conformance.Decode(delta.Updates), conformance.Decode(delta.Inserts)) {
		s.rows[s.key(r)] = r
	}
}

// TestPoliciesHoldInAnyBatches compares a Ledger with the policies applied to one whole event at a time.
func TestPoliciesHoldInAnyBatches(t *testing.T) {
	conformance.Check(t, 2000, func(t *rapid.T) {
		keyColumns := rapid.IntRange(1, 2).Draw(t, "key columns")
		h := conformance.DrawHistory(t, keyColumns, conformance.Samples)
		if slices.ContainsFunc(h.Events, func(e conformance.Event) bool { return e.Op == change.Truncate }) {
			h.Events = h.Events[:slices.IndexFunc(h.Events, func(e conformance.Event) bool { return e.Op == change.Truncate })]
		}
		deletes, recorded := rapid.SampledFrom([]string{"hard", "soft", "skip"}).Draw(t, "deletes"), rapid.Bool().Draw(t, "history")
		layout, mark := new(*h.Table), func(r row, _ string) row { return r }
		if deletes == "soft" {
			layout.Columns = slices.Concat(layout.Columns, ledger.Marks("gone")[:1])
			mark = func(r row, deleted string) row { return append(slices.Clone(r), deleted) }
		}
		got := &store{keyColumns: keyColumns, rows: map[string]row{}}
		for _, r := range h.States[0] {
			got.rows[got.key(r)] = mark(r, "false")
		}
		want := &store{rows: maps.Clone(got.rows)}
		for _, e := range h.Events {
			stays := e.Op == change.Update && got.key(e.Old) == got.key(e.New)
			if e.Old != nil && !stays {
				if want.history = append(want.history, append(slices.Clone(e.Old), "d")); deletes == "hard" {
					delete(want.rows, got.key(e.Old))
				} else {
					want.rows[got.key(e.Old)] = mark(e.Old, "true")
				}
			}
			if e.New != nil {
				want.rows[got.key(e.New)] = mark(e.New, "false")
				want.history = append(want.history, append(slices.Clone(e.New), map[bool]string{true: "u", false: "c"}[stays]))
			}
		}

		l := &ledger.Ledger{
			Table: h.Table, Copy: layout, Skip: deletes == "skip", BatchBytes: rapid.SampledFrom([]int{1, 100, 1 << 20}).Draw(t, "bytes"),
			Read: got.read(layout.Columns), LastLSN: new(int64),
			Write: func(delta change.Delta) error { got.write(t, delta); return nil },
		}
		if recorded {
			l.Record = func(rows arrow.RecordBatch) error {
				for _, r := range conformance.Decode(rows) {
					got.history = append(got.history, r[:len(h.Table.Columns)+1])
				}
				return nil
			}
		}
		h.DrawBatches(t, func(changes *change.Changes, _, _ int) { require.NoError(t, l.Apply(changes.Rows, changes.List)) })
		require.Equal(t, want.rows, got.rows)
		if recorded {
			require.Equal(t, want.history, got.history)
		}
	})
}
