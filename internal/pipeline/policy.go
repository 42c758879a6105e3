package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/cursor"
	"logwake/internal/ledger"
	"logwake/internal/shape"
)

// policy is the settings that decide which rows a copy has. It is stored, and a change of it is a reload.
type policy struct {
	shape.Rules
	// Mark names the column of soft deletes.
	Mark    string `json:"mark,omitempty"`
	Skip    bool   `json:"skip,omitempty"`
	History bool   `json:"history,omitempty"`
	Only    bool   `json:"only,omitempty"`
	// Mode is empty for a table that is read from the log.
	Mode   string `json:"mode,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	// Query is a model's SQL, and Stored the ID of its plan if it is computed in the store.
	Query  string `json:"query,omitempty"`
	Stored string `json:"stored,omitempty"`
	// Local says that the copy is in the store, not at the destination.
	Local bool `json:"local,omitempty"`
}

// retains reports whether the destination keeps rows that the source could not give again.
func (p policy) retains() bool { return p.Mark != "" || p.Skip || p.History }

// keyIn returns the destination's key among a table's columns.
func (p policy) keyIn(table *change.Table) []int {
	if p.Key == nil {
		return table.Key
	}
	key := make([]int, len(p.Key))
	for i, name := range p.Key {
		key[i] = table.Index(name)
	}
	return key
}

// blindDeletes reports whether the log's old images lack the destination's key.
func (p policy) blindDeletes(source *change.Table) bool {
	known := slices.Concat(source.Identity(), source.Watched)
	return slices.ContainsFunc(p.keyIn(source), func(column int) bool { return !slices.Contains(known, column) })
}

// project decides which columns are read, and as what.
func (p *Pipeline) project(c *choice, modelReads bool, known *table) {
	source, rule, earlier := c.source, c.rule, len(c.problems)
	c.policy = policy{Rules: shape.Rules{Where: rule.Where}, History: rule.History.On, Only: rule.History.Only}
	if rule.Where != "" {
		var err error
		if c.policy.Reads, err = p.planner.Reads(rule.Where, source.Columns); err != nil {
			c.misconfigured("`where` cannot be used: "+err.Error(), "write a condition on the row's own columns, in DuckDB's SQL")
		}
	}
	c.table = new(*source)
	c.table.Columns, c.table.Key = nil, nil
	for _, column := range source.Columns {
		if _, excluded := c.excluded[column.ID]; excluded {
			if !slices.Contains(c.policy.Reads, column.Name) {
				continue
			}
			c.policy.Hidden = append(c.policy.Hidden, column.Name)
		}
		c.table.Columns = append(c.table.Columns, p.retype(c, column, modelReads))
	}
	for _, column := range source.Pick(source.Key) {
		if _, excluded := c.excluded[column.ID]; excluded {
			c.report(connector.Blocker, fmt.Sprintf("the column %s is excluded, and is part of the key", column.Name), "take it out of `exclude`")
		} else {
			c.table.Key = append(c.table.Key, c.table.Index(column.Name))
		}
	}
	if len(c.table.Columns) == len(c.policy.Hidden) {
		c.report(connector.Hold, "it has no columns to copy", "leave it out, with --table or `mode: off`")
	}
	c.chooseKey()
	c.chooseMode()
	c.shape = p.planner.New(c.table, c.policy.Rules)
	p.chooseDeletes(c)
	if c.obstacle() == nil {
		if err := c.shape.Check(); err != nil {
			c.misconfigured("`where` cannot be used: "+err.Error(), "write a condition on the row's own columns, in DuckDB's SQL")
		}
	}
	if known != nil && known.Copy != nil && known.Policy.Where == rule.Where && known.Policy.Cursor == c.policy.Cursor &&
		(known.Policy.Key == nil) == (rule.Key == nil) && (rule.Key == nil || slices.Equal(known.Policy.Key, rule.Key)) && len(rule.Types) == 0 {
		c.blameSource(earlier)
	}
	for i, column := range describeIn(p.traits, c.shape.Out, c.asked, c.policy).Columns {
		if original := c.shape.Out.Columns[i].Name; column.Name != original {
			c.report(connector.Warning, fmt.Sprintf("the column %s is named %s in the copy, which would confuse it with another", original, column.Name), "")
		}
	}
}

// retype returns a column as the source is to give it.
func (p *Pipeline) retype(c *choice, column change.Column, modelReads bool) change.Column {
	name, overridden := c.rule.Types[column.Name]
	if !overridden && p.traits.Carry != nil {
		carried := p.traits.Carry(column)
		if modelReads || slices.Contains(c.policy.Reads, column.Name) || column.Name == c.rule.Cursor {
			carried.Type = column.Type
		}
		return carried
	}
	if column.Declared = ""; !overridden {
		return column
	}
	switch to, err := p.planner.Type(name); {
	case err != nil:
		c.misconfigured(fmt.Sprintf("the column %s cannot be of type %s: %v", column.Name, name, err), "name a type such as text, bigint or decimal(18,2)")
	case to.Kind == change.Text || to.Kind == change.Bytes:
		column.Type = to // any source can give these
	case !to.Equal(column.Type):
		if column.Type.Kind == change.Decimal && (to.Kind == change.Float32 || to.Kind == change.Float64) {
			column.Type = change.Type{Kind: change.Text} // a float holds values that a Decimal does not
		}
		if c.policy.Casts == nil {
			c.policy.Casts = map[string]change.Type{}
		}
		c.policy.Casts[column.Name] = to
	}
	return column
}

func (c *choice) chooseKey() {
	own := columnNamesOf(c.table.Pick(c.table.Key))
	if c.rule.Key == nil || maps.Equal(setOf(own), setOf(c.rule.Key)) {
		return
	}
	var watched []int
	carried := true
	for _, name := range c.rule.Key {
		i := c.table.Index(name)
		if i < 0 || slices.Contains(c.policy.Hidden, name) {
			c.problems = append(c.problems, misspelt("`key` has "+name+", which is not one of the columns that are copied", name, columnNamesOf(c.table.Columns)))
			return
		}
		if !slices.Contains(c.table.Identity(), i) {
			watched, carried = append(watched, i), carried && slices.Contains(c.listing.OldImage, c.table.Columns[i].ID)
		}
	}
	if c.policy.Key = c.rule.Key; c.rule.Mode != config.ModeCDC {
		return
	} else if carried {
		c.table.Watched = watched
	} else if c.rule.Deletes != config.DeletesSkip || c.policy.History {
		c.report(connector.Warning,
			fmt.Sprintf("deletes cannot be applied: the log's old rows lack the key (%s), so a row that is deleted or changes it stays in the copy", strings.Join(c.rule.Key, ", ")),
			"have the source log whole old rows (in PostgreSQL, REPLICA IDENTITY FULL), or use its key")
	}
}

func (c *choice) chooseMode() {
	rule := c.rule
	if rule.Mode == config.ModeCDC {
		if !rule.Schedule.Continuous() {
			c.misconfigured("it is read from the log, which all such tables share, and so cannot have a `schedule` of its own",
				"give the pipeline that schedule; or give the table `mode: incremental` or `mode: full`")
		}
	} else {
		c.policy.Mode = rule.Mode
	}
	if rule.Mode != config.ModeIncremental {
		if rule.Cursor != "" || rule.Keep+rule.DetectDeletes+rule.Overlap > 0 {
			c.report(connector.Warning, "its mode is "+rule.Mode+", so `cursor`, `overlap`, `keep` and `detect_deletes` do nothing", "")
		}
		return
	}
	c.policy.Cursor = rule.Cursor
	_, cast := c.policy.Casts[rule.Cursor]
	switch i := c.table.Index(rule.Cursor); {
	case rule.Cursor == "":
		c.misconfigured("it is incremental, and has no `cursor`", "name a timestamp or number column that rises whenever a row changes")
	case i < 0 || slices.Contains(c.policy.Hidden, rule.Cursor):
		c.problems = append(c.problems, misspelt("its `cursor` is "+rule.Cursor+", which is not one of the columns that are copied", rule.Cursor, columnNamesOf(c.table.Columns)))
	case cast || !cursor.Usable(c.table.Columns[i].Type.Kind):
		c.misconfigured("its `cursor`, "+rule.Cursor+", is not a timestamp, date or number, or is given another type", "name a column that is, and leave it out of `types`")
	case rule.Keep > 0 && !cursor.Timed(c.table.Columns[i].Type.Kind):
		c.misconfigured("`keep` needs a `cursor` that is a timestamp or a date", "name one, or leave `keep` out")
	}
	if why := whyNoDetection(c.table, policy{Rules: c.policy.Rules, Skip: rule.Deletes == config.DeletesSkip}); why != "" && rule.DetectDeletes > 0 {
		c.report(connector.Warning, "delete detection is skipped: "+why, "")
	}
}

func (p *Pipeline) chooseDeletes(c *choice) {
	switch {
	case c.policy.Only: // there is no table to keep rows in
	case c.rule.Deletes == config.DeletesSkip:
		c.policy.Skip = true
	case c.rule.Deletes == config.DeletesSoft && len(c.shape.Out.Key)+len(c.policy.Key) == 0:
		c.report(connector.Blocker, "it has no key, so a deleted row cannot be marked", "give it a `key`, or `deletes: hard`")
	case c.rule.Deletes == config.DeletesSoft:
		c.policy.Mark = c.rule.DeletedColumn
		for _, mark := range ledger.Marks(c.policy.Mark) {
			taken := slices.ContainsFunc(c.shape.Out.Columns, func(own change.Column) bool { return p.traits.Fold(own.Name) == p.traits.Fold(mark.Name) })
			if taken || shorten(p.traits, mark.Name, "") != mark.Name {
				c.report(connector.Blocker, "the name "+mark.Name+" is taken or too long, so it cannot mark deleted rows", "name another `deleted_column`")
			}
		}
	}
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

func columnNamesOf(columns []change.Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}
