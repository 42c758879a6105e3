package mongodb

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/connector/mongodb/bsoncell"
)

// patches is a delta's, sorted by what became of their bases.
type patches struct {
	*change.Patches
	// staying has the _id of each row that keeps its key. Its unsent cells never leave the server.
	staying map[int32]bsoncore.Value
	// moving says that some rows have another key than their bases, whose cells wait in the
	// scratch collection under the row's index, because they may be far more than memory holds.
	moving  bool
	missing []int32
}

// readBases comes before any write of the delta, since a base may be another patch's row.
func (t *table) readBases(ctx context.Context, given *change.Patches) (*patches, error) {
	p := &patches{Patches: given, staying: map[int32]bsoncore.Value{}}
	if given == nil {
		return p, nil
	}
	var stay, move []int32
	var own, base []byte
	identifyOwn, identifyBase := t.identities(change.Project(p.Rows, t.Key)), t.identities(p.Bases)
	for _, row := range allRows(p.Rows) {
		if own, base = identifyOwn(own[:0], int(row)), identifyBase(base[:0], int(row)); bytes.Equal(own, base) {
			stay = append(stay, row)
		} else {
			move = append(move, row)
		}
	}
	for probe := range t.probes(p.Bases, stay) {
		ids, err := t.findIDs(ctx, probe)
		if err != nil {
			return nil, err
		}
		maps.Copy(p.staying, ids)
	}
	saved, err := t.saveBases(ctx, p, move)
	p.moving = len(saved) > 0
	p.missing = slices.DeleteFunc(append([]int32(nil), allRows(p.Rows)...), func(row int32) bool { return saved[row] || p.staying[row].Type != 0 })
	return p, err
}

func (t *table) scratch() site { return t.tx.w.beside(site{}, scratch) }

func (t *table) saveBases(ctx context.Context, p *patches, rows []int32) (saved map[int32]bool, err error) {
	var unsent []int
	for column, fromBase := range p.FromBase {
		if fromBase != nil && t.fields[column] != idField {
			unsent = append(unsent, column)
		}
	}
	fields, saved := t.spread(unsent), map[int32]bool{}
	inserts := batcher{verb: inserting, send: func(ctx context.Context, w *write) error { return t.tx.w.run(ctx, t.scratch(), w) }}
	for probe := range t.probes(p.Bases, rows) {
		err := t.match(ctx, probe, fields, func(rows []int32, base []byte) error {
			for _, row := range rows {
				start, copied := bsoncore.ReserveLength(nil)
				copied = bsoncore.AppendInt32Element(copied, idField, row)
				for _, field := range fields {
					if value, err := bsoncore.Document(base).LookupErr(field); err == nil {
						copied = bsoncore.AppendValueElement(copied, field, value)
					}
				}
				copied, saved[row] = bsoncell.End(copied, start), true
				if err := inserts.add(ctx, idOf(copied), copied); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return saved, inserts.flush(ctx)
}

func (t *table) patch(ctx context.Context, p *patches) error {
	if p.Patches == nil {
		return nil
	}
	if err := t.remove(ctx, change.Project(p.Rows, t.Key), p.missing); err != nil {
		return err
	}
	source := cells{rows: p.Rows, fromBase: p.FromBase}
	e, updates := t.newEncoder(source), batcher{verb: updating, send: t.write}
	for _, row := range slices.Sorted(maps.Keys(p.staying)) {
		if err := e.update(ctx, &updates, p.staying[row], int(row)); err != nil {
			return err
		}
	}
	if err := updates.flush(ctx); err != nil || !p.moving {
		return err
	}
	err := t.tx.scan(ctx, t.scratch(), nil, func(bases [][]byte) error {
		source.bases = make(map[int32][]byte, len(bases))
		for _, base := range bases {
			source.bases[idOf(base).Int32()] = base
		}
		return t.upsert(ctx, source, slices.Sorted(maps.Keys(source.bases)))
	})
	if err == nil {
		_, err = t.tx.w.db.Collection(t.tx.w.nameOf(t.scratch())).DeleteMany(ctx, bson.M{})
	}
	return err
}
