package diff

import (
	"cmp"
	"fmt"

	"logwake/internal/change"
)

// matching is a Comparison under way.
type matching struct {
	Comparison
	Result
	*hasher
	identity, spread, all []int
	buckets               uint64

	missing, differing, extra *batcher
}

// entry is what both sides have under one identity.
type entry struct {
	had, wanted int32
	ours        hash // of Have's row
	theirs      hash // of Want's row; of several, the greatest, so that the choice is always the same
	rank        int64
	matched     bool
	sample      *sampled
}

// sampled is a differing row whose columns are to be named.
type sampled struct {
	index int // in Samples
	cells []hash
}

func (m *matching) matchParts(want, have *Spool) error {
	parts := m.Room.partsFor(want.rows + have.rows)
	if err := cmp.Or(want.split(parts, m.hasher, m.spread), have.split(parts, m.hasher, m.spread)); err != nil {
		return err
	}
	m.missing = newBatcher(m.columns, m.Room, m.Missing)
	m.differing = newBatcher(m.columns, m.Room, m.Differing)
	m.extra = newBatcher(m.columns, m.Room, m.Extra)
	match := m.matchByKey
	if len(m.Table.Key) == 0 {
		match = m.matchCopies
	}
	for part := range parts {
		if err := match(want.part(part), have.part(part)); err != nil {
			return err
		}
	}
	return inTurn(m.extra.flush, m.differing.flush, m.missing.flush)
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// pass returns a step that visits each row with the entry of its identity.
func (m *matching) pass(rows change.Rows, index map[hash]*entry, visit func(*entry, *change.View, int) error) func() error {
	return func() error {
		return eachRow(m.columns, rows, func(view *change.View, row int) error {
			identity := m.byValue(view, row, m.identity)
			e := index[identity]
			if e == nil {
				e = &entry{}
				index[identity] = e
			}
			return visit(e, view, row)
		})
	}
}

func (m *matching) matchByKey(want, have change.Rows) error {
	index := map[hash]*entry{}
	return inTurn(
		m.pass(have, index, func(e *entry, view *change.View, row int) error {
			e.had, e.ours = e.had+1, m.byValue(view, row, m.all)
			return nil
		}),
		m.pass(want, index, func(e *entry, view *change.View, row int) error {
			whole := m.byValue(view, row, m.all)
			if e.wanted++; e.wanted > 1 {
				if m.Repeated++; m.Repeated == 1 {
					m.RepeatedKey = m.keyText(view, row)
				}
			}
			if m.Rank != nil {
				if rank := m.Rank(view, row); e.wanted == 1 || rank > e.rank {
					e.rank, e.theirs, e.matched = rank, whole, false
				} else if rank < e.rank {
					return nil
				}
			}
			if e.matched = e.matched || e.had > 0 && whole == e.ours; whole.Hi >= e.theirs.Hi {
				e.theirs = whole
			}
			return nil
		}),
		m.pass(want, index, func(e *entry, view *change.View, row int) error {
			if e.rank == Unjudged || e.matched && e.had == 1 || e.wanted > 1 && m.byValue(view, row, m.all) != e.theirs {
				return nil
			}
			return m.replace(e, view, row)
		}),
		m.pass(have, index, func(e *entry, view *change.View, row int) error {
			if e.sample != nil {
				m.nameColumns(e, view, row)
			}
			if e.wanted > 0 {
				return nil
			}
			e.wanted = 1 // one delete takes every row with the key
			m.note("extra", &m.Difference.Extra, view, row)
			return m.extra.add(view, row)
		}),
	)
}

// replace reports the row that a key should have, once.
func (m *matching) replace(e *entry, view *change.View, row int) error {
	had, matched := e.had, e.matched
	if e.had, e.matched = 1, true; had == 0 {
		m.note("missing", &m.Difference.Missing, view, row)
		return m.missing.add(view, row)
	}
	for range had - 1 {
		m.note("extra", &m.Difference.Extra, view, row)
	}
	if !matched && m.note("differing", &m.Difference.Differing, view, row) {
		e.sample = &sampled{index: len(m.Samples) - 1}
		for column := range m.all {
			e.sample.cells = append(e.sample.cells, m.byValue(view, row, m.all[column:column+1]))
		}
	}
	return m.differing.add(view, row)
}

func (m *matching) nameColumns(e *entry, view *change.View, row int) {
	sample := &m.Samples[e.sample.index]
	for column, theirs := range e.sample.cells {
		if m.byValue(view, row, m.all[column:column+1]) != theirs {
			sample.Columns = append(sample.Columns, m.columns[column].Name)
		}
	}
	e.sample = nil
}

func (m *matching) matchCopies(want, have change.Rows) error {
	index := map[hash]*entry{}
	return inTurn(
		m.pass(have, index, func(e *entry, _ *change.View, _ int) error {
			e.had++
			return nil
		}),
		m.pass(want, index, func(e *entry, view *change.View, row int) error {
			if e.wanted++; e.wanted <= e.had {
				return nil
			}
			m.note("missing", &m.Difference.Missing, view, row)
			return m.missing.add(view, row)
		}),
		m.pass(have, index, func(e *entry, view *change.View, row int) error {
			if e.wanted--; e.wanted >= 0 {
				return nil
			}
			m.note("extra", &m.Difference.Extra, view, row)
			return m.extra.add(view, row)
		}),
	)
}

// note counts a wrong row, and reports whether it has become a sample.
func (m *matching) note(kind string, count *int64, view *change.View, row int) bool {
	if *count++; *count > change.MaxSamples {
		return false
	}
	m.Samples = append(m.Samples, change.Sample{Kind: kind, Key: m.keyText(view, row)})
	return true
}

func (m *matching) keyText(view *change.View, row int) string {
	return fmt.Sprintf("%.500s", change.KeyText(change.Project(view, m.identity), row))
}
