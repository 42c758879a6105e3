package shape

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Lookup reads from the source, as they are now, the rows of a table that have some keys.
type Lookup func(table *change.Table, keys arrow.RecordBatch) change.Rows

// Changes shapes a table's changes. An update that ends outside the filter becomes a delete, of a
// row that the copy may not have; one that ends inside may be of a row that it does not have yet.
func (s *Shape) Changes(in *change.Changes, lookup Lookup) (*change.Changes, error) {
	out := &change.Changes{Table: s.Out, Rows: in.Rows, List: in.List}
	var err error
	if s.Where != "" && change.Count(in.Rows) > 0 {
		if out.Rows, out.List, err = s.filter(in, lookup); err != nil {
			return nil, err
		}
	}
	if change.Count(out.Rows) == 0 {
		out.Rows = change.NewRowBuilder(s.Out.Columns).Finish()
		return out, nil
	}
	if out.Rows, err = s.convert(out.Rows); err == nil && s.Projection != nil {
		out.Rows, out.List, err = s.projectChanges(out.Rows, out.List)
	}
	return out, err
}

// filter keeps of a row outside the filter only what identifies it, so that no other value of it is judged.
func (s *Shape) filter(in *change.Changes, lookup Lookup) (arrow.RecordBatch, []change.Change, error) {
	passes, err := s.judge(in.Rows)
	if err == nil {
		err = s.judgeUnsent(in, passes, lookup)
	}
	if err != nil {
		return nil, nil, err
	}
	keyed := len(s.In.Key) > 0
	var list []change.Change
	var whole, naming []int32 // by new row
	keep := func(row int32, isWhole bool) int32 {
		if row == change.None {
			return row
		}
		if whole, naming = append(whole, row), append(naming, row); !isWhole {
			whole[len(whole)-1] = change.None
		}
		return int32(len(whole) - 1)
	}
	for _, c := range in.List {
		if !keyed && c.Old != change.None && !passes[c.Old] { // a multiset's old images are whole
			c.Op, c.Old = change.Insert, change.None
		}
		c, concerns := leaving(c, c.Row != change.None && passes[c.Row])
		if !concerns {
			continue
		}
		c.Old, c.Row, c.Unsent = keep(c.Old, !keyed), keep(c.Row, true), s.unsent(c.Unsent)
		list = append(list, c)
	}
	if len(whole) == 0 {
		return nil, list, nil
	}
	return change.Gather(s.In.Columns, in.Rows, func(column int) []int32 {
		if slices.Contains(s.In.Key, column) || slices.Contains(s.Key, s.In.Columns[column].Name) {
			return naming
		}
		return whole
	}), list, nil
}

// leaving returns what a change is to the rows inside a filter, if anything, given whether its new row passes.
func leaving(c change.Change, passes bool) (_ change.Change, concerns bool) {
	if c.Op == change.Update && !passes {
		if c.Old == change.None {
			c.Old = c.Row
		}
		c.Op, c.Row, c.Unsent = change.Delete, change.None, nil
	}
	return c, c.Op != change.Insert || passes
}

// unsent renumbers columns for Out.
func (s *Shape) unsent(columns []int) (kept []int) {
	if len(s.Hidden) == 0 {
		return columns
	}
	for _, column := range columns {
		if i := slices.Index(s.kept, column); i >= 0 {
			kept = append(kept, i)
		}
	}
	return kept
}

// judgeUnsent judges again the rows that lack a cell which the condition reads, with that cell as
// the source has it now. If that is a later value, its own change follows. A row that is gone
// passes: the copy has it only if it passed before, and its delete follows.
func (s *Shape) judgeUnsent(in *change.Changes, passes []bool, lookup Lookup) error {
	view, waiting := change.NewView(s.In.Columns, in.Rows), map[string][]change.Change{}
	var keys []int32
	for _, c := range in.List {
		if slices.ContainsFunc(c.Unsent, func(column int) bool { return slices.Contains(s.reads, column) }) {
			key := string(view.AppendIdentity(nil, int(c.Row), s.In.Key...))
			if waiting[key] == nil {
				keys = append(keys, c.Row)
			}
			waiting[key], passes[c.Row] = append(waiting[key], c), true
		}
	}
	if keys == nil {
		return nil
	}
	completed, rows := change.NewRowBuilder(s.In.Columns), []int32{}
	flush := func() error {
		if err := completed.Err(); err != nil || len(rows) == 0 {
			return err
		}
		verdicts, err := s.judge(completed.Finish())
		for i, verdict := range verdicts {
			passes[rows[i]] = verdict
		}
		rows = rows[:0]
		return err
	}
	return lookup(s.In, change.Take(s.In.Pick(s.In.Key), change.Project(in.Rows, s.In.Key), keys))(func(batch arrow.RecordBatch) error {
		now, size := change.NewView(s.In.Columns, batch), max(change.Size(batch), 1<<20)
		for row := range change.Count(batch) {
			for _, c := range waiting[string(now.AppendIdentity(nil, row, s.In.Key...))] {
				for column, b := range completed.Columns {
					if slices.Contains(c.Unsent, column) {
						now.CopyCell(b, row, column)
					} else {
						view.CopyCell(b, int(c.Row), column)
					}
				}
				if rows = append(rows, c.Row); completed.Size() > size {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		}
		return flush()
	})
}
