// Package model keeps the result of a SELECT up to date. It plans how: row by row, which package
// shape then does; or in a local Store, by the keys that changes touch or else whole.
package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/shape"
)

// Query is a model's SQL. Each mention of a table has a name of its own, which a CTE gives meaning:
// so one text can read a batch, a stored table, or its changed rows.
type Query struct {
	// Inputs has the table's name as it was written, for each mention.
	Inputs [][]string

	planner *shape.Planner
	tree    duck.Node
	aliases []string
	renamed [][]any         // the names that each mention gives its first columns
	words   map[string]bool // every name in it, folded
	wild    bool            // it may read columns that it does not name
}

func inputName(i int) string { return fmt.Sprint(connector.OwnPrefix, "_input_", i) }

// Parse passes a SELECT that depends on nothing but its tables.
func Parse(planner *shape.Planner, sql string) (*Query, error) {
	statement, err := planner.Parse(sql)
	if err != nil {
		return nil, shape.Brief(err)
	}
	q := &Query{planner: planner, words: map[string]bool{}, wild: statement.Star}
	if q.tree, err = planner.Sandbox().Tree(statement); err != nil {
		return nil, err
	}
	refs := duck.TableRefs(q.tree)
	slices.SortFunc(refs, func(a, b duck.Node) int { return cmp.Compare(position(a), position(b)) })
	for i, ref := range refs {
		name := duck.TableName(ref)
		alias := cmp.Or(text(ref, "alias"), name[len(name)-1])
		q.Inputs, q.aliases = append(q.Inputs, name), append(q.aliases, alias)
		q.renamed = append(q.renamed, list(ref, "column_name_alias"))
		maps.Copy(ref, duck.Node{
			"alias": alias, "catalog_name": "", "schema_name": "", "table_name": inputName(i), "qualified_name": duck.Node{"path": []any{inputName(i)}},
		})
		q.wild = q.wild || len(list(ref, "column_name_alias")) > 0
	}
	duck.Walk(q.tree, func(node duck.Node) {
		names := slices.Concat(list(node, "column_names"), list(node, "using_columns"))
		for _, name := range names {
			q.words[duck.FoldName(fmt.Sprint(name))] = true
		}
		q.wild = q.wild || text(node, "ref_type") == "NATURAL" || text(node, "class") == "POSITIONAL_REFERENCE" ||
			text(node, "type") == "PIVOT" || q.isWholeRow(node)
		if node["sample"] != nil || text(node, "type") == "SHOW_REF" || text(node, "class") == "PARAMETER" {
			err = errors.New("it has a sample, a parameter or a DESCRIBE, and so does not depend on its tables' rows alone")
		}
	})
	if err == nil && len(refs) == 0 {
		err = errors.New("it reads no table")
	}
	return q, err
}

// Reads reports whether the query may read a column of that name.
func (q *Query) Reads(column string) bool { return q.wild || q.words[duck.FoldName(column)] }

func (q *Query) isWholeRow(node duck.Node) bool {
	names := list(node, "column_names")
	return len(names) == 1 && slices.ContainsFunc(q.aliases, func(alias string) bool { return strings.EqualFold(alias, fmt.Sprint(names[0])) })
}

// spell returns the SQL of the query with some of its clauses replaced.
func (q *Query) spell(clauses duck.Node) (string, error) {
	tree := maps.Clone(q.tree)
	maps.Copy(tree, clauses)
	return q.planner.Sandbox().Spell(tree)
}

// parse returns the tree of SQL that this package has put together.
func (q *Query) parse(sql string) (duck.Node, error) {
	statement, err := q.planner.Sandbox().Parse(sql, 1000)
	if err != nil {
		return nil, err
	}
	return q.planner.Sandbox().Tree(statement)
}

func text(node any, key string) string { return duck.Member[string](node, key) }
func list(node any, key string) []any  { return duck.Member[[]any](node, key) }

func position(node duck.Node) int64 {
	n, _ := duck.Member[json.Number](node, "query_location").Int64()
	return n
}

// has reports whether any node of a tree passes a test.
func has(tree any, test func(duck.Node) bool) (found bool) {
	duck.Walk(tree, func(node duck.Node) { found = found || test(node) })
	return found
}
