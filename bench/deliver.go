package main

import (
	"context"
	"fmt"
	"log"
	"time"
)

// toPostgres races a binary subscription, each into a server of its own.
func (b *bench) toPostgres(ctx context.Context, r *rig) error {
	subscriber, err := startDatabase(ctx, r.shape)
	if err != nil {
		return err
	}
	defer subscriber.server.Close()
	destination, err := startDatabase(ctx, shape{})
	if err != nil {
		return err
	}
	defer destination.server.Close()
	r.logwake.pipeline[1] = destination.url()
	r.compare = func(ctx context.Context) error {
		return r.checkSums(ctx, postgresDialect, func(ctx context.Context, sql string) (sum string, err error) {
			err = destination.QueryRow(ctx, sql).Scan(&sum)
			return sum, err
		})
	}
	p, rows, changes := &peers{r.source, subscriber}, b.scaled(r.shape.rows), b.scaled(backlogChanges)
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	subscription, err := p.subscribe(ctx)
	if err != nil {
		return err
	}
	used, err := r.deliver(ctx)
	if err != nil {
		return err
	}
	b.results = append(b.results, race{"first load into PostgreSQL", r.shape.name, rows, "rows", used}.against("subscription", subscription, 1.25))

	if err := destination.freeze(ctx); err != nil { // as the subscriber was
		return err
	}
	if err := destination.settle(ctx); err != nil {
		return err
	}
	if err := p.markStart(ctx); err != nil {
		return err
	}
	end, err := makeBacklog(ctx, r.source, changes)
	if err != nil {
		return err
	}
	if subscription, err = p.apply(ctx, end); err != nil {
		return err
	}
	if err := subscriber.settle(ctx); err != nil {
		return err
	}
	if used, err = r.deliver(ctx); err == nil {
		b.results = append(b.results, race{"catch-up into PostgreSQL", r.shape.name, changes, "changes", used}.against("subscription", subscription, 2))
	}
	return err
}

// A bulkLoader is a destination, with its own fastest way to take rows from a file.
type bulkLoader interface {
	url() string
	// prepare writes the file from Logwake's table orders: all its rows, or those that the backlog left changed.
	prepare(ctx context.Context, changed bool) error
	// load reads the file into a second table of the same definition, and names the way.
	load(ctx context.Context, changed bool) (way string, err error)
	// totals answers totalsQuery for Logwake's table.
	totals(ctx context.Context) (string, error)
	close()
}

var bulkLoaders = map[string]struct {
	title string
	start func(ctx context.Context, folder string) (bulkLoader, error)
}{
	"mysql": {"MySQL", startMySQL}, "mongodb": {"MongoDB", startMongoDB}, "sqlite": {"SQLite", startSQLite},
}

const (
	totalsQuery  = "SELECT count(*), sum(id), sum(round(amount * 100)), sum(length(note) + length(status)) FROM orders"
	totalsAsText = "SELECT concat_ws('|', a, b, c, d) FROM (" + totalsQuery + ") t (a, b, c, d)"
)

// bulkRows is fewer than the shape's, since these systems take rows more slowly.
const bulkRows = 2_000_000

func (b *bench) toBulkLoader(ctx context.Context, r *rig, name string) error {
	loader, err := bulkLoaders[name].start(ctx, r.logwake.folder)
	if err != nil {
		return err
	}
	defer loader.close()
	r.logwake.pipeline[1] = loader.url()
	r.compare = func(ctx context.Context) error { return r.checkTotals(ctx, loader) }
	measure := func(scenario string, amount int, unit string, changed bool) error {
		used, err := r.deliver(ctx)
		if err != nil {
			return err
		}
		if err := loader.prepare(ctx, changed); err != nil {
			return err
		}
		began := time.Now()
		way, err := loader.load(ctx, changed)
		if err == nil {
			elapsed := time.Since(began)
			log.Printf("  %s took %s", way, seconds(elapsed))
			b.results = append(b.results, race{scenario + " into " + bulkLoaders[name].title, r.shape.name, amount, unit, used}.against(way, elapsed, 0.7))
		}
		return err
	}
	rows, changes := b.scaled(bulkRows), b.scaled(backlogChanges/2)
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	if err := measure("first load", rows, "rows", false); err != nil {
		return err
	}
	if _, err := makeBacklog(ctx, r.source, changes); err != nil {
		return err
	}
	if err := measure("catch-up", changes, "changes", true); err != nil {
		return err
	}
	_, err = r.logwake.serve(ctx, func(ctx context.Context, server api) error {
		began := time.Now()
		p, err := r.logwake.start(ctx, "verify", "--server", "http://"+string(server))
		if err == nil {
			_, err = p.wait()
			log.Printf("  verify took %s", seconds(time.Since(began)))
		}
		return err
	})
	return err
}

func (r *rig) checkTotals(ctx context.Context, loader bulkLoader) error {
	var original string
	if err := r.source.QueryRow(ctx, totalsAsText).Scan(&original); err != nil {
		return err
	}
	copied, err := loader.totals(ctx)
	if err == nil && copied != original {
		err = fmt.Errorf("the copy differs: its totals are %s, and the source's %s", copied, original)
	}
	return err
}
