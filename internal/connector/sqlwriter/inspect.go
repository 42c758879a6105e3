package sqlwriter

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// inspect compares what is under a table's name with what would be written there.
func (s *session) inspect(ctx context.Context, table *change.Table, o owner) (*connector.Place, error) {
	has, err := s.Describe(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	place := &connector.Place{Exists: has != nil, Foreign: has != nil && !o.made(has)}
	if problem := s.refuseName(table.Name, o); problem != nil {
		place.Problems = []*connector.Problem{problem}
	} else if has != nil && has.Other != "" {
		place.Problems = []*connector.Problem{{Cause: fmt.Sprintf("the destination's %s is %s", table.Name, has.Other), Remedy: otherName}}
	}
	if place.Problems != nil {
		return place, nil
	}
	if place.Problems, err = s.Check(ctx, table, has); err != nil || has == nil {
		return place, err
	}
	i := inspection{s, table, has, place}
	i.lacks()
	i.links()
	if place.Foreign {
		i.columns()
		i.key()
	}
	return place, nil
}

type inspection struct {
	*session
	table *change.Table
	has   *Table
	place *connector.Place
}

func (i inspection) report(severity connector.Severity, remedy, format string, args ...any) {
	cause := fmt.Sprintf("in the destination's table %s, ", i.table.Name) + fmt.Sprintf(format, args...)
	i.place.Problems = append(i.place.Problems, &connector.Problem{Severity: severity, Cause: cause, Remedy: remedy})
}

// statement returns an alteration as a remedy.
func (i inspection) statement(a Alteration) string {
	a.Table, a.To = i.has, i.table
	statements, _, err := i.Alter(&a)
	if err != nil {
		return fmt.Sprintf("make the table again, with %s as %s", a.Retype[0].Name, i.TypeOf(a.Retype[0]))
	}
	return strings.Join(statements, ";\n") + ";"
}

func (i inspection) lacks() {
	for _, column := range i.table.Columns {
		if i.column(i.has, column.Name) != nil {
			continue
		}
		if i.place.Lacks == nil {
			i.place.Lacks = map[string]string{}
		}
		i.place.Lacks[column.Name] = i.statement(Alteration{Add: []change.Column{column}})
	}
}

func (i inspection) links() {
	for _, link := range i.has.Links {
		if link.Acts && link.Child == i.has.Name && link.Parent != i.has.Name {
			i.place.Follows = append(i.place.Follows, link.Parent)
		}
		for _, name := range []change.TableName{link.Child, link.Parent} {
			if name != i.has.Name && !slices.Contains(i.place.Linked, name) {
				i.place.Linked = append(i.place.Linked, name)
			}
		}
	}
	if len(i.table.Key) == 0 && i.has.referenced() {
		i.report(connector.Blocker, "name its key with `key:`, or drop those foreign keys",
			"foreign keys refer to the rows, and with no key each update would delete one")
	}
}

func (i inspection) columns() {
	var written []*Column
	for index, column := range i.table.Columns {
		has := i.column(i.has, column.Name)
		if has == nil {
			continue
		}
		written = append(written, has)
		retype := func() string { return i.statement(Alteration{Retype: []change.Column{column}}) }
		isKey := slices.Contains(i.table.Key, index)
		switch fit := i.Fit(column, has); {
		case has.Generated:
			i.report(connector.Blocker, "leave it out with `exclude:`, or make it an ordinary column", "the column %s is generated", column.Name)
		case fit.Misfit != "":
			i.report(connector.Blocker, retype(), "the column %s is %s, which %s", column.Name, has.Type, fit.Misfit)
		case fit.Merges && isKey:
			i.report(connector.Blocker, retype(), "the key's column %s is %s, which takes some different keys for the same", column.Name, has.Type)
		case fit.Narrow:
			i.report(connector.Warning, retype(), "the column %s is %s: a value that it cannot hold will hold the table", column.Name, has.Type)
		}
	}
	for _, has := range i.has.Columns {
		if has.Required && !slices.Contains(written, has) {
			i.report(connector.Blocker, "give the column a default, or let it be NULL", "the column %s needs a value, and the source has none for it", has.Name)
		}
	}
}

func (i inspection) key() {
	key, err := i.bind(i.has, i.table.Pick(i.table.Key))
	if len(i.table.Key) == 0 || err == nil && i.has.keyedBy(key) {
		return
	}
	names := Join(i.table.Pick(i.table.Key), ", ", func(c change.Column) string { return i.Quote(c.Name) })
	index := i.Quote("key_" + Digest(i.table.Name.Name)[:8])
	i.report(connector.Blocker, fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s);", index, i.has.Ref, names),
		"no primary key or unique index is on exactly %s", names)
}

// WarnOfTriggers returns the warning for a table whose triggers fire, if they do.
func WarnOfTriggers(name change.TableName, fire bool, remedy string) []*connector.Problem {
	if !fire {
		return nil
	}
	return []*connector.Problem{{
		Severity: connector.Warning, Cause: fmt.Sprintf("the triggers of the destination's table %s will fire for the rows that are copied", name), Remedy: remedy,
	}}
}
