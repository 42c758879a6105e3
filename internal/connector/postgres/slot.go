package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// slotWait bounds the wait for open transactions when a slot is made, and other slow work on one.
const slotWait = 10 * time.Minute

// Start implements connector.Log. The publication exists by now: a slot that is older cannot be decoded.
func (s *Source) Start(ctx context.Context) (change.Position, error) {
	plan := s.plan.Load()
	conn, err := s.connect(ctx, true)
	if err != nil {
		return "", err
	}
	if s.temporary() {
		s.holdTrial(conn)
	} else {
		defer hangUp(conn)
	}
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return "", err
	}
	allowSilence(conn, slotWait+s.silence)
	defer allowSilence(conn, s.silence)
	start := s.createSlot
	if !plan.MadeSlot {
		start = s.adoptSlot
	}
	lsn, err := start(ctx, conn, plan.Slot)
	return formatPosition(lsn, system.Timeline), err
}

func (s *Source) createSlot(ctx context.Context, conn *pgconn.PgConn, name string) (pglogrepl.LSN, error) {
	if _, err := s.dropSlot(ctx, name); err != nil {
		return 0, err
	}
	arguments := fmt.Sprintf("%s, 'pgoutput', %t", literal(name), s.temporary())
	if s.server.Load().version >= 170000 && !s.temporary() && conn.ParameterStatus("in_hot_standby") != "on" {
		arguments += ", failover => true"
	}
	waiting, done := context.WithCancel(ctx)
	defer done()
	go s.reportBlockers(waiting)
	row, err := simpleRow(ctx, conn, fmt.Sprintf("SET LOCAL lock_timeout = %d; SELECT lsn FROM pg_create_logical_replication_slot(%s)",
		slotWait.Milliseconds(), arguments))
	if err != nil {
		return 0, fmt.Errorf("make the slot %s: %w", name, err)
	}
	return pglogrepl.ParseLSN(row[0])
}

// adoptSlot moves a user's slot to the head, since the tables are about to be loaded.
func (s *Source) adoptSlot(ctx context.Context, conn *pgconn.PgConn, name string) (pglogrepl.LSN, error) {
	slot, err := s.inspectSlot(ctx, name)
	if _, lost := errors.AsType[*connector.Gap](err); lost {
		return 0, &connector.Problem{
			Cause:  err.Error() + ", and Logwake drops no slot that it did not make",
			Remedy: fmt.Sprintf("SELECT pg_drop_replication_slot(%s); Logwake then makes it again", literal(name)),
		}
	} else if err != nil {
		return 0, err
	}
	return max(slot.head, slot.confirmed), advanceSlot(ctx, conn, name, slot.head)
}

// reportBlockers says what the making of a slot is waiting for.
func (s *Source) reportBlockers(ctx context.Context) {
	for wait := 2 * time.Second; ; wait = 30 * time.Second {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		var blockers string
		err := s.pool.QueryRow(ctx, `SELECT coalesce(
			(SELECT string_agg(who, ', ') FROM (`+openTransactions+` LIMIT 5) t),
			'a snapshot record; on the primary, SELECT pg_log_standby_snapshot() writes one')`).Scan(&blockers)
		if err == nil {
			s.logger.Warn("a slot can be made only when the transactions open on the source have ended", "waiting_for", blockers)
		}
	}
}

// openTransactions describes the transactions that have written, oldest first.
const openTransactions = `
	SELECT who, age(id) FROM (
		SELECT backend_xid, format('pid %s (user %s, database %s)', pid, usename, datname) FROM pg_stat_activity WHERE backend_xid IS NOT NULL
		UNION ALL SELECT transaction, format('prepared transaction %L', gid) FROM pg_prepared_xacts
	) open (id, who) ORDER BY 2 DESC`

// holdTrial keeps the connection that owns a temporary slot, closing any earlier one.
func (s *Source) holdTrial(conn *pgconn.PgConn) {
	if earlier := s.swapTrial(conn); earlier != nil {
		hangUp(earlier)
	}
}

func (s *Source) swapTrial(conn *pgconn.PgConn) *pgconn.PgConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn, s.trialConn = s.trialConn, conn
	return conn
}

// Owned implements connector.Log.
func (s *Source) Owned() bool { return s.plan.Load().MadeSlot }

