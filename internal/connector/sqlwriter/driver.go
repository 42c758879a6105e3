package sqlwriter

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// Driver is a driver's connection.
type Driver interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

// DriverConn is the part of a Session that any driver of package database/sql can supply. It uses the
// driver's connection itself: a pool could replace that in the middle of a session.
type DriverConn struct {
	Conn Driver
	// Classify turns the driver's errors into a Session's.
	Classify func(error) error
	// MaxStatement is about the most bytes of deferred statements that are sent at once.
	MaxStatement int

	deferred []string
}

// Defer implements Session.
func (c *DriverConn) Defer(sql string) { c.deferred = append(c.deferred, sql) }

// CatchUp runs the deferred statements.
func (c *DriverConn) CatchUp(ctx context.Context) error {
	statements := c.deferred
	c.deferred = nil
	for len(statements) > 0 {
		n, size := 1, len(statements[0])
		for ; n < len(statements) && size+len(statements[n]) < c.MaxStatement; n++ {
			size += len(statements[n]) + 1
		}
		if _, err := c.Conn.ExecContext(ctx, strings.Join(statements[:n], ";"), nil); err != nil {
			return c.Classify(err)
		}
		statements = statements[n:]
	}
	return nil
}

// Exec implements Session.
func (c *DriverConn) Exec(ctx context.Context, sql string, _ ...any) (int64, error) {
	if err := c.CatchUp(ctx); err != nil {
		return 0, err
	}
	result, err := c.Conn.ExecContext(ctx, sql, nil)
	if err != nil {
		return 0, c.Classify(err)
	}
	return result.RowsAffected()
}

// Query implements Session.
func (c *DriverConn) Query(ctx context.Context, sql string, each func([][]byte) error, _ ...any) error {
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	rows, err := c.Conn.QueryContext(ctx, sql, nil)
	if err != nil {
		return c.Classify(err)
	}
	defer rows.Close()
	width := len(rows.Columns())
	values, cells, buf := make([]driver.Value, width), make([][]byte, width), make([]byte, 0, 1024)
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.Classify(err)
		}
		buf = buf[:0]
		for i, value := range values {
			start := len(buf)
			if buf, cells[i] = appendValue(buf, value), nil; value != nil {
				cells[i] = buf[start:]
			}
		}
		if err := each(cells); err != nil {
			return err
		}
	}
}

func appendValue(buf []byte, value driver.Value) []byte {
	switch value := value.(type) {
	case nil:
		return buf
	case []byte:
		return append(buf, value...)
	case string:
		return append(buf, value...)
	case int64:
		return strconv.AppendInt(buf, value, 10)
	case float64:
		return strconv.AppendFloat(buf, value, 'f', -1, 64)
	}
	return fmt.Append(buf, value)
}

// Close implements Session.
func (c *DriverConn) Close() { _ = c.Conn.Close() }

// Parser reads what a DriverConn gives for a column, which for Bytes is the bytes themselves.
func Parser(t change.Type) celltext.Parser {
	if t.Kind == change.Bytes {
		t.Kind = change.Text
	}
	return celltext.NewParser(t)
}
