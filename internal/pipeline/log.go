package pipeline

import (
	"context"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/status"
)

// logReader is the goroutine that fills a session's feed.
type logReader struct {
	stop  context.CancelFunc
	ended chan error
	done  chan struct{}
}

// steerLog has the log read all the time, or in runs, or not at all. Following, a scheduled run and
// --once differ only in this.
func (s *session) steerLog(ctx context.Context) (err error) {
	if !s.usesLog() {
		return nil
	}
	onSchedule := !s.header.Paused && !s.options.Once
	inRuns := s.options.Once || onSchedule && !s.config.Schedule.Continuous()
	running := s.timetable.begin(theLog, onSchedule, inRuns && s.loadsFromLog())
	if running && s.target == "" {
		s.targetAt = time.Now()
		if s.target, err = s.source.Head(ctx); err != nil {
			return err
		}
	}
	if s.reading = running || onSchedule && s.config.Schedule.Continuous(); s.reading && s.feed == nil {
		s.openLog(ctx)
	}
	// A temporary slot would go with its connection, and a load needs every change since it began.
	if !s.reading && s.feed != nil && !s.options.Temporary && !s.loadsFromLog() {
		if err := s.commitNow(ctx); err != nil {
			return err
		}
		s.closeLog()
	}
	return nil
}

// endLogRun ends a run that has delivered all that was committed when it began.
func (s *session) endLogRun(ctx context.Context) error {
	if s.target == "" || !s.heard || !s.source.Reached(s.position, s.target) || s.loadsFromLog() {
		return nil
	}
	s.applied = later(s.applied, s.targetAt)
	s.noteThrough(true)
	if err := s.commitNow(ctx); err != nil {
		return err
	}
	for _, t := range s.sorted() {
		if t.Hold != nil && !t.polled() {
			s.timetable.skip(theLog, t.Name.String()+", which is held: "+t.Hold.Cause)
		}
	}
	s.target = ""
	s.timetable.end(theLog, "")
	return nil
}

func (s *session) usesLog() bool { return s.header.Handle != "" }

func (s *session) loadsFromLog() bool {
	for _, t := range s.tables {
		if t.Load != nil && t.logged() {
			return true
		}
	}
	return false
}

func (s *session) openLog(ctx context.Context) {
	feed, from := connector.NewFeed(s.position, connector.Limits{
		Changes: s.config.Batch.MaxChanges, Bytes: s.options.BatchBytes, Age: s.config.Batch.MaxAge,
	}), s.position
	ctx, stop := context.WithCancel(ctx)
	reader := &logReader{stop: stop, ended: make(chan error, 1), done: make(chan struct{})}
	s.feed, s.reader = feed, reader
	s.track()
	go func() {
		defer close(reader.done)
		reader.ended <- s.source.Follow(ctx, from, feed)
	}()
}

func (s *session) closeLog() {
	if s.feed == nil {
		return
	}
	s.reader.stop()
	<-s.reader.done
	s.feed, s.reader, s.heard = nil, nil, false
	for _, t := range s.tables {
		t.decoding = nil
	}
}

// track tells the log which tables to read. Those that come from one source table share one description of it.
func (s *session) track() {
	if s.feed == nil {
		return
	}
	sharers := map[string][]*table{}
	for _, t := range s.sorted() {
		if t.logged() && (t.Following || t.staging()) {
			sharers[t.Source.ID] = append(sharers[t.Source.ID], t)
		}
	}
	tracked := make(map[string]connector.Tracking, len(sharers))
	clear(s.decoded)
	for id, tables := range sharers {
		eldest, decoding := tables[0], (*change.Table)(nil)
		for _, t := range tables {
			if !s.source.Reached(t.Since, eldest.Since) {
				eldest = t
			}
			if t.decoding != nil {
				decoding = t.decoding
			}
		}
		if decoding == nil {
			decoding = new(*eldest.Source) // a pointer of its own, which no batch in flight can have
		}
		for _, t := range tables {
			t.decoding = decoding
		}
		tracked[id], s.decoded[decoding] = connector.Tracking{Table: decoding, Since: eldest.Since}, tables
	}
	s.feed.Track(tracked)
}

// sharersOf returns the tables that the log is reading for the same source table.
func (s *session) sharersOf(t *table) []*table {
	return s.decoded[s.feed.Tracked().Tables[t.Source.ID].Table]
}

// dropLog removes what the log has on the source, now that no table needs it.
func (s *session) dropLog(ctx context.Context) error {
	if _, _, err := s.source.Plan(ctx, s.header.Handle); err != nil {
		return err
	}
	dropped, err := s.source.Drop(ctx, "")
	if err != nil {
		return err
	}
	s.logger.Info("no table is read from the log any more", "dropped", dropped)
	for _, t := range s.tables {
		if t.logged() && (t.Following || t.staging()) {
			s.reload(t, "its mode changed")
		}
	}
	s.position = ""
	return nil
}

func countOps(changes []change.Change) (counts status.Counts) {
	var byOp [change.Truncate + 1]int64
	for _, c := range changes {
		byOp[c.Op]++
	}
	return status.Counts{Inserted: byOp[change.Insert], Updated: byOp[change.Update], Deleted: byOp[change.Delete], Truncates: byOp[change.Truncate]}
}
