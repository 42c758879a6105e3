package mongodb

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/connector/mongodb/bsoncell"
)

const (
	// A command ends at either of these sizes.
	commandRows  = 5000
	commandBytes = 4 << 20
	// maxDocument is MongoDB's 16 MB, less room for the journal's entry around a document.
	maxDocument = 16<<20 - 16<<10
)

// list is a BSON array that is being built.
type list struct {
	items []byte
	count int
}

func (l *list) add(value bsoncore.Value) {
	l.items = append(bsoncell.AppendIndex(l.items, value.Type, l.count), value.Data...)
	l.count++
}

func (l *list) appendTo(buf []byte, name string) []byte {
	start, buf := bsoncore.AppendArrayElementStart(buf, name)
	return bsoncell.End(append(buf, l.items...), start)
}

func (l *list) values() []bsoncore.Value {
	values, _ := bsoncore.Array(bsoncore.BuildDocument(nil, l.items)).Values()
	return values
}

// appendAnyOf appends to a filter the condition that a field has one of the values.
func (l *list) appendAnyOf(filter []byte, field string) []byte {
	start, filter := bsoncore.AppendDocumentElementStart(filter, field)
	return bsoncell.End(l.appendTo(filter, "$in"), start)
}

func withIDs(ids *list) bson.Raw { return bsoncore.BuildDocument(nil, ids.appendAnyOf(nil, idField)) }

func embedded(document []byte) bsoncore.Value {
	return bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document}
}

func idOf(document []byte) bsoncore.Value { return bsoncore.Document(document).Lookup(idField) }

// verb is a command, and the name of its statements.
type verb struct{ command, statements string }

var (
	inserting = verb{"insert", "documents"}
	updating  = verb{"update", "updates"}
	deleting  = verb{"delete", "deletes"}
)

// write is one command. It has a statement for each of its ids, unless it deletes them.
type write struct {
	verb       verb
	ids        list
	statements list
}

func (w *write) size() int { return len(w.ids.items) + len(w.statements.items) }

func deletionOf(documents ...[]byte) *write {
	w := &write{verb: deleting}
	for _, document := range documents {
		w.ids.add(idOf(document))
	}
	return w
}

// batcher gathers statements into writes of a bounded size.
type batcher struct {
	verb    verb
	send    func(context.Context, *write) error
	pending *write
}

func (b *batcher) add(ctx context.Context, id bsoncore.Value, statement []byte) error {
	if b.pending != nil && (b.pending.ids.count == commandRows || b.pending.size()+len(id.Data)+len(statement) > commandBytes) {
		if err := b.flush(ctx); err != nil {
			return err
		}
	}
	if b.pending == nil {
		b.pending = &write{verb: b.verb}
	}
	if b.pending.ids.add(id); statement != nil {
		b.pending.statements.add(embedded(statement))
	}
	return nil
}

// insert adds whole documents, and flushes.
func (b *batcher) insert(ctx context.Context, documents [][]byte) error {
	for _, document := range documents {
		if err := b.add(ctx, idOf(document), document); err != nil {
			return err
		}
	}
	return b.flush(ctx)
}

func (b *batcher) flush(ctx context.Context) error {
	full := b.pending
	if b.pending = nil; full == nil {
		return nil
	}
	return b.send(ctx, full)
}

var errVanished = errors.New("a document was deleted while Logwake was updating it")

// run sends a write, in the transaction of ctx if it has one. The first statement that fails ends it.
func (w *Writer) run(ctx context.Context, to site, write *write) error {
	statements := write.statements
	if write.verb == deleting {
		statements.add(embedded(bsoncore.NewDocumentBuilder().AppendDocument("q", withIDs(&write.ids)).AppendInt32("limit", 0).Build()))
	}
	start, command := bsoncore.ReserveLength(make([]byte, 0, len(statements.items)+512))
	command = bsoncore.AppendStringElement(command, write.verb.command, w.nameOf(to))
	command = statements.appendTo(command, write.verb.statements)
	if session := mongo.SessionFromContext(ctx); session == nil || !session.TransactionRunning() {
		command = bsoncore.AppendDocumentElement(command, "writeConcern", durableDocument)
	}
	reply, err := w.db.RunCommand(ctx, bson.Raw(bsoncell.End(command, start))).Raw()
	if err != nil {
		return asRefusal(err, write.statements)
	}
	if done, _ := reply.Lookup("n").AsInt64OK(); write.verb != deleting && int(done) != statements.count {
		return errVanished
	}
	return nil
}
