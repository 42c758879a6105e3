package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"
)

func modelSettings(query, key string) string {
	return fmt.Sprintf(`tables: {"*": {deliver: false}}, models: {result: {sql: %q, key: %s}}`, query, key)
}

// checkModel fails unless the model's totals are those of its query at the source.
func (r *rig) checkModel(ctx context.Context, l *logwake, query, key string) error {
	totals := "SELECT concat_ws('|', count(*), sum(" + key + "), sum(round(total * 100))) FROM "
	var original string
	if err := r.source.QueryRow(ctx, totals+"("+query+") result").Scan(&original); err != nil {
		return err
	}
	copied, err := l.queryValue(ctx, totals+"result")
	if err == nil && copied != original {
		err = fmt.Errorf("the model differs: its totals are %s, and the source's %s", copied, original)
	}
	return err
}

const rowByRowQuery = `SELECT id, customer_id, upper(status) AS status, amount * qty AS total, left(note, 8) || '...' AS note,
	ref, paid, created_at, updated_at FROM orders WHERE qty > 0`

// rowByRow races a model against a plain copy of its table, over the same backlog.
func (b *bench) rowByRow(ctx context.Context, r *rig) error {
	modelled, err := r.configured("modelled", 0, modelSettings(rowByRowQuery, "id"))
	if err != nil {
		return err
	}
	if err := r.source.seed(ctx, b.scaled(r.shape.rows)); err != nil {
		return err
	}
	for _, l := range []*logwake{r.logwake, modelled} {
		if _, err := l.once(ctx); err != nil {
			return err
		}
	}
	changes := b.scaled(backlogChanges)
	if _, err := makeBacklog(ctx, r.source, changes); err != nil {
		return err
	}
	used, err := modelled.once(ctx)
	if err != nil {
		return err
	}
	plain, err := r.deliver(ctx)
	if err != nil {
		return err
	}
	b.results = append(b.results, race{"catch-up of a row-by-row model", r.shape.name, changes, "changes", used}.against("plain copy", plain.elapsed, 0.8))
	return r.checkModel(ctx, modelled, rowByRowQuery, "id")
}

var storedModels = []struct{ name, query, key string }{
	{"join", "SELECT o.id, o.status, o.amount AS total, c.region FROM orders o JOIN customers c ON c.id = o.customer_id", "id"},
	{"grouped sum", "SELECT customer_id, sum(amount) AS total, count(*) AS n FROM orders GROUP BY customer_id", "customer_id"},
}

// stored races each model against itself under a LIMIT, which has it recomputed whole and diffed.
func (b *bench) stored(ctx context.Context, r *rig) error {
	const changes, noLimit = 100, " LIMIT 1000000000"
	err := r.source.run(ctx, "CREATE TABLE customers (id int PRIMARY KEY, region text)",
		"INSERT INTO customers SELECT n, 'region ' || n % 50 FROM generate_series(0, 99999) n")
	if err == nil {
		err = r.source.seed(ctx, b.scaled(r.shape.rows))
	}
	if err != nil {
		return err
	}
	for i, m := range storedModels {
		var timed [2]usage
		for whole, query := range []string{m.query, m.query + noLimit} {
			l, err := r.configured(fmt.Sprintf("model%d_%d", i, whole), 0, modelSettings(query, m.key))
			if err != nil {
				return err
			}
			if timed[whole], err = r.maintain(ctx, l, changes); err != nil {
				return err
			}
			if err := r.checkModel(ctx, l, m.query, m.key); err != nil {
				return err
			}
		}
		outcome := race{"a model's " + m.name, r.shape.name, changes, "changes", timed[0]}.against("recomputing", timed[1].elapsed, 10)
		outcome.ours, outcome.peer = milliseconds(timed[0].elapsed), "recomputing: "+milliseconds(timed[1].elapsed)
		b.results = append(b.results, outcome)
	}
	return nil
}

// maintain gives, as the time elapsed, the median from a transaction's commit until a fresh query is answered.
func (r *rig) maintain(ctx context.Context, l *logwake, changes int) (usage, error) {
	times := make([]time.Duration, 7)
	used, err := l.serve(ctx, func(ctx context.Context, server api) error {
		for i := range times {
			if err := r.source.run(ctx, fmt.Sprintf("CALL mix(%d, NULL)", changes)); err != nil {
				return err
			}
			began := time.Now()
			if _, err := server.call(ctx, http.MethodPost, "/v1/sql?fresh=true", "FROM result LIMIT 1"); err != nil {
				return err
			}
			times[i] = time.Since(began)
		}
		return nil
	})
	log.Printf("  maintenance took %v", times)
	slices.Sort(times)
	used.elapsed = times[len(times)/2]
	return used, err
}
