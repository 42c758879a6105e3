// Command bench measures the built logwake beside each database's own tools, one at a
// time on the same servers, and checks every copy against its source. It prints a Markdown table,
// and fails if a copy differs or a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A bench is one run: what was asked for, and the results so far.
type bench struct {
	binary       string
	scale        float64
	scenarios    []string
	shapes       []string
	destinations []string
	results      []result
}

func main() {
	log.SetFlags(log.Ltime)
	b := &bench{}
	var shapeNames []string
	for _, s := range shapes {
		shapeNames = append(shapeNames, s.name)
	}
	choose(&b.scenarios, "run", "scenarios", []string{"load", "catchup", "deliver", "rowbyrow", "stored", "polling", "memory", "verify", "idle", "latency"})
	choose(&b.shapes, "shape", "shapes for load and catchup", shapeNames)
	choose(&b.destinations, "to", "destinations for deliver", append([]string{"postgres"}, slices.Sorted(maps.Keys(bulkLoaders))...))
	flag.Float64Var(&b.scale, "scale", 1, "multiplies sizes and durations; the targets are set for 1")
	flag.StringVar(&b.binary, "logwake", "bin/logwake", "the binary to measure")
	flag.Parse()
	if b.scale <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

// choose defines a flag that narrows a list of names.
func choose(chosen *[]string, name, what string, all []string) {
	*chosen = all
	flag.Func(name, fmt.Sprintf("the %s (default %s)", what, strings.Join(all, ",")), func(list string) error {
		*chosen = strings.Split(list, ",")
		if slices.ContainsFunc(*chosen, func(one string) bool { return !slices.Contains(all, one) }) {
			return errors.New("choose among " + strings.Join(all, ","))
		}
		return nil
	})
}

func (b *bench) run() (err error) {
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	if _, err := exec.LookPath(b.binary); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// One scenario's failure does not cost the others' figures.
	var failures []error
	attempt := func(name string, s shape, scenario func(context.Context, *rig) error) {
		if ctx.Err() != nil {
			return
		}
		log.Printf("%s, on %s", name, s.name)
		if err := withRig(ctx, b.binary, s, scenario); err != nil {
			failures = append(failures, fmt.Errorf("%s, on %s: %w", name, s.name, err))
		}
	}
	for _, s := range shapes {
		if (b.wants("load") || b.wants("catchup")) && slices.Contains(b.shapes, s.name) {
			attempt("throughput", s, b.throughput)
		}
	}
	for _, name := range b.destinations {
		if scenario := b.toPostgres; b.wants("deliver") {
			if name != "postgres" {
				scenario = func(ctx context.Context, r *rig) error { return b.toBulkLoader(ctx, r, name) }
			}
			attempt("deliver to "+name, orders, scenario)
		}
	}
	// Latency is last because its baseline runs DuckDB in this process, and Linux counts a parent's
	// peak memory in that of every child started afterwards.
	for _, scenario := range []struct {
		name string
		run  func(context.Context, *rig) error
	}{
		{"rowbyrow", b.rowByRow}, {"stored", b.stored}, {"polling", b.polling},
		{"memory", b.memory}, {"verify", b.verify}, {"idle", b.idle}, {"latency", b.latency},
	} {
		if b.wants(scenario.name) {
			attempt(scenario.name, orders, scenario.run)
		}
	}
	return errors.Join(append(failures, b.report(os.Stdout))...)
}

func (b *bench) wants(scenario string) bool { return slices.Contains(b.scenarios, scenario) }

func (b *bench) scaled(size int) int { return max(int(float64(size)*b.scale), 10) }
