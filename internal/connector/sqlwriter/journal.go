package sqlwriter

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"logwake/internal/change"
)

// Where a statement of DDL commits by itself, the engine may ask again after a crash for what was
// done already, and swapping two names twice would undo it. So an operation's statements are stored
// before the first is run, and forgotten by the commit that follows. Whether the statement in hand
// at the crash took effect is told from a digest of the tables' definitions just before it.

// publishing is the name of the operation that makes a stage the table.
const publishing = "publish"

// operation is a change of definition.
type operation struct {
	subject change.TableName
	// name is the same when the call is repeated.
	name   string
	tables []change.TableName
	// afresh says that the operation replaces the table, and is known not to have been done.
	afresh bool
}

// plan is an operation's statements, and how far they have got.
type plan struct {
	Statements []string `json:"statements"`
	// Fill names the columns that are still to be filled after the statements.
	Fill []string `json:"fill,omitempty"`
	Next int      `json:"next"`
	// Before is the digest of the definitions from before the statement at Next.
	Before string `json:"before,omitempty"`
}

var errHalfAltered = &Fault{Reason: "Logwake stopped while changing its columns, and they have changed again since", Remedy: "reload the table"}

// perform plans an operation unless it was planned before a crash, and carries it out.
func (t *tx) perform(ctx context.Context, op operation, prepare func() (plan, error), fill func(columns []string) error) error {
	p, resumed, err := t.recall(ctx, op)
	if err == nil && !resumed {
		p, err = prepare()
	}
	for ; err == nil && p.Next < len(p.Statements); p.Next++ {
		err = t.step(ctx, op, &p)
	}
	if err == nil && len(p.Fill) > 0 {
		if err = t.note(ctx, op, &p); err == nil {
			err = fill(p.Fill)
		}
	}
	if p.Fill = nil; err != nil {
		return err
	}
	return t.note(ctx, op, &p)
}

func (t *tx) step(ctx context.Context, op operation, p *plan) error {
	if !t.traits.ImmediateDDL {
		return t.run(ctx, p.Statements[p.Next])
	}
	now, err := t.definitions(ctx, op.tables)
	if err != nil || p.Before != "" && p.Before != now {
		p.Before = ""
		return err
	}
	p.Before = now
	err = t.note(ctx, op, p)
	if p.Before = ""; err == nil {
		err = t.run(ctx, p.Statements[p.Next])
	}
	if _, refused := err.(*Fault); refused && p.Next == 0 { //nolint:errorlint // straight from the session
		_ = t.run(ctx, t.forget(op))
	}
	return err
}

func (t *tx) definitions(ctx context.Context, names []change.TableName) (string, error) {
	var parts []string
	for _, name := range names {
		table, err := t.Describe(ctx, name)
		if err != nil {
			return "", err
		}
		if parts = append(parts, name.Name); table != nil {
			parts = append(parts, Join(table.Columns, ", ", func(c *Column) string { return t.Quote(c.Name) + c.Type }))
		}
	}
	return Digest(parts...), nil
}

func (t *tx) entries(subject string) string {
	return fmt.Sprintf("%s WHERE %s AND subject = '%s'", t.state("journal"), t.mine(), subject)
}

func (t *tx) forget(op operation) string {
	return fmt.Sprintf("DELETE FROM %s AND operation = '%s'", t.entries(t.digest(op.subject)), op.name)
}

// recall finds the plan of an operation that was begun, and never committed.
func (t *tx) recall(ctx context.Context, op operation) (p plan, found bool, err error) {
	if !t.traits.ImmediateDDL {
		return p, false, nil
	}
	subject := t.digest(op.subject)
	earlier := t.journalled[subject]
	if t.journalled[subject] = append(earlier, op.name); op.afresh {
		return p, false, t.run(ctx, "DELETE FROM "+t.entries(subject))
	}
	rows, err := Strings(ctx, t, "SELECT operation, %s FROM %s", fmt.Sprintf(t.Hex, "progress"), t.entries(subject))
	for _, row := range rows {
		if row[0] == op.name {
			err = json.Unmarshal([]byte(unhex(row[1])), &p)
			return p, true, err
		}
	}
	if slices.ContainsFunc(rows, func(row []string) bool { return row[0] != publishing && !slices.Contains(earlier, row[0]) }) {
		return p, false, errHalfAltered
	}
	return p, false, err
}

func (t *tx) note(ctx context.Context, op operation, p *plan) error {
	if !t.traits.ImmediateDDL {
		return nil
	}
	progress, _ := json.Marshal(p)
	t.begin()
	t.Defer(t.forget(op))
	t.Defer(fmt.Sprintf("INSERT INTO %s VALUES (%s, '%s', '%s', %s)",
		t.state("journal"), t.Literal(t.pipeline), t.digest(op.subject), op.name, t.blob(string(progress))))
	return t.commit(ctx)
}

func (t *tx) closeJournal() {
	for subject := range t.journalled {
		t.Defer("DELETE FROM " + t.entries(subject))
	}
}
