package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"logwake/internal/connector"
)

// stream reads from a walsender. It returns nil, between transactions, when it has fallen far behind.
func (f *follower) stream(ctx context.Context, conn *pgconn.PgConn) error {
	if err := f.startStream(ctx, conn); err != nil {
		return err
	}
	if _, err := f.checkSlot(ctx, f.plan.Slot, f.position); err != nil {
		return err
	}

	if err := f.feed.Advance(ctx, formatPosition(f.position, f.timeline)); err != nil {
		return err
	}

	// The reporter's life is tied to the reader's, so it never holds the slot for a reader that is dead.
	asked, stop, stopped := make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		report(conn.Conn(), f.feed, f.silence/4, asked, stop)
	}()
	interrupt := context.AfterFunc(ctx, func() { _ = conn.Conn().SetReadDeadline(time.Now()) })
	defer func() {
		interrupt()
		close(stop)
		<-stopped
	}()

	var lookedAt time.Time
	for {
		received, err := conn.Frontend().Receive()
		if err != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("read the log: %w", err))
		}
		var m message
		switch received := received.(type) {
		case *pgproto3.CopyData:
			m.data = received.Data
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(received)
		case *pgproto3.NoticeResponse, *pgproto3.ParameterStatus:
			continue
		default:
			return errors.New("the source is shutting down")
		}

		if m.byte() == 'k' {
			end, _, reply := pglogrepl.LSN(m.uint64()), m.uint64(), m.byte()
			if reply != 0 {
				select {
				case asked <- struct{}{}:
				default:
				}
			}
			if err := f.advance(ctx, end); err != nil {
				return err
			}
			continue
		}
		m.take(16) // two LSNs
		sent := time.UnixMicro(postgresEpoch + int64(m.uint64()))
		if err := f.handle(ctx, m.data); err != nil {
			return err
		}
		if f.inTxn {
			continue
		}
		if f.xid == f.hugeXID {
			f.streamUntil = 0
		}
		// Both times are by the server's clock.
		if sent.Sub(f.committed) > time.Second && sent.Sub(lookedAt) > time.Second {
			lookedAt = sent
			if slot, err := f.inspectSlot(ctx, f.plan.Slot); err != nil || f.worthFetching(slot, f.position) {
				return err
			}
		}
	}
}

func (f *follower) startStream(ctx context.Context, conn *pgconn.PgConn) error {
	f.open(f.wantBinary(), false)
	start := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s, binary '%t')",
		ident(f.plan.Slot), f.position, literal(ident(f.plan.Publication)), f.binary)
	return whileSlotBusy(ctx, func() error { return startCopy(ctx, conn, start) })
}

// reportOnce confirms through a stream that it does not read. Unlike SQL, that costs no pass over the WAL.
func (f *follower) reportOnce(ctx context.Context) error {
	conn, err := f.connect(ctx, true)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if err := f.startStream(ctx, conn); err != nil {
		return err
	}
	return sendStatus(conn.Conn(), f.feed, false, time.Second)
}

// startCopy sends START_REPLICATION. Unlike pglogrepl's, it leaves the connection fit to try again.
func startCopy(ctx context.Context, conn *pgconn.PgConn, command string) error {
	conn.Frontend().SendQuery(&pgproto3.Query{String: command})
	if err := conn.Frontend().Flush(); err != nil {
		return err
	}
	var refusal error
	for {
		received, err := conn.ReceiveMessage(ctx)
		switch received := received.(type) {
		case nil:
			return err
		case *pgproto3.ErrorResponse:
			refusal = pgconn.ErrorResponseToPgError(received)
		case *pgproto3.CopyBothResponse, *pgproto3.ReadyForQuery:
			return refusal
		}
	}
}

// report keeps the server informed. It runs apart from the reader, which a slow destination blocks.
func report(socket net.Conn, feed *connector.Feed, heartbeat time.Duration, asked, stop <-chan struct{}) {
	const rest = 50 * time.Millisecond // a server that is shutting down asks without pause
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for stopping, ping := false, false; ; {
		if sendStatus(socket, feed, ping, heartbeat) != nil || stopping {
			return // the reader finds out for itself
		}
		select {
		case <-time.After(rest):
		case <-stop:
		}
		ping = false
		select {
		case <-ticker.C:
			ping = true
		case <-feed.Confirms():
		case <-asked:
		case <-stop:
			stopping = true
		}
	}
}

// sendStatus is the only sender of feedback. It sends the confirmed position in all three fields.
func sendStatus(socket net.Conn, feed *connector.Feed, wantReply bool, timeout time.Duration) error {
	confirmed := uint64(lsnOf(feed.Confirmed()))
	update, _ := binary.Append([]byte{'r'}, binary.BigEndian, struct {
		Written, Flushed, Applied uint64
		Clock                     int64
		WantReply                 bool
	}{confirmed, confirmed, confirmed, time.Now().UnixMicro() - postgresEpoch, wantReply})
	frame, _ := (&pgproto3.CopyData{Data: update}).Encode(nil)
	_ = socket.SetWriteDeadline(time.Now().Add(timeout))
	_, err := socket.Write(frame)
	return err
}
