package sqlwriter

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/connector"
)

const (
	// loanBytes and loanRows bound the rows that one statement is given.
	loanBytes = 8 << 20
	loanRows  = 50_000
	// mostWear is how many rows pass through a scratch table before it is made anew. Nothing vacuums
	// it, and making one for each batch would bloat the catalog instead.
	mostWear = 10_000
)

// scratch is a temporary table. It is empty between uses.
type scratch struct {
	*Table
	drop string
}

// scratch returns the temporary table for a purpose and some columns, with an index on any key.
func (s *session) scratch(purpose string, columns, key []Binding) scratch {
	name := connector.OwnPrefix + "_" + Digest(purpose, s.Declare(columns), s.List("", key))
	table, create, drop := s.Scratch(name, columns, key)
	// A rollback to a savepoint may have undone its making, so that is not remembered.
	for _, statement := range create {
		s.Defer(statement)
	}
	return scratch{table, drop}
}

// empty ends a use of a scratch table that was given so many rows.
func (s *session) empty(table scratch, rows int) {
	if s.wear[table.Ref] += rows; s.wear[table.Ref] < mostWear {
		s.Defer("DELETE FROM " + table.From)
		return
	}
	delete(s.wear, table.Ref)
	s.Defer(table.drop)
}

// source is rows that the server can join to a table.
type source struct {
	relation string
	args     []any
	rows     Rows // unless they are the server's own
}

// lend gives use the rows, a part at a time.
func (s *session) lend(ctx context.Context, rows Rows, use func(source) error) error {
	size := int64(1)
	for _, column := range rows.Columns {
		size += int64(column.Values.Data().SizeInBytes()) / int64(max(column.Values.Len(), 1))
	}
	for indexes := range slices.Chunk(rows.Indexes, int(min(max(loanBytes/size, 1), loanRows))) {
		if err := s.lendPart(ctx, rows.at(indexes), use); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) lendPart(ctx context.Context, rows Rows, use func(source) error) error {
	if s.Lend != nil {
		relation, args := s.Lend(rows)
		return use(source{relation, args, rows})
	}
	loan := s.scratch("loan", rows.Bindings(), nil)
	if err := s.Load(ctx, loan.Table, rows); err != nil {
		return err
	}
	if err := use(source{relation: loan.From, rows: rows}); err != nil {
		return err
	}
	s.empty(loan, len(rows.Indexes))
	return nil
}

// inKeyOrder sorts rows roughly as an index would, so that the server visits each page once.
func inKeyOrder(rows Rows, key []Binding) Rows {
	if len(key) == 0 || len(rows.Indexes) < 2 {
		return rows
	}
	rank := ranker(rows.only(key).Columns[0].Values)
	if rank == nil || slices.IsSortedFunc(rows.Indexes, func(a, b int32) int { return cmp.Compare(rank(int(a)), rank(int(b))) }) {
		return rows
	}
	type ranked struct {
		rank  int64
		index int32
	}
	order := make([]ranked, len(rows.Indexes))
	for i, index := range rows.Indexes {
		order[i] = ranked{rank(int(index)), index}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	indexes := make([]int32, len(order))
	for i := range order {
		indexes[i] = order[i].index
	}
	return rows.at(indexes)
}

func ranker(values arrow.Array) func(row int) int64 {
	switch values := values.(type) {
	case *array.String:
		return func(row int) int64 { return prefixRank(values.Value(row)) }
	case interface{ Value(int) []byte }:
		return func(row int) int64 { return prefixRank(values.Value(row)) }
	}
	return Integers(values)
}

func prefixRank[T string | []byte](value T) int64 {
	var prefix [8]byte
	copy(prefix[:], value)
	return int64(binary.BigEndian.Uint64(prefix[:]) >> 1)
}
