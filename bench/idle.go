package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	manyTables = 1000
	idleSpell  = 30 * time.Second
	// The most of one core that watching them may cost the source.
	idleTarget = 0.01
)

// idle measures what the catalog checks and the retention guard cost a source on which nothing changes.
func (b *bench) idle(ctx context.Context, r *rig) error {
	tables := b.scaled(manyTables)
	for i := range tables - 1 {
		if err := r.source.run(ctx, fmt.Sprintf("CREATE TABLE orders_%d (LIKE orders INCLUDING ALL); INSERT INTO orders_%[1]d SELECT * FROM order_row(1)", i)); err != nil {
			return err
		}
	}
	if err := r.source.freeze(ctx); err != nil {
		return err
	}
	loaded, err := r.logwake.once(ctx)
	if err != nil {
		return err
	}
	busy := func() (seconds float64, err error) {
		err = r.source.QueryRow(ctx, "SELECT active_time / 1000 FROM pg_stat_database WHERE datname = current_database()").Scan(&seconds)
		return seconds, err
	}
	var share float64
	used, err := r.logwake.serve(ctx, func(context.Context, api) error {
		time.Sleep(12 * time.Second) // until the sessions have reported the work of starting
		before, err := busy()
		if err != nil {
			return err
		}
		time.Sleep(idleSpell)
		after, err := busy()
		share = (after - before) / idleSpell.Seconds()
		return err
	})
	b.results = append(b.results, result{
		scenario: fmt.Sprintf("idle, %s tables (loaded in %s)", humanize.Comma(int64(tables)), seconds(loaded.elapsed)),
		shape:    r.shape.name,
		ours:     fmt.Sprintf("%.2f%% of a source core", 100*share),
		peer:     fmt.Sprintf("limit: %g%%", 100*idleTarget),
		ratio:    share / idleTarget,
		target:   "< 1×",
		met:      share < idleTarget,
		used:     used,
	})
	return err
}
