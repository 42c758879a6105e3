package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// choice is a table that the config selects, with its rules applied.
type choice struct {
	listing  *connector.Listing
	table    *change.Table
	asked    change.TableName
	as       change.TableName
	excluded map[int]exclusion
	problems []*connector.Problem
}

// obstacle merges what keeps the table from being copied; it is nil if nothing does.
func (c *choice) obstacle() *connector.Problem {
	var causes, remedies []string
	for _, problem := range c.problems {
		if problem.Severity != connector.Warning {
			causes, remedies = append(causes, problem.Cause), append(remedies, problem.Remedy)
		}
	}
	if causes == nil {
		return nil
	}
	return &connector.Problem{Cause: strings.Join(causes, "; "), Remedy: strings.Join(remedies, "\n")}
}

func (c *choice) report(severity connector.Severity, cause, remedy string) {
	c.problems = append(c.problems, &connector.Problem{Severity: severity, Cause: cause, Remedy: remedy})
}

// choose applies the config to the source's tables. It changes nothing.
func (p *Pipeline) choose(listings []*connector.Listing, st *state) []*choice {
	byID := map[string][]*table{}
	for _, t := range st.tables {
		byID[t.ExcludedOf] = append(byID[t.ExcludedOf], t)
	}
	var choices []*choice
	for _, listing := range listings {
		if rule, selected := p.config.Rule(listing.Table.Name); selected {
			c := &choice{listing: listing, asked: rule.As, problems: slices.Clone(listing.Problems)}
			p.exclude(c, rule, byID[listing.Table.ID], st.tables[listing.Table.Name])
			p.project(c, rule)
			choices = append(choices, c)
		}
	}
	p.name(choices, st)
	return choices
}

// exclude finds the columns to leave out: those named now, and those that were when they had other names.
func (p *Pipeline) exclude(c *choice, rule config.TableRule, earlier []*table, namesake *table) {
	source := c.listing.Table
	c.excluded = map[int]exclusion{}
	for _, column := range source.Columns {
		if slices.Contains(rule.Exclude, column.Name) {
			c.excluded[column.ID] = exclusion{Table: source.Name, Column: column.Name}
		}
	}
	stands := func(e exclusion) bool {
		rule, _ := p.config.Rule(e.Table)
		return slices.Contains(rule.Exclude, e.Column)
	}
	for _, t := range earlier {
		for id, e := range t.Excluded {
			if stands(e) {
				c.excluded[id] = e
			}
		}
	}
	// A column that must be there, and is not, may be there under another name.
	var expected []string
	for _, entry := range p.config.Tables {
		if entry.Exact() && entry.Matches(source.Name) {
			expected = append(expected, entry.Exclude...)
		}
	}
	if namesake != nil {
		for _, e := range namesake.Excluded {
			if stands(e) {
				expected = append(expected, e.Column)
			}
		}
	}
	slices.Sort(expected)
	for _, name := range slices.Compact(expected) {
		if !slices.Contains(c.excludable(), name) {
			c.problems = append(c.problems, misspelt("it has no column "+name+" to exclude", name, columnNames(c.listing)))
		}
	}
}

// excludable returns the names that an exclusion can have: the columns' own, and those that they were excluded under.
func (c *choice) excludable() []string {
	names := columnNames(c.listing)
	for _, e := range c.excluded {
		names = append(names, e.Column)
	}
	return names
}

func misspelt(cause, word string, known []string) *connector.Problem {
	problem := &connector.Problem{Cause: cause, Remedy: "correct the name in the config; case counts", InConfig: true}
	if nearest := config.Nearest(word, known); nearest != "" {
		problem.Remedy = "did you mean " + nearest + "?"
	}
	return problem
}

func columnNames(listing *connector.Listing) []string {
	names := slices.Clone(listing.Omitted)
	for _, column := range listing.Table.Columns {
		names = append(names, column.Name)
	}
	return names
}

