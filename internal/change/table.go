// Package change is the vocabulary that sources, the engine and destinations share:
// tables, types, rows, batches of changes, and the fold of a batch to one change per key.
package change

import (
	"encoding/json"
	"slices"
)

// TableName names a table. Both parts are exact: no quoting and no case folding.
type TableName struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

func (n TableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Table describes a table at one moment. It is never modified once shared.
type Table struct {
	Name TableName `json:"name"`
	// ID survives a rename, and differs for another table that takes the name.
	ID      string   `json:"id"`
	Columns []Column `json:"columns"`
	// Key indexes the columns that identify a row. With none, the table is a multiset.
	Key []int `json:"key,omitempty"`
	// Watched indexes further columns that a Log must put in old images, as it does the key's.
	Watched []int `json:"watched,omitempty"`
	// Native is whatever else the source needs to read the table and to notice that it changed.
	Native json.RawMessage `json:"native,omitempty"`
}

// Column is one column of a Table.
type Column struct {
	Name string `json:"name"`
	// ID survives a rename, and differs for a column that is dropped and added again.
	ID   int  `json:"id"`
	Type Type `json:"type"`
	// Declared is the source's own account of the type, after its system's name and a colon. With it,
	// a destination of the same system can keep the type exactly.
	Declared string `json:"declared,omitempty"`
}

// Identity returns the columns that tell rows apart: the key, or all of them in a multiset.
func (t *Table) Identity() []int {
	if len(t.Key) > 0 {
		return t.Key
	}
	return t.AllColumns()
}

// AllColumns returns the index of every column.
func (t *Table) AllColumns() []int {
	all := make([]int, len(t.Columns))
	for i := range all {
		all[i] = i
	}
	return all
}

// Column returns the column with the given ID.
func (t *Table) Column(id int) (Column, bool) {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id }); i >= 0 {
		return t.Columns[i], true
	}
	return Column{}, false
}

// Index returns the place of the column with the given name, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Only returns a description of some columns alone. It has the key if they include all of that.
func (t *Table) Only(indexes []int) *Table {
	only := &Table{Name: t.Name, ID: t.ID, Columns: t.Pick(indexes)}
	for _, column := range t.Key {
		only.Key = append(only.Key, slices.Index(indexes, column))
	}
	if slices.Contains(only.Key, -1) {
		only.Key = nil
	}
	return only
}

// Pick returns the columns at the given indexes.
func (t *Table) Pick(indexes []int) []Column {
	columns := make([]Column, len(indexes))
	for i, index := range indexes {
		columns[i] = t.Columns[index]
	}
	return columns
}
