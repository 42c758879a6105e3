package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/status"
)

// request asks the session to begin loads. done is closed once that is durable.
type request struct {
	tables         []change.TableName
	verify, repair bool
	answer         string // to a question, if this is one
	done           chan struct{}
	refusal        error
}

// AwaitFresh returns once everything that the source had committed, to its catalog too, is visible at the destination.
func (p *Pipeline) AwaitFresh(ctx context.Context) error {
	if p.disabled() {
		return nil // its tables say that they no longer change
	}
	asked := time.Now()
	head, err := p.source.Head(ctx)
	if err != nil {
		return fmt.Errorf("the source cannot be asked how far it is: %w", err)
	}
	return p.board.await(ctx, func(b *board) bool {
		if b.catalogChecked.Before(asked) {
			b.wantCatalog()
			return false
		}
		return p.source.Reached(b.position, head)
	})
}

// Reload begins to copy tables again. Their old rows are served until the new ones are whole.
func (p *Pipeline) Reload(ctx context.Context, names []change.TableName) error {
	r := &request{tables: names}
	if err := p.ask(ctx, r); err != nil {
		return err
	}
	return r.refusal
}

// Resolve answers the question that holds some tables: whether rows that the source no longer has are to go.
func (p *Pipeline) Resolve(ctx context.Context, names []change.TableName, apply bool) error {
	r := &request{tables: names, answer: config.TruncateIgnore}
	if apply {
		r.answer = config.TruncateApply
	}
	if err := p.ask(ctx, r); err != nil {
		return err
	}
	return r.refusal
}

// Verify compares tables with the source by value, and returns when all are done.
func (p *Pipeline) Verify(ctx context.Context, names []change.TableName, repair bool) ([]status.Verification, error) {
	asked := time.Now()
	if err := p.ask(ctx, &request{tables: names, verify: true, repair: repair}); err != nil {
		return nil, err
	}
	results := make([]status.Verification, len(names))
	err := p.board.await(ctx, func(b *board) bool {
		for i, name := range names {
			switch t := b.table(name); {
			case t.Verifying:
				return false
			case t.Verified != nil && t.Verified.At.After(asked):
				results[i] = *t.Verified
			default:
				results[i] = status.Verification{Table: name.String(), At: asked, Error: fmt.Sprintf("it is %s, not live", t.State)}
			}
		}
		return true
	})
	return results, err
}

func (p *Pipeline) ask(ctx context.Context, r *request) error {
	if p.board.isStandby() {
		return &connector.Problem{Cause: "this process is a standby", Remedy: "ask the one that is running the pipeline, with --server"}
	}
	r.done = make(chan struct{})
	p.board.enqueue(r)
	defer p.board.dequeue(r)
	return p.board.await(ctx, func(*board) bool {
		select {
		case <-r.done:
			return true
		default:
			return false
		}
	})
}

// serve begins the loads that were asked for, and commits.
func (s *session) serve(ctx context.Context, requests []*request) error {
	for _, r := range requests {
		for _, name := range r.tables {
			switch t := s.tables[name]; {
			case t == nil || t.Retired != "":
			case r.verify:
				s.beginVerify(t, r.repair)
			case r.answer != "" && t.asking():
				s.answer(t, r.answer)
			case r.answer != "":
				r.refusal = &connector.Problem{Cause: fmt.Sprintf("%s is not held by a truncate or by rows that the source lacks: it is %s", name, t.state())}
			case t.Following:
				s.abandonLoad(t)
				t.Load = &load{Reason: "it was asked for"}
			case t.Hold != nil && t.Hold.Kind == heldByCatalog, t.asking():
				r.refusal = &connector.Problem{Cause: fmt.Sprintf("%s cannot be reloaded yet: %s", name, t.Hold.Cause), Remedy: t.Hold.Remedy}
			default:
				t.misfits = 0
				s.reload(t, "it was asked for")
			}
		}
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.board.answer(requests)
	return nil
}

func (s *session) beginVerify(t *table, repair bool) {
	switch {
	case !t.Following:
	case t.Load == nil:
		t.Load, t.dirty = &load{Verify: true, Repair: repair}, true
	case t.Load.Verify && repair:
		t.Load.Repair, t.dirty = true, true
	}
}

// scheduleVerify begins the verifications that are due, one table at a time: each needs room for a second copy.
func (s *session) scheduleVerify() {
	every := s.config.Verify.Every
	if every == 0 {
		return
	}
	var due []*table
	for _, t := range s.tables {
		if t.Load != nil && t.Load.Verify {
			return
		}
		if t.Following && t.Load == nil && time.Since(t.Checked) >= every && (!s.options.Once || t.Checked.Before(s.board.began)) {
			due = append(due, t)
		}
	}
	if len(due) > 0 {
		s.beginVerify(slices.MinFunc(due, func(a, b *table) int { return a.Checked.Compare(b.Checked) }), s.config.Verify.Repair)
	}
}
