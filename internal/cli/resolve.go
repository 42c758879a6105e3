package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"logwake/internal/config"
)

func resolveCommand() *cobra.Command {
	var r remote
	var apply bool
	command := &cobra.Command{
		Use:   "resolve TABLE --apply | --ignore",
		Short: "Say whether rows that the source no longer has are to go from a held table's copy",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			found, err := r.locate(ctx, args)
			if err != nil {
				return err
			}
			request, doing := controlRequest{Tables: found[0].tables, Answer: config.TruncateIgnore}, "keeping"
			if apply {
				request.Answer, doing = config.TruncateApply, "removing"
			}
			if err := r.client().Control(ctx, found[0].pipeline, "resolve", request, nil); err != nil {
				return err
			}
			fmt.Printf("reloading %s, and %s the rows that the source lacks; `logwake status` shows how far it is\n", found[0].tables[0], doing)
			return nil
		}),
	}
	r.bindWithPipeline(command)
	command.Flags().BoolVar(&apply, "apply", false, "remove the rows, or mark them under deletes: soft")
	command.Flags().Bool("ignore", false, "keep the rows")
	command.MarkFlagsOneRequired("apply", "ignore")
	command.MarkFlagsMutuallyExclusive("apply", "ignore")
	return command
}
