package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/status"
)

func runCommand(connectors Connectors) *cobra.Command {
	var s settings
	var once bool
	command := &cobra.Command{
		Use:   "run [SOURCE [DESTINATION]]",
		Short: "Load the source's tables, follow its log, and answer SQL",
		Long: "Load the source's tables, follow its log, and answer SQL.\n\n" +
			"With no destination it is a trial: the replica is in memory, and nothing stays on the source.\n" +
			"With no arguments it reads " + defaultConfig + ".",
		Example: "  logwake run postgres://cdc@db.example.com/shop replica.duckdb\n" +
			"  logwake run postgres://cdc@db.example.com/shop mysql://loader@reports.example.com/shop",
		RunE: action(func(ctx context.Context, args []string) error {
			settings, err := s.load(args)
			if err != nil {
				return err
			}
			purpose := toFollow
			if once {
				purpose, settings.Server.HTTP = toRunOnce, ""
			}
			p, err := assemble(connectors, settings, s.logFormat, purpose)
			if err != nil {
				return err
			}
			defer p.close()
			if len(args) == 0 && !once {
				go p.followConfig(ctx, func() (*config.Config, error) { return s.load(args) })
			}
			if err := p.run(ctx, s.logFormat); err != nil || !once {
				return err
			}
			return p.judgeOnce(ctx)
		}),
	}
	s.bind(command)
	command.Flags().BoolVar(&once, "once", false, "deliver all that is committed now, then exit; opens no port")
	return command
}

// run checks everything before it changes anything, and returns when every pipeline has ended.
func (p *process) run(ctx context.Context, logFormat string) error {
	listener, problems := p.listen()
	if listener != nil {
		defer listener.Close()
	}
	for _, findings := range p.checkAll(ctx) {
		problems = append(problems, findings.Problems...)
	}
	if ctx.Err() != nil {
		return nil
	}
	if err := p.admit(problems, logFormat); err != nil {
		return err
	}
	for _, m := range p.pipelines {
		if m.replica == nil {
			continue
		}
		catalog, err := m.replica.Attach()
		if err != nil {
			return err
		}
		m.catalog = catalog
	}
	if listener != nil {
		stop, err := p.serve(ctx, listener)
		if err != nil {
			return err
		}
		defer stop()
	}

	// These outlast a pipeline that stops, for as long as any other runs.
	meanwhile, allEnded := context.WithCancel(ctx)
	var attending, running sync.WaitGroup
	attending.Go(func() { p.showProgress(meanwhile, logFormat == "text" && isTerminal(os.Stderr)) })
	failures := make([]error, len(p.pipelines))
	for i, m := range p.pipelines {
		attending.Go(func() { m.Watch(meanwhile) })
		running.Go(func() {
			if failures[i] = m.Run(ctx); failures[i] != nil && len(p.pipelines) > 1 {
				failures[i] = fmt.Errorf("%s: %w", m.config.Name, failures[i])
				attending.Go(func() { m.AwaitDisable(meanwhile) })
			}
		})
	}
	running.Wait()
	allEnded()
	attending.Wait()
	return p.redact(errors.Join(failures...))
}

// admit reports the problems found, and returns an error if any of them blocks the run.
func (p *process) admit(problems []*connector.Problem, logFormat string) error {
	blocked := slices.ContainsFunc(problems, (*connector.Problem).Blocks)
	if blocked && logFormat == "text" {
		return p.printProblems(os.Stderr, problems)
	}
	for _, problem := range problems {
		details := []any{}
		if problem.Remedy != "" {
			details = []any{"fix", problem.Remedy}
		}
		if problem.Severity == connector.Warning {
			p.logger.Warn(problem.Cause, details...)
		} else if blocked {
			p.logger.Error(problem.Cause, details...)
		}
	}
	if blocked {
		return p.printProblems(io.Discard, problems)
	}
	return nil
}

// judgeOnce fails a run with --once that left anything undelivered.
func (p *process) judgeOnce(ctx context.Context) error {
	if ctx.Err() != nil {
		return errors.New("stopped before everything was delivered")
	}
	var held []error
	for _, pipeline := range p.Status().Pipelines {
		for _, t := range pipeline.Tables {
			if t.State == status.Held {
				held = append(held, &connector.Problem{Cause: t.Name + " is held: " + t.Reason, Remedy: t.Remedy})
			}
		}
		p.logger.Info("delivered", "tables", len(pipeline.Tables), "changes", pipeline.Changes, "in", time.Since(started).Round(time.Millisecond))
	}
	return errors.Join(held...)
}
