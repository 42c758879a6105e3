package duckdb

import (
	"context"
	"fmt"
	"slices"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Claim implements connector.Writer. It also makes the tables' schemas, which pipelines may share.
func (w *Writer) Claim(_ context.Context, tables []*change.Table, dryRun bool) (places map[change.TableName]*connector.Place, err error) {
	if dryRun {
		places, _, err = w.survey(tables)
		return places, err
	}
	err = w.atomically(func() error {
		var free []change.TableName
		if places, free, err = w.survey(tables); err != nil {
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
	return places, err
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
	return change.TableName{Schema: duck.FoldName(name.Schema), Name: duck.FoldName(name.Name)}
}

// survey also returns the names that the pipeline can have, but does not yet.
func (w *Writer) survey(tables []*change.Table) (places map[change.TableName]*connector.Place, free []change.TableName, err error) {
	stored, err := w.tables()
	if err != nil {
		return nil, nil, err
	}
	exists := map[change.TableName]bool{}
	for _, table := range stored {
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
	places = map[change.TableName]*connector.Place{}
	const rename = "give the table another name with `as:`, or use another replica"
	for _, table := range tables {
		name, key := table.Name, w.fold(table.Name)
		place := &connector.Place{Exists: exists[key]}
		switch owner, claimed := owners[key]; {
		case owner == w.owner():
		case owner != "":
			place.Problems = []*connector.Problem{{
				Cause:  fmt.Sprintf("the replica's table %s belongs to the pipeline %s", name, owner),
				Remedy: fmt.Sprintf("to carry on from that pipeline, name this one %s; otherwise %s", owner, rename),
			}}
		case !claimed && exists[key]:
			place.Foreign = true
			place.Problems = []*connector.Problem{{Cause: fmt.Sprintf("the replica has a table %s that Logwake did not make", name), Remedy: rename}}
		default:
			free = append(free, name)
		}
		places[name] = place
	}
	if slices.ContainsFunc(tables, func(t *change.Table) bool { return exists[w.fold(t.Name)] }) {
		err = w.findLacks(tables, places)
	}
	return places, free, err
}

func (w *Writer) findLacks(tables []*change.Table, places map[change.TableName]*connector.Place) error {
	rows, err := w.conn.Strings("SELECT schema_name, table_name, column_name FROM duckdb_columns() WHERE database_name = $1", w.catalog.Name)
	has := map[string]bool{}
	for _, row := range rows {
		has[duck.FoldName(duck.Ident(row...))] = true
	}
	for _, table := range tables {
		place := places[table.Name]
		for _, column := range table.Columns {
			if !place.Exists || place.Foreign || has[duck.FoldName(duck.Ident(table.Name.Schema, table.Name.Name, column.Name))] {
				continue
			}
			if place.Lacks == nil {
				place.Lacks = map[string]string{}
			}
			place.Lacks[column.Name] = fmt.Sprintf("ALTER TABLE %s ADD %s %s;", w.ident("", table.Name), duck.Ident(column.Name), duck.TypeName(column.Type))
		}
	}
	return err
}
