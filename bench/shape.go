package main

import _ "embed"

// A shape is a workload. Its SQL makes the tables and two procedures: seed(rows) fills them, and
// mix(changes) changes them in small transactions.
type shape struct {
	name string
	sql  string
	rows int
}

var (
	//go:embed shapes/orders.sql
	ordersSQL string
	//go:embed shapes/wide.sql
	wideSQL string
	//go:embed shapes/pgbench.sql
	pgbenchSQL string

	orders = shape{"orders", ordersSQL, 5_000_000}
	shapes = []shape{orders, {"wide", wideSQL, 1_000_000}, {"pgbench", pgbenchSQL, 5_000_000}}
)
