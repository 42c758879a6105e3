package mongodb

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// formatVersion is the version of the layout of Logwake's own collections.
const formatVersion = 1

// turn names one transaction of a pipeline. Turns sort in the order in which they were taken.
type turn struct {
	// Epoch counts the calls of Open.
	Epoch   int64 `bson:"epoch"`
	Commits int64 `bson:"commits"`
}

// pipelineDocument is the one document whose change commits a transaction.
type pipelineDocument struct {
	Position change.Position `bson:"position"`
	// Turn is the only transaction that may write. Session is that of its Writer.
	Turn    turn     `bson:"turn"`
	Session bson.Raw `bson:"session"`
	// Undo bounds the journal's entries that are not committed: they are those of its turn that come before it.
	Undo entryID `bson:"undo"`
}

type record struct {
	ID    recordID `bson:"_id"`
	Value string   `bson:"value"`
}

type recordID struct {
	Pipeline string `bson:"pipeline"`
	Key      string `bson:"key"`
}

// State implements connector.Writer.
func (w *Writer) State(ctx context.Context) (connector.State, error) {
	if err := w.connect(ctx); err != nil {
		return connector.State{}, explain(err)
	}
	state, err := w.readState(ctx)
	return state, explain(err)
}

func (w *Writer) readState(ctx context.Context) (connector.State, error) {
	stored, err := w.readPipeline(ctx)
	if err != nil {
		return connector.State{}, err
	}
	var records []record
	cursor, err := w.db.Collection(recordsCollection).Find(ctx, bson.M{"_id.pipeline": w.pipeline})
	if err == nil {
		err = cursor.All(ctx, &records)
	}
	state := connector.State{Position: stored.Position, Records: map[string]string{}}
	for _, record := range records {
		state.Records[record.ID.Key] = record.Value
	}
	return state, err
}

// readPipeline checks the format too. A pipeline that has never run has an empty document.
func (w *Writer) readPipeline(ctx context.Context) (stored pipelineDocument, err error) {
	if err := w.checkFormat(ctx); err != nil {
		return stored, err
	}
	err = w.findByID(ctx, pipelinesCollection, w.pipeline, &stored)
	return stored, err
}

func (w *Writer) checkFormat(ctx context.Context) error {
	var format struct{ Version int }
	if err := w.findByID(ctx, formatCollection, "format", &format); err != nil || format.Version <= formatVersion {
		return err
	}
	return &connector.Problem{
		Severity: connector.Stop,
		Cause:    fmt.Sprintf("a newer Logwake has written to the database %s, in format %d", w.address.database, format.Version),
		Remedy:   "upgrade Logwake",
	}
}

// findByID leaves into as it is if there is no such document.
func (w *Writer) findByID(ctx context.Context, collection, id string, into any) error {
	return ignoreNoDocuments(w.db.Collection(collection).FindOne(ctx, bson.M{idField: id}).Decode(into))
}

func ignoreNoDocuments(err error) error {
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil
	}
	return err
}

func (w *Writer) ourTurn() bson.M {
	return bson.M{idField: w.pipeline, "turn.epoch": w.turn.Epoch, "turn.commits": w.turn.Commits}
}

// checkTurn returns ErrTaken if a later Writer has opened the pipeline.
func (w *Writer) checkTurn(ctx context.Context) error {
	err := w.db.Collection(pipelinesCollection).FindOne(ctx, w.ourTurn()).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return connector.ErrTaken
	}
	return err
}

// advance sets fields of the pipeline's document, or returns ErrTaken. In a transaction it locks the document.
func (w *Writer) advance(ctx context.Context, fields bson.M) error {
	result, err := w.db.Collection(pipelinesCollection).UpdateOne(ctx, w.ourTurn(), bson.M{"$set": fields})
	if err == nil && result.MatchedCount == 0 {
		return connector.ErrTaken
	}
	return err
}
