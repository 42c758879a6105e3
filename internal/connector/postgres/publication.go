package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"logwake/internal/change"
	"logwake/internal/connector"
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
	earlier := s.putOff
	s.putOff = map[string]int{}
	if err := s.alterPublication(ctx, "DROP", extra, earlier); err != nil {
		return err
	}
	if err := s.alterPublication(ctx, "ADD", missing, earlier); err != nil || len(s.putOff) == 0 {
		return err
	}
	return connector.ErrBusy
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

// alterPublication adds or drops tables. One that is locked, gone or out of reach is found by
// halving, so that it holds up no other, and is put off. attempts counts how often each was before.
func (s *Source) alterPublication(ctx context.Context, verb string, tables []string, attempts map[string]int) error {
	if len(tables) == 0 {
		return nil
	}
	const most = 500 // each takes a lock, and the server's lock table is finite
	if len(tables) <= most {
		// The live tables wait meanwhile, so a wait long enough to make autovacuum yield comes only now and then.
		wait := "50ms"
		if len(tables) == 1 && attempts[tables[0]]%20 == 2 {
			wait = "1500ms"
		}
		_, err := s.pool.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = '%s'; ALTER PUBLICATION %s %s TABLE %s",
			wait, ident(s.plan.Load().Publication), verb, strings.Join(tables, ", ")))
		if !slices.Contains([]string{lockNotAvailable, deadlockDetected, undefinedTable, invalidSchemaName, insufficientPrivilege}, sqlState(err)) {
			return err
		}
		if len(tables) == 1 {
			s.putOff[tables[0]] = attempts[tables[0]] + 1
			return nil
		}
	}
	if err := s.alterPublication(ctx, verb, tables[:len(tables)/2], attempts); err != nil {
		return err
	}
	return s.alterPublication(ctx, verb, tables[len(tables)/2:], attempts)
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
