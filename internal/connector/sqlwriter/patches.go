package sqlwriter

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector"
)

// patches are change.Patches. The Indexes of Rows select from bases too.
type patches struct {
	Rows
	bases    Rows
	fromBase [][]bool
}

// patchGroup is the patches that one statement can apply.
type patchGroup struct {
	moves   bool
	sent    []Binding
	indexes []int32
}

// patch applies the patches that stay under their keys. Those that move are completed in a scratch
// table before anything changes, and put in place by finishMoves. No unsent cell leaves the server.
func (k sink) patch(ctx context.Context, p patches) (missing []int32, finishMoves func() error, err error) {
	finishMoves = func() error { return nil }
	if len(p.Indexes) == 0 {
		return nil, finishMoves, nil
	}
	if err := k.fetchBases(ctx, p.bases.at(p.Indexes)); err != nil {
		return nil, nil, err
	}
	loan, onBase := k.withBases(p)
	var moved scratch
	var movers []int32
	for _, group := range k.group(p) {
		if group.moves {
			moved, movers = k.scratch("moved", k.columns, nil), append(movers, group.indexes...)
		}
		err := k.lend(ctx, inKeyOrder(loan.at(group.indexes), k.key), func(s source) error {
			statement := k.updating(k.target, s.relation, group.sent)
			if group.moves {
				statement = k.merging(moved.Table, k.columns, preferring(group.sent), fmt.Sprintf("%s s %s %s ON %s", s.relation, k.Join, k.table.Sought("t"), onBase))
			}
			if statement != "" {
				if found, err := k.Exec(ctx, statement, s.args...); err != nil || int(found) == len(s.rows.Indexes) {
					return err
				}
			}
			return k.Query(ctx, fmt.Sprintf("SELECT s.%s FROM %s s WHERE %s", ordinalName, s.relation, noRow(k.table.Sought("t"), onBase)),
				func(cells [][]byte) error {
					index, err := strconv.Atoi(string(cells[0]))
					missing = append(missing, int32(index))
					return err
				}, s.args...)
		})
		if err != nil {
			return nil, nil, err
		}
	}
	slices.Sort(missing)
	if len(movers) == 0 {
		return missing, finishMoves, nil
	}
	return missing, func() error {
		if err := k.remove(ctx, p.only(k.key).at(movers)); err != nil {
			return err
		}
		if err := k.run(ctx, k.inserting(k.table, moved.From, k.columns)); err != nil {
			return err
		}
		k.empty(moved, len(movers))
		return nil
	}, nil
}

const ordinalName = connector.OwnPrefix + "_ordinal"

// withBases returns the patches with their bases' keys and their indexes as further columns, and the
// condition that t is the base of s.
func (k sink) withBases(p patches) (rows Rows, onBase string) {
	rows.Columns = slices.Clone(p.Columns)
	var terms []string
	for i, base := range p.bases.Columns {
		renamed := *base.Has
		renamed.Name = fmt.Sprint(connector.OwnPrefix, "_base_", i)
		terms = append(terms, k.Match(base.Has, "t."+k.Quote(base.Has.Name), "s."+renamed.Name))
		rows.Columns = append(rows.Columns, Cells{Binding{base.Column, &renamed}, base.Values})
	}
	ordinal := change.Column{Name: ordinalName, Type: change.Type{Kind: change.Int32}}
	ordinals := change.NewBuilder(ordinal.Type)
	for i := range p.Columns[0].Values.Len() {
		ordinals.AppendInt32(int32(i))
	}
	rows.Columns = append(rows.Columns, Cells{Binding{ordinal, &Column{Name: ordinalName, Type: k.TypeOf(ordinal)}}, ordinals.Finish()})
	return rows, strings.Join(terms, " AND ")
}

// group sorts patches by whether they move and which cells they have. Those that move come first.
func (k sink) group(p patches) (groups []*patchGroup) {
	own, base := keyPrinter(p.only(k.key)), keyPrinter(p.bases)
	byPattern := map[string]*patchGroup{}
	var pattern []byte
	for _, row := range p.Indexes {
		unsent := func(column int) bool { return p.fromBase[column] != nil && p.fromBase[column][row] }
		moves := !bytes.Equal(own(row), base(row))
		pattern = strconv.AppendBool(pattern[:0], moves)
		for column := range k.columns {
			pattern = strconv.AppendBool(pattern, unsent(column))
		}
		group := byPattern[string(pattern)]
		if group == nil {
			group = &patchGroup{moves: moves}
			for i, column := range k.columns {
				if !unsent(i) {
					group.sent = append(group.sent, column)
				}
			}
			if byPattern[string(pattern)] = group; moves {
				groups = slices.Insert(groups, 0, group)
			} else {
				groups = append(groups, group)
			}
		}
		group.indexes = append(group.indexes, row)
	}
	return groups
}

// keyPrinter returns bytes that are equal for equal keys, and are valid until its next call.
func keyPrinter(keys Rows) func(row int32) []byte {
	var printers []celltext.Printer
	for _, column := range keys.Columns {
		printers = append(printers, celltext.NewPrinter(column.Type, column.Values))
	}
	var text []byte
	return func(row int32) []byte {
		text = text[:0]
		for _, printer := range printers {
			text = append(printer(text, int(row)), 0xff) // which no text has
		}
		return text
	}
}
