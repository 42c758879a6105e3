package mongodb

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// entryID sorts entries in the order in which they were written.
type entryID struct {
	Turn   turn  `bson:"turn"`
	Serial int64 `bson:"serial"`
}

// entry undoes a write, or part of one, whether or not the write was made. Undoing it twice does no harm.
type entry struct {
	ID   entryID `bson:"_id"`
	Site site    `bson:"site"`
	// Remove has the items of a list of ids, and Restore whole documents, one after another.
	Remove  []byte `bson:"remove"`
	Restore []byte `bson:"restore"`
}

func (t *tx) sendJournaled(ctx context.Context, to site, w *write) error {
	if to.Role == parking { // Open drops it
		return t.w.run(ctx, to, w)
	}
	if err := t.journal(ctx, to, w); err != nil {
		return err
	}
	if to.Role == stage {
		return t.w.run(ctx, to, w)
	}
	return t.w.fenced(ctx, func(ctx context.Context) error {
		err := t.w.run(ctx, to, w)
		if refused, ok := errors.AsType[*refusal](err); ok && w.verb == inserting && !t.w.server.hasTransactions() {
			made := &write{verb: deleting}
			for _, id := range w.ids.values()[:refused.Index] {
				made.ids.add(id)
			}
			if err := t.w.run(ctx, to, made); err != nil {
				return err
			}
		}
		return err
	})
}

// journal records the documents that a write is about to change. Its last entry, which is undone
// first, removes them all, so that none is in the way of another's unique values.
func (t *tx) journal(ctx context.Context, to site, w *write) error {
	var images []byte
	record := func(remove []byte) error {
		e := entry{ID: entryID{t.w.turn, t.entries.Add(1)}, Site: to, Remove: remove, Restore: images}
		_, err := t.w.db.Collection(t.w.journalName()).InsertOne(ctx, e)
		images = images[:0]
		return err
	}
	// Nobody else writes to a stage, so what is inserted there is known to be absent.
	if to.Role == stage && w.verb == inserting {
		return record(w.ids.items)
	}
	err := t.find(ctx, to, withIDs(&w.ids), nil, func(documents [][]byte) error {
		for _, document := range documents {
			if len(images) > 0 && len(images)+len(document) > commandBytes {
				if err := record(nil); err != nil {
					return err
				}
			}
			images = append(images, document...)
		}
		return nil
	})
	if err == nil && len(images) > commandBytes {
		err = record(nil)
	}
	if err != nil {
		return err
	}
	return record(w.ids.items)
}

// undo undoes the entries of a turn that come before a bound, last first. It lowers the stored bound
// as it goes, which shuts out any entry that the earlier Writer still had on its way.
func (w *Writer) undo(ctx context.Context, bound entryID) error {
	lastFirst := options.FindOne().SetSort(bson.M{idField: -1})
	for {
		var e entry
		err := w.db.Collection(w.journalName()).FindOne(ctx, bson.M{idField: bson.M{"$gt": entryID{Turn: bound.Turn}, "$lt": bound}}, lastFirst).Decode(&e)
		if errors.Is(err, mongo.ErrNoDocuments) {
			return nil
		} else if err != nil {
			return err
		}
		bound = e.ID
		err = w.fenced(ctx, func(ctx context.Context) error {
			if err := w.undoEntry(ctx, e); err != nil {
				return err
			}
			return w.advance(ctx, bson.M{"undo": bound})
		})
		if refused, ok := errors.AsType[*refusal](err); ok {
			return refused.problem(e.Site.Name, "a document that an unfinished transaction changed")
		} else if err != nil {
			return err
		}
	}
}

func (w *Writer) undoEntry(ctx context.Context, e entry) error {
	var images [][]byte
	for image, rest, ok := bsoncore.ReadDocument(e.Restore); ok; image, rest, ok = bsoncore.ReadDocument(rest) {
		images = append(images, image)
	}
	removal := &write{verb: deleting, ids: list{items: e.Remove}}
	if len(e.Remove) == 0 {
		removal = deletionOf(images...)
	}
	if err := w.run(ctx, e.Site, removal); err != nil {
		return err
	}
	restore := batcher{verb: inserting, send: func(ctx context.Context, write *write) error { return w.run(ctx, e.Site, write) }}
	return restore.insert(ctx, images)
}

// trimJournal removes the entries of earlier turns. Nothing reads them, so it need not be durable.
func (w *Writer) trimJournal(ctx context.Context) error {
	journal := w.db.Collection(w.journalName(), options.Collection().SetWriteConcern(writeconcern.W1()))
	_, err := journal.DeleteMany(ctx, bson.M{idField: bson.M{"$lt": entryID{Turn: w.turn}}})
	return err
}
