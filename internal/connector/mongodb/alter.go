package mongodb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/bson"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// progress is how far a collection has come in its latest Alter, so that a repeated call goes on from there.
type progress struct {
	Alter  string `bson:"alter"`
	Passes int    `bson:"passes"`
}

// Alter implements connector.Tx.
func (t *tx) Alter(ctx context.Context, target connector.Target, to *change.Table, fill arrow.RecordBatch) error {
	same := func(a, b change.Column) bool { return a.ID == b.ID && a.Name == b.Name && a.Type.Equal(b.Type) }
	if target.Name == to.Name && slices.EqualFunc(target.Columns, to.Columns, same) {
		return nil
	}
	described, err := json.Marshal([]any{target.ID, target.Name, target.Columns, to.Name, to.Columns})
	if err != nil {
		return err
	}
	return t.define(ctx, func() error { return t.alter(ctx, target, to, fill, digest(string(described))) })
}

func (t *tx) alter(ctx context.Context, target connector.Target, to *change.Table, fill arrow.RecordBatch, id string) error {
	renamed := t.w.siteOf(to.Name, target.Staged)
	if target.Name != to.Name {
		there, err := t.w.place(ctx, renamed)
		if err != nil || there.owner.Change.Alter == id && there.isLatest(there.owner) {
			return err
		}
	}
	from, err := t.table(ctx, target)
	if err != nil {
		return err
	}
	reached := from.owner.Change
	if reached.Alter != id {
		reached = progress{Alter: id}
		if err := from.checkTypes(ctx, to); err != nil {
			return err
		}
	}
	for _, pass := range newReshaping(from, to, fill).passes(id)[reached.Passes:] {
		if err := from.rewrite(ctx, pass); err != nil {
			return err
		}
		reached.Passes++
		if err := t.w.remember(ctx, from.site, bson.M{"change": reached}); err != nil {
			return err
		}
	}
	if from.foreign() {
		return nil
	}
	if from.made.Key = keyFields(to); renamed == from.site {
		return t.w.remember(ctx, from.site, bson.M{"made": []*made{from.made}})
	}
	return t.w.install(ctx, from.placement, renamed, progress{Alter: id, Passes: reached.Passes})
}

// checkTypes reads the columns whose types change as their new types. Their values stay as they were written.
func (t *table) checkTypes(ctx context.Context, to *change.Table) error {
	var columns []change.Column
	var fields []string
	for i, was := range t.Columns {
		if is, kept := to.Column(was.ID); kept && !is.Type.Equal(was.Type) {
			if !bsoncell.Compatible(was.Type, is.Type) {
				cause := fmt.Sprintf("the values of the column %s are not stored as those of its new type would be", is.Name)
				return &connector.Problem{Severity: connector.Hold, Cause: cause, Remedy: "reload the table"}
			}
			columns, fields = append(columns, is), append(fields, t.fields[i])
		}
	}
	if columns == nil {
		return nil
	}
	decoder := bsoncell.NewDecoder(columns, fields)
	return t.documents(ctx, nil, decoder.Fields(), func(document []byte) error {
		if decoder.Len() == commandRows {
			decoder.Finish()
		}
		return t.read(decoder, document)
	})
}

// rewrite updates every document on the server, a page at a time so that no command is long.
func (t *table) rewrite(ctx context.Context, p pass) error {
	collection := t.tx.w.db.Collection(t.tx.w.nameOf(t.site))
	// Whole documents are read because that bounds a page's bytes.
	err := t.tx.scan(ctx, t.site, nil, func(documents [][]byte) error {
		filter := bson.M{"$and": bson.A{withIDs(&deletionOf(documents...).ids), p.filter}}
		return t.tx.w.fenced(ctx, func(ctx context.Context) error {
			_, err := collection.UpdateMany(ctx, filter, p.update)
			return asRefusal(err, list{})
		})
	})
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.problem(t.site.Name, "a row with the table's new columns")
	}
	return err
}
