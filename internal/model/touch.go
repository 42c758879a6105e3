package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// storeTx notes its steps, and which rows they change.
type storeTx struct {
	connector.Tx
	store   *Store
	steps   *stepFile // nil until the first
	token   string
	touched map[change.TableName]*touch
}

// Effect is the most that a transaction has done to a table.
type Effect int

// The effects.
const (
	Untouched Effect = iota
	Changed          // some rows
	Altered          // perhaps every row
	Truncated
	Replaced
)

type touch struct {
	Effect
	// changed names a temporary table with the old and new images of its changed rows, in the traced columns.
	changed string
}

// Effect says what the open transaction has done to a table.
func (s *Store) Effect(name change.TableName) Effect {
	if s.tx == nil || s.tx.touched[name] == nil {
		return Untouched
	}
	return s.tx.touched[name].Effect
}

// Trace says which columns of each table some plans trace keys through. inputs names each plan's.
func (s *Store) Trace(plans []*Plan, inputs [][]change.TableName) {
	s.traced = map[change.TableName]map[string]bool{}
	for i, plan := range plans {
		for j, name := range inputs[i] {
			if plan.trace == nil {
				continue
			}
			if s.traced[name] == nil {
				s.traced[name] = map[string]bool{}
			}
			for _, column := range plan.trace.reads[j] {
				s.traced[name][column] = true
			}
		}
	}
}

func (t *storeTx) note(target connector.Target, effect Effect) *touch {
	if target.Staged {
		return nil
	}
	if t.touched[target.Name] == nil {
		t.touched[target.Name] = &touch{}
	}
	touched := t.touched[target.Name]
	touched.Effect = max(touched.Effect, effect)
	return touched
}

func (t *storeTx) do(ctx context.Context, s step, effect Effect) (missing []int32, err error) {
	if t.steps == nil {
		if t.steps, err = t.store.newStepFile(); err != nil {
			return nil, err
		}
	}
	if err := t.steps.add(s); err != nil {
		return nil, err
	}
	t.note(s.Target, effect)
	return s.take(ctx, t.Tx)
}

func (t *storeTx) define(ctx context.Context, s step, effect Effect) error {
	_, err := t.do(ctx, s, effect)
	return err
}

func (t *storeTx) Create(ctx context.Context, target connector.Target) error {
	return t.define(ctx, step{Verb: creates, Target: target}, Replaced)
}

func (t *storeTx) Unstage(ctx context.Context, name change.TableName) error {
	return t.define(ctx, step{Verb: unstages, Target: connector.Target{Table: &change.Table{Name: name}, Staged: true}}, Untouched)
}

func (t *storeTx) Publish(ctx context.Context, table *change.Table) error {
	return t.define(ctx, step{Verb: publishes, Target: connector.Target{Table: table}}, Replaced)
}

func (t *storeTx) Alter(ctx context.Context, target connector.Target, to *change.Table, fill arrow.RecordBatch) error {
	return t.define(ctx, step{Verb: alters, Target: target, To: to, Fill: stored{fill}}, Altered)
}

func (t *storeTx) Apply(ctx context.Context, target connector.Target, delta change.Delta) ([]int32, error) {
	effect := Changed
	if delta.Truncate {
		effect = Truncated
	} else if t.store.traced[target.Name] == nil {
		effect = Altered
	}
	touched := t.note(target, effect)
	if touched == nil || touched.Effect > Changed {
		return t.do(ctx, applying(target, delta), effect)
	}
	images := t.imagesOf(target.Table, touched)
	if err := images.before(delta); err != nil {
		return nil, err
	}
	missing, err := t.do(ctx, applying(target, delta), effect)
	if err == nil && delta.Patches != nil {
		err = images.byKey(change.Project(delta.Patches.Rows, target.Key))
	}
	return missing, err
}

// images collects the images of one table's changed rows.
type images struct {
	*touch
	conn    *duck.Conn
	table   *change.Table
	ident   string
	columns []int
}

func (t *storeTx) imagesOf(table *change.Table, touched *touch) images {
	traced := slices.DeleteFunc(table.AllColumns(), func(i int) bool { return i > 0 && !t.store.traced[table.Name][table.Columns[i].Name] })
	return images{touched, t.store.writer.Conn(), table, t.store.ident(table.Name), traced}
}

func (m images) names() string {
	var names []string
	for _, column := range m.table.Pick(m.columns) {
		names = append(names, duck.Ident(column.Name))
	}
	return strings.Join(names, ", ")
}

// before takes the rows that a delta is about to remove, and those that it brings whole.
func (m images) before(delta change.Delta) error {
	if m.changed == "" {
		m.changed = duck.Ident("temp", "changed "+m.table.Name.Name)
		if err := m.conn.Exec(fmt.Sprintf("CREATE TEMP TABLE %s AS SELECT %s FROM %s LIMIT 0", m.changed, m.names(), m.ident)); err != nil {
			return err
		}
	}
	whole, keys := []arrow.RecordBatch{delta.Inserts, delta.Updates}, []arrow.RecordBatch{delta.Deletes}
	if len(m.table.Key) == 0 {
		whole, keys = append(whole, delta.Deletes), nil
	}
	if delta.Updates != nil {
		keys = append(keys, change.Project(delta.Updates, m.table.Key))
	}
	if delta.Patches != nil {
		keys = append(keys, change.Project(delta.Patches.Rows, m.table.Key))
	}
	for i, rows := range whole {
		if rows != nil {
			whole[i] = change.Project(rows, m.columns)
		}
	}
	if err := m.conn.RunWith("INSERT INTO "+m.changed+" FROM "+duck.Incoming, whole...); err != nil {
		return err
	}
	return m.byKey(keys...)
}

func (m images) byKey(keys ...arrow.RecordBatch) error {
	return m.conn.RunWith(fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s AS stored SEMI JOIN %s ON %s",
		m.changed, m.names(), m.ident, duck.Incoming, duck.SameKey(m.table, "stored", 0)), keys...)
}

func (t *storeTx) dropChanged() error {
	for _, touched := range t.touched {
		if touched.changed != "" {
			if err := t.store.writer.Conn().Exec("DROP TABLE " + touched.changed); err != nil {
				return err
			}
		}
	}
	return nil
}
