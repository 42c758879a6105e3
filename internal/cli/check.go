package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"logwake/internal/connector"
	"logwake/internal/pipeline"
)

func checkCommand(connectors Connectors) *cobra.Command {
	var s settings
	command := &cobra.Command{
		Use:   "check [SOURCE [DESTINATION]]",
		Short: "Report every set-up problem, each with its fix; change nothing",
		RunE: action(func(ctx context.Context, args []string) error {
			settings, err := s.load(args)
			if err != nil {
				return err
			}
			p, err := assemble(connectors, settings, s.logFormat, toLook)
			if err != nil {
				return err
			}
			defer p.close()
			listener, problems := p.listen()
			if listener != nil {
				listener.Close()
			}
			tables := 0
			for _, findings := range p.checkAll(ctx) {
				if findings.Unreachable != nil {
					problems = append(problems, &connector.Problem{Cause: findings.Unreachable.Error()})
				}
				for _, note := range findings.Notes {
					fmt.Printf("%s\n\n", printable(note))
				}
				problems, tables = append(problems, findings.Problems...), tables+len(findings.Names)
			}
			if err := p.printProblems(os.Stdout, problems); err != nil {
				return err
			}
			fmt.Printf("ok: ready to copy %s\n", english.Plural(tables, "table", ""))
			return nil
		}),
	}
	s.bind(command)
	return command
}

// checkAll checks every pipeline. Where there are several, each problem names its own.
func (p *process) checkAll(ctx context.Context) []*pipeline.Findings {
	all := make([]*pipeline.Findings, len(p.pipelines))
	var checks sync.WaitGroup
	for i, m := range p.pipelines {
		checks.Go(func() { all[i] = m.Check(ctx) })
	}
	checks.Wait()
	owners := map[[2]string]string{}
	for i, m := range p.pipelines {
		for _, name := range slices.Concat(all[i].Names, all[i].Histories) {
			key := [2]string{home(m.config), name.String()}
			if owner := owners[key]; owner != "" {
				all[i].Problems = append(all[i].Problems, &connector.Problem{
					Cause:  fmt.Sprintf("the pipeline %s delivers %s to the same destination", owner, name),
					Remedy: "give one of them another name with `as:`, or another destination",
				})
			}
			owners[key] = m.config.Name
		}
		for j, problem := range all[i].Problems {
			if len(p.pipelines) > 1 {
				all[i].Problems[j] = new(*problem)
				all[i].Problems[j].Cause = m.config.Name + ": " + problem.Cause
			}
		}
	}
	return all
}

// printProblems prints the problems, gravest last, and returns an error unless all are warnings.
func (p *process) printProblems(out io.Writer, problems []*connector.Problem) error {
	labels := map[connector.Severity]string{connector.Warning: "warning", connector.Hold: "held", connector.Blocker: "error", connector.Stop: "error"}
	order := []string{"warning", "held", "error"}
	slices.SortStableFunc(problems, func(a, b *connector.Problem) int {
		return slices.Index(order, labels[a.Severity]) - slices.Index(order, labels[b.Severity])
	})
	grave, config := 0, false
	for _, problem := range problems {
		fmt.Fprintf(out, "%s: %s\n\n", labels[problem.Severity], p.config.Redact(problem.Error()))
		if problem.Severity != connector.Warning {
			grave, config = grave+1, config || problem.InConfig
		}
	}
	if grave == 0 {
		return nil
	}
	err := errors.New(english.Plural(grave, "problem", "") + " to mend; nothing was changed")
	if config {
		return wrongCall{err}
	}
	return err
}
