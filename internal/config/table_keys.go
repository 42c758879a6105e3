package config

import (
	"errors"
	"slices"
	"strings"
	"time"

	"logwake/internal/change"
)

// tables reads patterns with their settings, or a plain list of patterns.
func (d *decoder) tables(f field, p *Pipeline) {
	if f.value.shape != scalar && len(f.value.fields)+len(f.value.items) == 0 {
		d.add(f.line, "tables is empty: name some, or leave the key out to take them all")
		return
	}
	add := func(written field, settings *node) {
		d.value(func(text string) error {
			parsed, err := parsePattern(text)
			if err == nil {
				entry := TableEntry{Pattern: text, Line: written.line, parsed: parsed}
				d.section(field{"table " + quote(written.value.text), written.line, settings}, d.tableKeys(&entry))
				p.Tables = append(p.Tables, entry)
			}
			return err
		})(field{"a table pattern", written.line, written.value})
	}
	if f.value.shape != mapping {
		each(func(item field) { add(item, &node{}) })(f)
	}
	for _, entry := range f.value.fields {
		add(field{line: entry.line, value: scalarOf(entry.key)}, entry.value)
	}
	d.checkNamedTablesAreOn(p)
}

// checkNamedTablesAreOn reports a table that is named in full, yet inherits `mode: off`.
func (d *decoder) checkNamedTablesAreOn(p *Pipeline) {
	if !slices.ContainsFunc(p.Tables, func(e TableEntry) bool { return e.Off }) {
		return
	}
	for _, entry := range p.Tables {
		if entry.hasMode || !entry.Exact() || entry.parsed.schema == nil {
			continue
		}
		if _, selected := p.Rule(change.TableName{Schema: entry.parsed.schema[0], Name: entry.parsed.name[0]}); !selected {
			d.add(entry.Line, `a wider pattern turns this table off: give it a mode of its own, such as "mode: cdc" or "mode: off"`)
		}
	}
}

func (d *decoder) tableKeys(e *TableEntry) keys {
	return keys{
		"mode": d.value(func(text string) (err error) {
			if e.hasMode, e.Off = true, isOff(text); !e.Off {
				text, err = oneOf(ModeCDC, ModeIncremental, ModeFull, "off")(text)
				e.policies = append(e.policies, func(r *TableRule) { r.Mode = text })
			}
			return err
		}),
		"as": d.value(func(text string) error {
			name, err := parsePattern(text)
			switch {
			case err != nil:
				return err
			case !name.exact():
				return errors.New("a name at the destination has no wildcard")
			case !e.Exact():
				return errors.New("a pattern with a wildcard cannot be renamed; give the table an entry of its own")
			}
			e.as = change.TableName{Schema: strings.Join(name.schema, ""), Name: name.name[0]}
			return nil
		}),
		"exclude": each(d.value(func(column string) error {
			e.Exclude = append(e.Exclude, column)
			return nil
		})),
		"key":            func(f field) { d.key(f, e) },
		"history":        func(f field) { d.history(f, e) },
		"where":          policy(d, e, asWritten, func(r *TableRule, v string) { r.Where = v }),
		"deletes":        policy(d, e, oneOf(DeletesHard, DeletesSoft, DeletesSkip), func(r *TableRule, v string) { r.Deletes = v }),
		"deleted_column": policy(d, e, asWritten, func(r *TableRule, v string) { r.DeletedColumn = v }),
		"truncate":       policy(d, e, oneOf(TruncateApply, TruncateAsk, TruncateIgnore), func(r *TableRule, v string) { r.Truncate = v }),
		"deliver":        policy(d, e, parseSwitch, func(r *TableRule, v bool) { r.Deliver = &v }),
		"schedule":       policy(d, e, parseSchedule, func(r *TableRule, v Schedule) { r.Schedule = v }),
		"cursor":         policy(d, e, asWritten, func(r *TableRule, v string) { r.Cursor = v }),
		"overlap":        policy(d, e, parsePositiveDuration, func(r *TableRule, v time.Duration) { r.Overlap = v }),
		"keep":           policy(d, e, parseRetention, func(r *TableRule, v time.Duration) { r.Keep = v }),
		"detect_deletes": func(f field) { d.detectDeletes(f, e) },
		"types": func(f field) {
			e.Types = map[string]string{}
			for _, column := range d.entries(f) {
				d.value(func(text string) error {
					e.Types[column.key] = text
					return nil
				})(field{"the type of " + quote(column.key), column.line, column.value})
			}
		},
	}
}

// policy reads a scalar with parse, and has it set in the rule of each table that the entry matches.
func policy[T any](d *decoder, e *TableEntry, parse func(string) (T, error), set func(*TableRule, T)) func(field) {
	return d.value(func(text string) error {
		value, err := parse(text)
		e.policies = append(e.policies, func(rule *TableRule) { set(rule, value) })
		return err
	})
}

func asWritten(text string) (string, error) { return text, nil }

func (d *decoder) key(f field, e *TableEntry) {
	var key []string
	each(d.value(func(column string) error {
		if slices.Contains(key, column) {
			return errors.New("the column is in the key already")
		}
		key = append(key, column)
		return nil
	}))(f)
	if f.value.shape == list && len(f.value.items) == 0 {
		d.add(f.line, "key is empty: name its columns, or leave it out to use the source's")
	}
	e.policies = append(e.policies, func(rule *TableRule) { rule.Key = key })
}

func (d *decoder) history(f field, e *TableEntry) {
	history := History{On: true}
	if f.value.shape == mapping {
		d.section(f, keys{"keep": into(d, &history.Keep, parseRetention), "only": into(d, &history.Only, parseSwitch)})
	} else {
		into(d, &history.On, parseSwitch)(f)
	}
	e.policies = append(e.policies, func(rule *TableRule) { rule.History = history })
}

const daily = 24 * time.Hour

// parseDetection returns how often deletes are looked for, or zero for never.
func parseDetection(text string) (time.Duration, error) {
	if on, err := parseSwitch(text); on {
		return daily, nil
	} else if err == nil {
		return 0, nil
	}
	interval, err := parsePositiveDuration(text)
	if err != nil {
		return 0, errors.New("write true, false, or how often, such as 6h")
	}
	return interval, nil
}

func (d *decoder) detectDeletes(f field, e *TableEntry) {
	interval := daily
	if f.value.shape == mapping {
		d.section(f, keys{"every": into(d, &interval, parsePositiveDuration)})
	} else {
		into(d, &interval, parseDetection)(f)
	}
	e.policies = append(e.policies, func(rule *TableRule) { rule.DetectDeletes = interval })
}
