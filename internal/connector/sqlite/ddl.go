package sqlite

import (
	"context"
	"fmt"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// Provide has nothing to make.
func (s *session) Provide(context.Context, string, []change.Column) error { return nil }

func define(column change.Column) string {
	return quote(column.Name) + " " + datatypes{}.TypeOf(column)
}

func (s *session) Create(name change.TableName, table *change.Table) []string {
	definitions := sqlwriter.Join(table.Columns, ", ", define)
	if len(table.Key) > 0 {
		definitions += ", PRIMARY KEY (" + sqlwriter.Join(table.Pick(table.Key), ", ", func(c change.Column) string { return quote(c.Name) }) + ")"
	}
	return []string{fmt.Sprintf("CREATE TABLE %s %s (%s) STRICT", quote(name.Name), mark, definitions)}
}

func (s *session) Move(_ context.Context, table *sqlwriter.Table, to change.TableName, old *sqlwriter.Table) ([]string, error) {
	rename := func(from, to string) string {
		return fmt.Sprintf("ALTER TABLE %s RENAME TO %s", quote(from), quote(to))
	}
	var statements []string
	if old != nil {
		statements = append(statements, "DROP TABLE "+old.Ref)
	}
	if from := table.Name.Name; !strings.HasPrefix(from, connector.OwnPrefix) && old == nil {
		const aside = connector.OwnPrefix + "_renamed" // the names may differ only in case
		return []string{rename(from, aside), rename(aside, to.Name)}, nil
	}
	// Otherwise a view of the table that is missing for the moment would fail the renaming.
	return append(statements, "PRAGMA legacy_alter_table = ON", rename(table.Name.Name, to.Name), "PRAGMA legacy_alter_table = OFF"), nil
}

func (s *session) Alter(a *sqlwriter.Alteration) (statements []string, filled bool, err error) {
	if len(a.Retype) > 0 {
		return nil, false, &sqlwriter.Fault{Reason: "SQLite cannot change the type of the column " + a.Retype[0].Name, Remedy: "reload the table"}
	}
	var changes []string
	for _, column := range a.Add {
		definition := define(column)
		if !a.Table.Native.(tableFacts).strict {
			definition = strings.TrimSuffix(definition, " ANY") // here it is having no type that keeps a value as it is
		}
		changes = append(changes, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", a.Table.Ref, definition))
	}
	return a.Stepwise(syntax(), changes), false, nil
}
