package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// relation is a table or a model. Each has the number columns id, x and y first, whose values are
// small and never negative: so joins match often, and -1 can stand for NULL in a key.
type relation struct {
	name string
	key  []string
	sql  string
}

var numbers = []string{"id", "x", "y"}

// author writes random models whose keys are unique and never NULL, whatever the rows.
type author struct {
	*rand.Rand
	tables, models []relation
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (a *author) oneIn(n int) bool { return a.IntN(n) == 0 }

func (a *author) relation() relation {
	if len(a.models) > 0 && a.oneIn(5) {
		return pick(a.Rand, a.models...)
	}
	return pick(a.Rand, a.tables...)
}

// scope is a FROM clause.
type scope struct {
	sql     string
	columns []string
	// key tells its rows apart, unless it is a multiset.
	key      []string
	multiset bool
}

// mention returns a relation under an alias, at times with its columns renamed.
func (a *author) mention(r relation, n int) scope {
	alias := fmt.Sprint("t", n)
	s := scope{sql: r.name + " AS " + alias, multiset: r.key == nil}
	spell := func(column string) string { return alias + "." + column }
	if a.oneIn(8) {
		s.sql += fmt.Sprintf("(id%d, x%[1]d, y%[1]d)", n)
		spell = func(column string) string {
			if slices.Contains(numbers, column) {
				return fmt.Sprint(column, n)
			}
			return alias + "." + column
		}
	}
	for _, column := range numbers {
		s.columns = append(s.columns, spell(column))
	}
	for _, column := range r.key {
		s.key = append(s.key, spell(column))
	}
	return s
}

func (a *author) from(joins int) scope {
	s := a.mention(a.relation(), 0)
	for n := range joins {
		right := a.mention(a.relation(), n+1)
		kind := pick(a.Rand, "INNER", "INNER", "INNER", "INNER", "LEFT", "LEFT", "LEFT", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
		toOne, left := !right.multiset && a.oneIn(2), pick(a.Rand, s.columns...)
		on := left + pick(a.Rand, " = ", " = ", " = ", " < ", " IS NOT DISTINCT FROM ") + pick(a.Rand, right.columns...)
		switch {
		case toOne:
			var terms []string
			for _, column := range right.key {
				terms = append(terms, column+" = "+pick(a.Rand, left, pick(a.Rand, s.columns...), a.value(s)))
			}
			on = strings.Join(terms, " AND ")
		case a.oneIn(6):
			on = "(" + on + " OR " + pick(a.Rand, s.columns...) + " IS NULL)"
		}
		if a.oneIn(4) {
			on += " AND " + a.condition(pick(a.Rand, s, right))
		}
		s.sql += " " + kind + " JOIN " + right.sql + " ON " + on
		if kind == "SEMI" || kind == "ANTI" {
			continue
		}
		s.columns = append(s.columns, right.columns...)
		if !toOne || kind == "RIGHT" || kind == "FULL" {
			s.key, s.multiset = append(s.key, right.key...), s.multiset || right.multiset
		}
	}
	return s
}

func (a *author) value(s scope) string {
	form := pick(a.Rand, "$1", "$1", "$1", "$1", "($1 % 2)", "($1 + $2)", "coalesce($1, $2)", "nullif($1, 1)", "(CASE WHEN $1 > 1 THEN $2 ELSE 0 END)")
	return a.fill(form, s)
}

func (a *author) condition(s scope) string {
	return a.fill(pick(a.Rand, "$1 > 0", "$1 <> $2", "$1 IS NULL", "$1 IS NOT NULL", "$1 IN (0, 2, 3)", "($1 < 2 OR $2 IS NULL)", "coalesce($1, 0) < 3"), s)
}

func (a *author) fill(form string, s scope) string {
	return strings.NewReplacer("$1", pick(a.Rand, s.columns...), "$2", pick(a.Rand, s.columns...)).Replace(form)
}

func (a *author) where(s scope, terms ...string) string {
	switch a.IntN(16) {
	case 0:
		terms = append(terms, a.fill("$1 "+pick(a.Rand, "IN", "NOT IN")+" (SELECT o.x FROM "+a.relation().name+" o)", s))
	case 1:
		terms = append(terms, a.fill(pick(a.Rand, "", "NOT ")+"EXISTS (FROM "+a.relation().name+" o WHERE o.y = $1)", s))
	case 2, 3, 4, 5, 6:
		terms = append(terms, a.condition(s))
	}
	if len(terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(terms, " AND ")
}

func (a *author) values(s scope) string {
	return fmt.Sprintf("%s AS id, %s AS x, %s AS y", a.value(s), a.value(s), a.value(s))
}

// rows keeps the rows of a scope, and their key if they have one.
func (a *author) rows(s scope) (m relation) {
	items := a.values(s)
	for i, column := range s.key {
		if s.multiset {
			break
		}
		if strings.Contains(s.sql, "RIGHT") || strings.Contains(s.sql, "FULL") || i > 0 && strings.Contains(s.sql, "LEFT") {
			column = "coalesce(" + column + ", -1)"
		}
		m.key = append(m.key, fmt.Sprint("k", i))
		items += fmt.Sprintf(", %s AS k%d", column, i)
	}
	m.sql = "SELECT " + items + " FROM " + s.sql + a.where(s)
	return m
}

// groups keeps NULL out of its key in each of the three ways that there are.
func (a *author) groups(s scope) (m relation) {
	var items, by, where, having []string
	for _, name := range numbers[:1+a.IntN(2)] {
		value := a.value(s)
		switch a.IntN(3) {
		case 0:
			value = "coalesce(" + value + ", 99)"
		case 1:
			where = append(where, value+" IS NOT NULL")
		default:
			having = append(having, "count("+value+") > 0")
		}
		items, m.key = append(items, value+" AS "+name), append(m.key, name)
		by = append(by, pick(a.Rand, value, fmt.Sprint(len(items))))
	}
	for _, name := range numbers[len(items):] {
		aggregate := pick(a.Rand, "count(*)", "count($1)", "sum($1)", "min($1)", "max($1 + $2)", "count(DISTINCT $1)", "sum($1) FILTER ($2 > 1)")
		items = append(items, a.fill(aggregate, s)+" AS "+name)
	}
	if a.oneIn(4) {
		having = append(having, pick(a.Rand, "count(*) > 1", "count(*) < 3", a.fill("sum($1) > 1", s)))
	}
	m.sql = "SELECT " + strings.Join(items, ", ") + " FROM " + s.sql + a.where(s, where...) + " GROUP BY " + pick(a.Rand, "ALL", strings.Join(by, ", "))
	if len(having) > 0 {
		m.sql += " HAVING " + strings.Join(having, " AND ")
	}
	return m
}

func (a *author) distinct(s scope) relation {
	first, second := a.value(s), a.value(s)
	return relation{key: []string{"id", "x"}, sql: fmt.Sprintf("SELECT DISTINCT %s AS id, coalesce(%s, 99) AS x, %[1]s + 1 AS y FROM %[3]s%s",
		first, second, s.sql, a.where(s, first+" IS NOT NULL"))}
}

// rowByRow has the forms that a Projection takes, and some that only look like them.
func (a *author) rowByRow() relation {
	table := pick(a.Rand, a.tables...)
	s := scope{sql: table.name, columns: numbers}
	if a.oneIn(3) {
		s.key, s.multiset = table.key, table.key == nil
		return a.rows(s)
	}
	items := pick(a.Rand, "*", table.name+".*", "* EXCLUDE (note)", "* REPLACE (md5(note) AS note)", "DISTINCT id, x, y, upper(note) AS loud",
		"id::BIGINT AS id, x, y + 1 AS y, y AS was", "id, x, y, "+table.name+"::VARCHAR AS whole", "COLUMNS('^(id|x|y)$')", "id, x, #3 AS y",
		"id, x, unnest(CASE WHEN y > 1 THEN [y] END) AS y", "id, x, y, x * 2 AS twice, twice + 1 AS odd")
	return relation{key: table.key, sql: "SELECT " + items + " FROM " + s.sql + a.where(s) + pick(a.Rand, "", "", " ORDER BY y")}
}

// nested has the forms in which a row depends on others than those with its key.
func (a *author) nested() relation {
	inner, other := a.flat(), a.flat()
	switch a.IntN(7) {
	case 0:
		return relation{key: inner.key, sql: "WITH q AS (" + inner.sql + ") FROM q" + a.where(scope{columns: []string{"q.x", "q.y"}})}
	case 1:
		return a.groups(scope{sql: "(" + inner.sql + ") AS q", columns: []string{"q.id", "q.x", "q.y"}})
	case 2:
		return relation{sql: "SELECT id, x, y FROM (" + inner.sql + ") " + pick(a.Rand, "UNION", "UNION ALL", "EXCEPT", "INTERSECT ALL") + " SELECT id, x, y FROM (" + other.sql + ")"}
	case 3:
		return relation{key: []string{"id", "x"}, sql: "SELECT id, 0 AS x, y FROM a UNION ALL SELECT id, 1, x FROM b"}
	case 4:
		return relation{key: []string{"id"}, sql: "SELECT id, x, " + pick(a.Rand, "sum(y) OVER (PARTITION BY x)", "rank() OVER (ORDER BY y)", "lag(y) OVER (ORDER BY id)") + " AS y FROM a"}
	case 5:
		return relation{key: []string{"id"}, sql: "SELECT id, x, y FROM b " + pick(a.Rand, "ORDER BY y, id LIMIT 2", "QUALIFY id = min(id) OVER (PARTITION BY x)")}
	}
	return relation{key: []string{"id"}, sql: pick(a.Rand,
		"SELECT DISTINCT ON (x) id, x, y FROM a ORDER BY x, id",
		"SELECT min(id) AS id, x, count(*) AS y FROM a GROUP BY x",
		"SELECT coalesce(x, 99) AS id, count(*) AS x, sum(y) AS y FROM c GROUP BY ROLLUP (x)",
		"SELECT id, x, (SELECT max(o.y) FROM b o WHERE o.x = a.x) AS y FROM a")}
}

// unusual has rarer ways to write a join or a key.
func (a *author) unusual() relation {
	join := pick(a.Rand, "JOIN", "LEFT JOIN")
	return relation{key: []string{"id"}, sql: pick(a.Rand,
		"SELECT id, a.x, b.y FROM a "+pick(a.Rand, join, "FULL JOIN")+" b USING (id)",
		"SELECT a.*, b.note AS other FROM a "+join+" b ON b.id = a.x",
		"SELECT #1 AS id, b.x, b.y FROM a "+join+" b ON b.id = a.x",
		"SELECT coalesce(#6, 99) AS id, count(*) AS x, sum(a.y) AS y FROM a "+join+" b ON b.id = a.x GROUP BY ALL",
		"SELECT a.id, b.x, a.y + b.y AS y, a.x + 1 AS next FROM a, b WHERE b.id = next",
		"SELECT id, x, y FROM a NATURAL "+join+" (SELECT id FROM b)",
		"SELECT 1 AS id, count(*) AS x, sum(y) AS y FROM bag WHERE x > 1",
		"SELECT n AS id, count(a.id) AS x, sum(y) AS y FROM range(4) r(n) "+join+" a ON x = n GROUP BY n",
		"SELECT n AS id, count(*) AS x, sum(y) AS y FROM c, range(x) r(n) GROUP BY n",
		"SELECT length(note) AS id, count(*) AS x, max(y) AS y FROM bag WHERE note <> '' GROUP BY ALL")}
}

func (a *author) flat() relation {
	s := a.from(pick(a.Rand, 0, 1, 1, 1, 2, 2))
	return pick(a.Rand, a.rows, a.rows, a.groups, a.groups, a.groups, a.distinct)(s)
}

func (a *author) model(name string) relation {
	m := pick(a.Rand, a.flat, a.flat, a.flat, a.flat, a.flat, a.rowByRow, a.rowByRow, a.nested, a.unusual)()
	m.name = name
	// The rows of joins multiply, so only a model of at most one is read by others.
	if strings.Count(m.sql, "JOIN") < 2 && len(m.key) < 3 {
		a.models = append(a.models, m)
	}
	return m
}
