package pipeline

import (
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/shape"
)

// choice is a table that the config selects, with its rules applied.
type choice struct {
	listing  *connector.Listing
	rule     config.TableRule
	policy   policy
	table    *change.Table
	shape    *shape.Shape
	asked    change.TableName
	as       change.TableName
	excluded map[int]exclusion
	problems []*connector.Problem
}

// obstacle merges what keeps the table from being copied; it is nil if nothing does.
func (c *choice) obstacle() *connector.Problem { return merge(c.problems) }

// merge makes one problem of all but the warnings.
func merge(problems []*connector.Problem) *connector.Problem {
	var causes, remedies []string
	for _, problem := range problems {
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

func (c *choice) misconfigured(cause, remedy string) {
	c.problems = append(c.problems, &connector.Problem{Cause: cause, Remedy: remedy, InConfig: true})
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
			c := &choice{listing: listing, rule: rule, asked: rule.As, problems: slices.Clone(listing.Problems)}
			p.exclude(c, rule, byID[listing.Table.ID], st.tables[listing.Table.Name])
			p.project(c)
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
	return slices.Concat(listing.Omitted, columnNamesOf(listing.Table.Columns))
}
