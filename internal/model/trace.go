package model

import (
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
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
		parts := list(node, "column_names")
		return len(parts) > 0 && slices.ContainsFunc(inputs, func(i int) bool {
			first := fmt.Sprint(parts[0])
			return strings.EqualFold(first, p.aliases[i]) || slices.ContainsFunc(p.inputs[i].Columns, func(c change.Column) bool { return strings.EqualFold(c.Name, first) })
		})
	})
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
		finder["where_clause"] = p.tree["where_clause"]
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
		finder["from_table"], finder["where_clause"] = ref, nil
		if alone, err := p.bound(finder); err == nil && len(p.inputs) > 1 { // the key is this input's own
			t.keys[inputNumber(ref)] = alone
		}
	}
	if t.narrowed, err = p.narrow(fmt.Sprintf("(%s) IN (SELECT %s FROM %s)", strings.Join(key, ", "), strings.Join(columns, ", "), touchedKeys), joined); err != nil {
		return nil, err
	}
	t.nulls, err = p.narrow(strings.Join(isNull, " OR "), joined)
	return t, err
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
	where := holder["where_clause"]
	if own := p.tree["where_clause"]; own != nil {
		where = duck.Node{"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "alias": "", "children": []any{own, where}}
	}
	sql, err := p.spell(duck.Node{"where_clause": where})
	if err == nil {
		_, err = p.columnsAt("WITH "+touchedKeys+" AS ("+keys+") FROM ("+sql+")", 0)
	}
	return sql, err
}
