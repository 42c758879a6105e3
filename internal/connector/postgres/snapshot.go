package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// snapshot holds 32-bit transaction ids, as the log does. They wrap, and are compared as PostgreSQL compares them.
type snapshot struct {
	next uint32   // this and later transactions are unseen
	open []uint32 // and so are these
}

func precedes(a, b uint32) bool { return int32(a-b) < 0 }

// Sees implements connector.Snapshot.
func (s snapshot) Sees(id change.TxnID) bool {
	return precedes(uint32(id), s.next) && !slices.Contains(s.open, uint32(id))
}

func parseSnapshot(next, open string) snapshot {
	narrow := func(text string) uint32 {
		id, _ := strconv.ParseUint(text, 10, 64)
		return uint32(id)
	}
	s := snapshot{next: narrow(next)}
	for text := range strings.FieldsSeq(open) {
		s.open = append(s.open, narrow(text))
	}
	return s
}

const snapshotQuery = `
	SELECT pg_snapshot_xmax(s), array_to_string(ARRAY(SELECT pg_snapshot_xip(s)), ' ')
	FROM pg_current_snapshot() s`

// openOnStandby lists the transactions that are open, which a standby's snapshots do not tell.
const openOnStandby = `
	SELECT next, array_to_string(ARRAY(
		SELECT id FROM generate_series(pg_snapshot_xmin(s)::text::int8, next - 1) id
		WHERE pg_xact_status(id::text::xid8) = 'in progress'), ' ')
	FROM pg_current_snapshot() s, LATERAL (SELECT pg_snapshot_xmax(s)::text::int8 + age(pg_snapshot_xmax(s)::xid)) n (next)`

// beginSnapshot opens a transaction on a table. It locks before it takes the snapshot: a table that
// is rewritten after a snapshot looks empty to it. An inexact snapshot may see more than it admits.
func beginSnapshot(ctx context.Context, conn *pgconn.PgConn, n *native, name change.TableName, exact bool) (snapshot, error) {
	lock := "LOCK TABLE " + n.from(name) + " IN ACCESS SHARE MODE;"
	if n.Unlockable {
		lock = ""
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" + lock + n.findOperators()
	if conn.ParameterStatus("in_hot_standby") != "on" {
		row, err := simpleRow(ctx, conn, begin+snapshotQuery)
		if err != nil {
			return snapshot{}, err
		}
		return parseSnapshot(row[0], row[1]), nil
	}
	// What is open both before and after the snapshot was open at it.
	for range 50 {
		results, err := conn.Exec(ctx, "BEGIN;"+openOnStandby+"; COMMIT;"+begin+snapshotQuery+";"+openOnStandby).ReadAll()
		if err != nil {
			return snapshot{}, err
		}
		read := func(i int) snapshot {
			return parseSnapshot(string(results[i].Rows[0][0]), string(results[i].Rows[0][1]))
		}
		before, at, after := read(1), read(len(results)-2), read(len(results)-1)
		ended := func(id uint32) bool { return precedes(id, at.next) && !slices.Contains(after.open, id) }
		if !exact {
			return before, nil
		}
		if !precedes(before.next, at.next) && !slices.ContainsFunc(before.open, ended) {
			return snapshot{next: at.next, open: before.open}, nil
		}
		if err := conn.Exec(ctx, "ROLLBACK").Close(); err != nil {
			return snapshot{}, err
		}
	}
	return snapshot{}, connector.ErrBusy
}

// Writers implements connector.Log. A transaction keeps its locks until it is visible, so those
// that hold the table's are the ones to wait for. A standby sees no such locks, and waits for all.
func (s *Source) Writers(ctx context.Context, table *change.Table) ([]change.TxnID, error) {
	rows, _ := s.pool.Query(ctx, `
		WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
		SELECT own.transactionid::text::int8
		FROM locks own JOIN locks held USING (virtualtransaction)
		WHERE own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock'
			AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND held.relation = ANY ($1) AND held.mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')
		UNION
		SELECT unnest(string_to_array(open, ' '))::int8 FROM (`+openOnStandby+` WHERE pg_is_in_recovery()) standby (next, open)`,
		nativeOf(table).relations())
	return pgx.CollectRows(rows, pgx.RowTo[change.TxnID])
}
