package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// table is a collection as one description has it.
type table struct {
	*change.Table
	*collection
	fields []string
}

func (t *tx) table(ctx context.Context, target connector.Target) (*table, error) {
	s := t.w.siteOf(target.Name, target.Staged)
	c := t.collections[s]
	if c == nil {
		p, err := t.w.place(ctx, s)
		if err != nil {
			return nil, err
		} else if !p.exists() || target.Staged && p.foreign() {
			return nil, t.w.gone(ctx, target)
		}
		c = &collection{placement: p, tx: t}
		t.collections[s] = c
	}
	if c.foreign() && c.keyNames == nil && len(target.Key) > 0 {
		if err := t.w.chooseMatching(ctx, c.placement, target.Table); err != nil {
			return nil, err
		}
	}
	return &table{Table: target.Table, collection: c, fields: bsoncell.Fields(target.Table)}, nil
}

// gone explains a collection that is not there. A later Writer may have renamed it.
func (w *Writer) gone(ctx context.Context, target connector.Target) error {
	if w.session != nil {
		if err := w.checkTurn(ctx); err != nil {
			return err
		}
	}
	what := "the collection"
	if target.Staged {
		what = "the stage of the collection"
	}
	return &connector.Problem{Severity: connector.Hold, Cause: fmt.Sprintf("%s %s does not exist", what, liveSite(target.Name).Name), Remedy: "reload the table"}
}

func pick(fields []string, columns []int) []string {
	picked := make([]string, len(columns))
	for i, column := range columns {
		picked[i] = fields[column]
	}
	return picked
}

func keyFields(t *change.Table) []string { return pick(bsoncell.Fields(t), t.Key) }

func (t *table) identityFields() []string { return pick(t.fields, t.Identity()) }

// idIsKey reports whether a document's _id is its row's identity. Otherwise it is generated.
func (t *table) idIsKey() bool { return len(t.Key) > 0 && !t.byFields }

// identities plans the identities of rows that have the table's Identity columns.
func (t *table) identities(keys arrow.RecordBatch) bsoncell.Identity {
	names := t.identityFields()
	if t.idIsKey() {
		names = t.keyNames
	}
	return bsoncell.NewIdentity(t.Pick(t.Identity()), names, keys)
}

// decode reads some columns of documents.
func (t *table) decode(columns []int, documents ...[]byte) (arrow.RecordBatch, error) {
	decoder := bsoncell.NewDecoder(t.Pick(columns), pick(t.fields, columns))
	for _, document := range documents {
		if err := t.read(decoder, document); err != nil {
			return nil, err
		}
	}
	return decoder.Finish(), nil
}

// read makes a Problem of a field that is not what Logwake writes. Any value in its place could pass for the right one.
func (t *table) read(decoder *bsoncell.Decoder, document []byte) error {
	if err := decoder.Add(document); err != nil {
		return &connector.Problem{
			Severity: connector.Hold,
			Cause:    fmt.Sprintf("in the document of %s with _id %s, %v", liveSite(t.Name).Name, idOf(document), err),
			Remedy:   "correct the field or delete the document, and reload the table",
		}
	}
	return nil
}

// nameRow names the row that has these fields.
func (t *table) nameRow(fields []byte) string {
	if len(t.Key) > 0 {
		if keys, err := t.decode(t.Key, fields); err == nil {
			return "the row with " + change.KeyText(keys, 0)
		}
	}
	return "a row"
}

// blame makes a Problem of a refusal.
func (t *table) blame(err error) error {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	fields := bsoncore.Document(refused.statement)
	if fields == nil {
		return refused.problem(liveSite(t.Name).Name, "a deletion")
	}
	if idOf(fields).Type == 0 { // an update
		query, set := fields.Lookup("q").Document(), fields.Lookup("u", "$set").Document()
		fields = bsoncore.BuildDocument(nil, query[4:len(query)-1], set[4:len(set)-1])
	}
	if slices.Contains(tooLargeCodes, refused.Code) {
		return t.tooLarge(fields)
	}
	return refused.problem(liveSite(t.Name).Name, t.nameRow(fields))
}

// tooLarge blames the largest of a row's fields.
func (t *table) tooLarge(fields bsoncore.Document) *connector.Problem {
	size := func(column int) int { return len(fields.Lookup(t.fields[column]).Data) }
	largest := t.Columns[slices.MaxFunc(t.AllColumns(), func(a, b int) int { return size(a) - size(b) })].Name
	return &connector.Problem{
		Severity: connector.Hold,
		Cause:    fmt.Sprintf("the column %s of %s takes its document past MongoDB's limit of 16 MB", largest, t.nameRow(fields)),
		Remedy:   fmt.Sprintf("set `exclude: [%s]` for the table in logwake.yaml; or shorten the value, and reload the table", largest),
	}
}
