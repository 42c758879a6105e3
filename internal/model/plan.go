package model

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/shape"
)

// Plan is how a model is kept up to date.
type Plan struct {
	// Out describes its rows. The ID changes with anything that may change them, its inputs' rows aside.
	Out *change.Table
	// Projection is set if the model can do without a Store.
	Projection *shape.Projection
	// Untraced says why any change recomputes it whole; it is empty if only the keys that are touched are.
	Untraced string

	sql   string
	reads [][]string // by input
	trace *trace
}

// planning is a Plan being made.
type planning struct {
	*Query
	*Plan
	inputs []*change.Table
	key    []duck.Node // the expression of each key column
}

// Plan plans the query for some descriptions of its Inputs.
func (q *Query) Plan(inputs []*change.Table, key []string) (*Plan, error) {
	p := &planning{Query: q, Plan: &Plan{Out: &change.Table{}}, inputs: inputs}
	var err error
	if p.sql, err = q.spell(nil); err != nil {
		return nil, err
	}
	if p.Out.Columns, err = p.describe(p.sql); err != nil {
		return nil, shape.Brief(err)
	}
	var names []string
	for _, column := range p.Out.Columns {
		names = append(names, column.Name)
	}
	for _, name := range key {
		i := slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
		if p.Out.Key = append(p.Out.Key, i); i < 0 {
			return nil, fmt.Errorf("`key` has %s, and its columns are %s", name, strings.Join(names, ", "))
		}
	}
	definition := []any{p.sql, p.Out.Key}
	for _, input := range inputs {
		read := slices.DeleteFunc(slices.Clone(input.Columns), func(c change.Column) bool { return !q.Reads(c.Name) })
		p.reads = append(p.reads, nil)
		for _, column := range read {
			p.reads[len(p.reads)-1] = append(p.reads[len(p.reads)-1], column.Name)
			definition = append(definition, column.Name, column.ID, column.Type)
		}
	}
	encoded, _ := json.Marshal(definition)
	p.Out.ID = fmt.Sprintf("model %.8x", sha256.Sum256(encoded))

	if p.Untraced = p.obstacle(); p.Untraced == "" {
		p.Projection, p.Untraced = p.project(), p.planTrace()
	}
	return p.Plan, nil
}

// columnsAt binds some SQL to empty inputs, whose elastic decimals have a given scale.
func (p *planning) columnsAt(sql string, scale int32) ([]change.Column, error) {
	var ctes []string
	for i, input := range p.inputs {
		cells := make([]string, len(input.Columns))
		for j, column := range input.Columns {
			cells[j] = "NULL::" + duck.TypeName(withScale(column.Type, scale)) + " AS " + duck.Ident(column.Name)
		}
		ctes = append(ctes, inputName(i)+" AS (SELECT "+strings.Join(cells, ", ")+")")
	}
	return p.planner.Sandbox().Conn().Columns("WITH " + strings.Join(ctes, ", ") + " FROM (" + sql + ")")
}

// describe returns a query's columns. Those whose scale follows an elastic input's are elastic.
func (p *planning) describe(sql string) ([]change.Column, error) {
	columns, err := p.columnsAt(sql, 0)
	if err != nil || !slices.ContainsFunc(p.inputs, func(input *change.Table) bool {
		return slices.ContainsFunc(input.Columns, func(c change.Column) bool { return c.Type.HasElastic() })
	}) {
		return columns, err
	}
	finer, err := p.columnsAt(sql, 12)
	for i := range finer {
		columns[i].Type = elasticWhereRising(columns[i].Type, finer[i].Type)
	}
	return columns, err
}

func withScale(t change.Type, scale int32) change.Type {
	if t.Elastic {
		t.Scale = scale
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = withScale(field.Type, scale)
	}
	return t
}

func elasticWhereRising(t, finer change.Type) change.Type {
	if t.Kind == change.Decimal && finer.Scale > t.Scale {
		t.Precision, t.Elastic = change.MaxPrecision, true
	}
	for i := range min(len(t.Fields), len(finer.Fields)) {
		t.Fields[i].Type = elasticWhereRising(t.Fields[i].Type, finer.Fields[i].Type)
	}
	return t
}

// obstacle says why a row of the result may depend on rows that have nothing to do with its key.
func (p *planning) obstacle() string {
	isOne := func(key string, values ...string) func(duck.Node) bool {
		return func(node duck.Node) bool { return slices.Contains(values, text(node, key)) }
	}
	switch tree := p.tree; {
	case len(p.Out.Key) == 0:
		return "it has no `key`"
	case text(tree, "type") != "SELECT_NODE":
		return "it has a UNION, INTERSECT or EXCEPT"
	case len(list(tree["cte_map"], "map")) > 0 || has(tree, isOne("type", "SUBQUERY", "PIVOT")):
		return "it has a CTE or a subquery"
	case tree["qualify"] != nil || has(tree, isOne("class", "WINDOW")):
		return "it has a window function"
	case len(list(tree, "group_sets")) > 1:
		return "it has grouping sets"
	case slices.ContainsFunc(list(tree, "modifiers"), func(m any) bool {
		return text(m, "type") != "ORDER_MODIFIER" && (text(m, "type") != "DISTINCT_MODIFIER" || len(list(m, "distinct_on_targets")) > 0)
	}):
		return "it has LIMIT or DISTINCT ON"
	}
	for _, column := range p.Out.Pick(p.Out.Key) {
		expression := p.expressionOf(column.Name)
		if p.key = append(p.key, expression); expression == nil {
			return "it is not plain where its key's column " + column.Name + " comes from"
		}
	}
	return ""
}

// expressionOf returns the expression that a column of the result is, or nil if that is not certain.
func (p *planning) expressionOf(name string) duck.Node {
	if p.Out.Index(name+"_1") >= 0 {
		return nil // DuckDB may have numbered a namesake
	}
	var stars []any
	for _, item := range list(p.tree, "select_list") {
		own, parts := text(item, "alias"), list(item, "column_names")
		if own == "" && len(parts) > 0 {
			own = fmt.Sprint(parts[len(parts)-1])
		}
		switch {
		case has(item, func(node duck.Node) bool { return text(node, "class") == "STAR" }):
			stars = append(stars, item)
		case strings.EqualFold(own, name):
			expression := maps.Clone(item.(duck.Node))
			expression["alias"] = ""
			return expression
		}
	}
	if len(stars) != 1 || !isPlainStar(stars[0]) || slices.ContainsFunc(list(stars[0], "replace_list"), func(r any) bool { return strings.EqualFold(text(r, "key"), name) }) {
		return nil
	}
	parts := slices.DeleteFunc([]any{text(stars[0], "relation_name"), name}, func(part any) bool { return part == "" })
	return duck.Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": parts}
}

func isPlainStar(item any) bool {
	return text(item, "class") == "STAR" && !duck.Member[bool](item, "columns") && len(list(item, "rename_list"))+len(list(item, "qualified_exclude_list")) == 0
}