// Drop implements connector.Log.
func (s *Source) Drop(ctx context.Context, abandoned string) (dropped []string, err error) {
	s.holdTrial(nil)
	made := s.plan.Load()
	if abandoned != "" {
		if !strings.HasPrefix(abandoned, namePrefix) {
			return nil, &connector.Problem{
				Cause:  fmt.Sprintf("the slot %s does not have one of Logwake's names, which begin with %s", abandoned, namePrefix),
				Remedy: fmt.Sprintf("if you are sure: SELECT pg_drop_replication_slot(%s);", literal(abandoned)),
			}
		}
		made = &plan{Slot: abandoned, Publication: abandoned, MadeSlot: true, MadePublication: true}
	}
	if made.MadeSlot {
		if dropped, err = s.dropSlot(ctx, made.Slot); err != nil {
			return nil, err
		}
	}
	publication := ""
	if made.MadePublication {
		publication = made.Publication
	}
	publications, err := s.dropPublications(ctx, publication)
	return append(dropped, publications...), err
}

func (s *Source) dropSlot(ctx context.Context, name string) ([]string, error) {
	var tag pgconn.CommandTag
	err := whileSlotBusy(ctx, func() (err error) {
		tag, err = s.pool.Exec(ctx, `
			SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`, name)
		return err
	})
	if sqlState(err) == objectInUse {
		return nil, &connector.Problem{Cause: fmt.Sprintf("the slot %s is in use", name), Remedy: "stop the process that is reading it"}
	}
	if err != nil || tag.RowsAffected() == 0 {
		return nil, err
	}
	return []string{"the slot " + name}, nil
}

// evictPredecessors ends a session that reads the slot under this pipeline's own application name.
// The destination has fenced that reader off, but if it is frozen it would keep the slot for a minute.
func (s *Source) evictPredecessors(ctx context.Context) error {
	if s.temporary() {
		return nil
	}
	_, err := s.pool.Exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
		WHERE slot_name = $1 AND application_name = $2 AND usename = session_user`, s.plan.Load().Slot, s.name)
	return err
}

// whileSlotBusy retries for a moment: the backend of a connection that has just closed still holds its slot.
func whileSlotBusy(ctx context.Context, attempt func() error) error {
	for wait := 10 * time.Millisecond; ; wait *= 2 {
		if err := attempt(); sqlState(err) != objectInUse || wait > 2*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

func advanceSlot(ctx context.Context, conn *pgconn.PgConn, name string, to pglogrepl.LSN) error {
	return whileSlotBusy(ctx, func() error {
		return conn.Exec(ctx, fmt.Sprintf(`
			SELECT pg_replication_slot_advance(slot_name, '%s') FROM pg_replication_slots
			WHERE slot_name = %s AND confirmed_flush_lsn <= '%[1]s'`, to, literal(name))).Close()
	})
}

// slotState is a usable slot, and the server around it.
type slotState struct {
	restart, confirmed, head pglogrepl.LSN
	// spare is how many temporary copies can be made. A copy would not wait for the standbys that
	// the slot waits for, so with those there are none.
	spare int
}

// inspectSlot returns a Gap if the slot is gone or invalid.
func (s *Source) inspectSlot(ctx context.Context, name string) (slotState, error) {
	var slot slotState
	var invalid *string
	err := s.pool.QueryRow(ctx, `
		SELECT coalesce(restart_lsn, '0/0')::text, coalesce(confirmed_flush_lsn, '0/0')::text, (`+readableLSN+`)::text,
			coalesce(to_jsonb(s) ->> 'invalidation_reason',
				CASE WHEN wal_status = 'lost' OR to_jsonb(s) ->> 'conflicting' = 'true' THEN 'wal_status is ' || wal_status END),
			CASE WHEN current_setting('synchronized_standby_slots', true) <> '' THEN 0
				ELSE current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) END
		FROM pg_replication_slots s WHERE slot_name = $1`, name).Scan(&slot.restart, &slot.confirmed, &slot.head, &invalid, &slot.spare)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return slot, &connector.Gap{Reason: "the slot " + name + " is gone"}
	case err == nil && invalid != nil:
		return slot, &connector.Gap{Reason: fmt.Sprintf("the server invalidated the slot %s (%s)", name, *invalid)}
	}
	return slot, err
}

// Measure implements connector.Log.
func (s *Source) Measure(ctx context.Context) (connector.Measurement, error) {
	var m connector.Measurement
	err := s.pool.QueryRow(ctx, `
		SELECT head::text, greatest(head - restart_lsn, 0)::int8, CASE WHEN safe_wal_size IS NULL THEN -1 ELSE greatest(safe_wal_size, 0) END,
			CASE WHEN confirmed_flush_lsn - restart_lsn > head - confirmed_flush_lsn + 8e6
				THEN coalesce((SELECT who FROM (`+openTransactions+` LIMIT 1) t), '') ELSE '' END
		FROM (SELECT `+readableLSN+`) wal (head) LEFT JOIN pg_replication_slots ON slot_name = $1`,
		s.plan.Load().Slot).Scan(&m.Head, &m.Retained, &m.Headroom, &m.HeldBy)
	return m, err
}
