package config

import (
	"maps"
	"slices"
	"strings"

	"logwake/internal/change"
)

// Model is one entry under `models`.
type Model struct {
	Name string
	SQL  string

	entry TableEntry
}

// ModelRule returns a model's settings, given the schema that it is delivered in unless it names one.
func (p *Pipeline) ModelRule(m Model, schema string) TableRule {
	rule := p.merge(change.TableName{Schema: schema, Name: m.Name}, []TableEntry{m.entry})
	rule.Mode, rule.Schedule = ModeCDC, Schedule{}
	return rule
}

func (d *decoder) models(f field) (models []Model) {
	for _, entry := range d.entries(f) {
		m := Model{Name: entry.key}
		m.entry.parsed, _ = parsePattern("model")
		known := d.tableKeys(&m.entry)
		maps.DeleteFunc(known, func(key string, _ func(field)) bool {
			return !slices.Contains([]string{"as", "key", "deletes", "deleted_column", "truncate", "history", "deliver", "detect_deletes"}, key)
		})
		known["sql"] = into(d, &m.SQL, asWritten)
		known["file"] = into(d, &m.SQL, func(path string) (string, error) { return readText(d.path(path)) })
		entry.key = "model " + quote(m.Name)
		if d.section(entry, known); (entry.value.find("sql") < 0) == (entry.value.find("file") < 0) {
			d.add(entry.line, `%s needs either "sql" or "file"`, entry.key)
		}
		if m.Name == "" || strings.Contains(m.Name, ".") {
			d.add(entry.line, "the name of %s has a dot or is empty; `as:` gives it a schema", entry.key)
		}
		if slices.ContainsFunc(models, func(other Model) bool { return strings.EqualFold(other.Name, m.Name) }) {
			d.add(entry.line, "%s differs from another only in case", entry.key)
		}
		models = append(models, m)
	}
	return models
}
