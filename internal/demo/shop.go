// Package demo is a throwaway shop in a PostgreSQL of its own, to have something to replicate.
package demo

import (
	"context"
	_ "embed" // for the schema
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"logwake/internal/testbed"
)

//go:embed shop.sql
var schema string

// Shop is the running shop.
type Shop struct {
	// URL is for the tables' owner, who is no superuser.
	URL string
	// PSQL is the path of a psql.
	PSQL string

	server *testbed.Postgres
	pool   *pgxpool.Pool
}

// Open starts a server and fills the shop.
func Open(ctx context.Context) (*Shop, error) {
	server, err := testbed.StartPostgres(testbed.Options{Settings: []string{"max_slot_wal_keep_size = 2GB"}})
	if err != nil {
		return nil, err
	}
	shop := &Shop{server: server, PSQL: filepath.Join(server.Bin, "psql")}
	if err := shop.fill(ctx); err != nil {
		shop.Close()
		return nil, err
	}
	return shop, nil
}

func (s *Shop) fill(ctx context.Context) error {
	name, err := s.server.NewDatabase(ctx, "")
	if err != nil {
		return err
	}
	s.URL = s.server.URL(name, name)
	if s.pool, err = pgxpool.New(ctx, s.URL); err != nil {
		return err
	}
	_, err = s.pool.Exec(ctx, schema)
	return err
}

// Trade makes about 500 changes a second until ctx ends.
func (s *Shop) Trade(ctx context.Context) error {
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		if _, err := s.pool.Exec(ctx, "CALL trade()"); err != nil {
			return err
		}
	}
}

// Order commits one order and returns its id.
func (s *Shop) Order(ctx context.Context) (id int64, err error) {
	err = s.pool.QueryRow(ctx, "INSERT INTO orders DEFAULT VALUES RETURNING order_id").Scan(&id)
	return id, err
}

// Close stops the server and deletes its data.
func (s *Shop) Close() {
	if s.pool != nil {
		s.pool.Close()
	}
	s.server.Close()
}
