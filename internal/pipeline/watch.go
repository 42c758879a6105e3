package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"logwake/internal/connector"
	"logwake/internal/status"
)

// measureEvery is how often the source is asked where its log ends.
const measureEvery = 500 * time.Millisecond

// Watch measures the log from the source's side until ctx ends, whatever Run is doing and also
// after it has returned: a slot fills a disk fastest when nothing else works.
func (p *Pipeline) Watch(ctx context.Context) {
	for {
		if p.board.watchesLog() {
			p.measure(ctx)
		}
		p.reviewAlerts()
		select {
		case <-ctx.Done():
			return
		case <-time.After(measureEvery):
		}
	}
}

func (b *board) watchesLog() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state != status.Standby && !b.unlogged
}

func (p *Pipeline) measure(ctx context.Context) {
	at := time.Now()
	measured, err := p.source.Measure(ctx)
	if err != nil {
		return // it shows as lag
	}
	b := p.board
	b.update(func() {
		b.retention.note(measured, at)
		b.lag.sight(measured.Head, at)
		b.lag.advance(b.position)
	})
	if limit := p.config.RetainedWAL.Limit; limit > 0 && measured.Retained >= limit {
		p.giveUpLog(ctx, measured.Retained)
	}
}

// giveUpLog drops the log to save the source's disk. The next session finds the gap.
func (p *Pipeline) giveUpLog(ctx context.Context, retained int64) {
	p.logOwner.Lock()
	defer p.logOwner.Unlock()
	if !p.source.Owned() {
		return
	}
	reason := fmt.Sprintf("the slot was given up: it held %s, over retained_wal.limit", humanize.Bytes(uint64(retained)))
	if p.endSession != nil {
		p.endSession(errors.New(reason))
	}
	var err error
	for range 4 { // the session takes a moment to let go
		if _, err = p.source.Drop(ctx, ""); err == nil {
			p.board.update(func() { p.board.gap = reason })
			return
		}
	}
	p.logger.Error("could not give the slot up", "because", err)
}

// retention follows what the source keeps for the log, and how fast that grows.
type retention struct {
	connector.Measurement
	samples []retentionSample // of the last growthWindow
}

type retentionSample struct {
	bytes int64
	at    time.Time
}

const growthWindow = time.Minute

func (r *retention) note(measured connector.Measurement, at time.Time) {
	if measured.Retained < r.Retained {
		r.samples = nil // the slot has moved, so the growth until now says nothing
	}
	r.Measurement, r.samples = measured, append(r.samples, retentionSample{measured.Retained, at})
	for at.Sub(r.samples[0].at) > growthWindow {
		r.samples = r.samples[1:]
	}
}

// timeToCap returns how long the source will go on keeping the log at the present rate, if there is an end to that.
func (r *retention) timeToCap() (left time.Duration, ends bool) {
	if len(r.samples) == 0 || r.Headroom < 0 {
		return 0, false
	}
	first, last := r.samples[0], r.samples[len(r.samples)-1]
	seconds := last.at.Sub(first.at).Seconds() * float64(r.Headroom) / float64(last.bytes-first.bytes)
	if last.bytes == first.bytes || seconds > (30*24*time.Hour).Seconds() {
		return 0, false
	}
	return time.Duration(seconds) * time.Second, true
}

// holder says what keeps the log from being released. It is called with the lock held.
func (b *board) holder() string {
	switch {
	case b.failure != nil, b.paused:
		return fmt.Sprintf("the pipeline, which is %s", b.state)
	case b.retention.HeldBy != "":
		return "an open transaction: " + b.retention.HeldBy
	case len(b.lag.ahead) > 1 || !b.lag.caughtUpOnce():
		return "changes not yet delivered"
	}
	return "the source, until its next restart point"
}
