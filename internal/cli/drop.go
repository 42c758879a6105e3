package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"logwake/internal/config"
)

func dropCommand(connectors Connectors) *cobra.Command {
	var s settings
	var name, slot string
	var yes bool
	command := &cobra.Command{
		Use:   "drop [SOURCE [DESTINATION]]",
		Short: "Remove the slot and publication that Logwake made on the source",
		Long: "Remove the slot and publication that Logwake made on the source.\n\n" +
			"Give it what you gave run. The destination's tables stay, and the next run loads them again.",
		RunE: action(func(ctx context.Context, args []string) error {
			settings, err := s.load(args)
			if err != nil {
				return err
			}
			if name != "" {
				settings.Pipelines = slices.DeleteFunc(settings.Pipelines, func(entry *config.Pipeline) bool { return entry.Name != name })
			}
			switch {
			case len(settings.Pipelines) == 0:
				return wrongCall{errors.New("there is no pipeline " + name)}
			case len(settings.Pipelines) > 1 && slot != "":
				return wrongCall{errors.New("say with --pipeline on whose source the slot is")}
			}
			p, err := assemble(connectors, settings, s.logFormat, toFollow)
			if err != nil {
				return err
			}
			defer p.close()
			for _, m := range p.pipelines {
				if err := p.drop(ctx, m, slot, yes); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	s.bind(command)
	command.Flags().StringVar(&name, "pipeline", "", "drop only the pipeline of this `name`")
	command.Flags().StringVar(&slot, "slot", "", "drop the abandoned Logwake slot of this `name` instead, with its publication")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return command
}

func (p *process) drop(ctx context.Context, m *member, slot string, yes bool) error {
	source := config.Describe(m.config.From)
	question := fmt.Sprintf("Drop what the pipeline %s made on %s? Its next run loads every table again.", m.config.Name, source)
	if slot != "" {
		question = fmt.Sprintf("Drop the slot %s on %s? Its pipeline, if it runs again, loads every table again.", slot, source)
	}
	if !yes {
		if err := confirm(question); err != nil {
			return err
		}
	}
	var dropped []string
	var err error
	if slot == "" {
		dropped, err = m.Drop(ctx)
	} else if _, err = m.source.Identity(ctx); err == nil {
		dropped, err = m.source.Drop(ctx, slot)
	}
	for _, thing := range dropped {
		fmt.Println("dropped", thing)
	}
	if err == nil && len(dropped) == 0 {
		fmt.Printf("nothing to drop on %s; `logwake check` lists the slots of other pipelines\n", source)
	}
	return p.redact(err)
}

func confirm(question string) error {
	if !isTerminal(os.Stdin) {
		return wrongCall{errors.New("there is no terminal to ask on: pass --yes")}
	}
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was dropped")
	}
	return nil
}
