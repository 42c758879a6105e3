// Package shape applies a table's `where` and `types` to its rows, from a scan and from the log
// alike. DuckDB evaluates both, so they mean the same for every source and destination.
package shape

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/duck"
)

// Planner checks SQL from the config, and makes Shapes. One goroutine uses it and them at a time.
type Planner struct {
	db       *duck.DB
	sandbox  *duck.Sandbox // opened when first needed
	types    map[string]change.Type
	unstable []string
}

// NewPlanner returns a Planner, which must be closed.
func NewPlanner(db *duck.DB) *Planner { return &Planner{db: db, types: map[string]change.Type{}} }

// Close frees the Planner's connection. It can be used again.
func (p *Planner) Close() {
	if p.sandbox != nil {
		p.sandbox.Close()
		p.sandbox = nil
	}
}

func (p *Planner) conn() (_ *duck.Conn, err error) {
	if p.sandbox == nil {
		if p.sandbox, err = p.db.Sandbox(); err != nil {
			return nil, err
		}
	}
	return p.sandbox.Conn(), nil
}

// Sandbox returns the connection of a Planner that has parsed something.
func (p *Planner) Sandbox() *duck.Sandbox { return p.sandbox }

const maxNesting = 200

// clockWords read the clock, though DuckDB does not list them as functions that do.
var clockWords = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "ago", "current_localtime", "current_localtimestamp"}

// Parse passes a query that only reads, and whose result depends on nothing but what it reads.
func (p *Planner) Parse(query string) (*duck.Statement, error) {
	conn, err := p.conn()
	if err != nil {
		return nil, err
	}
	statement, err := p.sandbox.Parse(query, maxNesting)
	if err != nil {
		return nil, err
	}
	if p.unstable == nil && len(statement.Functions) > 0 {
		rows, err := conn.Strings("SELECT DISTINCT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT' AND function_name <> 'error'")
		if err != nil {
			return nil, err
		}
		p.unstable = slices.Concat(rows...)
	}
	for _, word := range slices.Concat(statement.Functions, statement.Names) {
		if slices.Contains(clockWords, word) || slices.Contains(p.unstable, word) && slices.Contains(statement.Functions, word) {
			return nil, fmt.Errorf("it uses %s, whose value changes while the rows do not", word)
		}
	}
	return statement, nil
}

// Type reads one of DuckDB's type names.
func (p *Planner) Type(name string) (change.Type, error) {
	if t, known := p.types[name]; known {
		return t, nil
	}
	query := "SELECT CAST(NULL AS " + name + "\n)"
	if statement, err := p.Parse(query); err != nil || len(statement.Tables) > 0 {
		return change.Type{}, errors.New("it is not one of DuckDB's type names")
	}
	columns, err := p.sandbox.Conn().Columns(query)
	if err != nil {
		return change.Type{}, Brief(err)
	}
	p.types[name] = columns[0].Type
	return columns[0].Type, nil
}

// Reads returns those of some columns that a condition reads.
func (p *Planner) Reads(where string, columns []change.Column) (names []string, err error) {
	statement, err := p.Parse("SELECT 1 WHERE " + where)
	if err == nil {
		_, err = p.Parse("SELECT " + verdict(where)) // nor may it end in a clause of its own
	}
	switch {
	case err != nil:
		return nil, Brief(err)
	case len(statement.Tables) > 0:
		return nil, errors.New("it reads another table, and may read only the row")
	}
	for _, column := range columns {
		if statement.Star || slices.Contains(statement.Names, duck.FoldName(column.Name)) {
			names = append(names, column.Name)
		}
	}
	return names, nil
}

func verdict(where string) string { return "CAST((" + where + "\n) AS BOOLEAN) IS TRUE" }

// Brief leaves out of DuckDB's message the statement, most of which the user did not write.
func Brief(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	return errors.New(strings.Join(strings.Fields(message), " "))
}
