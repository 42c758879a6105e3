package sqlwriter

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

var errSilent = errors.New("the destination stopped answering")

// Watch fails a connection that has gone half open, and leaves one alone whose statement takes long.
// From here the two look the same, so after each silence of the given length it calls working, which
// asks the server on another connection. Two silences in a row that no work explains end the connection.
func Watch(conn net.Conn, silence time.Duration, working func(context.Context) bool) net.Conn {
	w := &watched{Conn: conn}
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go w.watch(ctx, silence, working)
	return w
}

type watched struct {
	net.Conn
	stop context.CancelFunc
	// waiting counts the reads and writes in hand, and calls all that have begun or ended.
	waiting, calls atomic.Int64
	dead           atomic.Bool
}

func (w *watched) watch(ctx context.Context, silence time.Duration, working func(context.Context) bool) {
	for strikes := 0; strikes < 2; {
		before := w.calls.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(silence):
		}
		stuck := func() bool { return w.waiting.Load() > 0 && w.calls.Load() == before }
		asking, cancel := context.WithTimeout(ctx, silence/2)
		if strikes++; !stuck() || working(asking) || !stuck() {
			strikes = 0
		}
		cancel()
	}
	w.dead.Store(true)
	_ = w.Close()
}

func (w *watched) call(do func([]byte) (int, error), p []byte) (int, error) {
	w.calls.Add(1)
	w.waiting.Add(1)
	n, err := do(p)
	w.waiting.Add(-1)
	if w.calls.Add(1); err != nil && w.dead.Load() {
		err = errSilent
	}
	return n, err
}

func (w *watched) Read(p []byte) (int, error) { return w.call(w.Conn.Read, p) }

// Write goes in pieces, so that a slow network shows its progress.
func (w *watched) Write(p []byte) (written int, err error) {
	const piece = 256 << 10
	for written < len(p) && err == nil {
		var n int
		n, err = w.call(w.Conn.Write, p[written:min(written+piece, len(p))])
		written += n
	}
	return written, err
}

func (w *watched) Close() error {
	w.stop()
	return w.Conn.Close()
}
