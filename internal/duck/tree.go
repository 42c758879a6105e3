package duck

import (
	"encoding/json"
	"strings"
)

// Node is an object in the syntax tree that json_serialize_sql gives.
type Node = map[string]any

// Tree returns the syntax of a Statement in full, so that it can be changed and spelt again.
func (s *Sandbox) Tree(statement *Statement) (Node, error) {
	if statement.explain != "" {
		return nil, ErrRefused
	}
	rows, err := s.conn.Strings(`SELECT (json_serialize_sql($1::VARCHAR) -> '$.statements[0].node')::VARCHAR`, statement.query)
	if err != nil {
		return nil, err
	}
	var tree Node
	decoder := json.NewDecoder(strings.NewReader(rows[0][0]))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err
}

// Spell returns the SQL of a query's tree.
func (s *Sandbox) Spell(tree Node) (string, error) {
	text, err := json.Marshal(Node{"error": false, "statements": []any{Node{"node": tree, "named_param_map": []any{}}}})
	if err != nil {
		return "", err
	}
	rows, err := s.conn.Strings(`SELECT json_deserialize_sql($1::JSON)`, string(text))
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// TableRefs returns the nodes that name a table, other than one of the query's own CTEs.
func TableRefs(tree Node) []Node {
	in := inspector{}
	_ = in.visit(tree, nil) // Parse has passed it
	return in.refs
}

// Walk visits every node of a tree, parents first.
func Walk(tree any, visit func(Node)) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			Walk(item, visit)
		}
	case Node:
		visit(tree)
		for _, child := range tree {
			Walk(child, visit)
		}
	}
}
