package duck

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unsafe"

	bindings "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Error is an error that DuckDB raised.
type Error struct{ Message string }

// Of reports whether the error is of one of DuckDB's classes, such as IO. Only the message always tells.
func (e *Error) Of(classes ...string) bool {
	class, _, _ := strings.Cut(e.Message, " Error: ")
	return slices.Contains(classes, class)
}

func (e *Error) Error() string { return e.Message }

// Conn is a connection for Logwake's own SQL. One goroutine uses it at a time.
type Conn struct {
	handle   mapping.Connection
	prepared map[string]mapping.PreparedStatement
}

// Connect opens a connection.
func (db *DB) Connect() (*Conn, error) {
	conn := &Conn{prepared: map[string]mapping.PreparedStatement{}}
	if mapping.Connect(db.handle, &conn.handle) == mapping.StateError {
		return nil, errors.New("DuckDB refused a connection")
	}
	return conn, nil
}

// Close closes the connection and rolls back its open transaction.
func (c *Conn) Close() {
	for _, statement := range c.prepared {
		mapping.DestroyPrepare(&statement)
	}
	clear(c.prepared)
	mapping.Disconnect(&c.handle)
}

// Exec runs statements and discards their results.
func (c *Conn) Exec(sql string) error {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if mapping.Query(c.handle, sql, &result) == mapping.StateError {
		return resultError(&result)
	}
	return nil
}

// Run executes one statement with text parameters and returns the number of rows that it changed.
// The statement stays prepared until Close.
func (c *Conn) Run(sql string, args ...string) (int64, error) {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if err := c.execute(sql, args, &result); err != nil {
		return 0, err
	}
	return int64(mapping.RowsChanged(&result)), nil
}

// Strings is Run for a query whose columns are all VARCHAR and never NULL.
func (c *Conn) Strings(sql string, args ...string) ([][]string, error) {
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	if err := c.execute(sql, args, &result); err != nil {
		return nil, err
	}
	var rows [][]string
	for chunk := bindings.FetchChunk(result); chunk.Ptr != nil; chunk = bindings.FetchChunk(result) {
		chunkRows := make([][]string, mapping.DataChunkGetSize(chunk))
		for column := range mapping.DataChunkGetColumnCount(chunk) {
			data := mapping.VectorGetData(mapping.DataChunkGetVector(chunk, column))
			cells := unsafe.Slice((*mapping.StringT)(data), len(chunkRows))
			for row := range cells {
				chunkRows[row] = append(chunkRows[row], mapping.StringTData(&cells[row]))
			}
		}
		rows = append(rows, chunkRows...)
		mapping.DestroyDataChunk(&chunk)
	}
	return rows, nil
}

func (c *Conn) execute(sql string, args []string, result *mapping.Result) error {
	statement, ok := c.prepared[sql]
	if !ok {
		var err error
		if statement, err = c.prepare(sql); err != nil {
			return err
		}
		c.prepared[sql] = statement
	}
	for i, arg := range args {
		if mapping.BindVarcharLength(statement, mapping.IdxT(i+1), arg, mapping.IdxT(len(arg))) == mapping.StateError {
			return &Error{Message: mapping.PrepareError(statement)}
		}
	}
	return finish(statement, result)
}

// runOnce executes one statement without keeping it prepared.
func (c *Conn) runOnce(sql string) error {
	statement, err := c.prepare(sql)
	if err != nil {
		return err
	}
	defer mapping.DestroyPrepare(&statement)
	var result mapping.Result
	defer mapping.DestroyResult(&result)
	return finish(statement, &result)
}

func (c *Conn) prepare(sql string) (statement mapping.PreparedStatement, err error) {
	if mapping.Prepare(c.handle, sql, &statement) == mapping.StateError {
		err = &Error{Message: mapping.PrepareError(statement)}
		mapping.DestroyPrepare(&statement)
	}
	return statement, err
}

// finish runs a statement to its end. Left to itself, DuckDB spins while its other threads have the
// work, which takes a core from the source's rows; this spins only as long as a small statement takes.
func finish(statement mapping.PreparedStatement, result *mapping.Result) error {
	var pending mapping.PendingResult
	defer mapping.DestroyPending(&pending)
	if mapping.PendingPrepared(statement, &pending) == mapping.StateError {
		return &Error{Message: mapping.PendingError(pending)}
	}
	for began, state := time.Now(), mapping.PendingStateResultNotReady; state != mapping.PendingStateResultReady; {
		switch state = mapping.PendingExecuteTask(pending); {
		case state == mapping.PendingStateError:
			return &Error{Message: mapping.PendingError(pending)}
		case state == mapping.PendingStateNoTasksAvailable && time.Since(began) > 2*time.Millisecond:
			time.Sleep(200 * time.Microsecond)
		}
	}
	if mapping.ExecutePending(pending, result) == mapping.StateError {
		return resultError(result)
	}
	return nil
}

func resultError(result *mapping.Result) error {
	return &Error{Message: mapping.ResultError(result)}
}
