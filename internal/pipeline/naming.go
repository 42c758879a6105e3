package pipeline

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/ledger"
)

// name gives each table a destination name that no other has. A table keeps the one it was given.
func (p *Pipeline) name(choices []*choice, st *state) {
	taken := map[change.TableName]*choice{}
	namesakes := map[change.TableName]map[string]bool{} // the schemas that a name comes from
	var unnamed []*choice
	choices = slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool {
		if c.policy.Local {
			c.as = c.asked
		}
		return c.policy.Local
	})
	for _, c := range choices {
		if t := st.tables[c.name]; t != nil && t.Asked == c.asked && t.Retired == "" && taken[p.fold(t.As)] == nil {
			c.as, taken[p.fold(t.As)] = t.As, c
		} else {
			unnamed = append(unnamed, c)
		}
		plain := p.fold(p.fit(c.asked, ""))
		if namesakes[plain] == nil {
			namesakes[plain] = map[string]bool{}
		}
		namesakes[plain][c.asked.Schema] = true
	}
	// A name that the config gives comes first. Of orders and "Orders", the first keeps its name.
	rank := func(c *choice) string { return fmt.Sprint(!c.rule.Renamed, c.asked != p.fold(c.asked)) }
	slices.SortStableFunc(unnamed, func(a, b *choice) int { return cmp.Compare(rank(a), rank(b)) })
	for _, c := range unnamed {
		wanted := c.asked
		if other := taken[p.fold(p.fit(wanted, ""))]; other != nil && (other.asked == c.asked || c.rule.Renamed) {
			c.report(connector.Blocker, fmt.Sprintf("%s is delivered as %s too", other.name, other.as), "give one of them another name with `as:`")
		} else if p.traits.Flat && !c.rule.Renamed && len(namesakes[p.fold(p.fit(wanted, ""))]) > 1 {
			wanted.Name = wanted.Schema + "_" + wanted.Name
		}
		c.as = p.fit(wanted, "")
		for n := 2; taken[p.fold(c.as)] != nil; n++ {
			c.as = p.fit(wanted, fmt.Sprint("_", n))
		}
		taken[p.fold(c.as)] = c
	}
	for _, t := range st.tables {
		if t.History == nil {
			continue
		}
		if c := taken[p.fold(t.History.Table.Name)]; c != nil {
			c.report(connector.Blocker, fmt.Sprintf("%s has the history of %s", c.as, t.Name), "give it another name with `as:`")
		}
	}
	for _, c := range choices {
		p.checkName(c, taken)
	}
}

func (p *Pipeline) checkName(c *choice, taken map[change.TableName]*choice) {
	const rename = "give it another name with `as:`"
	if c.policy.History {
		history := p.historyName(c.as)
		if other := taken[p.fold(history)]; other != nil {
			c.report(connector.Blocker, fmt.Sprintf("its history would be %s, which is a name of %s", history, other.name), rename)
		}
		taken[p.fold(history)] = c
	}
	_, feedsItself := p.config.Rule(c.as)
	switch folded := p.fold(c.as); {
	case folded.Schema == connector.OwnPrefix || strings.HasPrefix(folded.Name, connector.OwnPrefix):
		c.report(connector.Blocker, fmt.Sprintf("the name %s is reserved at the destination", c.as), rename)
	case p.sameDatabase && feedsItself:
		c.report(connector.Blocker, fmt.Sprintf("the destination is the source's own database, or a physical copy of it, and %s is a table that is read there", c.as),
			"deliver into another database; or, with `as:`, under a name that `tables` does not select")
	case c.as.Name != c.asked.Name && c.obstacle() == nil:
		c.report(connector.Warning, fmt.Sprintf("it is named %s in the copy, which would confuse it with another", c.as), "")
	}
}

// fit returns a name that the destination can have, with a suffix.
func (p *Pipeline) fit(name change.TableName, suffix string) change.TableName {
	if p.traits.Flat {
		name.Schema = ""
	}
	return change.TableName{Schema: shorten(p.traits, name.Schema, ""), Name: shorten(p.traits, name.Name, suffix)}
}

func shorten(traits connector.Traits, name, suffix string) string {
	if most := traits.MaxName - len(suffix); traits.MaxName > 0 && len(name) > most {
		name = strings.ToValidUTF8(name[:most], "")
	}
	return name + suffix
}

func (p *Pipeline) traitsFor(rules policy) connector.Traits {
	if rules.Local {
		return storeTraits
	}
	return p.traits
}

func (p *Pipeline) fold(name change.TableName) change.TableName {
	return change.TableName{Schema: p.traits.Fold(name.Schema), Name: p.traits.Fold(name.Name)}
}

func (p *Pipeline) historyName(as change.TableName) change.TableName { return p.fit(as, "_changes") }

// copyName is where a table's current rows are. A history needs them even where the user does not.
func (p *Pipeline) copyName(as change.TableName, rules policy) change.TableName {
	switch tag := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(as.String()))); {
	case !rules.Only:
		return as
	case p.traits.Flat:
		return p.fit(change.TableName{Name: connector.OwnPrefix + "_current_" + as.Name}, tag)
	default:
		return p.fit(change.TableName{Schema: connector.OwnPrefix, Name: "current_" + as.Name}, tag)
	}
}

// describeIn describes a table's rows with the destination's names. A column whose name the
// destination would confuse with an earlier one's, or with one of a history's, gets a number.
func describeIn(traits connector.Traits, source *change.Table, name change.TableName, rules policy) *change.Table {
	table := &change.Table{Name: name, ID: source.ID, Columns: slices.Clone(source.Columns), Key: source.Key}
	first := map[string]int{}
	for i, column := range slices.Backward(source.Columns) {
		first[traits.Fold(shorten(traits, column.Name, ""))] = i
	}
	if rules.History {
		for _, column := range ledger.HistoryColumns {
			first[traits.Fold(column.Name)] = -1
		}
	}
	for i, column := range source.Columns {
		table.Columns[i].Name = shorten(traits, column.Name, "")
		for n := 2; ; n++ {
			folded := traits.Fold(table.Columns[i].Name)
			if owner, taken := first[folded]; !taken || owner == i {
				first[folded] = i
				break
			}
			table.Columns[i].Name = shorten(traits, column.Name, fmt.Sprint("_", n))
		}
	}
	return table
}
