package main

import (
	"context"
	"log"
	"time"

	"github.com/dustin/go-humanize"
)

// verify times `logwake verify` against the first load of the same table, both under a memory limit.
func (b *bench) verify(ctx context.Context, r *rig) error {
	if err := r.limitMemory(); err != nil {
		return err
	}
	rows := b.scaled(r.shape.rows)
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	loaded, err := r.deliver(ctx)
	if err != nil {
		return err
	}
	var took time.Duration
	used, err := r.logwake.serve(ctx, func(ctx context.Context, server api) error {
		p, err := r.logwake.start(ctx, "verify", "--server", "http://"+string(server))
		if err != nil {
			return err
		}
		client, err := p.wait()
		took = client.elapsed
		return err
	})
	if err != nil {
		return err
	}
	log.Printf("  verifying took %s", seconds(took))
	used.elapsed = took
	outcome := race{"verify, in " + humanize.Bytes(memoryLimit), r.shape.name, rows, "rows", used}.against("first load", loaded.elapsed, 0.5)
	outcome.met = outcome.met && used.peakBytes < memoryLimit
	b.results = append(b.results, outcome)
	return nil
}
