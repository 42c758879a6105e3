package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"
)

// peers are PostgreSQL's own ways to read the source's log: a binary subscription on a second
// server, and pg_recvlogical.
type peers struct {
	source, subscriber *database
}

// measure times one peer's work on settled servers.
func (p *peers) measure(ctx context.Context, name string, work func() error) (time.Duration, error) {
	if err := errors.Join(p.source.settle(ctx), p.subscriber.settle(ctx)); err != nil {
		return 0, err
	}
	started := time.Now()
	if err := work(); err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	elapsed := time.Since(started)
	log.Printf("  %s took %s", name, seconds(elapsed))
	return elapsed, nil
}

// subscribe times the subscription's initial copy, and leaves it disabled.
func (p *peers) subscribe(ctx context.Context) (time.Duration, error) {
	if err := p.source.administer(ctx, "CREATE PUBLICATION peers FOR ALL TABLES"); err != nil {
		return 0, err
	}
	const tablesAreIn = "SELECT bool_and(srsubstate::text = ANY($1)) FROM pg_subscription_rel"
	elapsed, err := p.measure(ctx, "the subscription", func() error {
		create := fmt.Sprintf("CREATE SUBSCRIPTION peer CONNECTION '%s' PUBLICATION peers WITH (binary = true)", p.source.url())
		if err := p.subscriber.administer(ctx, create); err != nil {
			return err
		}
		// The clock stops at "finished copy": the hand-over to the apply worker is mostly sleep.
		return p.subscriber.await(ctx, tablesAreIn, []string{"f", "s", "r"})
	})
	if err != nil {
		return 0, err
	}
	if err := p.subscriber.await(ctx, tablesAreIn, []string{"r"}); err != nil {
		return 0, err
	}
	// Without this, the subscription would later pay for setting its copy's hint bits.
	if err := p.subscriber.freeze(ctx); err != nil {
		return 0, err
	}
	return elapsed, p.disable(ctx)
}

func (p *peers) disable(ctx context.Context) error {
	if err := p.subscriber.administer(ctx, "ALTER SUBSCRIPTION peer DISABLE"); err != nil {
		return err
	}
	if err := p.source.await(ctx, "SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'peer'"); err != nil {
		return err
	}
	return p.subscriber.settle(ctx)
}

// markStart puts both peers' slots at the head of the log.
func (p *peers) markStart(ctx context.Context) error {
	return p.source.run(ctx,
		"SELECT pg_replication_slot_advance('peer', pg_current_wal_lsn())",
		"SELECT pg_create_logical_replication_slot('receiver', 'pgoutput')")
}

// receive times pg_recvlogical as it discards the log up to end.
func (p *peers) receive(ctx context.Context, end string) (time.Duration, error) {
	return p.measure(ctx, "pg_recvlogical", func() error {
		output, err := p.source.server.Command("pg_recvlogical", "--dbname", p.source.url(), "--slot=receiver",
			"--start", "--no-loop", "--endpos", end, "--file", os.DevNull, "--fsync-interval=0",
			"--option=proto_version=1", "--option=publication_names=peers", "--option=binary=true").CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
}

// apply times the subscription as it applies the log up to end, and leaves it disabled.
func (p *peers) apply(ctx context.Context, end string) (time.Duration, error) {
	elapsed, err := p.measure(ctx, "the subscription", func() error {
		if err := p.subscriber.administer(ctx, "ALTER SUBSCRIPTION peer ENABLE"); err != nil {
			return err
		}
		// One worker receives and applies in turn, so what it has received it has applied.
		return p.subscriber.await(ctx, "SELECT EXISTS (SELECT FROM pg_stat_subscription WHERE received_lsn >= $1::text::pg_lsn)", end)
	})
	if err != nil {
		return 0, err
	}
	return elapsed, p.disable(ctx)
}
