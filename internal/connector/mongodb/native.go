package mongodb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"logwake/internal/connector"
)

// limits are the most that is asked of a native transaction.
type limits struct {
	documents, bytes int
	// work is the time spent in commands beyond which a transaction that the server ended is not tried again.
	work time.Duration
}

// defaultLimits leave room for a whole batch of the log in which every row moves to another key.
var defaultLimits = limits{documents: 450_000, bytes: 192 << 20, work: 30 * time.Second}

const (
	// attempts is how often a transaction is tried before its failure is believed.
	attempts = 3
	// smallDocuments and smallBytes are sizes that no server finds too large.
	smallDocuments, smallBytes = commandRows, 1 << 20
)

var errOutgrown = errors.New("the transaction is too large for MongoDB")

// native is a transaction of the server's. It keeps its writes, because the server ends it at any
// error and after a minute, and they must then be made again in another.
type native struct {
	w       *Writer
	redo    []redoStep
	touched map[site]bool

	documents, bytes int
	work             time.Duration
}

type redoStep struct {
	to    site
	write *write
}

func (n *native) write(ctx context.Context, to site, w *write) error {
	if n.documents+w.ids.count > n.w.limits.documents || n.bytes+w.size() > n.w.limits.bytes {
		return errOutgrown
	}
	n.documents, n.bytes = n.documents+w.ids.count, n.bytes+w.size()
	err := n.do(ctx, func(ctx context.Context) error { return n.w.run(ctx, to, w) })
	if err == nil {
		n.redo, n.touched[to] = append(n.redo, redoStep{to, w}), true
	}
	return err
}

// do runs a step in the transaction, which it first starts, or starts again, if it must.
func (n *native) do(ctx context.Context, step func(context.Context) error) error {
	inSession := mongo.NewSessionContext(ctx, n.w.session)
	for attempt := 1; ; attempt++ {
		started := time.Now()
		err := n.resume(inSession)
		if err == nil {
			err = step(inSession)
		}
		if n.work += time.Since(started); err == nil {
			return nil
		}
		n.w.abort(ctx)
		switch {
		case hasCode(err, codeTooLargeForCache):
			return errOutgrown
		case !wasRolledBack(err):
			return err
		case n.work > n.w.limits.work:
			return errOutgrown
		case attempt < attempts:
		case n.documents > smallDocuments || n.bytes > smallBytes: // a full cache looks like any other conflict
			return errOutgrown
		default:
			return err
		}
	}
}

func (n *native) resume(ctx context.Context) error {
	if n.w.session.TransactionRunning() {
		return nil
	}
	n.work = 0
	if err := n.w.start(ctx); err != nil {
		return err
	}
	for _, step := range n.redo {
		if err := n.w.run(ctx, step.to, step.write); err != nil {
			return replayFailed(err)
		}
	}
	return nil
}

// replayFailed hides a refusal, which the caller would take to be about its own write.
func replayFailed(err error) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return fmt.Errorf("somebody else changed a collection during the transaction: error %d", refused.Code)
	}
	return err
}

// wasRolledBack reports whether the server ended a transaction that could succeed another time.
func wasRolledBack(err error) bool {
	failure, ok := errors.AsType[mongo.ServerError](err)
	return ok && failure.HasErrorLabel("TransientTransactionError") && !mongo.IsNetworkError(err)
}

// start starts a transaction that no Open can overtake without ending it.
func (w *Writer) start(ctx context.Context) error {
	if err := w.session.StartTransaction(); err != nil {
		return err
	}
	return w.advance(ctx, bson.M{"lock": bson.NewObjectID()})
}

func (w *Writer) abort(ctx context.Context) {
	if w.session.TransactionRunning() {
		ctx, cancel := context.WithTimeout(ctx, farewellTime)
		defer cancel()
		_ = w.session.AbortTransaction(ctx) // otherwise the session's next transaction ends it, or Open does
	}
}

// fenced changes a live collection outside the native transaction, unless a later Writer has opened the pipeline.
func (w *Writer) fenced(ctx context.Context, change func(context.Context) error) (err error) {
	ctx = mongo.NewSessionContext(ctx, w.session)
	if !w.server.hasTransactions() {
		return w.betweenChecks(ctx, change)
	}
	for range attempts {
		if err = w.start(ctx); err == nil {
			err = change(ctx)
		}
		if err == nil {
			err = w.session.CommitTransaction(ctx)
		}
		if w.abort(ctx); !wasRolledBack(err) {
			break
		}
	}
	return err
}

// betweenChecks is the best that a standalone allows: a process that freezes just after the first
// check can still make its change after another has taken over.
func (w *Writer) betweenChecks(ctx context.Context, change func(context.Context) error) error {
	if err := w.checkTurn(ctx); err != nil {
		return err
	}
	if err := change(ctx); err != nil {
		return err
	}
	err := w.checkTurn(ctx)
	if errors.Is(err, connector.ErrTaken) {
		w.logger.Error("Another process took the pipeline over during a write to a standalone MongoDB, which may have come too late to be undone: run `logwake verify`")
	}
	return err
}
