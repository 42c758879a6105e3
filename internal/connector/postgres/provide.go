package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"logwake/internal/change"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// lack is something that a table needs: the statement that makes it in a schema, or why none can.
type lack struct {
	schema, statement string
	fault             *sqlwriter.Fault
}

// Provide commits on a connection of its own, since a transaction cannot use an enum's label that it added.
func (s *session) Provide(ctx context.Context, schema string, columns []change.Column) error {
	var lacking []lack
	find := func(s *session) error {
		return s.inCatalog(ctx, func() (err error) {
			lacking, err = s.lacking(ctx, schema, columns)
			return err
		})
	}
	if err := find(s); err != nil || len(lacking) == 0 {
		return err
	}
	side, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer side.Close()
	side.Defer("BEGIN")
	side.Defer(takeTurns)
	if err := find(side); err != nil { // another pipeline may have come first
		return err
	}
	for _, lack := range lacking {
		if lack.fault != nil {
			return lack.fault
		}
		side.Defer(lack.statement)
	}
	_, err = side.Exec(ctx, "COMMIT")
	return err
}

func (s *session) lacking(ctx context.Context, schema string, columns []change.Column) (lacking []lack, err error) {
	schemas, seen := []string{schema}, map[string]bool{}
	var types []lack
	for _, column := range columns {
		for _, need := range pgvalue.Declare(column).Needs {
			name := ident(need.Schema, need.Name)
			if seen[name] {
				continue
			}
			seen[name] = true
			more, err := s.lackingOf(ctx, need)
			if err != nil {
				return nil, err
			}
			if types = append(types, more...); len(more) > 0 && !slices.Contains(schemas, need.Schema) {
				schemas = append(schemas, need.Schema)
			}
		}
	}
	rows, _ := s.conn.Query(ctx, "SELECT name FROM unnest($1::text[]) name WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = name)", schemas)
	schemas, err = pgx.CollectRows(rows, pgx.RowTo[string])
	for _, missing := range schemas {
		lacking = append(lacking, lack{schema: schema, statement: "CREATE SCHEMA " + ident(missing)})
	}
	return append(lacking, types...), err
}

func (s *session) lackingOf(ctx context.Context, need pgvalue.Definition) (lacking []lack, err error) {
	var kind string
	var parts []string
	err = s.conn.QueryRow(ctx, "SELECT typtype::text, "+pgvalue.Parts+
		" FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname = $1 AND typname = $2", need.Schema, need.Name).Scan(&kind, &parts)
	name := ident(need.Schema, need.Name)
	refuse := func(reason, remedy string) ([]lack, error) {
		return []lack{{fault: &sqlwriter.Fault{Reason: fmt.Sprintf("the type %s.%s %s", need.Schema, need.Name, reason), Remedy: remedy}}}, nil
	}
	const likeSource = "make it as it is at the source, or carry the column as text with `types:`"
	switch missing := errors.Is(err, pgx.ErrNoRows); {
	case missing && need.Extension != "":
		return refuse("is missing at the destination", fmt.Sprintf("CREATE EXTENSION %s SCHEMA %s;", ident(need.Extension), ident(need.Schema)))
	case missing && need.Create == "":
		return refuse("is missing at the destination", likeSource)
	case missing:
		return []lack{{schema: need.Schema, statement: need.Create}}, nil
	case err != nil:
		return nil, err
	case kind != need.Kind, kind == "c" && !slices.Equal(parts, need.Parts[:min(len(parts), len(need.Parts))]):
		return refuse("is another at the destination than at the source", likeSource)
	}
	for i, part := range need.Parts {
		if slices.Contains(parts, part) {
			continue
		}
		words := []string{"ALTER TYPE", name, "ADD VALUE", literal(part)}
		switch {
		case kind == "c":
			words[2], words[3] = "ADD ATTRIBUTE", part
		case i > 0:
			words = append(words, "AFTER", literal(need.Parts[i-1]))
		case len(parts) > 0:
			words = append(words, "BEFORE", literal(parts[0]))
		}
		lacking = append(lacking, lack{schema: need.Schema, statement: strings.Join(words, " ")})
	}
	return lacking, nil
}
