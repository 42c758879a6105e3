package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"logwake/internal/connector"
	"logwake/internal/status"
)

// Drop removes what the pipeline made on its source, and forgets its position. The destination's
// tables stay, and a later run loads them again.
func (p *Pipeline) Drop(ctx context.Context) (dropped []string, err error) {
	defer p.writer.Close()
	st, err := readState(ctx, p.writer.State)
	if err != nil {
		return nil, err
	}
	if st.header.Identity != "" {
		if err := p.lead(ctx, false); err != nil {
			return nil, err
		}
	}
	if _, err = p.identify(ctx, st); err == nil {
		_, _, err = p.source.Plan(ctx, st.header.Handle)
	}
	if problem, ok := errors.AsType[*connector.Problem](err); ok && problem.Severity == connector.Stop {
		p.logger.Warn("the source is another database now, so nothing is dropped there; if the old one still runs, drop its slot")
	} else if err != nil {
		return nil, err
	} else if dropped, err = p.source.Drop(ctx, ""); err != nil {
		return dropped, err
	}
	if st.header.Identity == "" {
		return dropped, nil
	}
	return dropped, p.forget(ctx)
}

// forget keeps of the state only what says that the copies are no longer current, and what they exclude.
func (p *Pipeline) forget(ctx context.Context) error {
	st, err := readState(ctx, p.writer.Open)
	if err != nil {
		return err
	}
	s := &session{Pipeline: p, state: st, headerDirty: true}
	if err := p.options.Store.Erase(); err != nil {
		return err
	}
	s.header, s.position = header{Version: stateVersion, Through: st.header.Through}, ""
	for _, t := range s.tables {
		s.detach(t)
		if t.Hold, t.Retired, t.Result = nil, "its pipeline was dropped", nil; t.Policy.Local {
			t.Copy, t.Litter = nil, nil
		}
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	return p.writer.Release(ctx)
}

// cleanUp leaves nothing on the source that no later run would use.
func (p *Pipeline) cleanUp(ctx context.Context) {
	if p.started && !p.options.Temporary || !p.prepared || p.lease == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if _, err := p.Drop(ctx); err != nil {
		p.logger.Warn("could not clean up on the source; `logwake drop` does it", "because", err)
	}
}

// Disable makes Run end, and remove what the pipeline made on its source.
func (p *Pipeline) Disable() { p.disable() }

func (p *Pipeline) disabled() bool { return p.enabled.Err() != nil }

// AwaitDisable lets Disable work on a pipeline whose Run has failed, until ctx ends.
func (p *Pipeline) AwaitDisable(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-p.enabled.Done():
		_ = p.windUp(ctx) // the status shows a failure
	}
}

// windUp drops what a disabled pipeline made on its source, waiting for the source if need be.
func (p *Pipeline) windUp(ctx context.Context) error {
	dropped, err := backoff.Retry(ctx, func() ([]string, error) {
		dropped, err := p.Drop(ctx)
		if err != nil && p.options.Once {
			return nil, backoff.Permanent(err)
		} else if err != nil {
			p.board.setState(status.Retrying, err)
		}
		return dropped, err
	}, backoff.WithMaxElapsedTime(0))
	if err != nil {
		return fmt.Errorf("the pipeline is disabled, and its slot is not yet dropped: %w", err)
	}
	p.logger.Info("disabled", "dropped", strings.Join(dropped, " and "))
	p.board.setState(status.Disabled, nil)
	return nil
}
