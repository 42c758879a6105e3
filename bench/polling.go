package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// polling measures an incremental table: what a poll that finds nothing asks of the source, and delete detection.
func (b *bench) polling(ctx context.Context, r *rig) (err error) {
	const settings = "tables: {orders: {mode: incremental, cursor: updated_at, detect_deletes: %s}}"
	rows := b.scaled(r.shape.rows)
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	if err := r.source.run(ctx, "UPDATE orders SET updated_at = now() WHERE updated_at > now()", "CREATE INDEX ON orders (updated_at)"); err != nil {
		return err
	}
	if r.logwake, err = r.configured("polled", 0, fmt.Sprintf(settings, "false")); err != nil {
		return err
	}
	if _, err := r.deliver(ctx); err != nil {
		return err
	}
	if err := b.emptyPoll(ctx, r); err != nil {
		return err
	}

	if r.logwake, err = r.configured("detected", memoryLimit, fmt.Sprintf(settings, "{every: 1ms}")); err != nil {
		return err
	}
	loaded, err := r.deliver(ctx)
	if err != nil {
		return err
	}
	if err := r.source.run(ctx, "DELETE FROM orders WHERE id % 100 = 7", "VACUUM orders"); err != nil {
		return err
	}
	used, err := r.deliver(ctx)
	if err == nil {
		outcome := race{"delete detection, in " + humanize.Bytes(memoryLimit), r.shape.name, rows, "keys", used}.against("first load", loaded.elapsed, 1)
		outcome.met = outcome.met && used.peakBytes < memoryLimit
		b.results = append(b.results, outcome)
	}
	return err
}

func (b *bench) emptyPoll(ctx context.Context, r *rig) error {
	if err := r.source.administer(ctx, "ALTER DATABASE "+r.source.name+" SET log_statement = 'all'"); err != nil {
		return err
	}
	scans := func() (queries, whole int, err error) {
		// A session reports its scans when it ends.
		err = r.source.await(ctx, "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()")
		if err == nil {
			err = r.source.run(ctx, "SELECT pg_stat_force_next_flush()")
		}
		if err == nil {
			err = r.source.QueryRow(ctx, "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'orders'").Scan(&whole)
		}
		return strings.Count(r.source.server.Log(), `"public"."orders" WHERE`), whole, err
	}
	if _, err := r.logwake.once(ctx); err != nil { // the poll after a load reads again what changed during it
		return err
	}
	queriesBefore, wholeBefore, err := scans()
	if err != nil {
		return err
	}
	used, err := r.logwake.once(ctx)
	if err != nil {
		return err
	}
	queries, whole, err := scans()
	queries, whole = queries-queriesBefore, whole-wholeBefore
	b.results = append(b.results, result{
		scenario: "a poll that finds nothing", shape: r.shape.name, used: used,
		ours: fmt.Sprintf("queries of the table: %d; whole scans: %d", queries, whole), peer: "limit: 1 query, by an index",
		ratio: float64(queries + whole), target: "≤ 1×", met: queries == 1 && whole == 0,
	})
	return err
}
