package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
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

	feed      *connector.Feed // nil until the log is opened
	following sync.WaitGroup
	logEnded  chan error
	heard     bool // the log has proved that it goes on from the position
	decoded   map[*change.Table]*table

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
	s := &session{Pipeline: p, state: st, durable: st.position, decoded: map[*change.Table]*table{}}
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
		if t.Load != nil {
			t.Load.close()
		}
	}
	s.following.Wait()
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
	s.headerDirty, s.header = s.header != header, header
	s.recover()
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
	if s.position == "" {
		if s.position, err = s.source.Start(ctx); err != nil {
			return err
		}
		if err := s.commitNow(ctx); err != nil {
			return err
		}
		s.started = true
	}
	if s.options.Once && s.onceTarget == "" {
		s.onceAt = time.Now()
		if s.onceTarget, err = s.source.Head(ctx); err != nil {
			return err
		}
	}
	s.feed = connector.NewFeed(s.position, connector.Limits{
		Changes: s.config.Batch.MaxChanges, Bytes: s.options.BatchBytes, Age: s.config.Batch.MaxAge,
	})
	s.track()
	s.logEnded = make(chan error, 1)
	from := s.position
	s.following.Go(func() { s.logEnded <- s.source.Follow(ctx, from, s.feed) })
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
		case carried:
			s.reload(t, setback.reload)
		case t.Hold != nil && t.Hold.Kind == heldByValue && s.carried.retryHolds:
			s.reload(t, "it was held, and is being tried again")
		case s.carried.gap != "" && (t.Following || t.staging()):
			s.reload(t, s.carried.gap)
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
		if err != nil {
			return err
		}
		if err := s.finishLoads(ctx); err != nil {
			return err
		}
		if err := s.pruneHistories(ctx); err != nil {
			return err
		}
		if s.scheduleVerify(); s.options.Once && s.delivered() {
			s.applied = later(s.applied, s.onceAt)
			s.noteThrough(true)
			return s.commitNow(ctx)
		}
		// After a round, the commit waits until the next round's readers are at work.
		if !loaded {
			if err := s.commit(ctx); err != nil {
				return err
			}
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
	due := s.catalogDue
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
		if t.Load != nil {
			return false
		}
	}
	return s.heard && s.source.Reached(s.position, s.onceTarget)
}
