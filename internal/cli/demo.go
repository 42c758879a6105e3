package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"logwake/internal/demo"
	"logwake/internal/query"
	"logwake/internal/server/httpapi"
)

func demoCommand(connectors Connectors) *cobra.Command {
	var s settings
	var duration time.Duration
	command := &cobra.Command{
		Use:   "demo",
		Short: "Replicate a throwaway PostgreSQL shop under load",
		Args:  cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			if s.http == "off" {
				return wrongCall{errors.New("the demo needs its HTTP API")}
			}
			fmt.Println("Starting a throwaway PostgreSQL, with a shop in it...")
			shop, err := demo.Open(ctx)
			if err != nil {
				return err
			}
			defer shop.Close()
			dir, err := os.MkdirTemp("", "logwake-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			replica := filepath.Join(dir, "replica.duckdb")
			settings, err := s.load([]string{shop.URL, replica})
			if err != nil {
				return err
			}
			settings.Server.DataDir = dir
			p, err := assemble(connectors, settings, s.logFormat, toFollow)
			if err != nil {
				return err
			}
			defer p.close()

			fmt.Printf("\n$ logwake run %s %s\n\n", shop.URL, replica)
			ctx, cancel := context.WithTimeout(ctx, duration)
			defer cancel()
			group, running := errgroup.WithContext(ctx)
			group.Go(func() error { return p.run(running, s.logFormat) })
			group.Go(func() error { return shop.Trade(running) })
			group.Go(func() error { return p.narrate(running, shop) })
			if err := group.Wait(); ctx.Err() == nil {
				return err
			}
			fmt.Println("\nThe shop and its replica are being deleted.")
			return nil
		}),
	}
	s.bindProcess(command)
	command.Flags().DurationVar(&duration, "for", 15*time.Minute, "stop after this `time`")
	return command
}

const demoQuery = "SELECT country, count(*) AS orders, sum(amount) AS revenue FROM orders JOIN customers USING (customer_id) GROUP BY ALL ORDER BY revenue DESC"

// narrate shows a query, and then how soon each of a series of orders can be seen.
func (p *process) narrate(ctx context.Context, shop *demo.Shop) error {
	pause := func(wait time.Duration) error {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		return ctx.Err()
	}
	for len(p.Status().Pipelines[0].NotReady) > 0 {
		if err := pause(100 * time.Millisecond); err != nil {
			return err
		}
	}
	if err := pause(300 * time.Millisecond); err != nil { // for the progress bars to go
		return err
	}
	address := p.config.Server.HTTP
	client := httpapi.NewClient(address, "")
	result, err := client.SQL(ctx, query.Request{SQL: demoQuery}, query.JSON)
	if err != nil {
		return err
	}
	defer result.Close()
	fmt.Printf("\n$ logwake sql %q\n", demoQuery)
	if err := printTable(os.Stdout, result); err != nil {
		return err
	}
	server := ""
	if !strings.HasSuffix(address, ":8090") {
		server = " --server http://" + address
	}
	fmt.Printf("\nIn another terminal, try these. Ctrl-C here stops the demo and deletes everything.\n"+
		"  %[1]s sql%[2]s \"SELECT status, count(*) FROM orders GROUP BY status\"\n  %[1]s status%[2]s\n"+
		"  curl -d 'SELECT max(order_id) FROM orders' http://%[3]s/v1/sql\n  %[4]s %[5]s\n\n", os.Args[0], server, address, shop.PSQL, shop.URL)

	for {
		id, err := shop.Order(ctx)
		if err != nil {
			return err
		}
		committed := time.Now()
		for rows := []any{}; len(rows) == 0; {
			result, err := client.SQL(ctx, query.Request{SQL: "SELECT 1 FROM orders WHERE order_id = $1", Parameters: []any{id}}, query.JSON)
			if err == nil {
				err = errors.Join(json.NewDecoder(result).Decode(&rows), result.Close())
			}
			if err != nil {
				fmt.Println(err) // the user is free to break the shop
				break
			}
		}
		fmt.Printf("order %d was in the replica %.0f ms after its commit; %s changes so far\n",
			id, time.Since(committed).Seconds()*1000, humanize.Comma(p.Status().Pipelines[0].Changes))
		if err := pause(2 * time.Second); err != nil {
			return err
		}
	}
}
