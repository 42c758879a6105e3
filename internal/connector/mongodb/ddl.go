package mongodb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// define runs a change of definition, which takes effect at once.
func (t *tx) define(ctx context.Context, change func() error) error {
	if err := t.checkWritable(); err != nil {
		return err
	} else if t.written() {
		return errors.New("a definition cannot change in a transaction that has written rows")
	}
	clear(t.collections)
	defer clear(t.collections)
	err := t.w.checkTurn(ctx)
	if err == nil {
		err = change()
	}
	return explain(err)
}

// Create implements connector.Tx.
func (t *tx) Create(ctx context.Context, target connector.Target) error {
	w := t.w
	return t.define(ctx, func() error {
		// It is made under another name, so that no crash can leave one that seems to be the user's.
		fresh := w.beside(liveSite(target.Name), scratch)
		if err := w.db.CreateCollection(ctx, w.nameOf(fresh)); err != nil {
			return err
		}
		p, err := w.place(ctx, fresh)
		if err != nil {
			return err
		} else if !p.exists() { // only a later Writer drops it
			return connector.ErrTaken
		}
		p.made = &made{UUID: p.spec.UUID.Data, KeyNames: keyFields(target.Table), Key: keyFields(target.Table)}
		return w.install(ctx, p, w.siteOf(target.Name, target.Staged), progress{})
	})
}

// Unstage implements connector.Tx.
func (t *tx) Unstage(ctx context.Context, name change.TableName) error {
	s := t.w.siteOf(name, true)
	return t.define(ctx, func() error {
		if _, err := t.w.db.Collection(ownersCollection).DeleteOne(ctx, bson.M{idField: s.Name}); err != nil {
			return err
		}
		return t.w.drop(ctx, s)
	})
}

// Publish implements connector.Tx.
func (t *tx) Publish(ctx context.Context, table *change.Table) error {
	w := t.w
	return t.define(ctx, func() error {
		staged, err := w.place(ctx, w.siteOf(table.Name, true))
		if err != nil {
			return err
		} else if staged.made != nil {
			return w.install(ctx, staged, liveSite(table.Name), progress{})
		}
		published, err := w.place(ctx, liveSite(table.Name))
		if err == nil && !published.isLatest(staged.owner) {
			return w.gone(ctx, connector.Target{Table: table, Staged: true})
		}
		return err
	})
}

// install moves a collection of Logwake's to a site, in place of any other of Logwake's.
func (w *Writer) install(ctx context.Context, from *placement, to site, reached progress) error {
	there, err := w.place(ctx, to)
	if err != nil {
		return err
	}
	if there.foreign() && to.Role == live {
		return &connector.Problem{
			Severity: connector.Hold,
			Cause:    fmt.Sprintf("somebody else has made a collection named %s", to.Name),
			Remedy:   "drop or rename it, or reload the table to write into it",
		}
	}
	candidates := []*made{from.made}
	if there.made != nil {
		candidates = []*made{there.made, from.made}
	}
	if err := w.remember(ctx, to, bson.M{"made": candidates, "change": reached}); err != nil {
		return err
	}
	return w.rename(ctx, w.nameOf(from.site), w.nameOf(to), there.exists())
}

func (w *Writer) remember(ctx context.Context, s site, fields bson.M) error {
	return w.fenced(ctx, func(ctx context.Context) error {
		_, err := w.db.Collection(ownersCollection).UpdateByID(ctx, s.Name, bson.M{"$set": fields}, upsert())
		return err
	})
}

func (w *Writer) rename(ctx context.Context, from, to string, replace bool) error {
	prefix := w.address.database + "."
	command := ordered("renameCollection", prefix+from, "to", prefix+to, "dropTarget", replace, "writeConcern", durableDocument)
	return w.db.Client().Database("admin").RunCommand(ctx, command).Err()
}

func (w *Writer) drop(ctx context.Context, s site) error {
	return w.db.Collection(w.nameOf(s)).Drop(ctx)
}

// adoptStages renames the stages of earlier epochs, and drops their other hidden collections. Among
// those is any that an earlier Writer made by inserting under a name that its stage no longer had.
func (w *Writer) adoptStages(ctx context.Context) error {
	names, err := w.db.ListCollectionNames(ctx, bson.M{"name": bson.Regex{Pattern: "^" + regexp.QuoteMeta(w.hiddenPrefix())}})
	if err != nil {
		return err
	}
	for _, name := range names {
		base, suffix, _ := strings.Cut(name, ".")
		if epoch, err := strconv.ParseInt(suffix, 10, 64); err != nil || epoch >= w.turn.Epoch {
			continue
		}
		s := site{Role: stage, Name: base}
		p, err := w.placeNamed(ctx, s, name)
		if err == nil && p.made != nil {
			err = w.rename(ctx, name, w.nameOf(s), false)
		} else if err == nil {
			err = w.db.Collection(name).Drop(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
