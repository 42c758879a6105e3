package main

import (
	"context"
	"fmt"
	"log"

	"github.com/dustin/go-humanize"
)

const (
	hugeRows    = 10_000_000
	memoryLimit = 1 * humanize.GByte
)

func (r *rig) limitMemory() (err error) {
	r.logwake, err = r.configured("limited", memoryLimit, "")
	return err
}

// memory measures the peak under a limit, for one transaction that inserts a table's rows and one
// that updates them all.
func (b *bench) memory(ctx context.Context, r *rig) error {
	if err := r.limitMemory(); err != nil {
		return err
	}
	// The table is loaded empty, so that its rows come through the log.
	if _, err := r.logwake.once(ctx); err != nil {
		return err
	}
	rows := b.scaled(hugeRows)
	for _, huge := range []struct{ verb, sql string }{
		{"insert", fmt.Sprintf("CALL seed(%d)", rows)},
		{"update", "UPDATE orders SET status = 'archived', amount = amount + 1"},
	} {
		scenario := fmt.Sprintf("one %s of %s rows", huge.verb, humanize.Comma(int64(rows)))
		log.Print("  making ", scenario)
		if err := r.source.run(ctx, huge.sql); err != nil {
			return err
		}
		used, err := r.deliver(ctx)
		if err != nil {
			return err
		}
		b.results = append(b.results, result{
			scenario: scenario,
			shape:    r.shape.name,
			ours:     fmt.Sprintf("%s (%s)", megabytes(used.peakBytes), seconds(used.elapsed)),
			peer:     "limit: " + megabytes(memoryLimit),
			ratio:    float64(used.peakBytes) / memoryLimit,
			target:   "< 1×",
			met:      used.peakBytes < memoryLimit,
			used:     used,
		})
	}
	return nil
}
