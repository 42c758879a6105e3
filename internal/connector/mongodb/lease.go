package mongodb

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/connector"
)

const renewEvery = time.Second

// lease is a document that expires by the server's clock. It has its own connections, as it outlasts Close.
type lease struct {
	leases   *mongo.Collection
	pipeline string
	holder   bson.ObjectID
	stop     context.CancelFunc
	lost     chan struct{}
}

// Lead implements connector.Writer.
func (w *Writer) Lead(ctx context.Context) (connector.Lease, error) {
	db, _, err := w.address.connect(ctx)
	if err != nil {
		return nil, explain(err)
	}
	l := &lease{leases: db.Collection(leasesCollection), pipeline: w.pipeline, holder: bson.NewObjectID(), lost: make(chan struct{})}
	asked := time.Now()
	held, err := l.take(ctx)
	if err == nil && !held {
		err = connector.ErrTaken
	}
	if err != nil {
		disconnect(db)
		return nil, explain(err)
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.keep(ctx, asked)
	return l, nil
}

// take extends the lease if it is ours, free or expired.
func (l *lease) take(ctx context.Context) (held bool, err error) {
	available := bson.M{"$or": bson.A{bson.M{"$eq": bson.A{"$holder", l.holder}}, bson.M{"$lt": bson.A{"$expires", "$$NOW"}}}}
	ours := bson.M{idField: "$_id", "holder": l.holder, "expires": bson.M{"$add": bson.A{"$$NOW", connector.LeaseTime.Milliseconds()}}}
	var now struct{ Holder bson.ObjectID }
	err = l.leases.FindOneAndUpdate(ctx, bson.M{idField: l.pipeline}, bson.A{bson.M{"$replaceWith": bson.M{"$cond": bson.A{available, ours, "$$ROOT"}}}},
		options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)).Decode(&now)
	return now.Holder == l.holder, err
}

// keep counts the lease's time from when it was asked for, and so gives up no later than the server does.
func (l *lease) keep(ctx context.Context, renewed time.Time) {
	defer close(l.lost)
	for ticks := time.Tick(renewEvery); time.Since(renewed) < connector.LeaseTime; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		asked := time.Now()
		attempt, cancel := context.WithDeadline(ctx, renewed.Add(connector.LeaseTime))
		held, err := l.take(attempt)
		if cancel(); err != nil {
			continue
		} else if !held {
			return
		}
		renewed = asked
	}
}

func (l *lease) Lost() <-chan struct{} { return l.lost }

func (l *lease) End() {
	l.stop()
	<-l.lost
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_, _ = l.leases.DeleteOne(ctx, bson.M{idField: l.pipeline, "holder": l.holder}) // otherwise it expires
	disconnect(l.leases.Database())
}
