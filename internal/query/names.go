package query

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"logwake/internal/duck"
)

// names settles which table a name means. The query's text is left alone: every schema is on DuckDB's
// search path, so once a name is known to fit one table only, DuckDB finds that same table.
type names struct {
	pipelines []Pipeline
	inventory atomic.Pointer[inventory]
}

// table is one that DuckDB stores, or that a pipeline lists, or both.
type table struct {
	duck.Relation
	stored   bool
	listings []listing
}

// resolve returns the tables that the written names mean, and readies the sandbox to find them.
func (n *names) resolve(sandbox *duck.Sandbox, written [][]string) ([]table, error) {
	// Only a plain success is believed from an earlier inventory.
	if held := n.inventory.Load(); held != nil && time.Since(held.taken) < inventoryLifetime {
		tables, err := n.resolveIn(held, sandbox, written)
		if err == nil && !slices.ContainsFunc(tables, func(t table) bool { return !t.stored }) {
			return tables, nil
		}
	}
	held, err := takeInventory(sandbox)
	if err != nil {
		return nil, err
	}
	n.inventory.Store(held)
	return n.resolveIn(held, sandbox, written)
}

func (n *names) resolveIn(held *inventory, sandbox *duck.Sandbox, written [][]string) ([]table, error) {
	listings := n.listings()
	var tables []table
	for _, name := range written {
		if len(name) == 0 || len(name) > 3 {
			return nil, errNoTable(name)
		}
		if last := len(name) - 1; isOwn(name[max(last-1, 0)], name[last]) {
			return nil, failf(ErrForbidden, "%s is Logwake's own, and cannot be queried", spell(name...))
		}
		switch found := candidates(name, held, listings); {
		case len(found) > 1:
			return nil, errAmbiguous(name, found)
		case len(found) == 1 && found[0].View:
			return nil, failf(ErrForbidden, "%s is a view; query its tables instead", spell(name...))
		case len(found) == 1:
			tables = append(tables, found[0])
		case !isBuiltIn(name, held):
			return nil, errNoTable(name)
		}
	}
	return tables, sandbox.SetSearchPath(held.searchPath)
}

func candidates(name []string, held *inventory, listings []listing) []table {
	var found []table
	for _, relation := range held.byName[duck.FoldName(name[len(name)-1])] {
		if !relation.BuiltIn && fits(name, relation) {
			found = append(found, table{Relation: relation, stored: true})
		}
	}
	for _, listed := range listings {
		if fits(name, listed.at) && !slices.ContainsFunc(found, func(t table) bool { return t.is(listed.at) }) {
			found = append(found, table{Relation: listed.at})
		}
	}
	return withStates(found, listings)
}

func (t table) is(other duck.Relation) bool {
	return fits([]string{t.Catalog, t.Schema, t.Name}, other)
}

// fits reports whether a name of one to three parts can mean the relation.
func fits(name []string, relation duck.Relation) bool {
	if !sameName(name[len(name)-1], relation.Name) {
		return false
	}
	switch len(name) {
	case 2:
		return sameName(name[0], relation.Schema) || sameName(name[0], relation.Catalog)
	case 3:
		return sameName(name[0], relation.Catalog) && sameName(name[1], relation.Schema)
	}
	return true
}

// isBuiltIn ignores the catalog, because DuckDB shows its own views in all of them.
func isBuiltIn(name []string, held *inventory) bool {
	return slices.ContainsFunc(held.byName[duck.FoldName(name[len(name)-1])], func(relation duck.Relation) bool {
		return relation.BuiltIn && fits(name[max(len(name)-2, 0):], relation)
	})
}

func errNoTable(name []string) error {
	return failf(ErrInvalid, "table %s does not exist; SHOW TABLES lists those that do", spell(name...))
}

func errAmbiguous(name []string, found []table) error {
	choices := make([]string, len(found))
	for i, t := range found {
		choices[i] = spell(t.Catalog, t.Schema, t.Name)
	}
	slices.Sort(choices)
	return failf(ErrInvalid, "the table name %s is ambiguous; write one of %s", spell(name...), strings.Join(choices, ", "))
}

var plainName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// spell writes a name as a user would type it.
func spell(parts ...string) string {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if !plainName.MatchString(part) {
			parts[i] = duck.Ident(part)
		}
	}
	return strings.Join(parts, ".")
}
