package mongodb

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/connector/mongodb/bsoncell"
)

// cells says where the values of some rows are.
type cells struct {
	rows arrow.RecordBatch
	// fromBase is as in change.Patches. Such cells come from bases, which has documents by row, or with none stay as they are.
	fromBase [][]bool
	bases    map[int32][]byte
}

func (c *cells) unsent(column, row int) bool {
	return c.fromBase != nil && c.fromBase[column] != nil && c.fromBase[column][row]
}

// encoder makes statements of rows.
type encoder struct {
	cells
	table    *table
	columns  []bsoncell.Column
	identify bsoncell.Identity

	id, statement, unset []byte
}

func (t *table) newEncoder(source cells) *encoder {
	e := &encoder{cells: source, table: t, columns: bsoncell.NewColumns(t.Columns, t.fields, source.rows), identify: generateID}
	if t.idIsKey() {
		e.identify = t.identities(change.Project(source.rows, t.Key))
	}
	return e
}

func generateID(buf []byte, _ int) []byte {
	return bsoncore.AppendObjectID(append(buf, byte(bsoncore.TypeObjectID)), bson.NewObjectID())
}

func (e *encoder) insert(ctx context.Context, to *batcher, row int) error {
	e.id = e.identify(e.id[:0], row)
	id := bsoncell.Value(e.id)
	start, document := bsoncore.ReserveLength(e.statement[:0])
	e.statement = bsoncell.End(e.appendFields(bsoncore.AppendValueElement(document, idField, id), row), start)
	if len(e.statement) > maxDocument {
		return e.table.tooLarge(e.statement)
	}
	return to.add(ctx, id, e.statement)
}

// update sets the row's fields, and leaves the document's others alone.
func (e *encoder) update(ctx context.Context, to *batcher, id bsoncore.Value, row int) error {
	whole, buf := bsoncore.ReserveLength(e.statement[:0])
	query, buf := bsoncore.AppendDocumentElementStart(buf, "q")
	buf = bsoncell.End(bsoncore.AppendValueElement(buf, idField, id), query)
	operators, buf := bsoncore.AppendDocumentElementStart(buf, "u")
	set, buf := bsoncore.AppendDocumentElementStart(buf, "$set")
	buf = bsoncell.End(e.appendFields(buf, row), set)
	if len(buf) > maxDocument {
		return e.table.tooLarge(buf[set:])
	}
	if len(e.unset) > 0 {
		unset, withUnset := bsoncore.AppendDocumentElementStart(buf, "$unset")
		buf = bsoncell.End(append(withUnset, e.unset...), unset)
	}
	e.statement = bsoncell.End(bsoncell.End(buf, operators), whole)
	return to.add(ctx, id, e.statement)
}

// appendFields appends a row's fields, and leaves in unset those that its document must not have.
func (e *encoder) appendFields(buf []byte, row int) []byte {
	e.unset = e.unset[:0]
	for i := range e.columns {
		column, hasMicros := &e.columns[i], false
		switch {
		case column.Field == idField:
			continue
		case !e.unsent(i, row):
			buf, hasMicros = column.Append(buf, row), column.Micros(row) != 0
		case e.bases == nil:
			continue
		default:
			buf, hasMicros = appendFromBase(buf, column, e.bases[int32(row)])
		}
		if column.MicrosField != "" && !hasMicros {
			e.unset = bsoncore.AppendNullElement(e.unset, column.MicrosField)
		}
	}
	return buf
}

func appendFromBase(buf []byte, column *bsoncell.Column, base bsoncore.Document) (_ []byte, hasMicros bool) {
	value, err := base.LookupErr(column.Field)
	if err != nil {
		return bsoncore.AppendNullElement(buf, column.Field), false
	}
	buf = bsoncore.AppendValueElement(buf, column.Field, value)
	if micros, err := base.LookupErr(column.MicrosField); err == nil {
		return bsoncore.AppendValueElement(buf, column.MicrosField, micros), true
	}
	return buf, false
}
