package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// owner is what Logwake remembers of a site.
type owner struct {
	// Pipeline is empty once the name is released.
	Pipeline string `bson:"pipeline"`
	// Made has the collections of Logwake's that may be there. A new one is added, last, before it takes the name.
	Made   []made   `bson:"made"`
	Change progress `bson:"change"`
}

// made is a collection that Logwake made. Its UUID survives a rename, and differs for another that takes the name.
type made struct {
	UUID []byte `bson:"uuid"`
	// KeyNames are the fields of a composite _id, which cannot follow a column's rename.
	KeyNames []string `bson:"keyNames"`
	// Key has the fields of the key's columns as they are now.
	Key []string `bson:"key"`
}

// placement is what is at a site.
type placement struct {
	site  site
	owner owner
	spec  *mongo.CollectionSpecification // nil if nothing is there
	made  *made                          // nil unless Logwake made what is there

	// keyNames is nil until it is known how a Foreign collection's documents are matched.
	keyNames []string
	// byFields says that they are matched by the key's fields, since their _id is something else.
	byFields bool
}

func (p *placement) exists() bool  { return p.spec != nil }
func (p *placement) foreign() bool { return p.exists() && p.made == nil }

// isLatest reports whether the collection is the last that an owner's record was given.
func (p *placement) isLatest(o owner) bool {
	return p.made != nil && len(o.Made) > 0 && bytes.Equal(p.made.UUID, o.Made[len(o.Made)-1].UUID)
}

// checkKey refuses a key other than the one that the ids were made from, by which documents would not be found.
func (p *placement) checkKey(t *change.Table) error {
	if p.made == nil || slices.Equal(p.made.Key, keyFields(t)) {
		return nil
	}
	return &connector.Problem{
		Severity: connector.Hold,
		Cause:    fmt.Sprintf("the collection %s was made for another key", liveSite(t.Name).Name),
		Remedy:   "drop the collection, and reload the table",
	}
}

func (w *Writer) place(ctx context.Context, s site) (*placement, error) {
	return w.placeNamed(ctx, s, w.nameOf(s))
}

func (w *Writer) placeNamed(ctx context.Context, s site, name string) (*placement, error) {
	p := &placement{site: s}
	if err := w.findByID(ctx, ownersCollection, s.Name, &p.owner); err != nil {
		return nil, err
	}
	specs, err := w.db.ListCollectionSpecifications(ctx, bson.M{"name": name})
	if len(specs) == 0 || err != nil {
		return p, err
	}
	p.spec = &specs[0]
	for _, m := range p.owner.Made {
		if p.spec.UUID != nil && bytes.Equal(m.UUID, p.spec.UUID.Data) {
			p.made, p.keyNames = &m, m.KeyNames
		}
	}
	return p, nil
}

// chooseMatching decides how the documents of a Foreign collection are found by key, or returns a Problem.
func (w *Writer) chooseMatching(ctx context.Context, p *placement, t *change.Table) error {
	collection, fields := w.db.Collection(w.nameOf(p.site)), keyFields(t)
	if p.keyNames = fields; slices.Equal(fields, []string{idField}) {
		return nil
	}
	var err error
	if p.byFields, err = hasUniqueIndex(ctx, collection, fields); p.byFields || err != nil {
		return err
	}
	if keyed, err := isKeyedByID(ctx, collection, t); keyed || err != nil {
		return err
	}
	for i, field := range fields {
		fields[i] = strconv.Quote(field) + ": 1"
	}
	p.keyNames = nil
	return &connector.Problem{
		Cause:  fmt.Sprintf("the documents of %s cannot be found by the table's key: it is not their _id, and has no unique index", p.site.Name),
		Remedy: fmt.Sprintf("db.getCollection(%q).createIndex({%s}, {unique: true})", p.site.Name, strings.Join(fields, ", ")),
	}
}

func hasUniqueIndex(ctx context.Context, collection *mongo.Collection, fields []string) (bool, error) {
	type index struct {
		Key     bson.Raw
		Unique  bool
		Partial bson.Raw `bson:"partialFilterExpression"`
	}
	var indexes []index
	cursor, err := collection.Indexes().List(ctx)
	if err == nil {
		err = cursor.All(ctx, &indexes)
	}
	return slices.ContainsFunc(indexes, func(i index) bool {
		indexed := slices.DeleteFunc(fieldNames(i.Key), func(name string) bool { return strings.HasSuffix(name, bsoncell.MicrosSuffix) })
		slices.Sort(indexed)
		return i.Unique && i.Partial == nil && slices.Equal(indexed, slices.Sorted(slices.Values(fields)))
	}), err
}

// isKeyedByID looks at the first and last documents, which is where ids of another type would sort.
func isKeyedByID(ctx context.Context, collection *mongo.Collection, t *change.Table) (bool, error) {
	for _, direction := range []int{1, -1} {
		document, err := collection.FindOne(ctx, bson.M{}, options.FindOne().SetSort(bson.M{idField: direction})).Raw()
		if err != nil {
			return true, ignoreNoDocuments(err)
		}
		decoder := bsoncell.NewDecoder(t.Pick(t.Key), keyFields(t))
		if readable := decoder.Add(document) == nil; !readable {
			return false, nil
		}
		identify := bsoncell.NewIdentity(t.Pick(t.Key), keyFields(t), decoder.Finish())
		if !bytes.Equal(identify(nil, 0), bsoncell.AppendIdentityOf(nil, idOf(document))) {
			return false, nil
		}
	}
	return true, nil
}
