package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/connector"
)

// A fetch is buffered on the source, in temporary files. These limits bound that.
const (
	fetchMessages = 2_000_000
	fetchWAL      = 1 << 30
)

// advanceEvery spaces out the moves of the real slot, each of which reads the WAL again.
const advanceEvery = 10 * time.Second

// lane is a connection and the slot that it decodes. A fetch yields nothing until the server has
// decoded all of it, so with two lanes the server decodes one window while we apply another.
type lane struct {
	conn *pgconn.PgConn
	slot string
	// peeks says that the slot is the real one, which moves only to what is confirmed.
	peeks bool
}

// window is a stretch of the log that a lane has been asked for.
type window struct {
	lane
	upto   pglogrepl.LSN
	binary bool

	answered chan struct{}
	result   *pgconn.ResultReader
	err      error
}

// fetch reads by SQL until it is near the head. If that fails between transactions, the stream takes over.
func (f *follower) fetch(ctx context.Context, slot slotState) error {
	err := f.fetchUntilNear(ctx, slot)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, gap := errors.AsType[*connector.Gap](err); gap || f.inTxn {
		return err
	}
	if err != nil && !errors.Is(err, errReopen) {
		f.logger.Debug("streaming instead of fetching", "because", err)
		if f.streamUntil, f.hugeXID = slot.head, 0; errors.Is(err, errHugeTransaction) {
			f.hugeXID = f.xid
		}
	}
	if err := f.advance(ctx, f.position); err != nil {
		return err
	}
	// A walsender begins by decoding the same WAL again, and can release it only if it is confirmed.
	return f.awaitDurable(ctx, f.position)
}

func (f *follower) fetchUntilNear(ctx context.Context, slot slotState) error {
	var idle []lane
	for range min(max(slot.spare, 1), 2) {
		conn, err := f.connect(ctx, false)
		if err != nil {
			return err
		}
		defer hangUp(conn)
		l := lane{conn: conn, slot: f.plan.Slot, peeks: true}
		if slot.spare > 0 {
			if l, err = f.copySlot(ctx, conn); err != nil {
				return err
			}
		}
		idle = append(idle, l)
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if slot.spare > 0 {
		background.Go(func() { f.trail(ctx) })
	}

	var asked []*window
	defer func() {
		cancel()
		for _, w := range asked {
			w.close()
		}
	}()
	// The first window is short, so that the destination has work soon.
	next, size := f.position, max(min((slot.head-f.position)/pglogrepl.LSN(len(idle)), fetchWAL), fetchAbove)
	for {
		for ; len(idle) > 0 && f.worthFetching(slot, next); idle, size = idle[1:], fetchWAL {
			asked = append(asked, f.ask(ctx, idle[0], next, min(slot.head, next+size)))
			next = asked[len(asked)-1].upto
		}
		if len(asked) == 0 {
			return nil
		}
		w := asked[0]
		if err := f.receive(ctx, w); err != nil {
			return err
		}
		if f.position < w.upto {
			asked[0] = f.ask(ctx, w.lane, f.position, w.upto)
			continue
		}
		asked, idle = asked[1:], append(idle, w.lane)
		var err error
		if slot, err = f.inspectSlot(ctx, f.plan.Slot); err != nil {
			return err
		}
	}
}

// copySlot makes a temporary copy of the slot, which can be consumed ahead of what is confirmed.
func (f *follower) copySlot(ctx context.Context, conn *pgconn.PgConn) (lane, error) {
	l := lane{conn: conn, slot: namePrefix + "fetch__" + randomSuffix()}
	err := whileSlotBusy(ctx, func() error {
		return conn.Exec(ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot(%s, %s, true)", literal(f.plan.Slot), literal(l.slot))).Close()
	})
	if err == nil {
		_, err = f.checkSlot(ctx, l.slot, f.position)
	}
	return l, err
}

// trail moves the real slot along behind its copies.
func (f *follower) trail(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(advanceEvery):
		}
		if err := f.confirm(ctx); err != nil {
			f.logger.Debug("the slot was not advanced", "because", err) // the next transport meets the cause
		}
	}
}

// ask has a lane decode a window, without waiting for it.
func (f *follower) ask(ctx context.Context, l lane, from, upto pglogrepl.LSN) *window {
	w := &window{lane: l, upto: upto, binary: f.wantBinary(), answered: make(chan struct{})}
	go func() {
		defer close(w.answered)
		verb := "get"
		if l.peeks {
			verb, w.err = "peek", f.confirmUpTo(ctx, from)
		} else {
			w.err = advanceSlot(ctx, l.conn, l.slot, from)
		}
		if w.err != nil {
			return
		}
		// Protocol 2 announces a huge transaction early, with a Stream Start. Otherwise it is protocol 1.
		w.result = l.conn.ExecParams(ctx, fmt.Sprintf(`
			SELECT data FROM pg_logical_slot_%s_binary_changes(%s, '%s', %d,
				'proto_version', '2', 'streaming', 'on', 'publication_names', %s, 'binary', '%t')`,
			verb, literal(l.slot), upto, fetchMessages, literal(ident(f.plan.Publication)), w.binary),
			nil, nil, nil, []int16{pgx.BinaryFormatCode})
	}()
	return w
}

func (w *window) close() {
	if <-w.answered; w.result != nil {
		_, _ = w.result.Close()
	}
}

// receive decodes a window into the feed. It may stop short of the window's end.
func (f *follower) receive(ctx context.Context, w *window) error {
	if <-w.answered; w.err != nil {
		return w.err
	}
	f.open(w.binary, true)
	messages := 0
	for ; w.result.NextRow(); messages++ {
		if err := f.handle(ctx, w.result.Values()[0]); err != nil {
			return err
		}
	}
	if _, err := w.result.Close(); err != nil {
		return err
	}
	if messages >= fetchMessages {
		return f.advance(ctx, f.position)
	}
	return f.advance(ctx, w.upto)
}

func (f *follower) awaitDurable(ctx context.Context, lsn pglogrepl.LSN) error {
	for lsnOf(f.feed.Confirmed()) < lsn {
		select {
		case <-f.feed.Confirms():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// confirmUpTo moves the real slot to a position that the feed has reached, once that is durable.
func (f *follower) confirmUpTo(ctx context.Context, lsn pglogrepl.LSN) error {
	if err := f.awaitDurable(ctx, lsn); err != nil {
		return err
	}
	if err := f.confirm(ctx); err != nil {
		return err
	}
	_, err := f.checkSlot(ctx, f.plan.Slot, lsn)
	return err
}

// confirm moves the real slot to the confirmed position.
func (f *follower) confirm(ctx context.Context) error {
	conn, err := f.connect(ctx, false)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	allowSilence(conn, slotWait)
	return advanceSlot(ctx, conn, f.plan.Slot, lsnOf(f.feed.Confirmed()))
}
