package mongodb

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/connector/mongodb/bsoncell"
)

// itemBytes is the most by which an item of a list outgrows its part of an identity.
const itemBytes = 16

// probe looks for the documents of some rows.
type probe struct {
	rows []int32
	// wanted has the rows by identity. Those of a multiset may share one.
	wanted map[string][]int32
	// filter finds the documents, and maybe others: MongoDB's equality is looser than an identity's.
	filter bson.Raw
}

func allRows(rows arrow.RecordBatch) []int32 {
	all := make([]int32, change.Count(rows))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// probes divides rows of keys, which has the table's Identity columns, into probes that each fit a command.
func (t *table) probes(keys arrow.RecordBatch, rows []int32) iter.Seq[probe] {
	return func(yield func(probe) bool) {
		for rest := rows; len(rest) > 0; {
			p := t.nextProbe(keys, rest)
			if rest = rest[len(p.rows):]; !yield(p) {
				return
			}
		}
	}
}

func (t *table) nextProbe(keys arrow.RecordBatch, rows []int32) probe {
	var columns []bsoncell.Column
	if !t.idIsKey() {
		described := t.Pick(t.Identity())
		for i, column := range bsoncell.NewColumns(described, t.identityFields(), keys) {
			if bsoncell.IsScalar(described[i].Type) {
				columns = append(columns, column)
			}
		}
	}
	if len(t.Key) > 0 { // each probe of a multiset may read all of it, so those are few and large
		rows = rows[:min(len(rows), commandRows)]
	}
	p, identify := probe{wanted: make(map[string][]int32, min(len(rows), commandRows))}, t.identities(keys)
	var identity []byte
	ids, values := list{}, make([]list, len(columns))
	size := 0
	for i, row := range rows {
		identity = identify(identity[:0], int(row))
		if size += len(identity) + itemBytes*len(columns); i > 0 && size > commandBytes {
			break
		}
		p.rows = rows[:i+1]
		equal := p.wanted[string(identity)]
		if p.wanted[string(identity)] = append(equal, row); equal != nil {
			continue
		}
		if t.idIsKey() {
			ids.add(bsoncell.Value(identity))
		}
		for c := range columns {
			values[c].items = columns[c].AppendItem(values[c].items, values[c].count, int(row))
			values[c].count++
		}
	}
	if t.idIsKey() {
		p.filter = withIDs(&ids)
		return p
	}
	var conditions []byte
	for c, column := range columns {
		conditions = values[c].appendAnyOf(conditions, column.Field)
	}
	p.filter = bsoncore.BuildDocument(nil, conditions)
	return p
}

// match gives each the documents that a probe wants, with their rows. They have at least the _id and the given fields.
func (t *table) match(ctx context.Context, p probe, fields []string, each func(rows []int32, document []byte) error) error {
	fields = append([]string{idField}, fields...)
	if !t.idIsKey() {
		fields = append(fields, t.spread(t.Identity())...)
	}
	var identity []byte
	for _, s := range t.sites() {
		err := t.tx.find(ctx, s, p.filter, fields, func(documents [][]byte) error {
			identify, err := t.identitiesOf(documents)
			for i := 0; i < len(documents) && err == nil; i++ {
				identity = identify(identity[:0], i)
				if rows := p.wanted[string(identity)]; rows != nil {
					err = each(rows, documents[i])
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) identitiesOf(documents [][]byte) (bsoncell.Identity, error) {
	if t.idIsKey() {
		return func(buf []byte, i int) []byte { return bsoncell.AppendIdentityOf(buf, idOf(documents[i])) }, nil
	}
	keys, err := t.decode(t.Identity(), documents...)
	if err != nil {
		return nil, err
	}
	return t.identities(keys), nil
}

// spread returns all the fields that some columns take.
func (t *table) spread(columns []int) (fields []string) {
	for _, column := range columns {
		fields = append(fields, bsoncell.Spread(t.fields[column], t.Columns[column].Type)...)
	}
	return fields
}

// findIDs returns, by row, the _id of each document that a probe wants. Equal rows get different documents.
func (t *table) findIDs(ctx context.Context, p probe) (map[int32]bsoncore.Value, error) {
	ids, taken := make(map[int32]bsoncore.Value, len(p.rows)), map[int32]int{}
	return ids, t.match(ctx, p, nil, func(rows []int32, document []byte) error {
		if len(rows) > 1 {
			first := rows[0]
			rows = rows[min(taken[first], len(rows)-1):]
			taken[first]++
		}
		id := idOf(document)
		id.Data = slices.Clone(id.Data)
		ids[rows[0]] = id
		return nil
	})
}
