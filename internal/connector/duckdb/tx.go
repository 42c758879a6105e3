package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// A table's stage, and the rows that a staged multiset has yet to lose, stand beside it under these prefixes.
const (
	stagePrefix = stateSchema + "_stage_"
	owedPrefix  = stateSchema + "_owed_"
)

type tx struct{ *Writer }

// Begin implements connector.Writer.
func (w *Writer) Begin(context.Context) (connector.Tx, error) {
	_, err := w.conn.Run("BEGIN")
	return tx{w}, err
}

func (t tx) Commit(_ context.Context, state connector.State) error {
	if err := t.storeState(state); err != nil {
		return err
	}
	if _, err := t.conn.Run("COMMIT"); err != nil {
		return err
	}
	return t.compact()
}

func (w *Writer) ident(prefix string, name change.TableName) string {
	return duck.Ident(w.catalog.Name, name.Schema, prefix+name.Name)
}

func (t tx) targetIdent(target connector.Target) string {
	if target.Staged {
		return t.ident(stagePrefix, target.Name)
	}
	return t.ident("", target.Name)
}

func (t tx) Stage(ctx context.Context, table *change.Table) error {
	if err := cmp.Or(checkLayout(table), t.Unstage(ctx, table.Name)); err != nil {
		return err
	}
	columns := columnDefinitions(table)
	sql := fmt.Sprintf("CREATE TABLE %s (%s);", t.ident(stagePrefix, table.Name), columns)
	if len(table.Key) == 0 {
		sql += fmt.Sprintf("CREATE TABLE %s (%s)", t.ident(owedPrefix, table.Name), columns)
	}
	return t.conn.Exec(sql)
}

func checkLayout(table *change.Table) error {
	if len(table.Key) > 0 || !slices.ContainsFunc(table.Columns, func(c change.Column) bool { return strings.EqualFold(c.Name, "rowid") }) {
		return nil
	}
	return &connector.Problem{
		Cause:  "it has no key, and its column rowid hides the one by which DuckDB tells equal rows apart",
		Remedy: "give the table a primary key, or exclude the column",
	}
}

func (t tx) Unstage(_ context.Context, name change.TableName) error {
	return t.conn.Exec(fmt.Sprintf("DROP TABLE IF EXISTS %s; DROP TABLE IF EXISTS %s", t.ident(stagePrefix, name), t.ident(owedPrefix, name)))
}

func (t tx) Publish(_ context.Context, table *change.Table) error {
	if err := t.settleOwed(table); err != nil {
		return err
	}
	return t.replace(table.Name, stagePrefix)
}

// settleOwed applies the deletes that a staged multiset has put off.
func (t tx) settleOwed(table *change.Table) error {
	if len(table.Key) > 0 {
		return nil
	}
	owed := t.ident(owedPrefix, table.Name)
	names := join(table.Columns, ", ", func(i int, _ change.Column) string { return duck.IncomingColumn(i) })
	remove := deleteCopies(t.ident(stagePrefix, table.Name), table, fmt.Sprintf("%s AS %s (%s)", owed, duck.Incoming, names))
	return t.conn.Exec(remove + "; DROP TABLE " + owed)
}

// replace puts the table's namesake with the given prefix in its place.
func (w *Writer) replace(name change.TableName, prefix string) error {
	delete(w.churn, name)
	return w.conn.Exec(fmt.Sprintf("DROP TABLE IF EXISTS %s; ALTER TABLE %s RENAME TO %s",
		w.ident("", name), w.ident(prefix, name), duck.Ident(name.Name)))
}

// classify turns DuckDB's refusal of a value into the table's own problem.
func classify(err error) error {
	refusal, ok := errors.AsType[*duck.Error](err)
	if !ok || !refusal.Of("Conversion", "Out of Range", "Invalid Input") {
		return err
	}
	cause, _, _ := strings.Cut(refusal.Message, "\n")
	return &connector.Problem{Cause: "DuckDB cannot hold a value: " + cause, Remedy: "keep the column as text, with `types: {COLUMN: text}`"}
}
