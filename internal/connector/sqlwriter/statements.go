package sqlwriter

import (
	"fmt"
	"slices"

	"logwake/internal/connector"
)

// match is the condition that the rows named sought and given have the same key.
func (s *session) match(key []Binding, sought, given string) string {
	return Join(key, " AND ", func(c Binding) string {
		name := s.Quote(c.Has.Name)
		return s.Match(c.Has, sought+"."+name, given+"."+name)
	})
}

// absent is the condition that a table has no row with the key of the row named given.
func (s *session) absent(table *Table, key []Binding, given string) string {
	const alias = connector.OwnPrefix // given may be the name of a user's table
	return noRow(table.Sought(alias), s.match(key, alias, given))
}

// noRow has an OFFSET so that it stays a look-up, and is not made a join that may scan the table for each row.
func noRow(from, where string) string {
	return fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s WHERE %s LIMIT 1 OFFSET 0)", from, where)
}

// joined is the rows of a relation, as s, with those of a table that have their keys, as t.
func (s *session) joined(relation string, table *Table, key []Binding) string {
	return fmt.Sprintf("%s s %s %s ON %s", relation, s.Join, table.Sought("t"), s.match(key, "t", "s"))
}

// assign sets columns to their values in s.
func (s *session) assign(columns []Binding) [][2]string {
	assignments := make([][2]string, len(columns))
	for i, column := range columns {
		name := s.Quote(column.Has.Name)
		assignments[i] = [2]string{name, "s." + name}
	}
	return assignments
}

// updating sets some columns of a target from a relation. It is empty if there is nothing to set.
func (s *session) updating(to *target, relation string, columns []Binding) string {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c Binding) bool {
		return c.Has.Identity || !c.Has.Loose && includes(to.key, c.Has)
	})
	if len(columns) == 0 {
		return ""
	}
	return s.Update(to.table, relation, s.match(to.key, "t", "s"), s.assign(columns))
}

func (s *session) deleting(table *Table, relation string, key []Binding) string {
	return s.Delete(table, relation, s.match(key, "t", "s"), key)
}

func (s *session) inserting(table *Table, relation string, columns []Binding) string {
	return fmt.Sprintf("%s SELECT %s FROM %s s", s.Insert(table, s.List("", columns)), s.List("s.", columns), relation)
}

// insertingNew inserts the rows of a relation whose keys a target lacks.
func (s *session) insertingNew(to *target, relation string) string {
	return s.inserting(to.table, relation, to.columns) + " WHERE " + s.absent(to.table, to.key, "s")
}

// merging inserts the rows that from finds, with each column from the relation that pick names.
func (s *session) merging(table *Table, columns []Binding, pick func(*Column) string, from string) string {
	values := Join(columns, ", ", func(c Binding) string { return pick(c.Has) + "." + s.Quote(c.Has.Name) })
	return fmt.Sprintf("%s SELECT %s FROM %s", s.Insert(table, s.List("", columns)), values, from)
}

// preferring picks some columns from s, and the others from t.
func preferring(columns []Binding) func(*Column) string {
	return func(column *Column) string {
		if includes(columns, column) {
			return "s"
		}
		return "t"
	}
}

// UpdateFrom is Syntax.Update for the databases that have UPDATE ... FROM.
func UpdateFrom(table, source, on string, assignments [][2]string) string {
	set := Join(assignments, ", ", func(a [2]string) string { return a[0] + " = " + a[1] })
	return fmt.Sprintf("UPDATE %s AS t SET %s FROM %s AS s WHERE %s", table, set, source, on)
}
