package main

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
)

const (
	bareCommits    = 200
	bareCommitRows = 100

	// The rows of shapes/orders.sql, in DuckDB's SQL.
	bareOrders = `
		CREATE TABLE orders AS
		SELECT n AS id, (n % 100000)::int AS customer_id, ['new', 'paid', 'shipped', 'done'][1 + n % 4] AS status,
		       (n % 100000 / 100)::decimal(12, 2) AS amount, (n % 10)::int AS qty,
		       md5(n::text) || md5((n + 1)::text) AS note, md5(n::text)::uuid AS ref, n % 2 = 0 AS paid,
		       to_timestamp(1767225600 + n) AS created_at, to_timestamp(1767225600 + n) AS updated_at
		FROM generate_series(1, ?::bigint) numbers(n)`
)

// timeBareCommits times the least that any DuckDB replica must do: replace some random rows of a
// file, durably. The rows are at hand before the clock starts.
func timeBareCommits(ctx context.Context, folder string, rows int) ([]time.Duration, error) {
	db, err := sql.Open("duckdb", filepath.Join(folder, "bare.duckdb")+"?autoinstall_known_extensions=false&autoload_known_extensions=false")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // a temporary table belongs to its connection
	if _, err := db.ExecContext(ctx, bareOrders, rows); err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, "CHECKPOINT"); err != nil {
		return nil, err
	}
	stage := fmt.Sprintf(`
		CREATE OR REPLACE TEMPORARY TABLE staged AS
		FROM orders WHERE id IN (SELECT 1 + floor(random() * %d)::bigint FROM range(%d))`, rows, bareCommitRows)
	times := make([]time.Duration, bareCommits)
	for i := range times {
		if _, err := db.ExecContext(ctx, stage); err != nil {
			return nil, err
		}
		started := time.Now()
		_, err := db.ExecContext(ctx, "BEGIN; DELETE FROM orders USING staged WHERE orders.id = staged.id; INSERT INTO orders FROM staged; COMMIT")
		if err != nil {
			return nil, err
		}
		times[i] = time.Since(started)
	}
	return times, nil
}
