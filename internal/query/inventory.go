package query

import (
	"slices"
	"strings"
	"time"

	"logwake/internal/duck"
)

// ownPrefix starts the names of Logwake's state and stages.
const ownPrefix = "_logwake"

// inventoryLifetime is how long an inventory is trusted. Listing DuckDB's tables costs more than a small
// query does, and a table that a pipeline makes is known at once from the pipeline.
const inventoryLifetime = time.Second

// inventory is what DuckDB held at one moment, without Logwake's own tables. It is never modified.
type inventory struct {
	taken      time.Time
	byName     map[string][]duck.Relation // by folded table name
	searchPath []string                   // every schema with a table in it
}

func takeInventory(sandbox *duck.Sandbox) (*inventory, error) {
	held := &inventory{taken: time.Now(), byName: map[string][]duck.Relation{}}
	relations, err := sandbox.Relations()
	if err != nil {
		return nil, err
	}
	for _, relation := range relations {
		if isOwn(relation.Schema, relation.Name) {
			continue
		}
		name := duck.FoldName(relation.Name)
		held.byName[name] = append(held.byName[name], relation)
		if !relation.BuiltIn {
			held.searchPath = append(held.searchPath, duck.Ident(relation.Catalog, relation.Schema))
		}
	}
	slices.Sort(held.searchPath)
	held.searchPath = slices.Compact(held.searchPath)
	return held, nil
}

func isOwn(schema, table string) bool {
	return sameName(schema, ownPrefix) || strings.HasPrefix(duck.FoldName(table), ownPrefix)
}

func sameName(a, b string) bool { return len(a) == len(b) && duck.FoldName(a) == duck.FoldName(b) }
