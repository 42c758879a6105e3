package status

import (
	"time"

	"logwake/internal/change"
)

// Placed is the state of a table together with its names in a replica.
type Placed struct {
	At change.TableName
	Table
	// Computed marks a model that is computed from tables in the local store.
	Computed bool
	// History is set once the table has one.
	History *History
}

// History says how to read a table's past.
type History struct {
	At change.TableName
	// Columns are the table's own. Key is empty for a multiset.
	Columns, Key []string
	Covered      []Span
	// Only says that there is no current table, and Ended that changes are no longer recorded.
	Only, Ended bool
}

// Span is a time throughout which every change was recorded. To is zero while that goes on.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}
