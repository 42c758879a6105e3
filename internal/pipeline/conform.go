package pipeline

import (
	"context"
	"reflect"
	"slices"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// storedLayout describes a table that exists by the column IDs of its next description. known is
// what was last stored of it, and may be nil, or be of another table that had its name at the source.
func (s *session) storedLayout(known, next *change.Table, place *connector.Place) *change.Table {
	lacks := func(name string) bool {
		_, lacks := place.Lacks[name]
		return lacks
	}
	stored := &change.Table{Name: next.Name, ID: next.ID}
	if known == nil || place.Foreign { // its types and key have been found to fit
		for _, column := range next.Columns {
			if old, had := columnOf(known, next, column.ID); lacks(column.Name) && had && old.Name != column.Name {
				column.Name = old.Name
			}
			if !lacks(column.Name) {
				stored.Columns = append(stored.Columns, column)
			}
		}
		stored.Key = placesIn(stored, next.Pick(next.Key))
		return stored
	}
	var key []change.Column
	for i, old := range known.Columns {
		match := slices.IndexFunc(next.Columns, func(c change.Column) bool {
			return c.ID == old.ID && (known.ID == next.ID || c.ID < 0) || known.ID != next.ID && s.traits.Fold(c.Name) == s.traits.Fold(old.Name)
		})
		if old.ID = unusedID - i; match >= 0 {
			old.ID = next.Columns[match].ID
		}
		if !lacks(old.Name) {
			stored.Columns = append(stored.Columns, old)
		}
	}
	for _, column := range next.Columns {
		_, had := stored.Column(column.ID)
		if !had && !lacks(column.Name) && !slices.ContainsFunc(known.Columns, func(c change.Column) bool { return s.traits.Fold(c.Name) == s.traits.Fold(column.Name) }) {
			stored.Columns = append(stored.Columns, column) // its user added it first
		}
	}
	for _, old := range known.Pick(known.Key) {
		if i := stored.Index(old.Name); i >= 0 {
			key = append(key, stored.Columns[i])
		}
	}
	stored.Key = placesIn(stored, key)
	return stored
}

// unusedID and those below it are no column's.
const unusedID = -1_000_000

func columnOf(known, next *change.Table, id int) (change.Column, bool) {
	if known == nil || known.ID != next.ID {
		return change.Column{}, false
	}
	return known.Column(id)
}

func placesIn(table *change.Table, columns []change.Column) (places []int) {
	for _, column := range columns {
		if i := slices.IndexFunc(table.Columns, func(c change.Column) bool { return c.ID == column.ID }); i >= 0 {
			places = append(places, i)
		}
	}
	return places
}

func idsOf(columns []change.Column) (ids []int) {
	for _, column := range columns {
		ids = append(ids, column.ID)
	}
	return ids
}

// widest returns a type with its elastic scales no lower than an earlier one's.
func widest(t, earlier change.Type) change.Type {
	if t.Equal(earlier) {
		t, _ = t.Widen(earlier.ArrowField("").Type)
	}
	return t
}

// keepScales returns a later description in which no elastic scale has fallen.
func keepScales(from, next *change.Table) *change.Table {
	next = new(*next)
	next.Columns = slices.Clone(next.Columns)
	for i, column := range next.Columns {
		if old, had := from.Column(column.ID); had {
			next.Columns[i].Type = widest(column.Type, old.Type)
		}
	}
	return next
}

func widens(old, column change.Column) bool {
	return column.Type.Holds(old.Type) && (column.Declared == old.Declared || !column.Type.Equal(old.Type))
}

// sameKey reports whether a stored table's rows can keep their keys.
func sameKey(stored, next *change.Table) bool {
	return slices.EqualFunc(stored.Pick(stored.Key), next.Pick(next.Key), func(old, column change.Column) bool {
		return old.ID == column.ID && column.Type.Holds(old.Type)
	})
}

// conform alters a stored table to its next description, and returns that. A column of another type
// is converted if the table has rows that the source cannot give again, and is otherwise made anew.
func (s *session) conform(ctx context.Context, t *table, stored, next *change.Table) (*change.Table, error) {
	next = keepScales(stored, next)
	for i, old := range stored.Columns {
		if column, kept := next.Column(old.ID); kept && !widens(old, column) && !t.Policy.retains() && !t.Surplus && !slices.Contains(stored.Key, i) {
			stored.Columns[i].ID = 2*unusedID - i
		}
	}
	if reflect.DeepEqual(stored.Columns, next.Columns) {
		return next, nil
	}
	return next, s.alter(ctx, t, stored, next, nil)
}
