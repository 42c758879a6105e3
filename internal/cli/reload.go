package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func reloadCommand() *cobra.Command {
	var r remote
	command := &cobra.Command{
		Use:   "reload TABLE",
		Short: "Copy a table again, serving its old rows meanwhile",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			found, err := r.locate(ctx, args)
			if err != nil {
				return err
			}
			if err := r.client().Control(ctx, found[0].pipeline, "reload", controlRequest{Tables: found[0].tables}, nil); err != nil {
				return err
			}
			fmt.Printf("reloading %s; `logwake status` shows how far it is\n", found[0].tables[0])
			return nil
		}),
	}
	r.bindWithPipeline(command)
	return command
}
