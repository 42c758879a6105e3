package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// A table's stage stands beside it, under this prefix.
const stagePrefix = stateSchema + "_stage_"

type tx struct{ *Writer }

// Begin implements connector.Writer.
func (w *Writer) Begin(context.Context) (connector.Tx, error) {
	if w.conn == nil {
		if _, err := w.Attach(); err != nil {
			return nil, err
		}
	}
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

func (t tx) Create(_ context.Context, target connector.Target) error {
	if err := checkLayout(target.Table); err != nil {
		return err
	}
	return t.conn.Exec(fmt.Sprintf("CREATE OR REPLACE TABLE %s (%s)", t.targetIdent(target), columnDefinitions(target.Table)))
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
	return t.conn.Exec("DROP TABLE IF EXISTS " + t.ident(stagePrefix, name))
}

func (t tx) Publish(_ context.Context, table *change.Table) error {
	return t.replace(table.Name, stagePrefix)
}

func (t tx) Read(_ context.Context, target connector.Target, keys arrow.RecordBatch, batchBytes int, each func(arrow.RecordBatch) error) error {
	query := "SELECT " + columnList(target.Columns) + " FROM " + t.targetIdent(target) + " AS target"
	if keys != nil {
		query += " SEMI JOIN " + duck.Incoming + " ON " + duck.SameKey(target.Table, "target", 0)
	}
	return classify(t.conn.Select(query, keys, target.Columns, batchBytes)(each))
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
