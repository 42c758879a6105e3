package sqlwriter

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Alteration is a change to a table's columns, all of whose parts take effect together.
type Alteration struct {
	Table *Table
	To    *change.Table
	Drop  []string
	// Rename has old and new names. Retype and Add have the new ones.
	Rename      [][2]string
	Retype, Add []change.Column
	// Fill has, by name, one value for the existing rows of added columns.
	Fill map[string]arrow.Array
}

// Old returns the column that is to have a name.
func (a *Alteration) Old(name string) *Column {
	if i := slices.IndexFunc(a.Rename, func(names [2]string) bool { return names[1] == name }); i >= 0 {
		name = a.Rename[i][0]
	}
	if i := slices.IndexFunc(a.Table.Columns, func(c *Column) bool { return c.Name == name }); i >= 0 {
		return a.Table.Columns[i]
	}
	return nil
}

// Stepwise spells an alteration for a database that makes one change at a time. Columns first step
// aside, so that names can be swapped, and are dropped last, so that the table always has one.
func (a *Alteration) Stepwise(s Syntax, changes []string) (statements []string) {
	aside := func(name string) string { return connector.OwnPrefix + "_" + Digest(name) }
	rename := func(from, to string) {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", a.Table.Ref, s.Quote(from), s.Quote(to)))
	}
	for _, name := range a.Drop {
		rename(name, aside(name))
	}
	for _, names := range a.Rename {
		rename(names[0], aside(names[0]))
	}
	for _, names := range a.Rename {
		rename(aside(names[0]), names[1])
	}
	statements = append(statements, changes...)
	for _, name := range a.Drop {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", a.Table.Ref, s.Quote(aside(name))))
	}
	return statements
}
