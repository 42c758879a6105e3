package mongodb

import (
	"context"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/connector"
)

// Open implements connector.Writer.
func (w *Writer) Open(ctx context.Context) (connector.State, error) {
	w.endSession()
	if err := w.open(ctx); err != nil {
		w.endSession()
		return connector.State{}, explain(err)
	}
	return w.State(ctx)
}

func (w *Writer) open(ctx context.Context) (err error) {
	if err := w.connect(ctx); err != nil {
		return err
	}
	if w.session, err = w.db.Client().StartSession(); err != nil {
		return err
	}
	earlier, err := w.takeOver(ctx)
	if err != nil {
		return err
	}
	if err := w.adoptStages(ctx); err != nil {
		return err
	}
	if err := w.undo(ctx, earlier.Undo); err != nil {
		return err
	}
	if err := w.advance(ctx, bson.M{"undo": entryID{w.turn, math.MaxInt64}}); err != nil {
		return err
	}
	return w.trimJournal(ctx)
}

// takeOver starts a new epoch, and returns the document as it was before.
func (w *Writer) takeOver(ctx context.Context) (pipelineDocument, error) {
	// The earlier Writer's transaction locks the document, and it may start another before we get there.
	for patience := time.Second; ; patience *= 2 {
		earlier, err := w.readPipeline(ctx)
		if err == nil && earlier.Turn.Epoch == 0 {
			_, err = w.db.Collection(formatCollection).UpdateByID(ctx, "format", bson.M{"$max": bson.M{"version": formatVersion}}, upsert())
		}
		if err == nil {
			err = w.kill(ctx, earlier.Session)
		}
		if err != nil {
			return earlier, err
		}
		if earlier, err = w.raiseEpoch(ctx, patience); err == nil {
			w.turn = turn{Epoch: earlier.Turn.Epoch + 1}
			return earlier, w.kill(ctx, earlier.Session)
		} else if !mongo.IsTimeout(err) || ctx.Err() != nil || patience > answerTime/4 {
			return earlier, err
		}
	}
}

func (w *Writer) raiseEpoch(ctx context.Context, patience time.Duration) (earlier pipelineDocument, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	update := bson.M{"$inc": bson.M{"turn.epoch": int64(1)}, "$set": bson.M{"turn.commits": int64(0), "session": w.session.ID()}}
	err = w.db.Collection(pipelinesCollection).FindOneAndUpdate(ctx, bson.M{idField: w.pipeline}, update, options.FindOneAndUpdate().SetUpsert(true)).Decode(&earlier)
	return earlier, ignoreNoDocuments(err)
}

// kill ends a session's transaction and commands. Those of another user are left to run out of time.
func (w *Writer) kill(ctx context.Context, session bson.Raw) error {
	if session == nil {
		return nil
	}
	return w.db.Client().Database("admin").RunCommand(ctx, ordered("killSessions", bson.A{session})).Err()
}
