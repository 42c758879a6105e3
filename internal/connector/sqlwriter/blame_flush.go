package sqlwriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// blameFlush returns the Problem of the table, and if it can the row, that failed a flush.
func (t *tx) blameFlush(ctx context.Context, group []*pending, failure error) error {
	refusal, ok := errors.AsType[*Fault](failure)
	if !ok {
		return failure
	}
	if refusal.Kind == BrokenLink {
		return t.blameLink(ctx, group, refusal)
	}
	for _, p := range group {
		if refusal.Kind == BadTable {
			break
		}
		for _, rows := range []scratch{p.lifted, p.rows} {
			if problem := t.blameAmong(ctx, p, rows); problem != nil {
				return ofTable(p.name, problem)
			}
		}
	}
	named := slices.IndexFunc(group, func(p *pending) bool { return p.table.Name == refusal.Table })
	return ofTable(group[max(named, 0)].name, refusal)
}

// blameAmong looks for a row that fails among a table's pending or lifted ones.
func (t *tx) blameAmong(ctx context.Context, p *pending, rows scratch) error {
	if rows.Table == nil {
		return nil
	}
	counted, err := Strings(ctx, t, "SELECT count(*) FROM %s", rows.From)
	if err != nil {
		return err
	}
	order := t.List("w.", p.key)
	if len(p.key) == 0 {
		order = t.Image("w", p.columns)
	}
	window := func(from, to int) string {
		return fmt.Sprintf("(SELECT * FROM %s w ORDER BY %s LIMIT %d OFFSET %d)", rows.From, order, to-from, from)
	}
	n, _ := strconv.Atoi(counted[0][0])
	i, fault, err := t.bisect(ctx, n, func(from, to int) error {
		if rows == p.lifted {
			return t.runFor(ctx, p, []string{t.storing(p, p.rows.From, nil)[0], t.inserting(p.table, window(from, to), p.liftedColumns)})
		}
		return t.runFor(ctx, p, t.storing(p, window(from, to), nil))
	})
	if fault == nil {
		return err
	}
	return p.rowProblem(fault, t.firstKey(ctx, p, window(i, i+1)+" t"))
}

// blameLink names a pending row that has no parent, or else the table that has lost a row which others refer to.
func (t *tx) blameLink(ctx context.Context, group []*pending, fault *Fault) error {
	culprit := group[0]
	for _, p := range group {
		for _, link := range p.table.Links {
			if link.Name != fault.Constraint || link.Child != fault.Table {
				continue
			}
			if link.Child == p.table.Name {
				if key := t.firstKey(ctx, p, t.orphans(p, link)); key != "" {
					fault.Column = strings.Join(link.ChildColumns, ", ")
					return ofTable(p.name, p.rowProblem(fault, key))
				}
			}
			if link.Parent == p.table.Name || t.pendingFor(link.Parent) == nil {
				culprit = p
			}
		}
	}
	return ofTable(culprit.name, culprit.rowProblem(fault, ""))
}

// orphans finds the pending rows, as t, whose parents neither are in their table nor are pending for it.
func (t *tx) orphans(child *pending, link Link) string {
	var terms, same []string
	for i, name := range link.ChildColumns {
		terms = append(terms, fmt.Sprintf("t.%s IS NOT NULL", t.Quote(name)))
		same = append(same, fmt.Sprintf("p.%s = t.%s", t.Quote(link.ParentColumns[i]), t.Quote(name)))
	}
	lacks := func(parents string, also ...string) {
		terms = append(terms, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s p WHERE %s)", parents, strings.Join(slices.Concat(same, also), " AND ")))
	}
	switch parent := t.pendingFor(link.Parent); {
	case parent == nil:
		lacks(t.Ref(link.Parent))
	case parent.truncated:
		lacks(parent.rows.From)
	default:
		lacks(parent.rows.From)
		lacks(parent.table.From, t.absent(parent.touched.Table, parent.key, "p"))
	}
	return child.rows.From + " t WHERE " + strings.Join(terms, " AND ")
}

// firstKey returns the key of the first row that from finds, as t. It is empty if that fails.
func (t *tx) firstKey(ctx context.Context, p *pending, from string) (key string) {
	if len(p.key) == 0 {
		return ""
	}
	r := t.newReading(&target{name: p.name, table: p.table, columns: p.key}, 0, func(keys arrow.RecordBatch) error {
		key = change.KeyText(keys, 0)
		return nil
	})
	_ = r.query(ctx, preferring(nil), from+" LIMIT 1")
	return key
}
