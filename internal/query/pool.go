package query

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"logwake/internal/duck"
)

var errClosed = failf(ErrUnavailable, "Logwake is shutting down")

// pool lends connections, to a limited number of queries and for a limited time.
type pool struct {
	db     *duck.DB
	limits Limits
	slots  *semaphore.Weighted

	open     context.Context // done once the pool closes
	shutDown context.CancelFunc

	mu   sync.Mutex
	idle []*duck.Sandbox
}

func newPool(db *duck.DB, limits Limits) *pool {
	p := &pool{db: db, limits: limits, slots: semaphore.NewWeighted(int64(limits.Concurrent))}
	p.open, p.shutDown = context.WithCancel(context.Background())
	return p
}

// bound returns a context that also ends after limit, with cause, or when the pool closes.
func (p *pool) bound(ctx context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, abort := context.WithCancelCause(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, cause)
	stop := context.AfterFunc(p.open, func() { abort(errClosed) })
	return ctx, func() {
		stop()
		cancel()
		abort(nil)
	}
}

// lease is a connection on loan. Whatever it runs is interrupted once ctx is done.
type lease struct {
	*duck.Sandbox
	ctx     context.Context
	release func()
}

func (p *pool) acquire(ctx context.Context) (*lease, error) {
	if err := p.awaitSlot(ctx); err != nil {
		return nil, err
	}
	sandbox, err := p.take()
	if err != nil {
		p.slots.Release(1)
		return nil, err
	}
	ctx, cancel := p.bound(ctx, p.limits.Time, failf(ErrTimeout, "the query ran for longer than the limit of %s", p.limits.Time))
	stopInterrupting := sandbox.InterruptOn(ctx)
	return &lease{Sandbox: sandbox, ctx: ctx, release: func() {
		stopInterrupting()
		if ctx.Err() == nil {
			p.put(sandbox)
		} else {
			sandbox.Close() // the interrupt may have hit its rollback
		}
		cancel()
		p.slots.Release(1)
	}}, nil
}

// explain turns an interrupt into the reason for it, and classifies any other error.
func (l *lease) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(l.ctx), classify(err))
}

func (p *pool) awaitSlot(ctx context.Context) error {
	if p.slots.TryAcquire(1) {
		return nil
	}
	ctx, cancel := p.bound(ctx, p.limits.QueueWait,
		failf(ErrBusy, "%d queries are running, which is the limit; try again", p.limits.Concurrent))
	defer cancel()
	if p.slots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

func (p *pool) take() (*duck.Sandbox, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		return nil, errClosed
	}
	if len(p.idle) == 0 {
		return p.db.Sandbox()
	}
	sandbox := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return sandbox, nil
}

func (p *pool) put(sandbox *duck.Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, sandbox)
}

func (p *pool) close() {
	p.shutDown()
	all := int64(p.limits.Concurrent)
	_ = p.slots.Acquire(context.Background(), all) // fails only with its context
	defer p.slots.Release(all)
	for _, sandbox := range p.idle {
		sandbox.Close()
	}
	p.idle = nil
}
