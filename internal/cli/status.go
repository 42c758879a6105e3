package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"logwake/internal/status"
)

func statusCommand() *cobra.Command {
	var r remote
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each pipeline's lag, and each table's state",
		Args:  cobra.NoArgs,
		RunE: action(func(ctx context.Context, _ []string) error {
			report, err := r.client().Status(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				encoder := json.NewEncoder(os.Stdout)
				encoder.SetIndent("", "  ")
				return encoder.Encode(report)
			}
			for i, pipeline := range report.Pipelines {
				if i > 0 {
					fmt.Println()
				}
				printPipeline(pipeline)
			}
			return nil
		}),
	}
	r.bind(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the body of GET /v1/status")
	return command
}

func printPipeline(p status.Pipeline) {
	fmt.Printf("%s: %s → %s\n", p.Name, p.Source, p.Destination)
	fmt.Printf("%s, lag %ss, %s of log retained, %s changes delivered\n",
		p.State, humanize.FtoaWithDigits(p.LagSeconds, 3), humanize.Bytes(uint64(p.RetainedBytes)), humanize.Comma(p.Changes))
	if p.Error != "" {
		fmt.Println("error:", p.Error)
	}
	for _, line := range describeRuns(p.Scheduled) {
		fmt.Println(printable(line))
	}
	for _, alert := range p.Alerts {
		if alert.Table == "" && alert.Kind != "pipeline" { // the others are shown in their places
			fmt.Printf("%s: %s\n", alert.Level, printable(alert.Message))
		}
	}
	fmt.Println()
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, t := range p.Tables {
		fmt.Fprintf(out, "  %s\t%s", printable(t.Name), t.State)
		for i, detail := range tableDetails(t) {
			if i > 0 {
				fmt.Fprint(out, "\n\t")
			}
			fmt.Fprint(out, "\t", printable(detail))
		}
		fmt.Fprintln(out)
	}
	out.Flush()
}

func tableDetails(t status.Table) (details []string) {
	if t.Verifying {
		details = append(details, "being verified")
	}
	if t.LoadedRows > 0 && t.EstimatedRows > t.LoadedRows {
		details = append(details, humanize.Comma(t.LoadedRows)+" of about "+humanize.Comma(t.EstimatedRows)+" rows")
	} else if t.LoadedRows > 0 {
		details = append(details, humanize.Comma(t.LoadedRows)+" rows so far")
	}
	if t.Reason != "" {
		details = append(details, t.Reason)
	}
	if t.Remedy != "" {
		details = append(details, strings.Split("fix: "+t.Remedy, "\n")...)
	}
	if t.Verified != nil {
		details = append(details, "verified "+humanize.Time(t.Verified.At)+": "+t.Verified.Summary())
	}
	if runs := describeRuns(t.Scheduled); runs != nil {
		runs[0] = t.Mode + ", " + runs[0]
		details = append(details, runs...)
	}
	return append(details, t.Notes...)
}

// describeRuns gives a schedule, the run under way, and the last that ended. --json has the ones before.
func describeRuns(s status.Scheduled) (lines []string) {
	if s.Schedule == "" {
		return nil
	}
	lines = []string{"schedule " + s.Schedule}
	if s.NextRun.After(time.Now()) {
		lines[0] += ", next run " + humanize.Time(s.NextRun)
	}
	for _, run := range slices.Backward(s.Runs) {
		rows := fmt.Sprintf("%s inserted, %s updated, %s deleted", humanize.Comma(run.Inserted), humanize.Comma(run.Updated), humanize.Comma(run.Deleted))
		switch {
		case run.Ended.IsZero():
			lines = append(lines, fmt.Sprintf("running since %s: %s", humanize.Time(run.Started), rows))
			continue
		case run.Error != "":
			lines = append(lines, fmt.Sprintf("last run failed %s: %s", humanize.Time(run.Ended), run.Error))
		default:
			lines = append(lines, fmt.Sprintf("last run %s took %s: %s", humanize.Time(run.Started), run.Ended.Sub(run.Started).Round(time.Millisecond), rows))
		}
		for _, skipped := range run.Skipped {
			lines = append(lines, "skipped "+skipped)
		}
		break
	}
	return lines
}
