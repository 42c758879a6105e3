// Package mongodb delivers a pipeline to MongoDB, a collection for each table.
//
// Every change comes down to a write: a bulk command on documents whose _id is known. The files
// apply, patch and lookup find out what to write; park gets writes past the user's constraints; and
// tx, with native and journal, makes them count all together or not at all.
package mongodb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/connector"
)

// farewellTime is how long a server is given to hear that we are leaving.
const farewellTime = 2 * time.Second

// Writer is a connector.Writer for one MongoDB database.
type Writer struct {
	address  address
	pipeline string
	logger   *slog.Logger
	limits   limits

	db     *mongo.Database // nil until connected
	server hello
	// session carries every write to a live collection, so that a later Writer can end them. It is nil until Open.
	session *mongo.Session
	turn    turn
	tx      *tx
}

// NewWriter returns the Writer for a mongodb:// or mongodb+srv:// URL that names a database. It does not connect.
func NewWriter(url string, options connector.WriterOptions) (connector.Writer, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	w := &Writer{address: address, pipeline: strings.ToLower(options.Pipeline), logger: options.Logger, limits: defaultLimits}
	if w.logger == nil {
		w.logger = slog.New(slog.DiscardHandler)
	}
	return w, nil
}

// Traits implements connector.Writer.
func (w *Writer) Traits() connector.Traits {
	return connector.Traits{Flat: true, ImmediateDDL: true, Fold: func(name string) string { return name }}
}

// Identity implements connector.Writer.
func (w *Writer) Identity(ctx context.Context) (string, error) {
	if err := w.connect(ctx); err != nil {
		return "", explain(err)
	}
	return fmt.Sprintf("mongodb:%s/%s", w.server.deployment(w.address), w.address.database), nil
}

// Begin implements connector.Writer. The server hears nothing of a transaction until its first write.
func (w *Writer) Begin(ctx context.Context) (connector.Tx, error) {
	if w.tx != nil && w.tx.written() {
		return nil, errors.New("the last transaction was abandoned, and the pipeline has not been opened since")
	}
	if err := w.connect(ctx); err != nil {
		return nil, explain(err)
	}
	if w.session == nil {
		// Stages are named for the epoch.
		stored, err := w.readPipeline(ctx)
		if err != nil {
			return nil, explain(err)
		}
		w.turn = stored.Turn
	}
	w.tx = newTx(w)
	return w.tx, nil
}

// Close implements connector.Writer.
func (w *Writer) Close() {
	w.endSession()
	if w.db != nil {
		disconnect(w.db)
		w.db = nil
	}
}

// endSession rolls back the server's transaction. What was journaled waits for Open.
func (w *Writer) endSession() {
	if w.session != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
		defer cancel()
		w.session.EndSession(ctx)
	}
	w.session, w.tx = nil, nil
}

func (w *Writer) connect(ctx context.Context) (err error) {
	if w.db == nil {
		w.db, w.server, err = w.address.connect(ctx)
	}
	return err
}

func upsert() *options.UpdateOneOptionsBuilder { return options.UpdateOne().SetUpsert(true) }
