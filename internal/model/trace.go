package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"logwake/internal/connector"
	"logwake/internal/duck"
)

// trace finds the keys that changed rows can have touched, and recomputes those.
//
// A row of the result depends only on the joined rows that have its key. So:
//
//  1. The key's expressions are evaluated over the FROM clause, with one input reduced to its changed
//     rows, old images and new, and the others given their old images besides their rows. That
//     finds every joined row which has come or gone, and some that never were.
//  2. A LEFT JOIN also gains or loses rows that are filled with NULLs. Step 1 finds the left row by its
//     match, which is enough provided that neither the key nor another join can depend on those NULLs.
//  3. The query is run with its WHERE narrowed to those keys.
type trace struct {
	// keys has step 1's query for each input.
	keys []string
	// reads has at least the columns of each input that those read.
	reads [][]string
	// narrowed gives the rows whose key is in touchedKeys, and nulls those whose key has a NULL.
	narrowed, nulls string
}

const touchedKeys = connector.OwnPrefix + "_keys"

func keyColumn(i int) string { return fmt.Sprint(connector.OwnPrefix, "_key_", i) }

// planTrace says why it could not.
func (p *planning) planTrace() string {
	if p.keyHas(func(node duck.Node) bool { return text(node, "class") == "COLLATE" }) {
		return "its key has COLLATE, under which different values may be one"
	}
	nullable, reason := p.nullableInputs()
	if reason != "" {
		return reason
	}
	t, err := p.buildTrace(len(nullable) > 0)
	if err != nil {
		return "its key is made of aggregates, or of other columns of its result"
	}
	p.trace = t
	tracing := duck.FoldName(strings.Join(t.keys, " "))
	for _, columns := range p.reads {
		t.reads = append(t.reads, slices.DeleteFunc(slices.Clone(columns), func(name string) bool {
			return !p.wild && !strings.Contains(tracing, strings.ReplaceAll(duck.FoldName(name), `"`, `""`))
		}))
	}
	return ""
}

// nullableInputs returns the inputs that a LEFT JOIN may fill with NULLs, or why the joins cannot be traced.
func (p *planning) nullableInputs() (nullable []int, reason string) {
	var joins []any
	opaque := false
	from := p.tree["from_table"]
	for ; text(from, "type") == "JOIN"; from = from.(duck.Node)["left"] {
		joins = append(joins, from)
	}
	for _, join := range slices.Backward(joins) {
		kind, right := text(join, "join_type"), join.(duck.Node)["right"]
		switch {
		case kind != "INNER" && kind != "LEFT", !slices.Contains([]string{"REGULAR", "CROSS"}, text(join, "ref_type")), text(right, "type") == "JOIN":
			return nil, "it has a join other than INNER, CROSS and LEFT, or joins in brackets"
		case p.mentions(join.(duck.Node)["condition"], nullable) && !isStrict(join.(duck.Node)["condition"]):
			return nil, "a join may match the NULLs of a LEFT JOIN"
		case text(right, "type") != "BASE_TABLE":
			opaque = true
		case kind == "LEFT":
			nullable = append(nullable, inputNumber(right))
		}
	}
	switch {
	case opaque && slices.ContainsFunc(joins, func(join any) bool { return text(join, "join_type") == "LEFT" }):
		return nil, "it has both a LEFT JOIN and a table function"
	case slices.ContainsFunc(p.key, func(expression duck.Node) bool { return p.mentions(expression, nullable) }):
		return nil, "its key comes from the right side of a LEFT JOIN"
	}
	return nullable, ""
}

// mentions reports whether an expression may read one of some inputs.
func (p *planning) mentions(expression any, inputs []int) bool {
	return has(expression, func(node duck.Node) bool {
		return slices.ContainsFunc(inputs, func(i int) bool {
			return text(node, "class") == "POSITIONAL_REFERENCE" || p.isColumnOf(node, i) || startsWith(node, p.aliases[i])
		})
	})
}

// isColumnOf reports whether a node names one of an input's columns.
func (p *planning) isColumnOf(node duck.Node, input int) bool {
	if len(list(node, "column_names")) > 1 && slices.ContainsFunc(p.aliases, func(alias string) bool { return startsWith(node, alias) }) {
		return startsWith(node, p.aliases[input])
	}
	for i, column := range p.inputs[input].Columns {
		if renamed := p.renamed[input]; i < len(renamed) {
			column.Name = fmt.Sprint(renamed[i])
		}
		if startsWith(node, column.Name) {
			return true
		}
	}
	return false
}

func startsWith(reference duck.Node, name string) bool {
	parts := list(reference, "column_names")
	return len(parts) > 0 && strings.EqualFold(fmt.Sprint(parts[0]), name)
}

// ownsKey reports whether the key is made of one input's columns. That it binds there is not enough:
// another's column may have the name of this table, or of a function.
func (p *planning) ownsKey(input int) bool {
	return !p.keyHas(func(node duck.Node) bool {
		return text(node, "class") == "POSITIONAL_REFERENCE" || text(node, "class") == "COLUMN_REF" && !p.isColumnOf(node, input)
	})
}

func (p *planning) keyHas(test func(duck.Node) bool) bool {
	return slices.ContainsFunc(p.key, func(expression duck.Node) bool { return has(expression, test) })
}

