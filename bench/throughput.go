package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"
)

const backlogChanges = 1_000_000

// throughput measures the first load and then the catch-up, which starts from the load's copies.
func (b *bench) throughput(ctx context.Context, r *rig) error {
	subscriber, err := startDatabase(ctx, r.shape)
	if err != nil {
		return err
	}
	defer subscriber.server.Close()
	p := &peers{r.source, subscriber}
	if err := b.load(ctx, r, p); err != nil || !b.wants("catchup") {
		return err
	}
	return b.catchUp(ctx, r, p)
}

func (b *bench) load(ctx context.Context, r *rig, p *peers) error {
	rows := b.scaled(r.shape.rows)
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	subscription, err := p.subscribe(ctx)
	if err != nil {
		return err
	}
	used, err := r.deliver(ctx)
	if err == nil && b.wants("load") {
		first := race{"first load", r.shape.name, rows, "rows", used}
		b.results = append(b.results, first.against("subscription", subscription, 2))
	}
	return err
}

func (b *bench) catchUp(ctx context.Context, r *rig, p *peers) error {
	// Logwake's slot is at the head too: nothing was written since its load.
	if err := p.markStart(ctx); err != nil {
		return err
	}
	changes := b.scaled(backlogChanges)
	end, err := makeBacklog(ctx, r.source, changes)
	if err != nil {
		return err
	}
	receiver, err := p.receive(ctx, end)
	if err != nil {
		return err
	}
	subscription, err := p.apply(ctx, end)
	if err != nil {
		return err
	}
	used, err := r.deliver(ctx)
	if err == nil {
		backlog := race{"catch-up", r.shape.name, changes, "changes", used}
		b.results = append(b.results, backlog.against("pg_recvlogical", receiver, 2), backlog.against("subscription", subscription, 3))
	}
	return err
}

// makeBacklog writes the same changes on every run, and returns the position after them.
func makeBacklog(ctx context.Context, source *database, changes int) (end string, err error) {
	log.Printf("  making %d changes", changes)
	err = source.run(ctx, "SELECT setseed(0.42)",
		"SET synchronous_commit = off", fmt.Sprintf("CALL mix(%d)", changes), "RESET synchronous_commit")
	if err != nil {
		return "", err
	}
	if err := source.settle(ctx); err != nil {
		return "", err
	}
	err = source.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&end)
	return end, err
}

// A race is an amount of work that Logwake did, and that peers do too.
type race struct {
	scenario, shape string
	amount          int
	unit            string
	used            usage
}

func (r race) against(peer string, elapsed time.Duration, timesFaster float64) result {
	ratio := elapsed.Seconds() / r.used.elapsed.Seconds()
	return result{
		scenario: fmt.Sprintf("%s, %s %s", r.scenario, humanize.Comma(int64(r.amount)), r.unit),
		shape:    r.shape,
		ours:     r.rate(r.used.elapsed),
		peer:     peer + ": " + r.rate(elapsed),
		ratio:    ratio,
		target:   fmt.Sprintf("≥ %g×", timesFaster),
		met:      ratio >= timesFaster,
		used:     r.used,
	}
}

func (r race) rate(elapsed time.Duration) string {
	return fmt.Sprintf("%s/s (%s)", humanize.Comma(int64(float64(r.amount)/elapsed.Seconds())), seconds(elapsed))
}
