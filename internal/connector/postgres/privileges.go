package postgres

import (
	"cmp"
	"context"
	"fmt"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// findings collects the problems with a destination.
type findings []*connector.Problem

func (f *findings) unless(fine bool, cause, remedy string, args ...any) {
	if !fine {
		*f = append(*f, &connector.Problem{Cause: cause, Remedy: fmt.Sprintf(remedy, args...)})
	}
}

const mayWrite = `has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
	AND has_table_privilege(c.oid, 'UPDATE') AND has_table_privilege(c.oid, 'DELETE')`

func (s *session) CheckServer(ctx context.Context) (_ []*connector.Problem, err error) {
	var found findings
	err = s.inCatalog(ctx, func() error {
		var writable, temporary, state bool
		err := s.conn.QueryRow(ctx, `
			SELECT current_setting('transaction_read_only') = 'off', has_database_privilege(current_database(), 'TEMPORARY'),
				(SELECT bool_and(`+mayWrite+`) IS NOT false FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
				WHERE nspname = $1 AND relname = ANY ($2))`, connector.OwnPrefix, sqlwriter.StateTables).Scan(&writable, &temporary, &state)
		if err != nil {
			return err
		}
		found.unless(writable, errReadOnly.Cause, "%s", errReadOnly.Remedy)
		found.unless(temporary, "the destination's user may not make temporary tables", "GRANT TEMPORARY ON DATABASE %s TO %s;", s.database(), s.role())
		found.unless(state, "the destination's user may not write Logwake's state", "GRANT ALL ON ALL TABLES IN SCHEMA %s TO %s;", connector.OwnPrefix, s.role())
		return s.checkSchema(ctx, &found, connector.OwnPrefix, true)
	})
	return found, err
}

func (s *session) database() string { return ident(cmp.Or(s.config.Database, s.config.User)) }

// checkSchema checks that the user may use a schema, and if need be make it and make things in it.
func (s *session) checkSchema(ctx context.Context, found *findings, schema string, making bool) error {
	var mayMake, mayUse, mayFill bool
	err := s.conn.QueryRow(ctx, `
		SELECT n.oid IS NOT NULL OR has_database_privilege(current_database(), 'CREATE'),
			has_schema_privilege(n.oid, 'USAGE') IS NOT false, has_schema_privilege(n.oid, 'CREATE') IS NOT false
		FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = $1`, schema).Scan(&mayMake, &mayUse, &mayFill)
	found.unless(mayMake, "the destination's user may not make the schema "+schema,
		"GRANT CREATE ON DATABASE %s TO %s;\nor CREATE SCHEMA %s AUTHORIZATION %[2]s;", s.database(), s.role(), ident(schema))
	if making {
		found.unless(mayUse && mayFill, "the destination's user may not make tables and types in the schema "+schema,
			"GRANT USAGE, CREATE ON SCHEMA %s TO %s;", ident(schema), s.role())
	} else {
		found.unless(mayUse, "the destination's user may not use the schema "+schema, "GRANT USAGE ON SCHEMA %s TO %s;", ident(schema), s.role())
	}
	return err
}

func (s *session) Check(ctx context.Context, table *change.Table, has *sqlwriter.Table) (_ []*connector.Problem, err error) {
	var found findings
	err = s.inCatalog(ctx, func() error {
		if err := s.checkSchema(ctx, &found, table.Name.Schema, has == nil); err != nil {
			return err
		}
		if has != nil {
			return s.checkTable(ctx, &found, has)
		}
		lacking, err := s.lacking(ctx, table.Name.Schema, table.Columns)
		for _, lack := range lacking {
			if lack.fault != nil {
				found.unless(false, lack.fault.Reason, "%s", lack.fault.Remedy)
			} else if err == nil && lack.schema != table.Name.Schema {
				err = s.checkSchema(ctx, &found, lack.schema, true)
			}
		}
		return err
	})
	return found, err
}

func (s *session) checkTable(ctx context.Context, found *findings, table *sqlwriter.Table) error {
	var writable, secured, logged, triggers bool
	err := s.conn.QueryRow(ctx, `
		SELECT `+mayWrite+`, row_security_active(c.oid), relpersistence = 'p',
			EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled = 'O')
		FROM `+relationNamed, table.Name.Schema, table.Name.Name).Scan(&writable, &secured, &logged, &triggers)
	name := table.Name.String()
	found.unless(writable, "the destination's user may not write "+name, "GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s;", table.Ref, s.role())
	found.unless(!secured, "row-level security would hide rows of the destination's "+name, "ALTER ROLE %s BYPASSRLS;", s.role())
	found.unless(logged, "the destination's "+name+" is unlogged, so a crash would empty it unnoticed", "ALTER TABLE %s SET LOGGED;", table.Ref)
	remedy := fmt.Sprintf("GRANT SET ON PARAMETER session_replication_role TO %s;", s.role())
	if s.version < 150000 {
		remedy = fmt.Sprintf("ALTER ROLE %s SET session_replication_role = replica;", s.role())
	}
	*found = append(*found, sqlwriter.WarnOfTriggers(table.Name, triggers && !s.replica, remedy)...)
	return err
}
