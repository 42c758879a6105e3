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
			if t := s.tableOf(changes); t != nil && t.Following && !slices.Contains(midway, t) {
				midway = append(midway, t)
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
	for {
		if batch := s.feed.Take(); batch != nil {
			return batch, nil
		}
		select {
		case <-s.feed.Ready():
		case err := <-s.logEnded:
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

// tableOf returns the table that changes belong to, or nil if it has stopped following since they were read.
func (s *session) tableOf(changes *change.Changes) *table {
	if t := s.decoded[changes.Table]; t != nil && t.decoding == changes.Table {
		return t
	}
	return nil
}

func (s *session) applyBatch(ctx context.Context, batch *change.Batch) error {
	unexplained := func() bool {
		return slices.ContainsFunc(batch.Tables, func(c *change.Changes) bool { return c.Err != nil && s.tableOf(c) != nil })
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
		t := s.tableOf(changes)
		if t == nil {
			continue
		}
		unshaped, err := changes.List, changes.Err
		applied += len(unshaped)
		if err == nil {
			changes, err = s.shapeOf(t).Changes(changes, s.lookup(ctx, unshaped))
		}
		if err == nil && t.Following {
			err = s.applyToCopy(ctx, t, changes)
		}
		if err == nil && t.staging() {
			err = s.applyToStage(ctx, t, changes, unshaped)
		}
		if err := s.setAside(t, err); err != nil {
			return err
		}
	}
	s.uncommitted += applied
	s.board.countChanges(applied, batch.Committed)
	return nil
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
