package postgres

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"logwake/internal/change"
)

// A position is an LSN and, where it is to be stored, the timeline on which that was read:
// 0/16b3748@1. Every transaction whose commit record starts before the LSN is behind it.
func formatPosition(lsn pglogrepl.LSN, timeline int32) change.Position {
	text := strconv.AppendUint(make([]byte, 0, 32), uint64(lsn>>32), 16)
	text = strconv.AppendUint(append(text, '/'), uint64(uint32(lsn)), 16)
	return change.Position(strconv.AppendInt(append(text, '@'), int64(timeline), 10))
}

func lsnOf(position change.Position) pglogrepl.LSN {
	text, _, _ := strings.Cut(string(position), "@")
	lsn, _ := pglogrepl.ParseLSN(text)
	return lsn
}

func timelineOf(position change.Position) int32 {
	_, text, _ := strings.Cut(string(position), "@")
	timeline, _ := strconv.ParseInt(text, 10, 32)
	return int32(timeline)
}

// Reached implements connector.Log.
func (s *Source) Reached(position, target change.Position) bool {
	return position != "" && lsnOf(position) >= lsnOf(target)
}

// readableLSN is the end of the WAL that can be decoded.
const readableLSN = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END"

// Head implements connector.Log.
//
// A transaction with synchronous_commit off is visible before its WAL is flushed, and only flushed
// WAL is decoded. So the head is the first flush position that covers what had been inserted.
func (s *Source) Head(ctx context.Context) (change.Position, error) {
	var wanted, flushed pglogrepl.LSN
	err := s.pool.QueryRow(ctx, `
		SELECT CASE WHEN pg_is_in_recovery() THEN '0/0' ELSE pg_current_wal_insert_lsn() END::text, (`+readableLSN+`)::text`).
		Scan(&wanted, &flushed)
	for attempt := 0; err == nil && flushed < wanted; attempt++ {
		if attempt == 1 {
			// Nobody else is about to flush. This commit changes no table. If it is refused, the WAL writer gets there.
			_, _ = s.pool.Exec(ctx, "SELECT pg_logical_emit_message(true, 'logwake', '')")
		} else {
			time.Sleep(min(time.Duration(attempt+1)*time.Millisecond, 100*time.Millisecond))
		}
		err = s.pool.QueryRow(ctx, "SELECT ("+readableLSN+")::text").Scan(&flushed)
	}
	return change.Position(flushed.String()), err
}
