package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"logwake/internal/config"
)

// followConfig reads the config again at each SIGHUP, and retires the pipelines that it no longer enables.
func (p *process) followConfig(ctx context.Context, read func() (*config.Config, error)) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangUps:
		}
		next, err := read()
		if err == nil {
			err = p.takeRemovals(next)
		}
		if err != nil {
			p.logger.Error("the config was refused, and the old one stays in force", "because", err)
		} else {
			p.logger.Info("read the config again; changes other than removing or disabling a pipeline wait for the next start")
		}
	}
}

func (p *process) takeRemovals(next *config.Config) error {
	// A rename would otherwise drop one slot and start nothing in its place.
	for _, entry := range next.Pipelines {
		if !slices.ContainsFunc(p.pipelines, func(m *member) bool { return m.config.Name == entry.Name }) {
			return fmt.Errorf("the pipeline %s is new, which needs a restart", entry.Name)
		}
	}
	for _, m := range p.pipelines {
		if !slices.ContainsFunc(next.Pipelines, func(entry *config.Pipeline) bool { return entry.Name == m.config.Name && entry.Enabled }) {
			m.Disable()
		}
	}
	return nil
}
