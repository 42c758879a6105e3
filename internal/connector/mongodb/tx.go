package mongodb

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/connector"
)

// tx makes writes count all together or not at all, however many they are and however long they take.
//
// MongoDB's own transactions are bounded in time and by its cache, and a standalone has none. Writing
// the position last and replaying after a crash would not do, since a multiset's rows and a moved key
// are not the same twice. So:
//
//  1. One change of the pipeline's document commits, and it fails unless this is the pipeline's turn.
//  2. Writes to live collections go in a native transaction, with that change, for as long as they fit.
//  3. Any other write is made at once, after the journal has durably what undoes it. Open undoes the
//     entries of a turn that did not commit.
//  4. A transaction that outgrows 2 is rolled back, and its writes are made again by 3.
//  5. Nobody sees a stage, so its writes always go by 3, which is faster.
type tx struct {
	w *Writer
	// native is nil once writes to live collections go by the journal.
	native *native
	// entries counts the journal's. Stages are written in parallel.
	entries     atomic.Int64
	collections map[site]*collection
}

func newTx(w *Writer) *tx {
	t := &tx{w: w, collections: map[site]*collection{}}
	if w.server.hasTransactions() {
		t.native = &native{w: w, touched: map[site]bool{}}
	}
	return t
}

func (t *tx) written() bool { return t.entries.Load() > 0 || t.native != nil && len(t.native.redo) > 0 }

var errNotOpen = errors.New("the transaction has ended, or the pipeline has not been opened")

// checkWritable keeps a transaction that has ended out of a later turn.
func (t *tx) checkWritable() error {
	if t.w.session == nil || t.w.tx != t {
		return errNotOpen
	}
	return nil
}

// send makes a write as part of the transaction. One that a live collection refuses has no effect,
// except that an update may have been made in part.
func (t *tx) send(ctx context.Context, to site, w *write) error {
	if to.Role != stage && t.native != nil {
		if err := t.native.write(ctx, to, w); !errors.Is(err, errOutgrown) {
			return err
		}
		if err := t.spill(ctx); err != nil {
			return err
		}
	}
	return t.sendJournaled(ctx, to, w)
}

// within runs something that must see the transaction's writes to a collection. It may be run again after it fails.
func (t *tx) within(ctx context.Context, s site, do func(context.Context) error) error {
	if t.native != nil && t.native.touched[s] {
		if err := t.checkWritable(); err != nil {
			return err
		}
		if err := t.native.do(ctx, do); !errors.Is(err, errOutgrown) {
			return err
		}
		if err := t.spill(ctx); err != nil {
			return err
		}
	}
	return do(ctx)
}

// spill moves the native transaction's writes to the journal.
func (t *tx) spill(ctx context.Context) error {
	t.w.logger.Info("a transaction is too large or too slow for MongoDB, so readers will see it before it commits")
	t.w.abort(ctx)
	redo := t.native.redo
	t.native = nil
	for _, step := range redo {
		if err := t.sendJournaled(ctx, step.to, step.write); err != nil {
			return replayFailed(err)
		}
	}
	return nil
}

// Commit implements connector.Tx.
func (t *tx) Commit(ctx context.Context, state connector.State) error {
	return explain(t.commit(ctx, state))
}

func (t *tx) commit(ctx context.Context, state connector.State) error {
	w := t.w
	if err := t.checkWritable(); err != nil {
		return err
	}
	for _, c := range t.collections {
		if err := c.unpark(ctx); err != nil {
			return err
		}
	}
	if err := t.writeRecords(ctx, state.Records); err != nil {
		return err
	}
	next := turn{Epoch: w.turn.Epoch, Commits: w.turn.Commits + 1}
	if err := t.seal(ctx, bson.M{"position": state.Position, "turn": next, "undo": entryID{next, math.MaxInt64}}); err != nil {
		return err
	}
	w.turn, w.tx = next, nil
	return t.tidy(ctx)
}

// seal makes the change that commits.
func (t *tx) seal(ctx context.Context, fields bson.M) error {
	if t.native != nil && len(t.native.redo) > 0 {
		err := t.native.do(ctx, func(ctx context.Context) error {
			if err := t.w.advance(ctx, fields); err != nil {
				return err
			}
			return t.w.session.CommitTransaction(ctx)
		})
		if !errors.Is(err, errOutgrown) {
			return err
		}
		if err := t.spill(ctx); err != nil {
			return err
		}
	}
	return t.w.advance(ctx, fields)
}

func (t *tx) tidy(ctx context.Context) error {
	for _, c := range t.collections {
		if c.parking != nil {
			if err := t.w.drop(ctx, *c.parking); err != nil {
				return err
			}
		}
	}
	if t.entries.Load() == 0 {
		return nil
	}
	return t.w.trimJournal(ctx)
}

func (t *tx) writeRecords(ctx context.Context, records map[string]string) error {
	send := func(ctx context.Context, w *write) error { return t.send(ctx, site{Name: recordsCollection}, w) }
	// A record is replaced in one step, so that a standby never finds it missing.
	deletes, upserts := batcher{verb: deleting, send: send}, batcher{verb: updating, send: send}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		document, err := bson.Marshal(record{recordID{t.w.pipeline, key}, records[key]})
		if err != nil {
			return err
		}
		if id := idOf(document); records[key] == "" {
			err = deletes.add(ctx, id, nil)
		} else {
			filter := bsoncore.NewDocumentBuilder().AppendValue(idField, id).Build()
			err = upserts.add(ctx, id, bsoncore.NewDocumentBuilder().AppendDocument("q", filter).AppendDocument("u", document).AppendBoolean("upsert", true).Build())
		}
		if err != nil {
			return err
		}
	}
	if err := deletes.flush(ctx); err != nil {
		return err
	}
	return upserts.flush(ctx)
}