// isStrict reports whether a condition is sure to fail where a column that it reads is NULL.
func isStrict(condition any) bool {
	return !has(condition, func(node duck.Node) bool {
		switch text(node, "class") {
		case "", "COLUMN_REF", "CONSTANT", "CAST", "TYPE":
			return false
		case "COMPARISON":
			return strings.Contains(text(node, "type"), "DISTINCT")
		}
		return text(node, "type") != "CONJUNCTION_AND"
	})
}

func (p *planning) buildTrace(outer bool) (*trace, error) {
	blank, err := p.parse("SELECT 1")
	if err != nil {
		return nil, err
	}
	// A key is evaluated on rows that the query would have left out, where it must not fail.
	var key, named, isNull, columns []string
	for i, expression := range p.key {
		blank["select_list"] = []any{expression}
		sql, err := p.planner.Sandbox().Spell(blank)
		if err != nil {
			return nil, err
		}
		if sql = strings.TrimPrefix(sql, "SELECT "); text(expression, "class") != "COLUMN_REF" {
			sql = "TRY(" + sql + ")"
		}
		column := keyColumn(i)
		key, named, isNull, columns = append(key, sql), append(named, sql+" AS "+column), append(isNull, sql+" IS NULL"), append(columns, column)
	}
	t := &trace{}
	finder, err := p.parse("SELECT " + strings.Join(named, ", "))
	if err != nil {
		return nil, err
	}
	if finder["from_table"] = p.tree["from_table"]; !outer {
		finder["where_clause"] = p.harmless(p.tree["where_clause"])
	}
	joined, err := p.bound(finder)
	if err != nil {
		finder["where_clause"] = nil // it may use the names of the result's columns
		if joined, err = p.bound(finder); err != nil {
			return nil, err
		}
	}
	t.keys = slices.Repeat([]string{joined}, len(p.inputs))
	for _, ref := range duck.TableRefs(p.tree) {
		input, own := inputNumber(ref), maps.Clone(finder)
		switch {
		case len(p.inputs) > 1 && p.ownsKey(input):
			own["from_table"], own["where_clause"] = ref, nil
		case outer:
			own["from_table"] = matching(p.tree["from_table"], input)
		default:
			continue
		}
		if sql, err := p.bound(own); err == nil {
			t.keys[input] = sql
		}
	}
	if t.narrowed, err = p.narrow(fmt.Sprintf("(%s) IN (SELECT %s FROM %s)", strings.Join(key, ", "), strings.Join(columns, ", "), touchedKeys), joined); err != nil {
		return nil, err
	}
	t.nulls, err = p.narrow(strings.Join(isNull, " OR "), joined)
	return t, err
}

// matching makes INNER the join that brings in an input. A LEFT one would find every key.
func matching(from any, input int) any {
	if text(from, "type") != "JOIN" {
		return from
	}
	join := maps.Clone(from.(duck.Node))
	if text(join["right"], "type") == "BASE_TABLE" && inputNumber(join["right"]) == input {
		join["join_type"] = "INNER"
	} else {
		join["left"] = matching(join["left"], input)
	}
	return join
}

// harmless widens a condition to its terms that compute nothing, since the others might fail on a row
// that never was. An equality stays where it may be all that joins two tables.
func (p *planning) harmless(condition any) any {
	terms := []any{condition}
	if text(condition, "type") == "CONJUNCTION_AND" {
		terms = slices.Clone(list(condition, "children"))
	}
	crossed := has(p.tree["from_table"], func(node duck.Node) bool { return text(node, "ref_type") == "CROSS" })
	terms = slices.DeleteFunc(terms, func(term any) bool {
		return (!crossed || text(term, "type") != "COMPARE_EQUAL") &&
			has(term, func(node duck.Node) bool { return text(node, "class") == "CAST" || text(node, "class") == "FUNCTION" })
	})
	return allOf(terms...)
}

// allOf joins conditions with AND. Any may be nil, as may the result.
func allOf(terms ...any) any {
	switch terms = slices.DeleteFunc(terms, func(term any) bool { return term == nil }); len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return duck.Node{"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "alias": "", "children": terms}
}

func inputNumber(ref any) (i int) {
	_, _ = fmt.Sscanf(text(ref, "table_name"), connector.OwnPrefix+"_input_%d", &i)
	return i
}

// bound returns a tree's SQL, if that binds.
func (p *planning) bound(tree duck.Node) (string, error) {
	sql, err := p.planner.Sandbox().Spell(tree)
	if err == nil {
		_, err = p.columnsAt(sql, 0)
	}
	return sql, err
}

// narrow returns the query with a further condition. keys is a query that has touchedKeys' columns.
func (p *planning) narrow(condition, keys string) (string, error) {
	holder, err := p.parse("SELECT 1 WHERE " + condition)
	if err != nil {
		return "", err
	}
	sql, err := p.spell(duck.Node{"where_clause": allOf(p.tree["where_clause"], holder["where_clause"])})
	if err == nil {
		_, err = p.columnsAt("WITH "+touchedKeys+" AS ("+keys+") FROM ("+sql+")", 0)
	}
	return sql, err
}
