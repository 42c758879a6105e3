package model

import (
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/shape"
)

// project returns the Projection of a query that takes one table's rows one by one, and keeps their key.
func (p *planning) project() *shape.Projection {
	input, items := p.inputs[0], list(p.tree, "select_list")
	hidden := func(node duck.Node) bool { // it would see the row's number
		return p.isWholeRow(node) || text(node, "class") == "POSITIONAL_REFERENCE" || len(list(node, "column_name_alias")) > 0 ||
			text(node, "class") == "STAR" && (!isPlainStar(node) || !slices.ContainsFunc(items, func(item any) bool { return position(item.(duck.Node)) == position(node) }))
	}
	grouped := len(list(p.tree, "group_expressions")) > 0 || text(p.tree, "aggregate_handling") != "STANDARD_HANDLING" || p.tree["having"] != nil
	if text(p.tree["from_table"], "type") != "BASE_TABLE" || grouped || has(p.tree, hidden) || len(input.Key) != len(p.key) || p.printsElastic() {
		return nil
	}
	projection := &shape.Projection{Reads: p.reads[0], Out: p.Out, Filters: p.tree["where_clause"] != nil}
	for i, expression := range p.key {
		source := p.passedThrough(expression, p.Out.Columns[p.Out.Key[i]].Type)
		if source == "" || slices.Contains(projection.KeyFrom, source) {
			return nil
		}
		projection.KeyFrom = append(projection.KeyFrom, source)
	}
	projection.Filters = projection.Filters || has(items, func(node duck.Node) bool { return text(node, "function_name") == "unnest" })
	number := duck.Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": []any{shape.RowNumber}}
	var err error
	if projection.SQL, err = p.spell(duck.Node{"select_list": append(slices.Clone(items), number), "modifiers": []any{}}); err != nil {
		return nil
	}
	// An aggregate cannot stand beside the row's number.
	numbered := &planning{Query: p.Query, inputs: []*change.Table{{Columns: append(slices.Clone(input.Columns), change.Column{Name: shape.RowNumber, Type: change.Type{Kind: change.Int32}})}}}
	if _, err := numbered.columnsAt(projection.SQL, 0); err != nil {
		return nil
	}
	return projection
}

// printsElastic reports whether an elastic decimal may be turned into text, where a batch's own scale would show.
func (p *planning) printsElastic() bool {
	elastic := func(node duck.Node) bool {
		parts := list(node, "column_names")
		return len(parts) > 0 && slices.ContainsFunc(p.inputs[0].Columns, func(c change.Column) bool {
			return c.Type.HasElastic() && slices.ContainsFunc(parts, func(part any) bool { return strings.EqualFold(c.Name, fmt.Sprint(part)) })
		})
	}
	return slices.ContainsFunc(p.Out.Columns, func(column change.Column) bool {
		return (column.Type.Kind == change.Text || column.Type.Kind == change.JSON) && has(p.expressionOf(column.Name), elastic)
	})
}

// passedThrough names the column of the input's key that an expression is, or casts without loss; or none.
func (p *planning) passedThrough(expression duck.Node, to change.Type) string {
	if text(expression, "class") == "CAST" {
		expression = duck.Member[duck.Node](expression, "child")
	}
	parts := list(expression, "column_names")
	if len(parts) == 0 || len(parts) > 1 && (len(parts) > 2 || !strings.EqualFold(fmt.Sprint(parts[0]), p.aliases[0])) {
		return ""
	}
	for _, column := range p.inputs[0].Pick(p.inputs[0].Key) {
		if strings.EqualFold(column.Name, fmt.Sprint(parts[len(parts)-1])) && (to.Holds(column.Type) || to.Kind == change.Text && !column.Type.Elastic) {
			return column.Name
		}
	}
	return ""
}
