package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
)

// filter is a WHERE clause on a table's key. Only the server compares keys: its collations are not ours.
type filter struct {
	table  *change.Table
	native *native
	terms  []string
	order  string
	values [][]byte
	types  []uint32
}

func (f *filter) key() string { return columnList(f.table.Pick(f.table.Key)) }

// row binds the text of a key's values, and returns their placeholders as a row.
func (f *filter) row(values [][]byte) string {
	places := make([]string, len(values))
	for i, column := range f.table.Pick(f.table.Key) {
		f.values, f.types = append(f.values, values[i]), append(f.types, f.native.column(column.ID).Type.OID)
		places[i] = "$" + strconv.Itoa(len(f.values))
	}
	return "(" + strings.Join(places, ", ") + ")"
}

func (f *filter) bound(operator string, cursor connector.Cursor) error {
	if cursor == "" {
		return nil
	}
	var values [][]byte
	if err := json.Unmarshal([]byte(cursor), &values); err != nil {
		return err
	}
	f.terms = append(f.terms, fmt.Sprintf("(%s) %s %s", f.key(), operator, f.row(values)))
	return nil
}

func (f *filter) selecting(columns string) string {
	sql := "SELECT " + columns + " FROM " + f.native.from(f.table.Name)
	if len(f.terms) > 0 {
		sql += " WHERE " + strings.Join(f.terms, " AND ")
	}
	return sql + f.order
}

func columnList(columns []change.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = ident(column.Name)
	}
	return strings.Join(names, ", ")
}

// NextChunk implements connector.Reader, by walking the key's index.
func (s *Source) NextChunk(ctx context.Context, table *change.Table, after connector.Cursor, limit int) (connector.Chunk, error) {
	chunk := connector.Chunk{After: after}
	if len(table.Key) == 0 {
		return chunk, nil
	}
	f := &filter{table: table, native: nativeOf(table)}
	if err := f.bound(">", after); err != nil {
		return chunk, err
	}
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: "BEGIN;" + f.native.findOperators()}, func(tx pgx.Tx) error {
		sql := fmt.Sprintf("%s ORDER BY %s OFFSET %d LIMIT 1", f.selecting(f.key()), f.key(), limit-1)
		result := tx.Conn().PgConn().ExecParams(ctx, sql, f.values, f.types, nil, nil).Read()
		if len(result.Rows) > 0 {
			through, _ := json.Marshal(result.Rows[0])
			chunk.Through = connector.Cursor(through)
		}
		return result.Err
	})
	return chunk, classifyRead(err)
}

// Scan implements connector.Reader.
func (s *Source) Scan(ctx context.Context, table *change.Table, chunk connector.Chunk, batchBytes int) (connector.Scan, error) {
	f := &filter{table: table, native: nativeOf(table)}
	if err := f.bound(">", chunk.After); err != nil {
		return nil, err
	}
	if err := f.bound("<=", chunk.Through); err != nil {
		return nil, err
	}
	return s.openScan(ctx, table, f.native, []*filter{f}, batchBytes)
}

// Lookup implements connector.Reader.
func (s *Source) Lookup(ctx context.Context, table *change.Table, keys arrow.RecordBatch, batchBytes int) (connector.Scan, error) {
	const keysPerQuery = 250
	n, values := nativeOf(table), s.server.Load().values
	var filters []*filter
	for first := 0; first < change.Count(keys); first += keysPerQuery {
		f := &filter{table: table, native: n}
		var rows []string
		for row := first; row < min(first+keysPerQuery, change.Count(keys)); row++ {
			var key [][]byte
			for i, column := range table.Pick(table.Key) {
				key = append(key, pgvalue.AppendText([]byte{}, n.column(column.ID).Type, column.Type, values, keys.Column(i), row))
			}
			rows = append(rows, f.row(key))
		}
		f.terms = []string{fmt.Sprintf("(%s) IN (%s)", f.key(), strings.Join(rows, ", "))}
		filters = append(filters, f)
	}
	return s.openScan(ctx, table, n, filters, batchBytes)
}

