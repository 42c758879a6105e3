package mongodb

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/connector/mongodb/bsoncell"
)

// markField is in a document for as long as an Alter needs to know that it has been there. No column's field has a $.
const markField = "_logwake$altered"

// pass is an update of every document. Making it twice is the same as making it once.
type pass struct{ filter, update any }

// reshaping is what an Alter does to each document.
type reshaping struct {
	// set has expressions, which see the document as it was.
	set   bson.D
	unset []string
	// order has the table's fields, unless the collection is the user's.
	order bson.D
	// renames says that set reads other fields.
	renames bool
}

func newReshaping(from *table, to *change.Table, fill arrow.RecordBatch) *reshaping {
	r, fields := &reshaping{}, bsoncell.Fields(to)
	var added []int
	for i, column := range to.Columns {
		was := slices.IndexFunc(from.Columns, func(c change.Column) bool { return c.ID == column.ID })
		if was < 0 {
			added = append(added, i)
		} else if fields[i] != from.fields[was] && fields[i] != idField {
			r.renames = true
			for _, field := range bsoncell.Spread(fields[i], column.Type) {
				r.set = append(r.set, bson.E{Key: field, Value: "$" + from.fields[was] + field[len(fields[i]):]})
			}
		}
	}
	r.fill(to.Pick(added), pick(fields, added), fill)
	if from.foreign() {
		return r
	}
	kept := (&table{Table: to, fields: fields}).spread(to.AllColumns())
	r.unset = slices.DeleteFunc(from.spread(from.AllColumns()), func(field string) bool { return field == idField || slices.Contains(kept, field) })
	r.order = ordered(idField, "$_id")
	for _, field := range kept {
		if field != idField {
			r.order = append(r.order, bson.E{Key: field, Value: "$" + field})
		}
	}
	return r
}

func (r *reshaping) fill(columns []change.Column, fields []string, row arrow.RecordBatch) {
	var values []byte
	if row != nil {
		for _, column := range bsoncell.NewColumns(columns, fields, row) {
			values = column.Append(values, 0)
		}
	}
	filled := bson.Raw(bsoncore.BuildDocument(nil, values))
	for i, column := range columns {
		for _, field := range bsoncell.Spread(fields[i], column.Type) {
			var expression any
			if value, err := filled.LookupErr(field); err == nil {
				expression = bson.M{"$literal": value}
			} else if field != fields[i] {
				expression = "$$REMOVE"
			}
			r.set = append(r.set, bson.E{Key: field, Value: expression})
		}
	}
}

func (r *reshaping) passes(id string) []pass {
	var stages bson.A
	if r.set != nil {
		stages = append(stages, bson.M{"$set": r.set})
	}
	if len(r.unset) > 0 {
		stages = append(stages, bson.M{"$unset": r.unset})
	}
	if r.set != nil && r.order != nil {
		stages = append(stages, bson.M{"$replaceWith": bson.M{"$mergeObjects": bson.A{r.order, "$$ROOT"}}})
	}
	switch {
	case stages == nil:
		return nil
	case !r.renames:
		return []pass{{bson.M{}, stages}}
	}
	// A second rename would lose the value, or swap two back.
	return []pass{
		{bson.M{markField: bson.M{"$ne": id}}, append(stages, bson.M{"$set": bson.M{markField: id}})},
		{bson.M{}, bson.M{"$unset": bson.M{markField: ""}}},
	}
}
