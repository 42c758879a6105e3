package duckdb

import (
	"context"
	"fmt"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Claim implements connector.Writer. It also makes the tables' schemas, which pipelines may share.
func (w *Writer) Claim(_ context.Context, names []change.TableName, dryRun bool) (refused map[change.TableName]*connector.Problem, err error) {
	if dryRun {
		refused, _, err = w.sortClaims(names)
		return refused, err
	}
	err = w.atomically(func() error {
		var free []change.TableName
		if refused, free, err = w.sortClaims(names); err != nil {
			return err
		}
		owners := w.internal("owners")
		for _, name := range free {
			key := w.fold(name)
			if err := w.conn.Exec("CREATE SCHEMA IF NOT EXISTS " + duck.Ident(w.catalog.Name, name.Schema)); err != nil {
				return err
			}
			if _, err := w.conn.Run("DELETE FROM "+owners+" WHERE schema = $1 AND name = $2", key.Schema, key.Name); err != nil {
				return err
			}
			if _, err := w.conn.Run("INSERT INTO "+owners+" VALUES ($1, $2, $3)", key.Schema, key.Name, w.owner()); err != nil {
				return err
			}
		}
		return nil
	})
	return refused, err
}

// Release implements connector.Writer.
func (w *Writer) Release(context.Context) error {
	return w.atomically(func() error {
		return w.conn.Exec(fmt.Sprintf(`
			INSERT INTO %[1]s SELECT schema, name, '' FROM %[1]s WHERE pipeline = %[2]s;
			DELETE FROM %[1]s WHERE pipeline = %[2]s`, w.internal("owners"), duck.Literal(w.owner())))
	})
}

func (w *Writer) fold(name change.TableName) change.TableName {
	return change.TableName{Schema: w.SameName(name.Schema), Name: w.SameName(name.Name)}
}

// sortClaims finds the names that the pipeline cannot have, and those that it can but does not yet.
func (w *Writer) sortClaims(names []change.TableName) (refused map[change.TableName]*connector.Problem, free []change.TableName, err error) {
	tables, err := w.tables()
	if err != nil {
		return nil, nil, err
	}
	exists := map[change.TableName]bool{}
	for _, table := range tables {
		exists[w.fold(table)] = true
	}
	owners := map[change.TableName]string{}
	if exists[change.TableName{Schema: stateSchema, Name: "owners"}] {
		rows, err := w.conn.Strings("SELECT schema, name, pipeline FROM " + w.internal("owners"))
		if err != nil {
			return nil, nil, err
		}
		for _, row := range rows {
			owners[change.TableName{Schema: row[0], Name: row[1]}] = row[2]
		}
	}
	refused = map[change.TableName]*connector.Problem{}
	const rename = "give the table another name with `as:`, or use another replica"
	for _, name := range names {
		key := w.fold(name)
		switch owner, claimed := owners[key]; {
		case key.Schema == stateSchema || strings.HasPrefix(key.Name, stateSchema):
			refused[name] = &connector.Problem{Cause: fmt.Sprintf("the name %s is reserved in a replica", name), Remedy: rename}
		case owner == w.owner():
		case owner != "":
			refused[name] = &connector.Problem{
				Cause:  fmt.Sprintf("the replica's table %s belongs to the pipeline %s", name, owner),
				Remedy: fmt.Sprintf("to carry on from that pipeline, name this one %s; otherwise %s", owner, rename),
			}
		case !claimed && exists[key]:
			refused[name] = &connector.Problem{Cause: fmt.Sprintf("the replica has a table %s that Logwake did not make", name), Remedy: rename}
		default:
			free = append(free, name)
		}
	}
	return refused, free, nil
}
