package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

func (s *session) Create(name change.TableName, table *change.Table) []string {
	columns := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		sql := pgvalue.Declare(column).SQL
		if sql == "json" && slices.Contains(table.Key, i) {
			sql = "jsonb" // json has no order
		}
		columns[i] = ident(column.Name) + " " + sql
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s)", syntax.Ref(name), strings.Join(columns, ", "))
	if len(table.Key) == 0 {
		// Otherwise a publication of all tables would make its deletes fail.
		return []string{create, fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL", syntax.Ref(name))}
	}
	// With room in its page, an update need not touch the index.
	return []string{create + " WITH (fillfactor = 90)"}
}

func (s *session) Move(ctx context.Context, table *sqlwriter.Table, to change.TableName, old *sqlwriter.Table) (statements []string, err error) {
	if old != nil {
		statements = append(statements, "DROP TABLE "+old.Ref)
	}
	at := table.Name
	move := func(to change.TableName, clause, name string) {
		if at != to {
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s %s %s", syntax.Ref(at), clause, ident(name)))
			at = to
		}
	}
	if at.Schema != to.Schema {
		aside := connector.OwnPrefix + "_" + table.Mark // the other schema may have a table by either name
		move(change.TableName{Schema: at.Schema, Name: aside}, "RENAME TO", aside)
		move(change.TableName{Schema: to.Schema, Name: aside}, "SET SCHEMA", to.Schema)
	}
	if move(to, "RENAME TO", to.Name); table.Name.Schema != connector.OwnPrefix {
		return statements, nil
	}
	err = s.inCatalog(ctx, func() error {
		rows, _ := s.conn.Query(ctx, naturalizeQuery, table.Ref, to.Schema, to.Name)
		more, err := pgx.CollectRows(rows, pgx.RowTo[string])
		statements = append(statements, more...)
		return err
	})
	return statements, err
}

// naturalizeQuery writes the statements that give the stage $1 the constraint names and the grants
// that it would have had if it were made as $2.$3. A name that is taken, or too long, is not given.
const naturalizeQuery = `
SELECT format('ALTER TABLE %I.%I RENAME CONSTRAINT %I TO %I', $2::text, $3::text, conname, wanted)
FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1],
	LATERAL (SELECT $3::text || CASE contype WHEN 'p' THEN '_pkey' ELSE '_' || attname || '_not_null' END) w (wanted)
WHERE conrelid = $1::text::regclass AND contype IN ('p', 'n') AND conname <> wanted AND wanted = wanted::name::text AND NOT EXISTS (
	SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE nspname = $2::text AND relname = wanted AND NOT EXISTS (
		SELECT FROM pg_index JOIN pg_class replaced ON replaced.oid = indrelid WHERE indexrelid = c.oid AND replaced.relname = $3::text))
UNION ALL
SELECT format('GRANT %s ON %I.%I TO %s%s', privilege_type, $2::text, $3::text,
	CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM pg_default_acl JOIN pg_namespace n ON n.oid = defaclnamespace, aclexplode(defaclacl)
WHERE nspname = $2::text AND defaclobjtype = 'r' AND pg_get_userbyid(defaclrole) = current_user`

// Alter fills by a default, which rewrites no row.
func (s *session) Alter(a *sqlwriter.Alteration) (statements []string, filled bool, err error) {
	var changes []string
	alter := func(format string, args ...any) {
		changes = append(changes, "ALTER TABLE "+a.Table.Ref+" "+fmt.Sprintf(format, args...))
	}
	for _, column := range a.Retype {
		name, d := ident(column.Name), pgvalue.Declare(column)
		was, now := a.Old(column.Name).Native.(columnFacts).Type.Base(), d.Type.Base()
		switch {
		case holdsAll(now, was) || was.Name == now.Name && column.Type.Kind == change.Decimal:
			alter("ALTER COLUMN %s TYPE %s", name, d.SQL)
		case was.Name == now.Name:
			return nil, false, &sqlwriter.Fault{Reason: fmt.Sprintf("as %s, the column %s might lose digits or characters", d.SQL, column.Name), Remedy: "reload the table"}
		default:
			alter("ALTER COLUMN %s TYPE %s USING %[1]s::text::%[3]s", name, d.SQL, now.Name)
		}
	}
	for _, column := range a.Add {
		name, d, fill := ident(column.Name), pgvalue.Declare(column), a.Fill[column.Name]
		if fill == nil {
			alter("ADD COLUMN %s %s", name, d.SQL)
			continue
		}
		value := string(pgvalue.NewTextEncoder(d.Type, column.Type, fill)(nil, 0))
		if strings.Contains(value, "\x00") {
			return nil, false, &sqlwriter.Fault{Reason: fmt.Sprintf("the default of the column %s has the character NUL", column.Name)}
		}
		alter("ADD COLUMN %s %s DEFAULT %s", name, d.SQL, literal(value))
		alter("ALTER COLUMN %s DROP DEFAULT", name)
	}
	return a.Stepwise(syntax, changes), true, nil
}
