package mongodb

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"logwake/internal/connector"
)

// collection is a stage or live collection during one transaction.
//
// MongoDB checks unique indexes and validators at each write, but they need hold only at Commit: two
// rows may swap a value. So from the first refusal on, documents are written to a hidden collection
// with no such rules, and Commit moves them back. A document is in just one of the two.
type collection struct {
	*placement
	tx      *tx
	parking *site
	// writing is the description by which the collection was last written.
	writing *table
}

// sites returns where the documents are.
func (c *collection) sites() []site {
	if c.parking == nil {
		return []site{c.site}
	}
	return []site{c.site, *c.parking}
}

func (c *collection) write(ctx context.Context, w *write) error {
	if c.parking == nil {
		err := c.tx.send(ctx, c.site, w)
		if refused, ok := errors.AsType[*refusal](err); !ok || !refused.mayPass() || c.site.Role == stage {
			return err
		}
		if err := c.openParking(ctx); err != nil {
			return err
		}
	}
	var err error
	switch w.verb {
	case deleting:
		err = c.tx.send(ctx, c.site, w)
	case updating:
		err = c.park(ctx, &w.ids)
	}
	if err != nil {
		return err
	}
	return c.tx.send(ctx, *c.parking, w)
}

// openParking follows a refusal, which has ended any native transaction, so the next will see the new collection.
func (c *collection) openParking(ctx context.Context) error {
	w := c.tx.w
	c.parking = new(w.beside(c.site, parking))
	if err := w.db.CreateCollection(ctx, w.nameOf(*c.parking)); err != nil || !c.byFields {
		return err
	}
	var keys bson.D
	for _, field := range c.writing.identityFields() {
		keys = append(keys, bson.E{Key: field, Value: 1})
	}
	_, err := w.db.Collection(w.nameOf(*c.parking)).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: keys})
	return err
}

// park moves documents, with all their fields, out of the live collection.
func (c *collection) park(ctx context.Context, ids *list) error {
	for {
		documents, err := c.tx.findSome(ctx, c.site, withIDs(ids), projecting(nil))
		if len(documents) == 0 || err != nil {
			return err
		}
		if err := c.insertInto(ctx, *c.parking, documents); err != nil {
			return err
		}
		if err := c.tx.send(ctx, c.site, deletionOf(documents...)); err != nil {
			return err
		}
	}
}

// unpark puts the parked documents back. A refusal is now final.
func (c *collection) unpark(ctx context.Context) error {
	if c.parking == nil {
		return nil
	}
	err := c.writing.blame(c.tx.scan(ctx, *c.parking, nil, func(documents [][]byte) error { return c.insertInto(ctx, c.site, documents) }))
	if problem, ok := errors.AsType[*connector.Problem](err); ok {
		problem.Table = c.writing.Name
	}
	return err
}

func (c *collection) insertInto(ctx context.Context, to site, documents [][]byte) error {
	inserts := batcher{verb: inserting, send: func(ctx context.Context, w *write) error { return c.tx.send(ctx, to, w) }}
	return inserts.insert(ctx, documents)
}
