package sqlwriter

import (
	"context"
	"fmt"
	"slices"

	"logwake/internal/change"
)

// pending is what a transaction has done to a table whose constraints need to hold only at the commit.
//
//  1. rows has the rows that were written and still exist. It takes changes as the table itself would.
//  2. touched has their keys, and those of the rows that were deleted, perhaps more than once.
//  3. So the table, as the transaction sees it, is rows and those of its own that are not touched.
//
// A multiset has no touched. Deleting from it at once breaks nothing, so only its new rows wait.
type pending struct {
	*target
	rows, touched scratch
	// truncated says that every row of the table counts as touched.
	truncated bool
	wear      int
	// lifted has rows that were taken out of the table to be put back changed, with liftedColumns.
	lifted        scratch
	liftedColumns []Binding
}

func (t *tx) pendingFor(name change.TableName) *pending {
	if i := slices.IndexFunc(t.pending, func(p *pending) bool { return p.table.Name == name }); i >= 0 {
		return t.pending[i]
	}
	return nil
}

func (t *tx) sinkOf(ctx context.Context, to *target) (sink, error) {
	if to.staged || len(to.table.Links)+len(to.table.secondary(to.key)) == 0 {
		return sink{tx: t, target: to}, nil
	}
	p := t.pendingFor(to.table.Name)
	if p != nil && (p.table != to.table || !sameSet(namesOf(p.columns), namesOf(to.columns))) {
		// Pending rows all have the same columns.
		if err := t.flush(ctx); err != nil {
			return sink{}, err
		}
		p = nil
	}
	if p == nil {
		p = &pending{target: to, rows: t.scratch("rows of "+to.table.Ref, to.columns, to.key)}
		if len(to.key) > 0 {
			p.touched = t.scratch("keys of "+to.table.Ref, to.key, to.key)
		}
		t.pending = append(t.pending, p)
	}
	rows := *p.rows.Table
	rows.foreign = to.table.foreign
	return sink{t, &target{name: to.name, table: &rows, columns: to.columns, key: to.key}, p}, nil
}

func (k sink) touch(ctx context.Context, keys source) error {
	k.pending.wear += len(keys.rows.Indexes)
	_, err := k.Exec(ctx, k.inserting(k.pending.touched.Table, keys.relation, k.key), keys.args...)
	return err
}

// fetchBases copies the bases of patches to the pending rows, unless they are touched.
func (k sink) fetchBases(ctx context.Context, keys Rows) error {
	p := k.pending
	if p == nil || p.truncated {
		return nil
	}
	return k.lend(ctx, keys, func(s source) error {
		distinct := fmt.Sprintf("(SELECT DISTINCT %s FROM %s s)", k.List("s.", k.key), s.relation)
		from := k.joined(distinct, p.table, k.key) + " WHERE " + k.absent(p.touched.Table, k.key, "s")
		if _, err := k.Exec(ctx, k.merging(k.table, k.columns, preferring(nil), from), s.args...); err != nil {
			return err
		}
		return k.touch(ctx, s)
	})
}

// discard empties a pending's scratch tables.
func (t *tx) discard(p *pending) {
	for _, table := range []scratch{p.rows, p.touched, p.lifted} {
		if table.Table != nil {
			t.empty(table, p.wear)
		}
	}
}
