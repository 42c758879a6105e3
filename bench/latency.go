package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	changesPerSecond = 2000
	changesPerCommit = 10
	commitInterval   = time.Second * changesPerCommit / changesPerSecond
	latencyCommits   = int(time.Minute / commitInterval)
	// A change waits up to this long, plus one query, to be noticed. That counts against Logwake.
	pollPause = 2 * time.Millisecond
	// The most that p99 may be, in bare DuckDB commits.
	latencyTarget = 5
)

// latency measures the time from a commit returning at the source to its showing in a query. Each
// transaction also puts its number in a one-row table, which is cheap to poll. Logwake commits
// whole transactions, so the number shows when the rest does.
func (b *bench) latency(ctx context.Context, r *rig) error {
	rows := b.scaled(r.shape.rows)
	if err := r.source.run(ctx, "CREATE TABLE marker (id int PRIMARY KEY, commits int)", "INSERT INTO marker VALUES (1, 0)"); err != nil {
		return err
	}
	if err := r.source.seed(ctx, rows); err != nil {
		return err
	}
	if _, err := r.logwake.once(ctx); err != nil {
		return err
	}
	if err := r.source.settle(ctx); err != nil {
		return err
	}
	var delays []time.Duration
	used, err := r.logwake.serve(ctx, func(ctx context.Context, server api) (err error) {
		delays, err = measureDelays(ctx, r.source, server, b.scaled(latencyCommits))
		return err
	})
	if err != nil {
		return err
	}
	if err := r.checkCopy(ctx); err != nil {
		return err
	}
	if err := r.source.settle(ctx); err != nil {
		return err
	}
	bare, err := timeBareCommits(ctx, r.logwake.folder, rows)
	if err != nil {
		return fmt.Errorf("the bare DuckDB commit: %w", err)
	}
	p99, baseline := percentile(delays, 99), percentile(bare, 50)
	b.results = append(b.results, result{
		scenario: fmt.Sprintf("commit to visible, %d changes/s", changesPerSecond),
		shape:    r.shape.name,
		ours:     fmt.Sprintf("p99 %s (median %s)", milliseconds(p99), milliseconds(percentile(delays, 50))),
		peer:     "bare DuckDB commit: median " + milliseconds(baseline),
		ratio:    p99.Seconds() / baseline.Seconds(),
		target:   fmt.Sprintf("≤ %d×", latencyTarget),
		met:      p99 <= latencyTarget*baseline,
		used:     used,
	})
	return nil
}

func measureDelays(ctx context.Context, source *database, server api, commits int) ([]time.Duration, error) {
	log.Printf("  writing %d changes a second for %s", changesPerSecond, time.Duration(commits)*commitInterval)
	committed, visible := make([]time.Time, commits), make([]time.Time, commits)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return writeSteadily(ctx, source, committed) })
	group.Go(func() error { return watchMarker(ctx, server, visible) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	delays := make([]time.Duration, commits)
	for i := range delays {
		delays[i] = visible[i].Sub(committed[i])
	}
	return delays, nil
}

// writeSteadily commits on a fixed schedule, and notes when each commit returned.
func writeSteadily(ctx context.Context, source *database, committed []time.Time) error {
	transaction := fmt.Sprintf("CALL mix(%d, NULL); UPDATE marker SET commits = commits + 1", changesPerCommit)
	started := time.Now()
	for i := range committed {
		time.Sleep(time.Until(started.Add(time.Duration(i) * commitInterval)))
		if err := source.run(ctx, transaction); err != nil {
			return err
		}
		committed[i] = time.Now()
	}
	planned := time.Duration(len(committed)) * commitInterval
	if took := time.Since(started); took > planned+max(planned/20, time.Second) {
		return fmt.Errorf("the source could not keep the rate: %s of writes took %s", planned, seconds(took))
	}
	return nil
}

// watchMarker notes when an answer first showed each commit.
func watchMarker(ctx context.Context, server api, visible []time.Time) error {
	seen := 0
	return poll(ctx, pollPause, func() (bool, error) {
		answer, err := server.queryValue(ctx, "SELECT commits FROM marker")
		if err != nil {
			return false, err
		}
		now := time.Now()
		shown, err := strconv.Atoi(answer)
		if err != nil || shown < seen || shown > len(visible) {
			return false, fmt.Errorf("the marker went from %d to %q", seen, answer)
		}
		for ; seen < shown; seen++ {
			visible[seen] = now
		}
		return seen == len(visible), nil
	})
}

func percentile(times []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*percent/100]
}
