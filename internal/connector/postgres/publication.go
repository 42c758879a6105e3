package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"logwake/internal/change"
)

// Capture implements connector.Log. The publication lists its tables one by one: FOR ALL TABLES
// would break updates of any table, present or future, that has no replica identity.
func (s *Source) Capture(ctx context.Context, tables []*change.Table) error {
	plan := s.plan.Load()
	if !plan.MadePublication {
		return nil
	}
	if err := s.ensurePublication(ctx, plan.Publication); err != nil {
		return err
	}
	ids := make([]string, len(tables))
	for i, table := range tables {
		ids[i] = table.ID
	}
	var extra, missing []string
	err := s.pool.QueryRow(ctx, `
		WITH member AS (SELECT prrelid AS oid FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1),
			wanted AS (SELECT oid FROM pg_class WHERE oid = ANY ($2::text[]::oid[]))
		SELECT ARRAY(SELECT 'ONLY ' || oid::regclass FROM (TABLE member EXCEPT TABLE wanted) t),
			ARRAY(SELECT 'ONLY ' || oid::regclass FROM (TABLE wanted EXCEPT TABLE member) t)`,
		plan.Publication, ids).Scan(&extra, &missing)
	if err != nil {
		return err
	}
	if err := s.alterPublication(ctx, plan.Publication, "DROP", extra); err != nil {
		return err
	}
	return s.alterPublication(ctx, plan.Publication, "ADD", missing)
}

func (s *Source) ensurePublication(ctx context.Context, name string) error {
	var exists bool
	if err := s.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)", name).Scan(&exists); err != nil || exists {
		return err
	}
	options := "publish_via_partition_root = true"
	if s.server.Load().version >= 180000 {
		options += ", publish_generated_columns = stored"
	}
	_, err := s.pool.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s WITH (%s)", ident(name), options))
	return err
}

// alterPublication adds or drops tables. A table that is locked or gone is left for the next call,
// and found by halving, so that it holds up no other.
func (s *Source) alterPublication(ctx context.Context, name, verb string, tables []string) error {
	if len(tables) == 0 {
		return nil
	}
	const most = 500 // each takes a lock, and the server's lock table is finite
	if len(tables) <= most {
		_, err := s.pool.Exec(ctx, fmt.Sprintf("ALTER PUBLICATION %s %s TABLE %s", ident(name), verb, strings.Join(tables, ", ")))
		if state := sqlState(err); state != lockNotAvailable && state != undefinedTable && state != deadlockDetected {
			return err
		}
		if len(tables) == 1 {
			return nil
		}
	}
	if err := s.alterPublication(ctx, name, verb, tables[:len(tables)/2]); err != nil {
		return err
	}
	return s.alterPublication(ctx, name, verb, tables[len(tables)/2:])
}

// dropPublications drops the named publication, if any, and those that killed trials left.
func (s *Source) dropPublications(ctx context.Context, name string) (dropped []string, err error) {
	rows, _ := s.pool.Query(ctx, `
		SELECT pubname FROM pg_publication
		WHERE pubname = $1 OR starts_with(pubname, $2) AND pg_has_role(pubowner, 'USAGE') AND NOT pg_is_in_recovery()
			AND pubname NOT IN (SELECT application_name FROM pg_stat_activity WHERE application_name IS NOT NULL)`, name, trialPrefix)
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, err := s.pool.Exec(ctx, "DROP PUBLICATION IF EXISTS "+ident(name)); err != nil {
			return dropped, err
		}
		dropped = append(dropped, "the publication "+name)
	}
	return dropped, nil
}
