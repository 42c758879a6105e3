package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// mark is a table's comment. Unlike a row of state, it comes and goes with the table in any crash.
const mark = "Made by Logwake"

// An index holds only 3072 bytes, so a key with text or bytes in it cannot be the primary key. Its
// hash is unique instead, and an index on how it starts finds the rows. Such a table, and one with no
// key, numbers its rows: replicas and clusters need a primary key. Both columns are invisible.
const (
	rowColumn   = connector.OwnPrefix + "_row"
	keyColumn   = connector.OwnPrefix + "_key"
	lookupIndex = connector.OwnPrefix + "_lookup"

	indexChars, prefixChars, shortChars = 3072 / 4, 191, 16
)

type keyPart struct{ name, sql string }

func (p keyPart) long() bool {
	sql, _, _ := strings.Cut(p.sql, " ")
	return strings.HasSuffix(sql, "text") || strings.HasSuffix(sql, "blob")
}

func indexOn(key []keyPart) string {
	long := len(slices.DeleteFunc(slices.Clone(key), func(p keyPart) bool { return !p.long() }))
	return "(" + sqlwriter.Join(key, ", ", func(p keyPart) string {
		if p.long() {
			return fmt.Sprintf("%s(%d)", quote(p.name), min(prefixChars, (indexChars-shortChars*(len(key)-long))/long))
		}
		return quote(p.name)
	}) + ")"
}

func (s *session) keyOf(table *change.Table) (key []keyPart) {
	for _, column := range table.Pick(table.Key) {
		key = append(key, keyPart{column.Name, s.TypeOf(column)})
	}
	return key
}

func (s *session) invisible() string {
	if s.mariaDB {
		return "INVISIBLE"
	}
	return "/*!80023 INVISIBLE */"
}

func (s *session) hashedKey(key []keyPart) []string {
	values := make([]string, len(key))
	for i, part := range key {
		values[i] = quote(part.name)
	}
	return []string{
		fmt.Sprintf("%s binary(32) AS (UNHEX(%s)) STORED %s", keyColumn, digest(values), s.invisible()),
		fmt.Sprintf("UNIQUE KEY %s (%[1]s)", keyColumn),
		fmt.Sprintf("KEY %s %s", lookupIndex, indexOn(key)),
	}
}

func (s *session) define(table *change.Table, column change.Column) string {
	definition := quote(column.Name) + " " + s.TypeOf(column)
	if slices.Contains(table.Key, table.Index(column.Name)) {
		definition += " NOT NULL"
	}
	return definition
}

// Provide has nothing to make.
func (s *session) Provide(context.Context, string, []change.Column) error { return nil }

func (s *session) Create(name change.TableName, table *change.Table) []string {
	var definitions []string
	for _, column := range table.Columns {
		definitions = append(definitions, s.define(table, column))
	}
	key := s.keyOf(table)
	hashed := slices.ContainsFunc(key, keyPart.long)
	if hashed || len(key) == 0 {
		definitions = append(definitions, fmt.Sprintf("%s bigint AUTO_INCREMENT %s PRIMARY KEY", rowColumn, s.invisible()))
	} else {
		definitions = append(definitions, "PRIMARY KEY "+indexOn(key))
	}
	if hashed {
		definitions = append(definitions, s.hashedKey(key)...)
	}
	return []string{fmt.Sprintf("CREATE TABLE %s (%s) %s COLLATE = %s COMMENT = '%s'",
		quote(name.Name), strings.Join(definitions, ", "), syntax().TableOptions, s.exactCollation(), mark)}
}

func (s *session) Move(_ context.Context, table *sqlwriter.Table, to change.TableName, old *sqlwriter.Table) ([]string, error) {
	if old == nil {
		return []string{fmt.Sprintf("RENAME TABLE %s TO %s", table.Ref, quote(to.Name))}, nil
	}
	aside := connector.OwnPrefix + "_old_" + sqlwriter.Digest(to.Name)
	drop := "DROP TABLE IF EXISTS " + aside
	return []string{drop, fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %s", old.Ref, aside, table.Ref, quote(to.Name)), drop}, nil
}

// Alter writes one statement, which a crash leaves done or not done.
func (s *session) Alter(a *sqlwriter.Alteration) (statements []string, filled bool, err error) {
	var changes []string
	for _, name := range a.Drop {
		changes = append(changes, "DROP COLUMN "+quote(name))
	}
	rekeyed := false
	for i, column := range a.To.Columns {
		named := func(c change.Column) bool { return c.Name == column.Name }
		old, isKey := a.Old(column.Name), slices.Contains(a.To.Key, i)
		switch {
		case slices.ContainsFunc(a.Add, named):
			changes = append(changes, "ADD COLUMN "+quote(column.Name)+" "+s.TypeOf(column))
		case slices.ContainsFunc(a.Retype, named):
			definition := s.define(a.To, column)
			if facts := factsOf(old); isKey && strings.HasSuffix(facts.dataType, "char") { // it has to stay in its index
				definition = strings.Replace(definition, "` longtext", fmt.Sprintf("` varchar(%d)", max(facts.length, prefixChars)), 1)
			}
			changes, rekeyed = append(changes, "CHANGE COLUMN "+quote(old.Name)+" "+definition), rekeyed || isKey
		case old != nil && old.Name != column.Name:
			changes, rekeyed = append(changes, "RENAME COLUMN "+quote(old.Name)+" TO "+quote(column.Name)), rekeyed || isKey
		}
	}
	if rekeyed && a.Table.Native.(tableFacts).hashed {
		changes = append(changes, "DROP KEY "+keyColumn, "DROP KEY "+lookupIndex, "DROP COLUMN "+keyColumn)
		for _, definition := range s.hashedKey(s.keyOf(a.To)) {
			changes = append(changes, "ADD "+definition)
		}
	}
	if len(changes) > 0 {
		statements = []string{"ALTER TABLE " + a.Table.Ref + " " + strings.Join(changes, ", ")}
	}
	return statements, false, nil
}
