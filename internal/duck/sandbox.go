package duck

import (
	"context"
	"fmt"
	"strings"
	"time"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Sandbox is a connection for SQL that Logwake did not write. One goroutine uses it at a time.
type Sandbox struct {
	db         *DB
	conn       *Conn
	searchPath string

	storedMacros []string // folded
	macrosOf     []string // the catalogs that storedMacros covers
}

// Sandbox opens a Sandbox.
func (db *DB) Sandbox() (*Sandbox, error) {
	conn, err := db.Connect()
	if err != nil {
		return nil, err
	}
	return &Sandbox{db: db, conn: conn}, nil
}

// Conn returns the connection, for statements built around SQL that Parse has passed.
func (s *Sandbox) Conn() *Conn { return s.conn }

// Close closes the connection. Its Rows must be closed first.
func (s *Sandbox) Close() { s.conn.Close() }

// InterruptOn interrupts whatever the sandbox runs once ctx is done, until stop is called.
func (s *Sandbox) InterruptOn(ctx context.Context) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		// DuckDB forgets an interrupt that falls between two statements.
		for again := time.Tick(10 * time.Millisecond); ; {
			mapping.Interrupt(s.conn.handle)
			select {
			case <-stopping:
				return
			case <-again:
			}
		}
	})
	return func() {
		if !cancel() {
			close(stopping)
			<-stopped
		}
	}
}

// Relation is a table or a view.
type Relation struct {
	Catalog, Schema, Name string
	View                  bool
	// BuiltIn marks DuckDB's own views, such as those of information_schema.
	BuiltIn bool
}

// Relations lists the tables and views of every catalog.
func (s *Sandbox) Relations() ([]Relation, error) {
	rows, err := s.conn.Strings(`
		SELECT database_name, schema_name, table_name, 'table' FROM duckdb_tables() UNION ALL
		SELECT database_name, schema_name, view_name, if(internal, 'built-in', 'view') FROM duckdb_views()`)
	relations := make([]Relation, len(rows))
	for i, row := range rows {
		relations[i] = Relation{Catalog: row[0], Schema: row[1], Name: row[2], View: row[3] != "table", BuiltIn: row[3] == "built-in"}
	}
	return relations, err
}

// SetSearchPath names the schemas, each as Ident(catalog, schema), in which to look for tables.
func (s *Sandbox) SetSearchPath(schemas []string) error {
	path := strings.Join(schemas, ",")
	if path == s.searchPath {
		return nil
	}
	if err := s.conn.Exec("SET search_path = " + Literal(path)); err != nil {
		return err
	}
	s.searchPath = path
	return nil
}

// Query starts a statement in a read-only transaction, which lasts until the Rows are closed. When it
// returns, the snapshot of every catalog that the statement reads has been taken.
// Parameters are values as encoding/json decodes them, with numbers as json.Number.
func (s *Sandbox) Query(statement *Statement, parameters []any) (*Rows, error) {
	if _, err := s.conn.Run("BEGIN TRANSACTION READ ONLY"); err != nil {
		return nil, err
	}
	rows := &Rows{sandbox: s}
	if err := rows.start(statement, parameters); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// describe returns the columns of a query without running it. Only a statement that is executed has
// types that take its parameters into account.
func (s *Sandbox) describe(query string, parameters []any) ([]Field, error) {
	var empty cursor
	defer empty.close()
	if err := empty.open(s.conn, selectFrom(query, "* LIMIT 0"), parameters); err != nil {
		return nil, err
	}
	return resultFields(&empty.result), nil
}

// selectFrom puts the query first, so that line numbers in errors stay those of its author.
func selectFrom(query, selection string) string { return "FROM (" + query + "\n) SELECT " + selection }

// cursor is a statement whose result DuckDB computes as it is fetched.
type cursor struct {
	prepared mapping.PreparedStatement
	result   mapping.Result
}

// open must be followed by close, whether it fails or not.
func (c *cursor) open(conn *Conn, sql string, parameters []any) error {
	if mapping.Prepare(conn.handle, sql, &c.prepared) == mapping.StateError {
		return &Error{Message: mapping.PrepareError(c.prepared)}
	}
	if want := int(mapping.NParams(c.prepared)); want != len(parameters) {
		return fmt.Errorf("%w: it has %d parameters, and %d were given", ErrMalformed, want, len(parameters))
	}
	for i, parameter := range parameters {
		if err := bindParameter(c.prepared, i+1, parameter); err != nil {
			return fmt.Errorf("%w: parameter %d: %w", ErrMalformed, i+1, err)
		}
	}
	if bindings.ExecutePreparedStreaming(c.prepared, &c.result) == mapping.StateError {
		return resultError(&c.result)
	}
	return nil
}

func (c *cursor) close() {
	mapping.DestroyResult(&c.result)
	mapping.DestroyPrepare(&c.prepared)
}
