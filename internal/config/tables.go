package config

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"logwake/internal/change"
)

// TableEntry is one entry under `tables`. Only Load and FromArgs make them.
type TableEntry struct {
	Pattern string
	// Line is the entry's line in the file, or zero for an argument.
	Line    int
	Off     bool
	Exclude []string
	// Types has DuckDB type names, by column.
	Types map[string]string

	parsed   pattern
	hasMode  bool
	as       change.TableName   // an empty part keeps the source's
	policies []func(*TableRule) // one for each other key that is set
}

// Matches reports whether the entry's pattern covers a table. Case counts.
func (e *TableEntry) Matches(name change.TableName) bool {
	return e.parsed.schema.matches(name.Schema) && e.parsed.name.matches(name.Name)
}

// Exact reports whether the pattern has no wildcard. A bare name may still match in several schemas.
func (e *TableEntry) Exact() bool { return e.parsed.exact() }

// TableRule is what a pipeline's entries, merged, say about one table.
type TableRule struct {
	// As is the table's name at the destination.
	As change.TableName
	// Renamed says that an entry gives that name, and Named that one has no wildcard.
	Renamed, Named bool
	Mode           string
	// Deliver is nil unless an entry says whether a table that a model reads is delivered too.
	Deliver *bool
	Exclude []string
	Types   map[string]string
	// Key is empty for the source's key.
	Key   []string
	Where string

	Deletes       string
	DeletedColumn string
	Truncate      string
	History       History

	// Schedule is continuous only for a table that is read from the log.
	Schedule Schedule
	Cursor   string
	// These are zero unless they are set.
	Overlap, Keep, DetectDeletes time.Duration
}

// The values of TableRule.Mode.
const (
	ModeCDC         = "cdc"
	ModeIncremental = "incremental"
	ModeFull        = "full"
)

// History says whether a table's changes are kept too.
type History struct {
	On bool
	// Keep is zero for ever.
	Keep time.Duration
	Only bool
}

// The values of TableRule.Deletes.
const (
	DeletesHard = "hard"
	DeletesSoft = "soft"
	DeletesSkip = "skip"
)

// The values of TableRule.Truncate.
const (
	TruncateApply  = "apply"
	TruncateAsk    = "ask"
	TruncateIgnore = "ignore"
)

// Rule merges the entries that match a table: the most exact wins for each key, the later of two
// equals, and every exclusion applies. Where no entry asks for any table, all are selected that
// no entry turns off.
func (p *Pipeline) Rule(name change.TableName) (rule TableRule, selected bool) {
	matching := slices.DeleteFunc(slices.Clone(p.Tables), func(e TableEntry) bool { return !e.Matches(name) })
	slices.SortStableFunc(matching, func(a, b TableEntry) int { return a.parsed.compare(b.parsed) })

	selected = len(matching) > 0 || !slices.ContainsFunc(p.Tables, func(e TableEntry) bool { return !e.Off })
	for _, entry := range matching {
		if entry.hasMode {
			selected = !entry.Off
		}
	}
	return p.merge(name, matching), selected
}

// defaultSchedules are for the tables of a continuous pipeline that are not read from the log.
var defaultSchedules = map[string]Schedule{ModeIncremental: every("1m", time.Minute), ModeFull: every("1h", time.Hour)}

// merge applies entries, the least exact first.
func (p *Pipeline) merge(name change.TableName, entries []TableEntry) TableRule {
	rule := TableRule{As: name, Mode: ModeCDC, Deletes: DeletesHard, DeletedColumn: "_deleted"}
	for _, entry := range entries {
		if entry.as.Name != "" {
			rule.As, rule.Renamed = change.TableName{Schema: cmp.Or(entry.as.Schema, name.Schema), Name: entry.as.Name}, true
		}
		for _, set := range entry.policies {
			set(&rule)
		}
		rule.Named = rule.Named || entry.Exact()
		rule.Exclude = append(rule.Exclude, entry.Exclude...)
		if rule.Types == nil {
			rule.Types = maps.Clone(entry.Types)
		} else {
			maps.Copy(rule.Types, entry.Types)
		}
	}
	if rule.Truncate == "" {
		if rule.Truncate = TruncateAsk; p.ToReplica() || rule.History.Only {
			rule.Truncate = TruncateApply
		}
	}
	if rule.Mode != ModeCDC && rule.Schedule.Continuous() {
		if rule.Schedule = p.Schedule; p.Schedule.Continuous() {
			rule.Schedule = defaultSchedules[rule.Mode]
		}
	}
	slices.Sort(rule.Exclude)
	rule.Exclude = slices.Compact(rule.Exclude)
	return rule
}

// Polls reports whether any entry has a mode that does not use the log.
func (p *Pipeline) Polls() bool {
	return slices.ContainsFunc(p.Tables, func(e TableEntry) bool { return p.merge(change.TableName{}, []TableEntry{e}).Mode != ModeCDC })
}
