package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/duck"
	"logwake/internal/shape"
)

// Job is the computing of one model in a Store.
type Job struct {
	Store *Store
	Plan  *Plan
	// Inputs names the stored table for each of the query's.
	Inputs []change.TableName
	Room   diff.Room
	// These are given the rows in which the result now differs, as by a diff.Comparison.
	Missing, Differing, Extra func(arrow.RecordBatch) error
}

// Build computes the result from nothing: all its rows are Missing.
func (j Job) Build(ctx context.Context) (diff.Result, error) {
	return j.compare(ctx, change.NoRows, j.over(j.Plan.sql, j.stored))
}

// Refresh compares the stored result with the query, as far as the open transaction may have changed that.
func (j Job) Refresh(ctx context.Context, result *change.Table) (diff.Result, error) {
	var finders []string
	whole := j.Plan.trace == nil
	for i, name := range j.Inputs {
		effect := j.Store.Effect(name)
		if whole = whole || effect > Changed; effect == Changed && !whole {
			finders = append(finders, "("+j.over(j.Plan.trace.keys[i], func(other int) string { return j.withChanged(other, other == i) })+")")
		}
	}
	if whole || len(finders) == 0 {
		return j.compare(ctx, j.read("FROM "+j.Store.ident(result.Name), result), j.over(j.Plan.sql, j.stored))
	}
	conn := j.Store.writer.Conn()
	if err := conn.Exec("CREATE OR REPLACE TEMP TABLE " + touchedKeys + " AS SELECT DISTINCT * FROM (" + strings.Join(finders, " UNION ALL ") + ")"); err != nil {
		return diff.Result{}, shape.Failure(err)
	}
	var key, isNull []string
	for i, column := range result.Pick(result.Key) {
		key = append(key, fmt.Sprintf("result.%s = touched.%s::%s", duck.Ident(column.Name), keyColumn(i), duck.TypeName(column.Type)))
		isNull = append(isNull, keyColumn(i)+" IS NULL")
	}
	found, err := conn.Strings(fmt.Sprintf("SELECT DISTINCT (%s)::VARCHAR FROM %s", strings.Join(isNull, " OR "), touchedKeys))
	if err != nil || len(found) == 0 {
		return diff.Result{}, err
	}
	var queries []string
	for _, nulls := range slices.Concat(found...) {
		queries = append(queries, j.over(map[string]string{"false": j.Plan.trace.narrowed, "true": j.Plan.trace.nulls}[nulls], j.stored))
	}
	had := fmt.Sprintf("FROM %s AS result SEMI JOIN %s AS touched ON %s", j.Store.ident(result.Name), touchedKeys, strings.Join(key, " AND "))
	return j.compare(ctx, j.read(had, result), queries...)
}

// over gives the inputs of some SQL their meaning.
func (j Job) over(sql string, relation func(input int) string) string {
	ctes := make([]string, len(j.Inputs))
	for i := range ctes {
		ctes[i] = inputName(i) + " AS NOT MATERIALIZED (" + relation(i) + ")"
	}
	return "WITH " + strings.Join(ctes, ", ") + " FROM (" + sql + ")"
}

func (j Job) stored(input int) string { return "FROM " + j.Store.ident(j.Inputs[input]) }

// withChanged is an input's changed rows, alone or with its present ones.
func (j Job) withChanged(input int, alone bool) string {
	touched := j.Store.tx.touched[j.Inputs[input]]
	switch {
	case alone:
		return "FROM " + touched.changed
	case touched == nil:
		return j.stored(input)
	}
	return j.stored(input) + " UNION ALL BY NAME FROM " + touched.changed
}

func (j Job) read(query string, table *change.Table) change.Rows {
	return func(each func(arrow.RecordBatch) error) error {
		conn := j.Store.writer.Conn()
		columns, err := conn.ScaledAs(query, table.Columns)
		if err == nil {
			err = conn.Select(query, nil, columns, j.Room.Bytes/2)(each)
		}
		return shape.Failure(err)
	}
}

// compare runs each side once, and refuses a key that is NULL or not unique.
func (j Job) compare(ctx context.Context, had change.Rows, queries ...string) (found diff.Result, err error) {
	if _, err := j.Store.Tx(ctx); err != nil {
		return found, err
	}
	out, want, have := j.Plan.Out, diff.NewSpool(j.Room), diff.NewSpool(j.Room)
	defer want.Close()
	defer have.Close()
	for _, query := range queries {
		err = j.read(query, out)(func(rows arrow.RecordBatch) error {
			if i := slices.IndexFunc(out.Key, func(column int) bool { return rows.Column(column).NullN() > 0 }); i >= 0 {
				return &connector.Problem{
					Severity: connector.Hold, Cause: "one of its rows has NULL in " + out.Columns[out.Key[i]].Name + ", which is in its `key`",
					Remedy: "leave such rows out with WHERE, or give them a value with coalesce; or mend the rows, and reload the model",
				}
			}
			return want.Add(rows)
		})
		if err != nil {
			return found, err
		}
	}
	if err := had(have.Add); err != nil {
		return found, err
	}
	found, err = diff.Comparison{
		Table: out, Want: want.Rows, Have: have.Rows, Repeats: len(out.Key) > 0, Expected: int64(want.Len()), Room: j.Room,
		Missing: j.Missing, Differing: j.Differing, Extra: j.Extra,
	}.Run()
	if found.Repeated > 0 {
		err = shape.RepeatedKey(found.RepeatedKey)
	}
	return found, err
}
