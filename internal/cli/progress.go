package cli

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"logwake/internal/status"
)

// loadMeter follows one table's load.
type loadMeter struct {
	began     time.Time
	firstRows int64 // a resumed load starts above zero
	loggedAt  time.Time
	bar       *mpb.Bar
	text      atomic.Value
}

// figures returns the rate, and the time left if that can be told.
func (m *loadMeter) figures(t status.Table) (rate, left string) {
	perSecond := float64(t.LoadedRows-m.firstRows) / time.Since(m.began).Seconds()
	if perSecond > 0 && t.EstimatedRows > t.LoadedRows {
		left = (time.Duration(float64(t.EstimatedRows-t.LoadedRows)/perSecond+1) * time.Second).String()
	}
	return humanize.Comma(int64(perSecond)) + " rows/s", left
}

// showProgress reports the loads under way until ctx ends: as bars on a terminal, as log lines elsewhere.
func (p *process) showProgress(ctx context.Context, useBars bool) {
	var bars *mpb.Progress
	closeBars := func() {
		if bars != nil {
			p.terminal.showBars(nil)
			bars.Wait()
			bars = nil
		}
	}
	defer closeBars()
	meters := map[[2]string]*loadMeter{}
	for ctx.Err() == nil {
		wait := time.Second
		if len(meters) > 0 || time.Since(started) < 5*time.Second {
			wait = 100 * time.Millisecond
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		loading := map[[2]string]*loadMeter{}
		for _, pipeline := range p.Status().Pipelines {
			for _, t := range pipeline.Tables {
				if t.LoadedRows == 0 || ctx.Err() != nil {
					continue
				}
				key := [2]string{pipeline.Name, t.Name}
				m := meters[key]
				if m == nil || t.LoadedRows < m.firstRows {
					m = &loadMeter{began: time.Now(), firstRows: t.LoadedRows, loggedAt: time.Now().Add(-4 * time.Second)}
				}
				loading[key] = m
				if !useBars {
					p.logProgress(m, t)
					continue
				}
				if bars == nil {
					bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(30))
					p.terminal.showBars(bars)
				}
				m.draw(bars, t)
			}
		}
		for key, m := range meters {
			if loading[key] != m && m.bar != nil {
				m.bar.Abort(true)
			}
		}
		if meters = loading; len(meters) == 0 {
			closeBars()
		}
	}
}

var started = time.Now()

func (p *process) logProgress(m *loadMeter, t status.Table) {
	if time.Since(m.loggedAt) < 5*time.Second || t.LoadedRows == m.firstRows {
		return
	}
	m.loggedAt = time.Now()
	rate, left := m.figures(t)
	details := []any{"table", t.Name, "rows", t.LoadedRows, "rate", rate}
	if left != "" {
		details = append(details, "of_about", t.EstimatedRows, "left", left)
	}
	p.logger.Info("loading", details...)
}

func (m *loadMeter) draw(bars *mpb.Progress, t status.Table) {
	rate, left := m.figures(t)
	if left != "" {
		left = ", " + left + " left"
	}
	m.text.Store(fmt.Sprintf("%s rows, %s%s", humanize.Comma(t.LoadedRows), rate, left))
	if m.bar == nil {
		m.bar = bars.AddBar(0, mpb.PrependDecorators(decor.Name(printable(t.Name), decor.WCSyncWidthR)),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.text.Load().(string) })))
	}
	m.bar.SetTotal(max(t.EstimatedRows, t.LoadedRows+1), false)
	m.bar.SetCurrent(t.LoadedRows)
}
