package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/status"
)

// numbers reads a column of integers.
func (b *bank) numbers(ctx context.Context, table, column string) (numbers []int, err error) {
	rows, err := b.to.rows(ctx, table, []string{column})
	for _, row := range rows {
		n, _ := strconv.Atoi(row[0])
		numbers = append(numbers, n)
	}
	return numbers, err
}

// total adds up the money at one moment.
func (b *bank) total() (total int, err error) {
	if b.to.mongo == nil {
		rows, err := b.to.run("SELECT (SELECT sum(balance) FROM accounts) + (SELECT sum(value) FROM coins) AS total")
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(rows[0][0])
	}
	session, err := b.to.mongo.Client().StartSession(options.Session().SetSnapshot(b.to.kind != "standalone"))
	if err != nil {
		return 0, err
	}
	defer session.EndSession(context.Background())
	for table, column := range map[string]string{"accounts": "balance", "coins": "value"} {
		amounts, err := b.numbers(mongo.NewSessionContext(context.Background(), session), table, column)
		if err != nil {
			return 0, err
		}
		for _, amount := range amounts {
			total += amount
		}
	}
	return total, nil
}

// audit begins once both tables have been live: before that, a destination that is not a replica shows what it has.
func (b *bank) audit() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if b.audits.Load() == 0 {
		report, err := b.logwake.Load().Status(ctx)
		if err != nil || len(report.Pipelines[0].Tables) == 0 || slices.ContainsFunc(report.Pipelines[0].Tables, func(t status.Table) bool {
			return (t.Name == "public.accounts" || t.Name == "public.coins") && t.State != status.Live
		}) {
			return
		}
	}
	total, err := b.total()
	if err != nil {
		return // stopped
	}
	if b.audits.Add(1); total != 0 && b.to.kind != "standalone" {
		b.Errorf("a reader saw a total of %d: half a transaction, or a change lost or doubled", total)
	}
}

func (b *bank) enoughAudits() error {
	if b.audits.Load() < 10 {
		return errors.New("the reader has had too few answers")
	}
	return nil
}

// checkHealth fails a Logwake that calls itself ready while it lacks a commit from well before ready_lag.
func (b *bank) checkHealth(beats []time.Time) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if report, err := b.logwake.Load().Status(ctx); err != nil || len(report.Pipelines[0].NotReady) > 0 {
		return
	}
	if seen, err := b.numbers(ctx, "heartbeat", "beat"); err == nil && seen[0] < len(beats) && asked.Sub(beats[seen[0]]) > 3*time.Second {
		b.Errorf("ready, and without a commit of %s ago", asked.Sub(beats[seen[0]]))
	}
}

func (b *bank) requireEqual() {
	source := b.connect()
	matches := func(statement string, read func(columns []string) ([][]string, error)) {
		require.NoError(b, eventually(func() error { return sameAsSource(source, statement, read) }))
	}
	table := func(name string) func([]string) ([][]string, error) {
		return func(columns []string) ([][]string, error) { return b.to.rows(b.Context(), name, columns) }
	}
	for _, name := range []string{"heartbeat", "accounts", "coins", "events", "shifting", "polled"} {
		matches("TABLE "+name, table(name))
	}
	matches("SELECT * FROM filtered WHERE balance % 2 = 0 AND coalesce(doc, '') < 'c'", table("filtered"))
	matches("SELECT id, balance, doc FROM stamped", table("stamped"))
	matches("SELECT id, -balance AS owes FROM accounts WHERE balance < 0", table("owing"))
	matches(`SELECT id % 20 AS band, count(*) AS n, sum(length(doc)) AS size
		FROM accounts JOIN coins ON value = balance AND mint = '1' GROUP BY 1`, table("wealth"))
	matches("TABLE marked", func(columns []string) ([][]string, error) { return b.to.present("marked_changes", columns, 1) })
	matches("SELECT *, 0 AS _deleted FROM marked", func(columns []string) ([][]string, error) {
		rows, err := table("marked")(columns)
		return slices.DeleteFunc(rows, func(row []string) bool { return row[len(row)-1] == "1" }), err
	})
	ticks, err := b.numbers(b.Context(), "heartbeat_changes", "ticks")
	require.NoError(b, err)
	slices.Sort(ticks)
	for i, tick := range ticks {
		require.Equal(b, ticks[0]+i, tick, "a history has every change, once")
	}
	// Each of these is a mistake that Logwake noticed, and may since have mended.
	for _, sign := range []string{"the copy lacks", "missing from the log", "is held", "verification found"} {
		require.NotContains(b, b.log.String(), sign)
	}
}
