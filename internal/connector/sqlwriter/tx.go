package sqlwriter

import (
	"context"
	"errors"
	"fmt"

	"logwake/internal/change"
	"logwake/internal/connector"
)

var (
	errFinished  = errors.New("the transaction has ended")
	errStageGone = &Fault{Reason: "the stage in which it was being loaded is gone", Remedy: "reload the table"}
)

// tx begins on the server only when it has something to do there.
type tx struct {
	*session
	writer     *writer
	finished   bool
	stamps     map[change.TableName]string
	pending    []*pending
	journalled map[string][]string // by subject: the operations that this transaction has asked for
}

// do runs one of a Tx's methods that write.
func (t *tx) do(ctx context.Context, name change.TableName, method func() error) error {
	if t.epoch == 0 {
		return errNotOpen
	}
	return t.look(ctx, name, method)
}

// look runs one of a Tx's methods. An error ends the transaction.
func (t *tx) look(ctx context.Context, name change.TableName, method func() error) error {
	if t.finished || t.writer.current != t.session {
		return errFinished
	}
	err := tableProblem(name, method())
	t.finished = t.finished || err != nil
	return t.writer.orTaken(ctx, t.session, err)
}

func (t *tx) Commit(ctx context.Context, state connector.State) error {
	return t.do(ctx, change.TableName{}, func() error {
		t.begin()
		t.finished = true
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.closeJournal()
		err := t.writeState(ctx, state)
		if err == nil {
			err = t.commit(ctx)
		}
		if fault := rowFault(err); fault != nil && fault.Table.Name != "" { // a deferred constraint's
			return ofTable(fault.Table, fault)
		}
		return t.setUpProblem(ctx, err)
	})
}

// ofTable marks an error of a commit as one table's, unless it is a passing one.
func ofTable(name change.TableName, err error) error {
	err = tableProblem(name, err)
	if problem, ok := errors.AsType[*connector.Problem](err); ok && problem.Severity == connector.Hold {
		problem.Table = name
	}
	return err
}

// target is a connector.Target bound to what the database has.
type target struct {
	name         change.TableName // as the engine knows it
	table        *Table
	columns, key []Binding
	staged       bool
}

func (t *tx) stageOf(name change.TableName) change.TableName {
	return t.own("stage_" + Digest(t.pipeline, name.Schema, name.Name))
}

// describe returns a target's table, which it reads from the catalog unless that has the same stamp.
func (t *tx) describe(ctx context.Context, of connector.Target) (*Table, error) {
	name := t.nameOf(of)
	if table := t.tables[name]; table != nil && table.stamp == t.stamps[name] {
		return table, nil
	}
	table, err := t.Describe(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case table == nil && of.Staged:
		return nil, errStageGone
	case table == nil:
		return nil, &Fault{Reason: "it does not exist", Remedy: "reload the table"}
	case table.Other != "":
		return nil, &Fault{Reason: "it is " + table.Other}
	case !of.Staged && t.epoch != 0:
		o, err := t.ownerOf(ctx, name)
		if err != nil {
			return nil, err
		}
		table.foreign = !o.made(table)
	}
	t.tables[name], table.stamp = table, t.stamps[name]
	return table, nil
}

func (t *tx) nameOf(of connector.Target) change.TableName {
	if of.Staged {
		return t.stageOf(of.Name)
	}
	return of.Name
}

// resolve begins the transaction, and binds a target. A column that the user has retyped since it was
// described could take a value wrongly, so a transaction that writes first gets the table's stamp.
func (t *tx) resolve(ctx context.Context, of connector.Target) (_ *target, err error) {
	t.begin()
	if name := t.nameOf(of); t.epoch != 0 && t.stamps[name] == "" {
		if t.stamps[name], err = t.Stamp(ctx, name); err != nil {
			return nil, err
		}
	}
	table, err := t.describe(ctx, of)
	if err != nil {
		return nil, err
	}
	to := &target{name: of.Name, table: table, staged: of.Staged}
	if to.columns, err = t.bind(table, of.Columns); err != nil {
		return nil, err
	}
	for _, index := range of.Key {
		to.key = append(to.key, to.columns[index])
	}
	if i := table.keyIndex(to.key); i >= 0 && len(to.key) > 0 && t.ByIndex != "" {
		table.ByKey = fmt.Sprintf(t.ByIndex, t.Quote(table.Uniques[i].Name))
	}
	return to, nil
}

func (s *session) column(table *Table, name string) *Column {
	for _, column := range table.Columns {
		if column.Name == name {
			return column
		}
	}
	for _, column := range table.Columns {
		if s.traits.Fold(column.Name) == s.traits.Fold(name) {
			return column
		}
	}
	return nil
}

func (s *session) bind(table *Table, columns []change.Column) ([]Binding, error) {
	bindings := make([]Binding, len(columns))
	for i, column := range columns {
		if bindings[i] = (Binding{column, s.column(table, column.Name)}); bindings[i].Has == nil {
			return nil, &Fault{Reason: "it has no column " + column.Name}
		}
	}
	return bindings, nil
}

// index gives a stage its key. That waits until a row is looked for, since loading is faster without.
func (t *tx) index(ctx context.Context, to *target) error {
	if !to.staged || len(to.key) == 0 || to.table.keyedBy(to.key) {
		return nil
	}
	to.table.Uniques = append(to.table.Uniques, Unique{Columns: namesOf(to.key), Plain: true})
	delete(t.tables, to.table.Name)
	return t.run(ctx, t.addKey(to.table.Ref, to.key))
}

func (s *session) addKey(ref string, key []Binding) string {
	return fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)", ref, s.List("", key))
}
