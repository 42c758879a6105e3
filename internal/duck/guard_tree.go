package duck

import (
	"fmt"
	"slices"
	"strings"
)

var readingNodes = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}

// allowedTableFunctions make rows from their arguments or describe the catalog.
var allowedTableFunctions = []string{
	"generate_series", "json_each", "json_tree", "range", "repeat", "repeat_row", "unnest",
	"duckdb_columns", "duckdb_constraints", "duckdb_databases", "duckdb_functions", "duckdb_indexes",
	"duckdb_keywords", "duckdb_memory", "duckdb_schemas", "duckdb_tables", "duckdb_types", "duckdb_views",
	"pg_timezone_names", "pragma_database_size", "pragma_table_info", "pragma_version",
}

// refusedFunctions change state, sleep, or take SQL that the guard has not seen.
var refusedFunctions = []string{
	"currval", "nextval", "setval", "setseed", "write_log",
	"pg_sleep", "sleep_ms",
	"duckdb_format_sql", "json_deserialize_sql", "json_serialize_plan", "json_serialize_sql",
}

// inspector walks every part of a syntax tree, known to it or not, so that nothing can hide in a
// clause that a later DuckDB adds.
type inspector struct {
	storedMacros     []string
	tables           [][]string
	names, functions []string
	refs             []Node
	star             bool
}

// visit inspects a part of the tree in which ctes, a list of quoted and folded names, are in scope.
func (in *inspector) visit(tree any, ctes []string) error {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			if err := in.visit(item, ctes); err != nil {
				return err
			}
		}
	case Node:
		return in.visitNode(tree, ctes)
	}
	return nil
}

func (in *inspector) visitNode(node Node, ctes []string) error {
	if err := in.check(node, ctes); err != nil {
		return err
	}
	// A CTE sees those before it, but neither itself nor later ones: there its name means a table.
	for _, cte := range Member[[]any](node["cte_map"], "map") {
		if err := in.visit(cte, ctes); err != nil {
			return err
		}
		ctes = append(slices.Clip(ctes), scopeKey(Member[string](cte, "key")))
	}
	for key, child := range node {
		if key == "cte_map" {
			continue
		}
		scope := ctes
		if key == "right" && node["type"] == "RECURSIVE_CTE_NODE" {
			name := Member[string](node, "cte_name")
			scope = append(slices.Clip(ctes), scopeKey(name), scopeKey("recurring", name))
		}
		if err := in.visit(child, scope); err != nil {
			return err
		}
	}
	return nil
}

func (in *inspector) check(node Node, ctes []string) error {
	kind := Member[string](node, "type")
	switch {
	case strings.HasSuffix(kind, "_NODE") || node["cte_map"] != nil:
		if !slices.Contains(readingNodes, kind) {
			verb, _, _ := strings.Cut(kind, "_")
			return fmt.Errorf("%w: this one holds %s", ErrRefused, verb)
		}
	case kind == "TABLE_FUNCTION":
		if name := functionName(node["function"]); !slices.Contains(allowedTableFunctions, name) {
			return fmt.Errorf("%w: the table function %s is not available", ErrRefused, name)
		}
	case kind == "BASE_TABLE":
		if name := TableName(node); !slices.Contains(ctes, scopeKey(name...)) {
			in.tables, in.refs = append(in.tables, name), append(in.refs, node)
		}
	case kind == "SHOW_REF":
		if form := node["show_type"]; node["query"] == nil && form != "SHOW_SPECIAL" && form != "SHOW_FROM" {
			in.tables = append(in.tables, TableName(node))
		}
	case kind == "COLUMN_REF":
		for _, part := range Member[[]any](node, "column_names") {
			in.names = append(in.names, FoldName(fmt.Sprint(part)))
		}
	case kind == "STAR":
		in.star = true
	case node["function_name"] != nil:
		name := functionName(node)
		in.functions = append(in.functions, name)
		if slices.Contains(refusedFunctions, name) {
			return fmt.Errorf("%w: the function %s is not available", ErrRefused, name)
		}
		if slices.Contains(in.storedMacros, name) {
			return fmt.Errorf("%w: %s is a macro stored in a replica, which could do more", ErrRefused, name)
		}
	}
	return nil
}

func functionName(call any) string { return FoldName(Member[string](call, "function_name")) }

// TableName returns the parts of the name in a reference to a table.
func TableName(node Node) []string {
	var name []string
	for _, part := range Member[[]any](node["qualified_name"], "path") {
		name = append(name, fmt.Sprint(part))
	}
	return name
}

func scopeKey(name ...string) string { return FoldName(Ident(name...)) }

// Member returns a node's member, or zero if there is none of that type.
func Member[T any](node any, key string) T {
	members, _ := node.(Node)
	value, _ := members[key].(T)
	return value
}
