package sqlwriter

import (
	"context"
	"time"

	"logwake/internal/connector"
)

const (
	pingInterval = time.Second
	// pingTimeout has the lease counted as lost before the server can give it to another.
	pingTimeout = connector.LeaseTime - 2*pingInterval
)

type lease struct {
	lost, ended chan struct{}
	end         context.CancelFunc
}

func (w *writer) Lead(ctx context.Context) (connector.Lease, error) {
	lock, err := w.dialect.Lock(ctx, "leader of "+w.pipeline)
	if err != nil {
		return nil, err
	}
	l := &lease{lost: make(chan struct{}), ended: make(chan struct{})}
	ctx, l.end = context.WithCancel(context.Background())
	go l.keep(ctx, lock)
	return l, nil
}

func (l *lease) keep(wanted context.Context, lock Lock) {
	defer close(l.ended)
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), pingInterval)
		defer cancel()
		lock.Release(ctx)
	}()
	for {
		select {
		case <-wanted.Done():
			return
		case <-time.After(pingInterval):
		}
		// End does not cut a ping short: that would leave no connection to release the lock on.
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		err := lock.Ping(ctx)
		if cancel(); err != nil {
			close(l.lost)
			return
		}
	}
}

func (l *lease) Lost() <-chan struct{} { return l.lost }

func (l *lease) End() {
	l.end()
	<-l.ended
}
