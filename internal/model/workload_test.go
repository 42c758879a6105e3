package model

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector/conformance"
)

type row = conformance.Row

// contents are the rows of a table, and the means to change them at random.
type contents struct {
	*change.Table
	rows []row
}

func newContents(r relation) *contents {
	table := conformance.NewTable(r.name, len(r.key), conformance.Column("id", change.Int32),
		conformance.Column("x", change.Int32), conformance.Column("y", change.Int64), conformance.Column("note", change.Text))
	table.Name = Name(table.Name)
	return &contents{Table: table}
}

func (c *contents) identity(r row) row {
	var cells row
	for _, i := range c.Identity() {
		cells = append(cells, r[i])
	}
	return cells
}

// find returns the index of a row with the identity of another, or -1.
func (c *contents) find(like row) int {
	identity := c.identity(like)
	return slices.IndexFunc(c.rows, func(r row) bool { return slices.Equal(c.identity(r), identity) })
}

func (c *contents) cell(r *rand.Rand, column int) any {
	switch {
	case !slices.Contains(c.Key, column) && r.IntN(5) == 0:
		return nil
	case column == 3:
		return pick(r, "", "a", "bb")
	case column == 0 && len(c.Key) == 1:
		return fmt.Sprint(r.IntN(8))
	}
	return fmt.Sprint(r.IntN(4))
}

func encode(columns []change.Column, rows []row) arrow.RecordBatch {
	if len(rows) == 0 {
		return nil
	}
	return conformance.Encode(columns, rows...)
}

// mutate tries some changes, no two of them to one key, and returns their Delta.
func (c *contents) mutate(r *rand.Rand, tries int, truncate bool) change.Delta {
	if truncate {
		c.rows = nil
	}
	var deletes, inserts, updates, patches, bases, used []row
	fromBase := make([][]bool, len(c.Columns))
	taken := func(r row) bool {
		return r != nil && slices.ContainsFunc(used, func(other row) bool { return other != nil && slices.Equal(c.identity(other), c.identity(r)) })
	}
	for range tries {
		var old row
		next := row{c.cell(r, 0), c.cell(r, 1), c.cell(r, 2), c.cell(r, 3)}
		if len(c.rows) > r.IntN(9) {
			old = pick(r, c.rows...)
			column := r.IntN(len(old))
			next = slices.Replace(slices.Clone(old), column, column+1, next[column])
			if r.IntN(3) == 0 {
				next = nil
			}
		} else if len(c.Key) == 0 && len(c.rows) > 0 && r.IntN(3) == 0 {
			next = pick(r, c.rows...)
		}
		keyed := len(c.Key) > 0
		stays := keyed && old != nil && next != nil && slices.Equal(c.identity(old), c.identity(next))
		if taken(old) || taken(next) || keyed && next != nil && !stays && c.find(next) >= 0 {
			continue
		}
		used = append(used, old, next)
		if old != nil {
			c.rows = slices.Delete(c.rows, c.find(old), c.find(old)+1)
			if !stays {
				deletes = append(deletes, c.identity(old))
			}
		}
		if next == nil {
			continue
		}
		switch c.rows = append(c.rows, next); {
		case keyed && old != nil && old[2] == next[2] && r.IntN(3) == 0: // y was not sent
			patches, bases = append(patches, row{next[0], next[1], nil, next[3]}), append(bases, c.identity(old))
			fromBase[2] = append(fromBase[2], true)
		case stays || keyed && r.IntN(4) == 0:
			updates = append(updates, next)
		default:
			inserts = append(inserts, next)
		}
	}
	identity := c.Pick(c.Identity())
	delta := change.Delta{Truncate: truncate, Deletes: encode(identity, deletes), Inserts: encode(c.Columns, inserts), Updates: encode(c.Columns, updates)}
	if patches != nil {
		delta.Patches = &change.Patches{Rows: encode(c.Columns, patches), Bases: encode(identity, bases), FromBase: fromBase}
	}
	return delta
}
