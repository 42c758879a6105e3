package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// follower reads the log by whichever of two transports suits the moment.
//
// The walsender makes one send for each message, which caps a stream at a fraction of the rate at
// which the server decodes. The SQL functions return the same bytes in full packets, but only
// after decoding a whole stretch, and each call decodes again from the slot's restart point. So it
// fetches while far behind and streams near the head. Both feed one decoder, which keeps these
// invariants across every switch:
//
//  1. A switch happens between transactions, and the next transport starts at or before
//     decoder.position. What it repeats is skipped by commit LSN.
//  2. The slot moves only to feed.Confirmed. A fetch consumes temporary copies, or peeks.
//  3. Once a transport holds a slot, it checks that the slot is not past decoder.position: the
//     server would start there without a word.
//  4. A fetch is cut at the first sign of a huge transaction, which the server would buffer whole,
//     and the stream carries on until that transaction is past.
type follower struct {
	*Source
	decoder
	plan *plan

	// No fetch is tried before streamUntil, unless the transaction named by hugeXID commits first.
	streamUntil pglogrepl.LSN
	hugeXID     uint32
}

// fetchAbove is the backlog, in bytes of WAL, from which fetching repays the switch.
const fetchAbove = 16 << 20

// Follow implements connector.Log.
func (s *Source) Follow(ctx context.Context, from change.Position, feed *connector.Feed) error {
	if _, err := s.dropPublications(ctx, ""); err != nil {
		return err
	}
	if err := s.evictPredecessors(ctx); err != nil {
		return err
	}
	f := &follower{Source: s, plan: s.plan.Load(), decoder: decoder{
		feed: feed, values: s.server.Load().values, position: lsnOf(from), timeline: timelineOf(from),
		isPartition: s.isPartition, mayBeStale: s.staleness(),
	}}
	err := f.run(ctx, s.swapTrial(nil))
	if ctx.Err() != nil && !s.temporary() {
		f.release(ctx)
	}
	return err
}

// release leaves the slot holding as little WAL as a few seconds allow. Its restart point moves
// only as the server reads past what is confirmed already, so confirming is not enough.
func (f *follower) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	confirmed := lsnOf(f.feed.Confirmed())
	slot, err := f.inspectSlot(ctx, f.plan.Slot)
	if err == nil && slot.confirmed < confirmed {
		err = f.reportOnce(ctx)
	}
	if err == nil && slot.restart+fetchAbove < confirmed {
		err = f.confirm(ctx)
	}
	if err != nil {
		f.logger.Debug("the slot was left where it stood", "because", err)
	}
}

func (f *follower) run(ctx context.Context, conn *pgconn.PgConn) error {
	for ; ; conn = nil {
		var err error
		if conn == nil {
			if f.temporary() {
				return &connector.Gap{Reason: "the temporary slot went with its connection"}
			}
			if conn, err = f.connect(ctx, true); err != nil {
				return err
			}
		}
		err = f.takeTurn(ctx, conn)
		hangUp(conn)
		switch state := sqlState(err); {
		case state == undefinedObject && strings.Contains(err.Error(), f.plan.Publication):
			return &connector.Gap{Reason: "the publication " + f.plan.Publication + " did not exist for a time"}
		case state == untranslatableCharacter:
			// The log cannot get past it. A scan meets it too, if it is still there, and holds only its table.
			return &connector.Gap{Reason: "the server cannot send one of them: " + err.Error()}
		case state == undefinedFunction:
			f.textOnly.Store(true) // a table that we do not track has a type with no binary form
			return err
		case err != nil && !errors.Is(err, errReopen):
			return err
		}
	}
}

// takeTurn reads by one transport, until the other suits better.
func (f *follower) takeTurn(ctx context.Context, conn *pgconn.PgConn) error {
	if err := f.checkHistory(ctx, conn); err != nil {
		return err
	}
	slot, err := f.checkSlot(ctx, f.plan.Slot, f.position)
	if err != nil {
		return err
	}
	if f.worthFetching(slot, f.position) {
		hangUp(conn)
		return f.fetch(ctx, slot)
	}
	return f.stream(ctx, conn)
}

func (f *follower) worthFetching(slot slotState, from pglogrepl.LSN) bool {
	if f.temporary() || from < f.streamUntil || slot.head < from {
		return false
	}
	// An old open transaction keeps the restart point far back, and each fetch reads from there.
	return slot.head-from > max(fetchAbove, (slot.confirmed-min(slot.restart, slot.confirmed))/4)
}

func (f *follower) wantBinary() bool {
	f.refresh()
	// A temporary slot could not start again in text when a table needs that.
	return f.allBinary && !f.temporary() && !f.textOnly.Load()
}

// checkSlot returns a Gap unless the slot can still yield everything after a position.
func (f *follower) checkSlot(ctx context.Context, name string, position pglogrepl.LSN) (slotState, error) {
	slot, err := f.inspectSlot(ctx, name)
	if err == nil && slot.confirmed > position {
		err = &connector.Gap{Reason: fmt.Sprintf(
			"the slot is at %s, past the destination's %s: it was moved, or the destination is an older copy", slot.confirmed, position)}
	}
	return slot, err
}

// checkHistory returns a Gap unless the server's past includes our position. After a restore or a
// lagging standby's promotion, the same LSNs mean other transactions.
func (f *follower) checkHistory(ctx context.Context, conn *pgconn.PgConn) error {
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return err
	}
	end := system.XLogPos
	if system.Timeline != f.timeline {
		end = 0
		if system.Timeline > f.timeline {
			history, err := pglogrepl.TimelineHistory(ctx, conn, system.Timeline)
			if err != nil {
				return err
			}
			for line := range strings.Lines(string(history.Content)) {
				if fields := strings.Fields(line); len(fields) > 1 && fields[0] == strconv.Itoa(int(f.timeline)) {
					end, _ = pglogrepl.ParseLSN(fields[1])
				}
			}
		}
	} else if f.position > end && conn.ParameterStatus("in_hot_standby") == "on" {
		return fmt.Errorf("the standby has replayed to %s, short of the destination's %s", end, f.position)
	}
	if f.position > end {
		return &connector.Gap{Reason: fmt.Sprintf(
			"the source was restored or failed over, and its history lacks the destination's position, %s on timeline %d", f.position, f.timeline)}
	}
	f.timeline = system.Timeline
	return nil
}

// staleness returns a decoder's mayBeStale. PostgreSQL 14's pgoutput decides once whether a table is
// published, and keeps to that through ATTACH and DETACH. Those are always followed by a load.
func (s *Source) staleness() func(root uint32) bool {
	loaded := map[uint32]bool{}
	return func(root uint32) bool {
		// A temporary slot starts again only by loading everything, so a table's first load must not ask for that.
		again := loaded[root] || !s.temporary()
		loaded[root] = true
		return again && s.server.Load().version < 150000
	}
}

func (s *Source) isPartition(ctx context.Context, root, leaf uint32) (is bool, err error) {
	err = s.pool.QueryRow(ctx, "SELECT coalesce(pg_partition_root($2::oid) = $1::oid, false)", root, leaf).Scan(&is)
	return is, err
}
