package postgres

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// ScanRange implements connector.Reader.
func (s *Source) ScanRange(ctx context.Context, table *change.Table, r connector.Range, batchBytes int) (connector.Scan, error) {
	f, column := &filter{table: table, native: nativeOf(table)}, table.Columns[r.Column]
	name := ident(column.Name)
	terms := []string{name + " IS NOT NULL"}
	if r.From != math.MinInt64 {
		terms = append(terms, name+" >= "+f.ordinal(column, r.From))
	}
	if r.Through != math.MaxInt64 {
		terms = append(terms, name+" <= "+f.ordinal(column, r.Through))
	}
	switch within := strings.Join(terms, " AND "); {
	case !r.Nulls || r.Last:
		f.terms = []string{within}
	case len(terms) > 1:
		f.terms = []string{"(" + within + " OR " + name + " IS NULL)"}
	}
	if r.Last {
		f.order = " ORDER BY " + name + " DESC LIMIT 1"
	} else if r.Ordered {
		f.order = " ORDER BY " + name + " NULLS FIRST"
	}
	return s.openScan(ctx, table, f.native, []*filter{f}, batchBytes)
}

// ordinal spells a bound of a Range as a constant that the column's index can use.
func (f *filter) ordinal(column change.Column, value int64) string {
	const earliestDay = -2_440_588 // PostgreSQL's first
	switch column.Type.Kind {
	case change.Date:
		if value < earliestDay {
			return "'-infinity'"
		}
		return fmt.Sprintf("DATE '1970-01-01' + %d", value)
	case change.Timestamp, change.TimestampTZ:
		const day = 86_400_000_000
		if value/day <= earliestDay {
			return "'-infinity'"
		}
		// Before version 15, each field of an interval has 32 bits.
		moment := fmt.Sprintf("(DATE '1970-01-01' + %d + INTERVAL '%d milliseconds %d microseconds')", value/day, value%day/1000, value%1000)
		if column.Type.Kind == change.TimestampTZ {
			return "(" + moment + " AT TIME ZONE 'UTC')"
		}
		return moment
	}
	if f.native.column(column.ID).Type.OID == pgtype.OIDOID {
		return fmt.Sprintf("'%d'", max(value, 0))
	}
	return fmt.Sprint(value)
}

// horizonQuery needs no privilege. A transaction is listed by its virtual id, since it may take the
// time or a sequence's next value long before it writes. One that is prepared has only its other id,
// and so have the primary's on a standby.
const horizonQuery = `
	SELECT (extract(epoch FROM now()) * 1e6)::int8, (extract(epoch FROM now() AT TIME ZONE $1) * 1e6)::int8, (
		SELECT coalesce(json_object_agg(name, renamed), '{}') FROM (
			SELECT pid || ':' || virtualxid, false FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'virtualxid' AND granted AND datname = current_database() AND usesysid IS NOT NULL
				AND pid <> pg_backend_pid() AND application_name <> $2
			UNION ALL SELECT transaction::text, true FROM pg_prepared_xacts WHERE database = current_database()
			UNION ALL SELECT unnest(string_to_array(open, ' ')), false FROM (` + openOnStandby + ` WHERE pg_is_in_recovery()) standby (next, open)
		) open (name, renamed))`

// Horizon implements connector.Reader.
func (s *Source) Horizon(ctx context.Context) (h connector.Horizon, err error) {
	err = s.pool.QueryRow(ctx, horizonQuery, s.server.Load().zone, s.name).Scan(&h.Now, &h.Local, &h.Open)
	return h, err
}
