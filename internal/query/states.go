package query

import (
	"slices"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/status"
)

// listing is what one pipeline says of one table.
type listing struct {
	status.Table
	at       duck.Relation
	placed   change.TableName // as its pipeline knows it
	history  *status.History
	pipeline int // an index into names.pipelines
}

func (n *names) listings() []listing {
	var all []listing
	for i, pipeline := range n.pipelines {
		catalog := pipeline.Catalog()
		for _, placed := range pipeline.Tables() {
			at := duck.Relation{Catalog: catalog, Schema: placed.At.Schema, Name: placed.At.Name}
			current := listing{Table: placed.Table, at: at, pipeline: i, placed: placed.At, history: placed.History}
			if all = append(all, current); placed.History != nil {
				past := listing{Table: placed.Table, at: historyAt(current), pipeline: i, placed: placed.At}
				if placed.History.Ended {
					past.State, past.Reason, past.Remedy = status.Held, "its table's history is turned off, so it no longer changes", ""
				}
				all = append(all, past)
			}
		}
	}
	return all
}

func historyAt(l listing) duck.Relation {
	return duck.Relation{Catalog: l.at.Catalog, Schema: l.history.At.Schema, Name: l.history.At.Name}
}

func (n *names) withCurrentStates(tables []table) []table { return withStates(tables, n.listings()) }

func withStates(tables []table, listings []listing) []table {
	for i := range tables {
		t := &tables[i]
		t.listings = nil
		for _, listed := range listings {
			if t.is(listed.at) {
				t.listings = append(t.listings, listed)
			}
		}
		// A pipeline that was dropped still lists a table that another has taken over.
		if inUse := slices.DeleteFunc(slices.Clone(t.listings), func(l listing) bool { return l.State == status.Held }); len(inUse) > 0 {
			t.listings = inUse
		}
	}
	return tables
}

// writersOf returns the pipelines that list any of the tables, each with those. A pipeline that lists nothing may be still
// starting, so it counts as a writer of the tables in its replica that no other lists.
func (n *names) writersOf(tables []table) map[int][]change.TableName {
	writers := map[int][]change.TableName{}
	for _, t := range tables {
		for _, listed := range t.listings {
			writers[listed.pipeline] = append(writers[listed.pipeline], listed.placed)
		}
		for i, pipeline := range n.pipelines {
			if len(t.listings) == 0 && sameName(t.Catalog, pipeline.Catalog()) && len(pipeline.Tables()) == 0 {
				writers[i] = nil
			}
		}
	}
	return writers
}

// checkStates refuses a request that one of the tables cannot answer truthfully.
func checkStates(tables []table, r Request) error {
	for _, t := range tables {
		for _, listed := range t.listings {
			if problem := listed.problem(t.stored, r); problem != "" {
				return failf(ErrUnavailable, "table %s %s%s%s", spell(t.Schema, t.Name), problem,
					prefixed(": ", listed.Reason), prefixed("; to mend it: ", listed.Remedy))
			}
		}
	}
	return nil
}

func (l listing) problem(stored bool, r Request) string {
	switch {
	case l.history != nil && l.history.Only && !stored:
		return "is kept only as a history: query " + spell(l.history.At.Name) + ", or as_of"
	case l.State == status.Held && !stored:
		return "is held, and has not been loaded"
	case l.State == status.Held && !r.Stale:
		return "is held (a stale query reads its last rows)"
	case l.State == status.Loading || !stored:
		return "is still loading"
	case l.State == status.Reloading && r.Fresh:
		return "is reloading, and cannot be fresh until that ends"
	}
	return ""
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
