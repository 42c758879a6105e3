package postgres

import (
	"bytes"
	"math"
	"slices"

	"github.com/jackc/pglogrepl"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// tuplePlan reads the tuples of one Relation message into a table's columns.
type tuplePlan struct {
	*rowDecoder
	relation relation
	// until is the first commit that may not use this layout; zero if none may.
	until pglogrepl.LSN

	sources     []int  // by column: its place in a tuple, or -1 if it was added later
	defaults    []cell // by column: what such a column holds
	identifying []bool // by column
	telling     []int  // the key and the watched columns
	inOrder     bool   // a tuple is the table's columns exactly

	before, after []cell
}

func newTuplePlan(d *rowDecoder, r relation) *tuplePlan {
	p := &tuplePlan{rowDecoder: d, relation: r, identifying: make([]bool, len(d.columns)), defaults: make([]cell, len(d.columns))}
	var numbers []int
	numbers, p.until = d.native.interpret(r)
	p.inOrder = len(numbers) == len(d.columns)
	for i, column := range d.table.Columns {
		p.sources = append(p.sources, slices.Index(numbers, column.ID))
		p.inOrder = p.inOrder && p.sources[i] == i
		p.defaults[i] = d.native.Earlier.defaultCell(column.ID)
	}
	p.telling = slices.Concat(d.table.Key, d.table.Watched)
	for _, i := range slices.Concat(d.table.Identity(), d.table.Watched) {
		p.identifying[i] = true
	}
	// A partitioned table's own identity means nothing: each partition logs by its own.
	if !d.native.Partitioned && !p.identifiedBy(r) {
		p.until = 0
	}
	return p
}

// interpret returns the column number at each place of a Relation message, and the first commit for
// which that does not hold. The message has only names and types, and may be older than the catalog.
func (n *native) interpret(r relation) (numbers []int, until pglogrepl.LSN) {
	sameType := func(c relationColumn, a *attribute) bool {
		return a != nil && c.typeOID == a.Type.OID && c.modifier == a.Type.Mod
	}
	candidates, until := n.Columns, pglogrepl.LSN(math.MaxUint64)
	if !slices.EqualFunc(r.columns, n.Columns, func(c relationColumn, a attribute) bool { return c.name == a.Name && sameType(c, &a) }) {
		// Since Earlier, columns were only added or only dropped, so their count says which they are.
		switch {
		case n.Earlier == nil:
			return nil, 0
		case len(r.columns) == len(n.Earlier.Columns):
			candidates = n.Earlier.Columns
		case len(r.columns) > len(n.Columns) || len(r.columns) < min(len(n.Columns), len(n.Earlier.Columns)):
			return nil, 0
		}
		until = n.Earlier.Until
	}
	for i, c := range r.columns {
		number := candidates[i].Number
		if !sameType(c, n.column(number)) && !sameType(c, n.Earlier.column(number)) {
			return nil, 0
		}
		numbers = append(numbers, number)
	}
	return numbers, until
}

func (e *earlier) defaultCell(number int) cell {
	if e == nil || e.Defaults[number] == nil {
		return cell{kind: nullCell}
	}
	return cell{kind: textCell, data: e.Defaults[number]}
}

// identifiedBy reports whether the old images of a table or partition have the table's Identity and Watched columns.
func (p *tuplePlan) identifiedBy(r relation) bool {
	if r.full {
		return true
	}
	for _, i := range p.telling {
		if p.sources[i] < 0 || !slices.ContainsFunc(r.columns, func(c relationColumn) bool {
			return c.identifying && c.name == p.relation.columns[p.sources[i]].name
		}) {
			return false
		}
	}
	return len(p.table.Key) > 0
}

// arrange returns a tuple's cells in the order of the table's columns.
func (p *tuplePlan) arrange(tuple []cell, buffer *[]cell) []cell {
	if p.inOrder || tuple == nil {
		return tuple
	}
	*buffer = append((*buffer)[:0], p.defaults...)
	for i, source := range p.sources {
		if source >= 0 {
			(*buffer)[i] = tuple[source]
		}
	}
	return *buffer
}

// decode appends a change's images to rows. Either tuple may be nil.
func (p *tuplePlan) decode(rows *change.RowBuilder, insert bool, before, after []cell) (change.Change, error) {
	c := change.Change{Op: change.Update, Row: change.None, Old: change.None}
	if width := len(p.relation.columns); before != nil && len(before) != width || after != nil && len(after) != width {
		return c, connector.ErrReshaped
	}
	before, after = p.arrange(before, &p.before), p.arrange(after, &p.after)
	if insert {
		c.Op = change.Insert
	} else if after == nil {
		c.Op = change.Delete
	}

	for i := range after {
		switch {
		case after[i].kind != unsentCell:
		case before != nil && before[i].hasValue(): // a NULL there is padding: a TOASTed value is never NULL
			after[i] = before[i]
		case p.identifying[i] || insert:
			return c, connector.ErrReshaped
		default:
			c.Unsent = append(c.Unsent, i)
		}
	}

	keyless := len(p.table.Key) == 0
	if before == nil && keyless && !insert {
		return c, connector.ErrReshaped
	}
	if before != nil && (after == nil || keyless || p.keyDiffers(before, after)) {
		c.Old = int32(rows.Len())
		for i := range before {
			if !p.identifying[i] {
				rows.Columns[i].AppendNull()
			} else if before[i].kind == unsentCell || before[i].kind == nullCell && slices.Contains(p.table.Key, i) {
				return c, connector.ErrReshaped
			} else if err := p.appendCell(rows.Columns[i], i, before[i]); err != nil {
				return c, p.unfit(i, before, err)
			}
		}
	}
	if after != nil {
		c.Row = int32(rows.Len())
		for i := range after {
			if err := p.appendCell(rows.Columns[i], i, after[i]); err != nil {
				return c, p.unfit(i, after, err)
			}
		}
	}
	return c, nil
}

func (p *tuplePlan) keyDiffers(before, after []cell) bool {
	return slices.ContainsFunc(p.telling, func(i int) bool {
		return before[i].kind != after[i].kind || !bytes.Equal(before[i].data, after[i].data)
	})
}
