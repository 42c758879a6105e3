package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// followOne applies the next batch, if one comes before the wait is over or someone wants the session.
func (s *session) followOne(ctx context.Context, wait time.Duration) error {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	batch, err := s.nextBatch(ctx, timer.C, s.board.wake)
	var midway []*table // their copies have part of a transaction
	for batch != nil && err == nil {
		if err = s.applyBatch(ctx, batch); err != nil {
			break
		}
		if i := slices.IndexFunc(midway, func(t *table) bool { return !t.Following }); i >= 0 {
			return s.rewindFor(midway[i]) // it would be served that way
		}
		if !batch.Partial {
			break
		}
		for _, changes := range batch.Tables {
			for _, t := range s.tablesOf(changes) {
				if t.Following && !slices.Contains(midway, t) {
					midway = append(midway, t)
				}
			}
		}
		batch, err = s.nextBatch(ctx, nil, nil)
	}
	if err == nil && batch != nil {
		s.position, s.heard, s.applied = batch.Position, true, later(s.applied, batch.Committed)
	}
	return err
}

// catchUp follows the log to its present head, or for as long as the budget allows.
func (s *session) catchUp(ctx context.Context, budget time.Duration) error {
	if !s.reading {
		return nil
	}
	measured, err := s.source.Measure(ctx)
	for deadline := time.Now().Add(budget); err == nil && !s.source.Reached(s.position, measured.Head) && time.Now().Before(deadline); {
		if s.uncommitted >= s.config.Batch.MaxChanges {
			err = s.commit(ctx)
		} else {
			err = s.followOne(ctx, time.Until(deadline))
		}
	}
	return err
}

func (s *session) nextBatch(ctx context.Context, timeout <-chan time.Time, wake <-chan struct{}) (*change.Batch, error) {
	var ready <-chan struct{}
	var ended <-chan error
	for {
		if s.reading {
			if batch := s.feed.Take(); batch != nil {
				return batch, nil
			}
			ready, ended = s.feed.Ready(), s.reader.ended
		}
		select {
		case <-ready:
		case err := <-ended:
			return nil, cmp.Or(err, errors.New("the log ended"))
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout:
			return nil, nil
		case <-wake:
			return nil, nil
		}
	}
}

// tablesOf returns the tables that changes belong to, but for those that have stopped following since they were read.
func (s *session) tablesOf(changes *change.Changes) []*table {
	return slices.DeleteFunc(slices.Clone(s.decoded[changes.Table]), func(t *table) bool { return t.decoding != changes.Table })
}

func (s *session) applyBatch(ctx context.Context, batch *change.Batch) error {
	unexplained := func() bool {
		return slices.ContainsFunc(batch.Tables, func(c *change.Changes) bool {
			return c.Err != nil && slices.ContainsFunc(s.tablesOf(c), func(t *table) bool { return !t.draining() })
		})
	}
	if batch.Redefined || unexplained() {
		if err := s.checkCatalog(ctx); err != nil {
			return err
		}
	}
	if unexplained() {
		time.Sleep(100 * time.Millisecond) // a commit is in the log a moment before it is in the catalog
		if err := s.checkCatalog(ctx); err != nil {
			return err
		}
	}
	applied := 0
	for _, changes := range batch.Tables {
		tables := s.tablesOf(changes)
		for _, t := range tables {
			err := s.applyTo(ctx, t, changes)
			if err == nil && (t.Following || t.staging()) {
				err = changes.Err
			}
			if err := s.setAside(t, err); err != nil {
				return err
			}
		}
		if len(tables) > 0 {
			applied += len(changes.List)
			s.count(theLog, countOps(changes.List))
		}
	}
	s.uncommitted += applied
	s.board.countChanges(applied, batch.Committed)
	return nil
}

func (s *session) applyTo(ctx context.Context, t *table, changes *change.Changes) error {
	if len(changes.List) == 0 || t.decoding == nil {
		return nil
	}
	shaped, err := s.shapeOf(t).Changes(changes, s.lookup(ctx, changes.List))
	if s.needCopy(t, err) {
		return nil
	}
	if err == nil && t.Following {
		err = s.applyToCopy(ctx, t, shaped)
	}
	if err == nil && t.staging() {
		err = s.applyToStage(ctx, t, shaped, changes.List)
	}
	return err
}

// maxMisfits ends a round of reloads that would otherwise never end.
const maxMisfits = 3

// setAside deals with an error that is one table's own, and returns any other.
func (s *session) setAside(t *table, err error) error {
	problem, isProblem := errors.AsType[*connector.Problem](err)
	switch {
	case errors.Is(err, connector.ErrReshaped) && t.misfits < maxMisfits:
		t.misfits++
		s.reload(t, "its changes were made under a definition that the catalog no longer shows")
	case errors.Is(err, connector.ErrReshaped):
		s.hold(t, heldByValue, &connector.Problem{
			Cause: "its rows keep arriving in another shape than the catalog's", Remedy: "logwake reload " + t.Name.String(),
		})
	case errors.Is(err, connector.ErrBusy), errors.Is(err, errUnseen):
		s.reload(t, "a row had to be read again, and "+err.Error())
	case isProblem && problem.Severity != connector.Stop:
		s.hold(t, heldByValue, problem)
	default:
		return err
	}
	return nil
}
