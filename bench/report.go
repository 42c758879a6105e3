package main

import (
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
)

// A result is one comparison, of a copy that was found equal to its source.
type result struct {
	scenario, shape string
	ours, peer      string
	ratio           float64
	target          string
	met             bool
	used            usage
}

// report prints the results as Markdown, and fails if any missed its target.
func (b *bench) report(out io.Writer) error {
	markdown := table.NewWriter()
	markdown.AppendHeader(table.Row{"scenario", "shape", "Logwake", "against", "ratio", "target", "result", "CPU", "peak memory"})
	missed := 0
	for _, r := range b.results {
		verdict := "met"
		if !r.met {
			verdict = "**missed**"
			missed++
		}
		markdown.AppendRow(table.Row{
			r.scenario, r.shape, r.ours, r.peer, fmt.Sprintf("%.2f×", r.ratio), r.target, verdict,
			seconds(r.used.cpu), megabytes(r.used.peakBytes),
		})
	}
	fmt.Fprintf(out, "%s\n\nScale %g, on %d cores (%s/%s) shared with the servers.\n",
		markdown.RenderMarkdown(), b.scale, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	if missed > 0 {
		return fmt.Errorf("missed %d of %d targets", missed, len(b.results))
	}
	return nil
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", bytes/1e6) }