// scan reads the rows that some filters select, in one transaction.
type scan struct {
	ctx        context.Context
	cancel     context.CancelFunc
	conn       *pgxpool.Conn
	snapshot   snapshot
	decoder    *rowDecoder
	formats    []int16
	decode     []pgvalue.DecodeFunc
	pending    []*filter
	result     *pgconn.ResultReader // nil between queries
	rows       *change.RowBuilder
	batchBytes int
}

func (s *Source) openScan(ctx context.Context, table *change.Table, n *native, filters []*filter, batchBytes int) (connector.Scan, error) {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	sc := &scan{
		conn: conn, pending: filters, batchBytes: batchBytes,
		decoder: newRowDecoder(table, n, s.server.Load().values), rows: change.NewRowBuilder(table.Columns),
	}
	sc.ctx, sc.cancel = context.WithCancel(ctx)
	for _, decoder := range sc.decoder.columns {
		if decoder.Binary != nil {
			sc.formats, sc.decode = append(sc.formats, pgx.BinaryFormatCode), append(sc.decode, decoder.Binary)
		} else {
			sc.formats, sc.decode = append(sc.formats, pgx.TextFormatCode), append(sc.decode, decoder.Text)
		}
	}
	if sc.snapshot, err = beginSnapshot(ctx, conn.Conn().PgConn(), n, table.Name, len(table.Key) == 0); err != nil {
		sc.Close()
		return nil, classifyRead(err)
	}
	return sc, nil
}

func (sc *scan) Snapshot() connector.Snapshot { return sc.snapshot }

func (sc *scan) Next() (arrow.RecordBatch, error) {
	for size, reserved := 0, false; size < sc.batchBytes && (sc.result != nil || len(sc.pending) > 0); {
		if sc.result == nil {
			if err := sc.query(); err != nil {
				return nil, err
			}
		}
		if !sc.result.NextRow() {
			_, err := sc.result.Close()
			if sc.result = nil; err != nil {
				return nil, classifyRead(err)
			}
			continue
		}
		values := sc.result.Values()
		for i, value := range values {
			size += len(value) + 4
			if value == nil {
				sc.rows.Columns[i].AppendNull()
				size += 12
			} else if err := sc.decode[i](sc.rows.Columns[i], value); err != nil {
				return nil, sc.decoder.unfit(i, sc.cells(values), err)
			}
		}
		if !reserved && size > sc.batchBytes/64 {
			reserved = true
			sc.rows.Reserve(sc.rows.Len() * sc.batchBytes / size)
		}
	}
	if sc.rows.Len() == 0 {
		return nil, io.EOF
	}
	return sc.rows.Finish(), nil
}

// query starts the next query, and checks that the names in it still mean the same table and columns.
func (sc *scan) query() error {
	f := sc.pending[0]
	sc.pending = sc.pending[1:]
	sc.result = sc.conn.Conn().PgConn().ExecParams(sc.ctx, f.selecting(columnList(f.table.Columns)), f.values, f.types, nil, sc.formats)
	fields := sc.result.FieldDescriptions()
	if fields != nil && !slices.EqualFunc(fields, f.table.Columns, func(field pgconn.FieldDescription, column change.Column) bool {
		return field.TableOID == f.native.OID && int(field.TableAttributeNumber) == column.ID
	}) {
		return connector.ErrReshaped
	}
	return nil
}

func (sc *scan) cells(values [][]byte) []cell {
	cells := make([]cell, len(values))
	for i, value := range values {
		if cells[i] = (cell{kind: textCell, data: value}); sc.formats[i] == pgx.BinaryFormatCode {
			cells[i].kind = binaryCell
		}
	}
	return cells
}

// Close gives the connection back. The pool discards one that is still in a query or transaction.
func (sc *scan) Close() {
	if sc.result == nil {
		_, _ = sc.conn.Exec(sc.ctx, "ROLLBACK")
	}
	sc.cancel()
	if sc.result != nil {
		_, _ = sc.result.Close()
	}
	sc.conn.Release()
}
