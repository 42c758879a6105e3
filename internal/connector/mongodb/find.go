package mongodb

import (
	"bytes"
	"context"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// projecting returns options that fetch the _id and the given fields, or all fields if they are nil.
func projecting(fields []string) *options.FindOptionsBuilder {
	// The server ends a batch at 16 MB.
	find := options.Find().SetBatchSize(math.MaxInt32)
	if fields == nil {
		return find
	}
	projection := bson.M{idField: 1}
	for _, field := range fields {
		projection[field] = 1
	}
	return find.SetProjection(projection)
}

// nextBatch returns the documents of the server's next answer.
func nextBatch(ctx context.Context, cursor *mongo.Cursor) (documents [][]byte, err error) {
	for cursor.Next(ctx) {
		if documents = append(documents, cursor.Current); cursor.RemainingBatchLength() == 0 {
			break
		}
	}
	return documents, cursor.Err()
}

// find gives each the documents that match a filter, as the transaction has left them. each must
// not write to a live collection, as that may start the native transaction again.
func (t *tx) find(ctx context.Context, in site, filter bson.Raw, fields []string, each func([][]byte) error) error {
	var cursor *mongo.Cursor
	err := t.within(ctx, in, func(ctx context.Context) (err error) {
		cursor, err = t.w.db.Collection(t.w.nameOf(in)).Find(ctx, filter, projecting(fields))
		return err
	})
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for {
		documents, err := nextBatch(ctx, cursor)
		if len(documents) == 0 || err != nil {
			return err
		}
		if err := each(documents); err != nil {
			return err
		}
	}
}

// findSome returns as many documents as one answer holds. It leaves no cursor open.
func (t *tx) findSome(ctx context.Context, in site, filter any, find *options.FindOptionsBuilder) (documents [][]byte, err error) {
	err = t.within(ctx, in, func(ctx context.Context) error {
		cursor, err := t.w.db.Collection(t.w.nameOf(in)).Find(ctx, filter, find.SetLimit(commandRows))
		if err != nil {
			return err
		}
		defer cursor.Close(ctx)
		documents, err = nextBatch(ctx, cursor)
		return err
	})
	return documents, err
}

// scan gives each all of a collection, a page at a time. It outlasts any native transaction, and each may write.
func (t *tx) scan(ctx context.Context, in site, fields []string, each func([][]byte) error) error {
	byID := bson.M{idField: 1}
	find, filter := projecting(fields).SetHint(byID).SetSort(byID), bson.M{}
	for {
		documents, err := t.findSome(ctx, in, filter, find)
		if len(documents) == 0 || err != nil {
			return err
		}
		if err := each(documents); err != nil {
			return err
		}
		// A comparison would find only ids of the same type.
		id := idOf(documents[len(documents)-1])
		last := bson.RawValue{Type: bson.Type(id.Type), Value: bytes.Clone(id.Data)}
		find, filter = find.SetMin(bson.M{idField: last}), bson.M{idField: bson.M{"$ne": last}}
	}
}
