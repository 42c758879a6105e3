package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// parameter is an argument of a statement, in binary form.
type parameter struct {
	oid   uint32
	value []byte
}

func (s *session) Defer(sql string) { s.deferred = append(s.deferred, sql) }

// script returns the deferred statements followed by sql.
func (s *session) script(sql string) string {
	sql, s.deferred = strings.Join(append(s.deferred, sql), ";\n"), nil
	return sql
}

func (s *session) send(ctx context.Context, sql string, args []any) *pgconn.MultiResultReader {
	if len(args) == 0 {
		return s.conn.PgConn().Exec(ctx, s.script(sql))
	}
	var batch pgconn.Batch
	for _, statement := range s.deferred {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	s.deferred = nil
	values, oids := make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		values[i], oids[i] = arg.(parameter).value, arg.(parameter).oid
	}
	batch.ExecParams(sql, values, oids, []int16{pgx.BinaryFormatCode}, nil)
	return s.conn.PgConn().ExecBatch(ctx, &batch)
}

func (s *session) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	results, err := s.send(ctx, sql, args).ReadAll()
	if err != nil || len(results) == 0 {
		return 0, classifyWrite(err)
	}
	return results[len(results)-1].CommandTag.RowsAffected(), nil
}

func (s *session) Query(ctx context.Context, sql string, each func([][]byte) error, args ...any) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := s.send(ctx, sql, args)
	for results.NextResult() {
		for rows := results.ResultReader(); rows.NextRow(); {
			if err := each(rows.Values()); err != nil {
				cancel() // rather than read the rest
				_ = results.Close()
				return err
			}
		}
	}
	return classifyWrite(results.Close())
}

// inCatalog runs queries of the catalog with a search path under which types are named in full.
func (s *session) inCatalog(ctx context.Context, queries func() error) error {
	if _, err := s.Exec(ctx, "SET search_path = pg_catalog"); err != nil {
		return err
	}
	defer s.Defer("RESET search_path")
	return classifyWrite(queries())
}

func (s *session) role() string { return ident(s.config.User) }
