package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"logwake/internal/status"
)

func verifyCommand() *cobra.Command {
	var r remote
	var repair bool
	command := &cobra.Command{
		Use:   "verify [TABLE]...",
		Short: "Compare the copy with the source by value, while writes go on",
		RunE: action(func(ctx context.Context, args []string) error {
			found, err := r.locate(ctx, args)
			if err != nil {
				return err
			}
			failed := 0
			for _, here := range found {
				var results []status.Verification
				if err := r.client().Control(ctx, here.pipeline, "verify", controlRequest{Tables: here.tables, Repair: repair}, &results); err != nil {
					return err
				}
				for _, result := range results {
					if printVerification(result); result.Error != "" || !result.None() {
						failed++
					}
				}
			}
			if failed > 0 {
				return errors.New(english.Plural(failed, "table", "") + " did not verify")
			}
			return nil
		}),
	}
	r.bindWithPipeline(command)
	command.Flags().BoolVar(&repair, "repair", false, "write the rows that are wrong, and only those")
	return command
}

func printVerification(v status.Verification) {
	fmt.Printf("%s: %s", printable(v.Table), v.Summary())
	if v.Error == "" {
		fmt.Printf(" (%s %s)", humanize.Comma(v.Rows), english.PluralWord(int(v.Rows), "row", ""))
	}
	fmt.Println()
	for _, sample := range v.Samples {
		line := fmt.Sprintf("  %-9s  %s", sample.Kind, sample.Key)
		if len(sample.Columns) > 0 {
			line += ": " + strings.Join(sample.Columns, ", ")
		}
		fmt.Println(printable(line))
	}
}
