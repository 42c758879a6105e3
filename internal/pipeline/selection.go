package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/model"
	"logwake/internal/shape"
)

// choice is a table that the config selects, with its rules applied.
type choice struct {
	name     change.TableName
	listing  *connector.Listing // nil for a stored model
	source   *change.Table      // the listing's description for its mode
	rule     config.TableRule
	policy   policy
	table    *change.Table
	shape    *shape.Shape
	asked    change.TableName
	as       change.TableName
	excluded map[int]exclusion
	problems []*connector.Problem

	// These are a model's.
	way     string
	readIDs []string
	plan    *model.Plan
	inputs  []change.TableName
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

// blameSource is for settings that have worked before: what is wrong with them now holds only their table.
func (c *choice) blameSource(from int) {
	for i, problem := range c.problems {
		if i >= from && problem.InConfig {
			c.problems[i] = &connector.Problem{Severity: connector.Hold, Cause: problem.Cause, Remedy: problem.Remedy}
		}
	}
}

// selects returns a table's rule, if the config selects it. A view has no log, and only its own name selects it for that.
func (p *Pipeline) selects(listing *connector.Listing) (config.TableRule, bool) {
	rule, selected := p.config.Rule(listing.Scanned.Name)
	return rule, selected && (listing.Table != nil || rule.Mode != config.ModeCDC || rule.Named)
}

// choose applies the config to the source's tables. It changes nothing.
func (p *Pipeline) choose(listings []*connector.Listing, st *state) (choices []*choice) {
	byID := map[string][]*table{}
	for _, t := range st.tables {
		byID[t.ExcludedOf] = append(byID[t.ExcludedOf], t)
	}
	selected := slices.DeleteFunc(slices.Clone(listings), func(listing *connector.Listing) bool {
		_, selected := p.selects(listing)
		return !selected
	})
	models := p.resolveModels(selected)
	chooser := &modelChooser{Pipeline: p, st: st, tables: map[*connector.Listing]*choice{}, inputs: map[*connector.Listing]*choice{}}
	for _, listing := range selected {
		c := p.newChoice(listing)
		read := readBy(models, listing, st)
		p.exclude(c, byID[c.source.ID], cmp.Or(st.tables[c.name], st.tables[inputName(c.name)]))
		p.project(c, read, st.tables[c.name])
		// A model that masks a table must not ship the table too.
		if chooser.tables[listing] = c; c.rule.Deliver != nil && *c.rule.Deliver || c.rule.Deliver == nil && (!read || p.config.ToReplica()) {
			choices = append(choices, c)
		}
	}
	for _, m := range models {
		chooser.choose(m, nil)
	}
	choices = append(choices, chooser.chosen...)
	p.name(choices, st)
	return choices
}

func (p *Pipeline) newChoice(listing *connector.Listing) *choice {
	rule, _ := p.selects(listing)
	c := &choice{name: listing.Scanned.Name, listing: listing, source: listing.Scanned, rule: rule, asked: rule.As, problems: slices.Clone(listing.Problems)}
	switch {
	case rule.Mode != config.ModeCDC:
	case listing.Table == nil:
		c.misconfigured("it is a view or a foreign table, whose changes are in no log", "give it `mode: full` or `mode: incremental`")
	default:
		c.source, c.problems = listing.Table, append(c.problems, listing.LogProblems...)
	}
	return c
}

// exclude finds the columns to leave out: those named now, and those that were when they had other names.
func (p *Pipeline) exclude(c *choice, earlier []*table, namesake *table) {
	source, rule := c.source, c.rule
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
	return columnNamesOf(listing.Scanned.Columns)
}