func (p *Pipeline) project(c *choice, rule config.TableRule) {
	source := c.listing.Table
	c.table = new(*source)
	c.table.Columns, c.table.Key = nil, nil
	for _, column := range source.Columns {
		if _, excluded := c.excluded[column.ID]; excluded {
			continue
		}
		if kind, set := rule.Types[column.Name]; set {
			column.Type = change.Type{Kind: kind}
		}
		c.table.Columns = append(c.table.Columns, column)
	}
	for _, column := range source.Pick(source.Key) {
		i := slices.IndexFunc(c.table.Columns, func(kept change.Column) bool { return kept.ID == column.ID })
		if i < 0 {
			c.report(connector.Blocker, fmt.Sprintf("the column %s is excluded, and is part of the key", column.Name), "take it out of `exclude`")
			continue
		}
		c.table.Key = append(c.table.Key, i)
	}
	if len(c.table.Columns) == 0 {
		c.report(connector.Hold, "it has no columns to copy", "leave it out, with --table or `mode: off`")
	}
	for i, column := range p.atDestination(c.table, c.asked).Columns {
		if original := c.table.Columns[i].Name; column.Name != original {
			c.report(connector.Warning, fmt.Sprintf("the column %s is named %s in the copy, where case does not count", original, column.Name), "")
		}
	}
}

// name gives each table a destination name that no other has. A table keeps the one it was given.
func (p *Pipeline) name(choices []*choice, st *state) {
	taken := map[change.TableName]*choice{}
	var unnamed []*choice
	for _, c := range choices {
		if t := st.tables[c.table.Name]; t != nil && t.Asked == c.asked && t.Retired == "" && taken[p.fold(t.As)] == nil {
			c.as, taken[p.fold(t.As)] = t.As, c
		} else {
			unnamed = append(unnamed, c)
		}
	}
	// Of orders and "Orders", the first keeps its name.
	mixed := func(c *choice) string { return fmt.Sprint(c.asked != p.fold(c.asked)) }
	slices.SortStableFunc(unnamed, func(a, b *choice) int { return cmp.Compare(mixed(a), mixed(b)) })
	for _, c := range unnamed {
		if other := taken[p.fold(c.asked)]; other != nil && other.asked == c.asked {
			c.report(connector.Blocker, fmt.Sprintf("%s is delivered as %s too", other.table.Name, c.asked), "give one of them another name with `as:`")
		}
		c.as = c.asked
		for n := 2; taken[p.fold(c.as)] != nil; n++ {
			c.as.Name = fmt.Sprintf("%s_%d", c.asked.Name, n)
		}
		taken[p.fold(c.as)] = c
	}
	for _, c := range choices {
		if c.as != c.asked && c.obstacle() == nil {
			c.report(connector.Warning, fmt.Sprintf("it is named %s in the copy, where case does not count", c.as), "")
		}
	}
}

func (p *Pipeline) fold(name change.TableName) change.TableName {
	return change.TableName{Schema: p.writer.SameName(name.Schema), Name: p.writer.SameName(name.Name)}
}

// atDestination describes a table as the destination has it. A column whose name the destination
// would confuse with an earlier one's gets a number.
func (p *Pipeline) atDestination(source *change.Table, name change.TableName) *change.Table {
	table := &change.Table{Name: name, ID: source.ID, Columns: slices.Clone(source.Columns), Key: source.Key}
	first := map[string]int{}
	for i, column := range slices.Backward(source.Columns) {
		first[p.writer.SameName(column.Name)] = i
	}
	for i, column := range source.Columns {
		for n := 2; ; n++ {
			folded := p.writer.SameName(table.Columns[i].Name)
			if owner, taken := first[folded]; !taken || owner == i {
				first[folded] = i
				break
			}
			table.Columns[i].Name = fmt.Sprintf("%s_%d", column.Name, n)
		}
	}
	return table
}
