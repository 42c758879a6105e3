package sqlwriter

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
)

// Table is what a database has under a name.
type Table struct {
	Name change.TableName
	// Ref names it in SQL, and From does where rows are looked for.
	Ref, From string
	// Other says what it is, such as "a view", if it is no table.
	Other string
	// Mark tells a table that Logwake made from a later one of the user's.
	Mark    string
	Columns []*Column
	Uniques []Unique
	// Links are the foreign keys from and to the table that the session cannot turn off.
	Links []Link
	// RowID, if set, is an expression of t that tells equal rows apart.
	RowID string
	// ByKey, if set, follows its alias where rows are found by key.
	ByKey string
	// Native is the dialect's own.
	Native any

	foreign bool
	stamp   string
}

// Column is a column that a Table has.
type Column struct {
	Name string
	// Type declares a column that holds and compares values as this one does.
	Type string
	// Required says that an insert must give it a value.
	Required, Nullable bool
	// Generated says that it cannot be written, and Identity that it cannot be updated.
	Generated, Identity bool
	// Loose says that values which differ may compare equal.
	Loose bool
	// Native is the dialect's own.
	Native any
}

// Unique is an index or constraint by which one row can be in another's way.
type Unique struct {
	Name string
	// Columns has every column that it depends on, or none if that is not known.
	Columns []string
	// Plain says that it is on just those columns, whole, of every row.
	Plain bool
}

// Link is a foreign key.
type Link struct {
	Name                        string
	Child, Parent               change.TableName
	ChildColumns, ParentColumns []string
	// Acts says that a change to a parent changes its children.
	Acts bool
}

// Binding pairs a column of some rows with the column that takes them.
type Binding struct {
	change.Column
	Has *Column
}

// Cells are the values for one column.
type Cells struct {
	Binding
	Values arrow.Array
}

// Rows are some rows of a record batch.
type Rows struct {
	Columns []Cells
	// Indexes says which, and in what order.
	Indexes []int32
}

func newRows(columns []Binding, batch arrow.RecordBatch) Rows {
	rows := Rows{Indexes: make([]int32, change.Count(batch))}
	for i := range rows.Indexes {
		rows.Indexes[i] = int32(i)
	}
	if batch != nil {
		for i, column := range columns {
			rows.Columns = append(rows.Columns, Cells{column, batch.Column(i)})
		}
	}
	return rows
}

// Bindings returns the rows' columns.
func (r Rows) Bindings() []Binding {
	bindings := make([]Binding, len(r.Columns))
	for i, column := range r.Columns {
		bindings[i] = column.Binding
	}
	return bindings
}

func (r Rows) at(indexes []int32) Rows { return Rows{r.Columns, indexes} }

// only returns the rows with just the given columns.
func (r Rows) only(columns []Binding) Rows {
	only := Rows{Indexes: r.Indexes}
	for _, column := range columns {
		if i := slices.IndexFunc(r.Columns, func(c Cells) bool { return c.Has == column.Has }); i >= 0 {
			only.Columns = append(only.Columns, r.Columns[i])
		}
	}
	return only
}

// Join returns what text makes of each item, with a separator between them.
func Join[T any](items []T, separator string, text func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = text(item)
	}
	return strings.Join(parts, separator)
}

// List returns the names of columns, each after a prefix such as "s.".
func (s Syntax) List(prefix string, columns []Binding) string {
	return Join(columns, ", ", func(c Binding) string { return prefix + s.Quote(c.Has.Name) })
}

// Declare returns the definitions of a scratch table's columns.
func (s Syntax) Declare(columns []Binding) string {
	return Join(columns, ", ", func(c Binding) string { return s.Quote(c.Has.Name) + " " + c.Has.Type })
}

// Digest returns 32 characters that stand for some names.
func Digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

func includes(columns []Binding, column *Column) bool {
	return slices.ContainsFunc(columns, func(c Binding) bool { return c.Has == column })
}

func namesOf(columns []Binding) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Has.Name
	}
	return names
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

func sameSet(a, b []string) bool { return subset(a, b) && subset(b, a) }

// keyIndex returns the place of the Unique that is on exactly these columns, or -1.
func (t *Table) keyIndex(key []Binding) int {
	return slices.IndexFunc(t.Uniques, func(u Unique) bool { return u.Plain && sameSet(u.Columns, namesOf(key)) })
}

func (t *Table) keyedBy(key []Binding) bool { return t.keyIndex(key) >= 0 }

// Sought names the table where its rows are found by key.
func (t *Table) Sought(alias string) string { return t.From + " " + alias + t.ByKey }

// secondary returns the Uniques that rows with distinct keys can break.
func (t *Table) secondary(key []Binding) []Unique {
	return slices.DeleteFunc(slices.Clone(t.Uniques), func(u Unique) bool {
		return len(key) > 0 && u.Plain && subset(namesOf(key), u.Columns)
	})
}

// referenced reports whether deleting a row can break or set off a foreign key.
func (t *Table) referenced() bool {
	return slices.ContainsFunc(t.Links, func(l Link) bool { return l.Parent == t.Name })
}

// AddToUnique adds a part to the last of the table's Uniques, or to a new one. A part that is not a
// plain column, or is a generated one, may depend on any column.
func (t *Table) AddToUnique(name, column string, plain bool) {
	if len(t.Uniques) == 0 || t.Uniques[len(t.Uniques)-1].Name != name {
		t.Uniques = append(t.Uniques, Unique{Name: name, Plain: true})
	}
	u := &t.Uniques[len(t.Uniques)-1]
	u.Plain = u.Plain && plain && !slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.Name == column && c.Generated })
	if u.Columns = append(u.Columns, column); !u.Plain {
		u.Columns = nil
	}
}
