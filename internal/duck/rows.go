package duck

import (
	"fmt"
	"strings"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Rows is the result of a Sandbox's query, read a chunk at a time.
type Rows struct {
	// Fields describes the columns. DuckDB makes their names unique with a suffix: id, id_1.
	Fields []Field

	sandbox *Sandbox
	cursor  cursor
	chunk   mapping.DataChunk
}

func (r *Rows) start(statement *Statement, parameters []any) (err error) {
	if statement.explain != "" { // cannot be a subquery, and is all text already
		if err := r.cursor.open(r.sandbox.conn, statement.explain+statement.query, parameters); err != nil {
			return err
		}
		r.Fields = resultFields(&r.cursor.result)
		return nil
	}
	if r.Fields, err = r.sandbox.describe(statement.query, parameters); err != nil {
		return err
	}
	casts := make([]string, len(r.Fields))
	for i, field := range r.Fields {
		casts[i] = fmt.Sprintf("CAST(#%d AS %s)", i+1, field.castType())
	}
	return r.cursor.open(r.sandbox.conn, selectFrom(statement.query, strings.Join(casts, ", ")), parameters)
}

// Next returns the next chunk, which is valid until the next call. A count of zero is the end.
func (r *Rows) Next() (columns []Cells, count int, err error) {
	mapping.DestroyDataChunk(&r.chunk)
	if r.chunk = bindings.FetchChunk(r.cursor.result); r.chunk.Ptr == nil {
		if mapping.ResultError(&r.cursor.result) != "" {
			return nil, 0, resultError(&r.cursor.result)
		}
		return nil, 0, nil
	}
	columns = make([]Cells, len(r.Fields))
	for i := range columns {
		columns[i] = readCells(&r.Fields[i], mapping.DataChunkGetVector(r.chunk, mapping.IdxT(i)))
	}
	return columns, int(mapping.DataChunkGetSize(r.chunk)), nil
}

// Close ends the query and its transaction.
func (r *Rows) Close() {
	mapping.DestroyDataChunk(&r.chunk)
	r.cursor.close()
	// If this fails, so does the next BEGIN, and nothing runs on the old snapshot.
	_ = r.sandbox.conn.Exec("ROLLBACK")
}

// Cells holds one Field's values for a chunk. It reads DuckDB's memory in place, because a call into C
// for each cell would cost more than all the rest.
type Cells struct {
	*Field
	// Parts holds the values of the Field's children.
	Parts []Cells

	data, validity unsafe.Pointer
}

func readCells(field *Field, vector mapping.Vector) Cells {
	cells := Cells{Field: field, data: mapping.VectorGetData(vector), validity: mapping.VectorGetValidity(vector)}
	for i := range field.Children {
		var child mapping.Vector
		if field.Shape == ShapeStruct {
			child = mapping.StructVectorGetChild(vector, mapping.IdxT(i))
		} else {
			child = mapping.ListVectorGetChild(vector)
		}
		cells.Parts = append(cells.Parts, readCells(&field.Children[i], child))
	}
	return cells
}

// IsNull reports whether the value at row is NULL.
func (c *Cells) IsNull(row int) bool {
	return c.validity != nil && *elementAt[uint64](c.validity, row/64)&(1<<(row%64)) == 0
}

// Bytes returns a scalar that is not NULL.
func (c *Cells) Bytes(row int) []byte {
	// This is duckdb_string_t. A short value starts at prefix, and runs on over the pointer.
	cell := elementAt[struct {
		length  uint32
		prefix  [4]byte
		pointer *byte
	}](c.data, row)
	const maxInline = 12
	if cell.length <= maxInline {
		return unsafe.Slice(&cell.prefix[0], cell.length)
	}
	return unsafe.Slice(cell.pointer, cell.length)
}

// Items returns the rows of Parts[0] that make up a list or map that is not NULL.
func (c *Cells) Items(row int) (start, end int) {
	offset, length := mapping.ListEntryMembers(elementAt[mapping.ListEntry](c.data, row))
	return int(offset), int(offset + length)
}

func elementAt[T any](array unsafe.Pointer, index int) *T {
	var element T
	return (*T)(unsafe.Add(array, uintptr(index)*unsafe.Sizeof(element)))
}
