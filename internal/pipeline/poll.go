package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/diff"
)

// A table that is not read from the log is read in runs. Each is one or two polls: a scan from one
// snapshot, into a spool, while the log and the other tables go on. Only then is anything written,
// in one transaction, so a read that fails partway changes nothing.

// mostPolls is how many run at once.
const mostPolls = 2

// poll is one such scan. Its goroutine owns it until done is closed.
type poll struct {
	source *change.Table
	rows   *diff.Spool
	// deliver uses the rows, and failed a failure to read them. Either ends the run, or begins its next poll.
	deliver func(context.Context) error
	failed  func(error) error
	// idle says that nothing new was found, and so that nothing can have been misread.
	idle bool

	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (t *table) polled() bool { return t.Policy.Mode != "" }

// logged reports whether the table's changes come from the log.
func (t *table) logged() bool { return !t.polled() && t.Policy.Stored == "" }

func (s *session) newPoll(t *table) *poll {
	room := s.room()
	room.Bytes /= mostPolls
	return &poll{source: t.Source, rows: diff.NewSpool(room), done: make(chan struct{}), failed: func(err error) error { return s.failRun(t, err) }}
}

// launch runs a poll's read in the background.
func (s *session) launch(ctx context.Context, t *table, p *poll, read func(context.Context) error) {
	ctx, p.cancel = context.WithCancel(ctx)
	t.poll, t.polledAt = p, time.Now()
	go func() {
		defer s.board.nudge()
		defer close(p.done)
		p.err = read(ctx)
	}()
}

func (t *table) stopPoll() {
	if p := t.poll; p != nil {
		p.cancel()
		<-p.done
		p.rows.Close()
		t.poll = nil
	}
}

// scanWhole reads a whole table, or some of its columns, from one snapshot.
func (s *session) scanWhole(table *change.Table, each func(arrow.RecordBatch) error) func(context.Context) error {
	return func(ctx context.Context) error {
		scan, err := s.source.Scan(ctx, table, connector.Chunk{}, s.options.BatchBytes/4)
		if err != nil {
			return err
		}
		return drain(scan, each)
	}
}

// startPolls begins the runs that are due.
func (s *session) startPolls(ctx context.Context) {
	slices.SortStableFunc(s.polledTables, func(a, b *table) int { return a.polledAt.Compare(b.polledAt) }) // so that slow tables starve no other
	polling := 0
	for _, t := range s.polledTables {
		if t.poll != nil {
			polling++
		}
	}
	for _, t := range s.polledTables {
		if t.poll != nil || polling == mostPolls {
			continue
		}
		running := s.timetable.begin(t.Name, !s.header.Paused && !s.options.Once, t.Load != nil && (!s.header.Paused || s.options.Once))
		switch t.running = running; {
		case !running, t.Load != nil && t.Load.rows != nil:
			continue
		case t.Hold != nil:
			s.timetable.end(t.Name, heldRun+t.Hold.Cause)
			continue
		case t.Policy.Mode == config.ModeFull, t.Load != nil && t.Load.Verify:
			s.pollWhole(ctx, t)
		case t.Load != nil:
			continue // it loads in chunks, as any table does, and is polled after that
		default:
			s.pollIncrement(ctx, t)
		}
		polling++
	}
}

// finishPolls delivers what the polls that have ended found.
func (s *session) finishPolls(ctx context.Context) error {
	for _, t := range s.polledTables {
		p := t.poll
		if p == nil {
			continue
		}
		select {
		case <-p.done:
		default:
			continue
		}
		// The table may have changed since it was described, and then the rows mean nothing.
		if p.err != nil || !p.idle {
			if err := s.checkCatalog(ctx); err != nil {
				return err
			}
		}
		if t.poll != p {
			continue
		}
		t.poll = nil
		var err error
		if p.cancel(); p.err != nil {
			err = p.failed(p.err)
		} else {
			err = p.deliver(ctx)
		}
		if t.Load == nil || t.Load.spool != p.rows {
			p.rows.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// failRun holds a table for trouble of its own, and otherwise leaves it for its next run.
func (s *session) failRun(t *table, err error) error {
	if errors.As(err, new(*connector.Problem)) || errors.Is(err, connector.ErrReshaped) {
		return s.setAside(t, err)
	} else if s.options.Once {
		return err
	}
	s.logger.Warn("a run failed", "table", t.Name, "because", err)
	s.timetable.end(t.Name, err.Error())
	return nil
}

// endRun records a run's success, once its rows are durable.
func (s *session) endRun(ctx context.Context, t *table) error {
	if !s.usesLog() {
		s.applied = time.Now()
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.timetable.end(t.Name, "")
	return nil
}

// pollWhole reads what a table should have. That is then promoted as a stage is.
func (s *session) pollWhole(ctx context.Context, t *table) {
	p, name, loading := s.newPoll(t), t.Name, t.Load != nil
	p.deliver = func(context.Context) error {
		if t.Load == nil {
			t.Load = &load{Refresh: true}
		}
		t.Load.spool, t.Load.Rows = p.rows, int64(p.rows.Len())
		t.Load.rows = func(columns *change.Table) change.Rows {
			return func(each func(arrow.RecordBatch) error) error {
				places := placesIn(s.shapeOf(t).Out, columns.Columns)
				return p.rows.Rows(s.shaping(t, func(rows arrow.RecordBatch) error { return each(change.Project(rows, places)) }))
			}
		}
		return nil
	}
	s.launch(ctx, t, p, s.scanWhole(t.Source, func(rows arrow.RecordBatch) error {
		if loading {
			s.board.countLoaded(name, rows.NumRows())
		}
		return p.rows.Add(rows)
	}))
}
