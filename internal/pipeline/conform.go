package pipeline

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/ledger"
)

// storedLayout describes a table that exists by the column IDs of its next description. known is
// what was last stored of it, and may be nil, or be of another table that had its name at the source.
func (s *session) storedLayout(known, next *change.Table, kept []former, place *connector.Place) *change.Table {
	lacks := func(name string) bool {
		_, lacks := place.Lacks[name]
		return lacks
	}
	stored, fold := &change.Table{Name: next.Name, ID: next.ID}, s.traits.Fold
	if known == nil || place.Foreign { // its types and key have been found to fit
		for _, column := range next.Columns {
			if old, had := columnOf(known, next, column.ID); lacks(column.Name) && had && next.Index(old.Name) < 0 {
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
			return c.ID == old.ID && (known.ID == next.ID || c.ID < 0) || known.ID != next.ID && fold(c.Name) == fold(old.Name)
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
		if !had && !lacks(column.Name) && !slices.ContainsFunc(withFormer(known, kept).Columns, func(c change.Column) bool { return fold(c.Name) == fold(column.Name) }) {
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

// sameKey reports whether a stored table's rows can keep their keys.
func sameKey(stored, next *change.Table) bool {
	return slices.EqualFunc(stored.Pick(stored.Key), next.Pick(next.Key), func(old, column change.Column) bool {
		return old.ID == column.ID && widensType(old.Type, column.Type)
	})
}

// widensType reports whether every destination can turn one type's values into another's, as they are.
func widensType(old, t change.Type) bool {
	return t.Holds(old) && (t.Kind == change.Decimal) == (old.Kind == change.Decimal)
}

func (s *session) widens(old, column change.Column) bool {
	return widensType(old.Type, column.Type) && (column.Declared == old.Declared || !column.Type.Equal(old.Type) || s.traits.Holds(column, old))
}

// former is a column that a table keeps for the sake of old rows.
type former struct {
	change.Column
	// Was is the name that it had while it was written.
	Was string `json:"was"`
}

func withFormer(table *change.Table, kept []former) *change.Table {
	table = new(*table)
	table.Columns = slices.Clone(table.Columns)
	for _, f := range kept {
		table.Columns = append(table.Columns, f.Column)
	}
	return table
}

// alteration is the step of a copy or a history to its next description.
type alteration struct {
	stored, next *change.Table
	former       []former
	fill         arrow.RecordBatch
	// inPlace says that the source has proved its values unchanged. Otherwise a load follows.
	inPlace bool
	// keepsRows says that it has rows which the source cannot give again, as a history always has.
	keepsRows, isHistory bool
	// retyped is set if old rows no longer have some column's values under its name.
	retyped bool
}

// conform alters a table, and leaves in next and former what it then has. No value is ever converted
// to a type that may not hold it: the column is made anew, and the old one kept if any row needs it.
func (s *session) conform(ctx context.Context, t *table, a *alteration) error {
	a.next = keepScales(a.stored, a.next)
	from, lastID := withFormer(a.stored, a.former), 2*unusedID
	a.former = slices.Clone(a.former)
	for _, f := range a.former {
		lastID = min(lastID, f.ID)
	}
	for i, old := range a.stored.Columns {
		column, stays := a.next.Column(old.ID)
		if stays && (a.inPlace || s.widens(old, column) || slices.Contains(a.stored.Key, i)) {
			continue
		}
		lastID--
		from.Columns[i].ID = lastID
		// A column that a model no longer has may be one that it is to hide.
		dropped := a.isHistory && t.Policy.Query == "" || a.keepsRows && old.Name == t.formerMark()
		if _, excluded := t.Excluded[old.ID]; stays && (a.keepsRows || a.isHistory) || !stays && dropped && !excluded {
			a.former, a.retyped = append(a.former, former{from.Columns[i], old.Name}), a.retyped || stays
		}
	}
	a.former = slices.DeleteFunc(a.former, func(f former) bool { return slices.Contains(t.rule.Exclude, f.Was) })
	traits := s.traitsFor(t.Policy)
	for i := range a.former {
		f := &a.former[i]
		taken := func(c change.Column) bool { return c.ID != f.ID && traits.Fold(c.Name) == traits.Fold(f.Name) }
		for n := 1; slices.ContainsFunc(withFormer(a.next, a.former).Columns, taken); n++ {
			f.Name = shorten(traits, f.Was, fmt.Sprint("_old_", n))
		}
	}
	to := withFormer(a.next, a.former)
	if reflect.DeepEqual(from.Columns, to.Columns) {
		return nil
	}
	return s.alter(ctx, t, from, to, a.fill)
}

// formerMark names the column that has marked the copy's deleted rows until now, if any.
func (t *table) formerMark() string {
	if t.Copy == nil {
		return ""
	}
	mark, _ := t.Copy.Column(ledger.Marks("")[0].ID)
	return mark.Name
}
