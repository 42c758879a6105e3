package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/status"
)

// session is one stretch of running, from reading the destination's state to the first error.
// Every failure has the one recovery of a crash: the next session reads the state and goes on.
// One goroutine owns it.
type session struct {
	*Pipeline
	*state

	tx          connector.Tx // nil between transactions
	uncommitted int          // changes in it
	headerDirty bool
	durable     change.Position
	committedAt time.Time
	applied     time.Time // when the source committed the last transaction that was applied
	reshown     bool      // the tables have changed since the board last showed them

	counts map[change.TableName]status.Counts

	feed    *connector.Feed // nil while the log is closed
	reader  *logReader
	steered bool // reading has been decided
	reading bool // batches are being taken from the feed
	heard   bool // the log has proved that it goes on from the position
	decoded map[*change.Table][]*table

	polledTables []*table
	models       []*table // the stored ones, each after those that it reads
	storeUntidy  bool

	listings       []*connector.Listing
	settled        bool // the tables are in line with listings
	catalogChecked time.Time
	catalogDue     time.Time
}

// errRewind ends a session so that the next can begin at once, from the last commit.
var errRewind = errors.New("starting again from the last commit")

// idleCommitEvery spaces out the commits that move only the position.
const idleCommitEvery = time.Second

func (p *Pipeline) runSession(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.logOwner.Lock()
	p.endSession = cancel
	p.logOwner.Unlock()

	defer p.writer.Close()
	defer p.options.Store.Close()
	if err := p.lead(ctx, !p.options.Once); err != nil {
		return err
	}
	p.whileLeading(ctx, cancel)
	st, err := readState(ctx, p.writer.Open)
	if err != nil {
		return err
	}
	if p.started = st.begun(); p.started {
		p.board.showTables(st) // a commit that reported failure may have succeeded
	}
	s := &session{Pipeline: p, state: st, durable: st.position, decoded: map[*change.Table][]*table{}, counts: map[change.TableName]status.Counts{}}
	defer s.close(cancel)
	if err = s.open(ctx); err == nil {
		err = s.run(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *session) close(cancel context.CancelCauseFunc) {
	cancel(nil)
	for _, t := range s.tables {
		if t.stopPoll(); t.Load != nil {
			t.Load.close()
		}
	}
	s.closeLog()
}

func (s *session) open(ctx context.Context) error {
	header, problems, err := s.plan(ctx, s.state)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(problems, (*connector.Problem).Blocks); i >= 0 {
		return problems[i]
	}
	if err := s.compareEnds(ctx, header); err != nil {
		return err
	}
	if err := s.timetable.restore(s.records); err != nil {
		return err
	}
	if s.usesLog() && header.Handle == "" {
		if err := s.dropLog(ctx); err != nil {
			return err
		}
	}
	s.headerDirty, s.header = s.header != header, header
	if s.recover(); s.header.Store != "" {
		if err := s.openStore(ctx); err != nil {
			return err
		}
	}
	// Stored before anything is made on the source, so that no crash can leave something there unknown.
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.carried, s.prepared = carried{}, true
	if err := s.checkCatalog(ctx); err != nil {
		return err
	}
	if err := s.reviewPlaces(ctx); err != nil {
		return err
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	if s.usesLog() && s.position == "" {
		if s.position, err = s.source.Start(ctx); err != nil {
			return err
		}
		if err := s.commitNow(ctx); err != nil {
			return err
		}
	}
	if s.started = true; s.options.Once && !s.askedOnce {
		s.askedOnce = true
		s.wantAll()
	}
	return nil
}

// recover acts on what the last session or process left behind.
func (s *session) recover() {
	for _, t := range s.tables {
		if t.Unsettled {
			if t.Unsettled, t.Scrap, t.dirty = false, t.Copy == nil, true; t.Following || t.staging() {
				s.reload(t, "a change of its definition at the destination was cut short")
			}
		}
		switch setback, carried := s.carried.setbacks[t.Name]; {
		case carried && setback.hold != nil:
			s.hold(t, setback.hold.Kind, &connector.Problem{Cause: setback.hold.Cause, Remedy: setback.hold.Remedy})
			t.Hold.At = setback.hold.At
		case carried:
			s.reload(t, setback.reload)
		case t.Hold != nil && t.Hold.Kind == heldByValue && s.carried.retryHolds:
			s.reload(t, "it was held, and is being tried again")
		case s.carried.gap != "" && t.logged() && (t.Following || t.staging()):
			s.reload(t, s.carried.gap)
		case t.Load != nil && t.Load.Refresh:
			s.abandonLoad(t)
		case t.staging() && len(t.Source.Key) == 0:
			s.restartLoad(t)
		}
	}
	if s.carried.gap != "" {
		s.position, s.headerDirty = "", true
	}
}

// run takes turns between the two motions.
func (s *session) run(ctx context.Context) error {
	for {
		if err := s.attend(ctx); err != nil {
			return err
		}
		if err := s.steerLog(ctx); err != nil {
			return err
		}
		s.steered = true
		s.startPolls(ctx)
		if s.options.Once && s.delivered() {
			return s.commitNow(ctx)
		}
		began := time.Now()
		loaded, err := s.loadRound(ctx)
		if err != nil {
			return err
		}
		if loaded {
			err = s.catchUp(ctx, 2*time.Since(began))
		} else if err = s.commit(ctx); err == nil {
			err = s.followOne(ctx, s.nextChore())
		}
		for _, step := range []func(context.Context) error{s.finishPolls, s.finishLoads, s.pruneHistories, s.scheduleVerify, s.endLogRun} {
			if err == nil {
				err = step(ctx)
			}
		}
		// After a round, the commit waits until the next round's readers are at work.
		if err == nil && !loaded {
			err = s.commit(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// attend does what is due or has been asked for.
func (s *session) attend(ctx context.Context) error {
	requests, fresh := s.board.takeRequests()
	if fresh || len(requests) > 0 || !time.Now().Before(s.catalogDue) {
		if err := s.checkCatalog(ctx); err != nil {
			return err
		}
	}
	if len(requests) == 0 {
		return nil
	}
	return s.serve(ctx, requests)
}

// nextChore says how long the session may wait for the log.
func (s *session) nextChore() time.Duration {
	if len(s.promotable()) > 0 {
		return 0
	}
	due := s.catalogDue
	if !s.header.Paused {
		due = s.timetable.soonest(due)
	}
	sooner := func(t time.Time) {
		if t.Before(due) {
			due = t
		}
	}
	if s.position != s.durable {
		sooner(s.committedAt.Add(idleCommitEvery))
	}
	for _, t := range s.tables {
		if t.Load != nil && time.Until(t.Load.waitUntil) > -time.Second {
			sooner(t.Load.waitUntil)
		}
	}
	return max(time.Until(due), time.Millisecond)
}

// delivered reports whether a run with --once is done.
func (s *session) delivered() bool {
	for _, t := range s.tables {
		if t.Load != nil || t.polled() && s.timetable.pending(t.Name) {
			return false
		}
	}
	return !s.timetable.pending(theLog)
}

// wantAll asks for a run of everything that has runs.
func (s *session) wantAll() {
	if s.usesLog() {
		s.timetable.want(theLog)
	}
	for _, t := range s.polledTables {
		s.timetable.want(t.Name)
	}
}
