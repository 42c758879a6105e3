package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// pipelineCommand is a control verb that takes a pipeline's name, which may be left out where there is one.
func pipelineCommand(verb, short, done string) *cobra.Command {
	var r remote
	command := &cobra.Command{
		Use: verb + " [PIPELINE]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			report, err := r.client().Status(ctx)
			if err != nil {
				return err
			}
			var names []string
			for _, pipeline := range report.Pipelines {
				names = append(names, pipeline.Name)
			}
			if len(args) == 0 && len(names) == 1 {
				args = names
			}
			if len(args) == 0 || !slices.Contains(names, args[0]) {
				return wrongCall{errors.New("name one of the pipelines: " + strings.Join(names, ", "))}
			}
			if err := r.client().Control(ctx, args[0], verb, controlRequest{}, nil); err != nil {
				return err
			}
			fmt.Printf("%s: %s\n", args[0], done)
			return nil
		}),
	}
	r.bind(command)
	return command
}
