package pipeline

import (
	"context"
	"errors"
	"time"

	"logwake/internal/connector"
	"logwake/internal/status"
)

// standbyPoll is how often a standby asks whether it may lead.
const standbyPoll = 500 * time.Millisecond

// lead returns once this process has the pipeline's lease. Until then it is a standby; or, if it
// is not to be one, it waits only as long as a dead process can keep a lease.
func (p *Pipeline) lead(ctx context.Context, standby bool) error {
	if p.lease != nil {
		select {
		case <-p.lease.Lost():
			p.resign()
		default:
			return nil
		}
	}
	for began := time.Now(); ; {
		lease, err := p.writer.Lead(ctx)
		if err == nil {
			if p.lease = lease; p.board.isStandby() {
				p.logger.Info("taking over")
				p.board.setState(status.Starting, nil)
			}
			return nil
		} else if !errors.Is(err, connector.ErrTaken) {
			return err
		}
		if !standby && time.Since(began) > connector.LeaseTime+time.Second {
			return &connector.Problem{Severity: connector.Stop, Cause: err.Error(), Remedy: "stop that process first"}
		}
		if standby && !p.board.isStandby() {
			p.started = true
			p.logger.Info("standing by", "because", err)
			p.board.setState(status.Standby, nil)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(standbyPoll):
		}
	}
}

// resign lets a standby take over at once.
func (p *Pipeline) resign() {
	if p.lease != nil {
		p.options.Store.Release()
		p.lease.End()
		// What this process had found out may be out of date by its next turn, and is found again if not.
		p.lease, p.carried = nil, carried{retryHolds: p.carried.retryHolds}
	}
}

// whileLeading ends a session when its lease is lost.
func (p *Pipeline) whileLeading(ctx context.Context, end context.CancelCauseFunc) {
	lost := p.lease.Lost()
	go func() {
		select {
		case <-lost:
			end(errors.New("the lease at the destination was lost"))
		case <-ctx.Done():
		}
	}()
}

func (b *board) isPaused() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.paused
}

func (b *board) isStandby() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state == status.Standby
}
