package sqlwriter

import (
	"context"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// work is a change.Delta whose values are known to fit.
type work struct {
	truncate                  bool
	deletes, updates, inserts Rows
	patches                   patches
}

func (t *tx) Apply(ctx context.Context, of connector.Target, delta change.Delta) (missing []int32, err error) {
	err = t.do(ctx, of.Name, func() error {
		to, err := t.resolve(ctx, of)
		if err != nil {
			return err
		}
		w, err := t.check(to, delta)
		if err != nil {
			return err
		}
		if len(w.deletes.Indexes)+len(w.updates.Indexes)+len(w.patches.Indexes) > 0 {
			if err := t.index(ctx, to); err != nil {
				return err
			}
		}
		into, err := t.sinkOf(ctx, to)
		if err != nil {
			return err
		}
		err = t.attempt(ctx, func() (err error) {
			missing, err = into.apply(ctx, w)
			return err
		})
		if fault := rowFault(err); fault != nil {
			return into.blame(ctx, w, fault)
		}
		return err
	})
	return missing, err
}

func (t *tx) check(to *target, delta change.Delta) (w work, err error) {
	identity := to.key
	if len(identity) == 0 {
		identity = to.columns
	}
	w = work{truncate: delta.Truncate, updates: newRows(to.columns, delta.Updates), inserts: newRows(to.columns, delta.Inserts)}
	if w.deletes, err = t.fitting(newRows(identity, delta.Deletes)); err != nil {
		return w, err
	}
	if p := delta.Patches; p != nil {
		w.patches = patches{newRows(to.columns, p.Rows), newRows(to.key, p.Bases), p.FromBase}
	}
	for _, rows := range []Rows{w.updates, w.inserts, w.patches.Rows} {
		if err := t.requireFit(to, rows); err != nil {
			return w, err
		}
	}
	return w, nil
}

// sink is where a target's changes go: its table, or the rows that are pending for it.
type sink struct {
	*tx
	*target
	pending *pending // nil for the table itself
}

func (k sink) apply(ctx context.Context, w work) (missing []int32, err error) {
	if w.truncate {
		if err := k.truncate(ctx); err != nil {
			return nil, err
		}
	}
	if len(k.key) == 0 {
		if err := k.removeCopies(ctx, w.deletes); err != nil {
			return nil, err
		}
		return nil, k.load(ctx, w.inserts)
	}
	missing, finishMoves, err := k.patch(ctx, w.patches)
	if err != nil {
		return nil, err
	}
	if err := k.remove(ctx, w.deletes); err != nil {
		return nil, err
	}
	if err := finishMoves(); err != nil {
		return nil, err
	}
	if err := k.upsert(ctx, w.updates); err != nil {
		return nil, err
	}
	if k.table.foreign || k.pending != nil { // somebody else may have written the key
		return missing, k.upsert(ctx, w.inserts)
	}
	return missing, k.load(ctx, inKeyOrder(w.inserts, k.key))
}

func (k sink) truncate(ctx context.Context) error {
	if p := k.pending; p != nil && len(k.key) > 0 {
		p.truncated = true
	} else if p != nil {
		k.Defer("DELETE FROM " + p.table.From)
	}
	return k.run(ctx, "DELETE FROM "+k.table.From)
}

func (k sink) load(ctx context.Context, rows Rows) error {
	if len(rows.Indexes) == 0 {
		return nil
	}
	if k.pending != nil {
		k.pending.wear += len(rows.Indexes)
	}
	return k.Load(ctx, k.table, rows)
}

func (k sink) remove(ctx context.Context, keys Rows) error {
	return k.lend(ctx, inKeyOrder(keys, k.key), func(s source) error {
		if _, err := k.Exec(ctx, k.deleting(k.table, s.relation, k.key), s.args...); err != nil || k.pending == nil {
			return err
		}
		return k.touch(ctx, s)
	})
}

func (k sink) upsert(ctx context.Context, rows Rows) error {
	if k.pending != nil {
		if err := k.remove(ctx, rows.only(k.key)); err != nil {
			return err
		}
		return k.load(ctx, rows)
	}
	return k.lend(ctx, inKeyOrder(rows, k.key), func(s source) error {
		if update := k.updating(k.target, s.relation, k.columns); update != "" {
			if found, err := k.Exec(ctx, update, s.args...); err != nil || int(found) == len(s.rows.Indexes) {
				return err
			}
		}
		_, err := k.Exec(ctx, k.insertingNew(k.target, s.relation), s.args...)
		return err
	})
}
