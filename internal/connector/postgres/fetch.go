package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"logwake/internal/connector"
)

// A fetch is buffered on the source, in temporary files. These limits bound that.
const (
	fetchMessages = 1_000_000
	fetchWAL      = 512 << 20
	// advanceEvery spaces out the moves of the real slot, each of which reads the WAL again.
	advanceEvery = 10 * time.Second
)

// fetch reads by SQL until it is near the head. If that fails between transactions, the stream takes over.
func (f *follower) fetch(ctx context.Context, slot slotState) error {
	conn, err := f.connect(ctx, false)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if slot.copyable {
		err = f.fetchFromCopy(ctx, conn, slot)
	} else {
		err = f.fetchUntilNear(ctx, conn, "peek", f.plan.Slot, slot)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, gap := errors.AsType[*connector.Gap](err); gap || f.inTxn {
		return err
	}
	if err != nil && !errors.Is(err, errNeedsText) {
		f.logger.Debug("streaming instead of fetching", "because", err)
		if f.streamUntil, f.hugeXID = slot.head, 0; errors.Is(err, errHugeTransaction) {
			f.hugeXID = f.xid
		}
	}
	return f.advance(ctx, f.position)
}

// fetchFromCopy consumes a temporary copy of the slot, so that the server decodes while the
// destination applies. The real slot follows behind.
func (f *follower) fetchFromCopy(ctx context.Context, conn *pgconn.PgConn, slot slotState) error {
	name := namePrefix + "fetch__" + randomSuffix()
	err := whileSlotBusy(ctx, func() error {
		return conn.Exec(ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot(%s, %s, true)", literal(f.plan.Slot), literal(name))).Close()
	})
	if err != nil {
		return err
	}
	if _, err := f.checkSlot(ctx, name); err != nil {
		return err
	}
	fetching, done := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		for {
			select {
			case <-fetching.Done():
				return nil
			case <-time.After(advanceEvery):
			}
			if err := f.confirm(ctx); err != nil {
				return err
			}
		}
	})
	err = f.fetchUntilNear(ctx, conn, "get", name, slot)
	done()
	return errors.Join(err, group.Wait())
}

// fetchUntilNear calls pg_logical_slot_get_binary_changes or its peeking twin, over and over.
func (f *follower) fetchUntilNear(ctx context.Context, conn *pgconn.PgConn, verb, name string, slot slotState) error {
	for f.worthFetching(slot) {
		if verb == "peek" {
			if err := f.confirmDelivered(ctx); err != nil {
				return err
			}
		}
		if err := f.fetchOnce(ctx, conn, verb, name, min(slot.head, f.position+fetchWAL)); err != nil {
			return err
		}
		var err error
		if slot, err = f.inspectSlot(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) fetchOnce(ctx context.Context, conn *pgconn.PgConn, verb, name string, upto pglogrepl.LSN) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Protocol 2 announces a huge transaction early, with a Stream Start. Otherwise it is protocol 1.
	result := conn.ExecParams(ctx, fmt.Sprintf(`
		SELECT data FROM pg_logical_slot_%s_binary_changes(%s, '%s', %d,
			'proto_version', '2', 'streaming', 'on', 'publication_names', %s, 'binary', '%t')`,
		verb, literal(name), upto, fetchMessages, literal(ident(f.plan.Publication)), f.open(f.allowBinary(), true)),
		nil, nil, nil, []int16{pgx.BinaryFormatCode})
	messages := 0
	for ; result.NextRow(); messages++ {
		if err := f.handle(ctx, result.Values()[0]); err != nil {
			cancel()
			_, _ = result.Close()
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	if messages >= fetchMessages {
		upto = f.position // it stopped short
	}
	return f.advance(ctx, upto)
}

// confirmDelivered waits until the feed's contents are durable, and moves the slot there: a peek starts at the slot.
func (f *follower) confirmDelivered(ctx context.Context) error {
	for lsnOf(f.feed.Confirmed()) < f.position {
		select {
		case <-f.feed.Confirms():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := f.confirm(ctx); err != nil {
		return err
	}
	_, err := f.checkSlot(ctx, f.plan.Slot)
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
