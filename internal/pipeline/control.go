package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	pause          *bool
	sync           bool
	done           chan struct{}
	refusal        error
}

// AwaitFresh returns once everything that the source had committed, to its catalog too, is visible in some
// tables of the destination, or in all. Those that are delivered in runs get one now.
func (p *Pipeline) AwaitFresh(ctx context.Context, tables []change.TableName) error {
	if p.disabled() {
		return nil // its tables say that they no longer change
	} else if p.board.isPaused() {
		return errors.New("the pipeline is paused; `logwake resume " + p.config.Name + "` ends that")
	}
	asked := time.Now()
	polled, logged := p.board.feeding(tables)
	var head change.Position
	if logged {
		var err error
		if head, err = p.source.Head(ctx); err != nil {
			return fmt.Errorf("the source cannot be asked how far it is: %w", err)
		}
		if !p.config.Schedule.Continuous() {
			p.timetable.want(theLog)
		}
	}
	for _, name := range polled {
		p.timetable.want(name)
	}
	var failure string
	err := p.board.await(ctx, func(b *board) bool {
		if b.catalogChecked.Before(asked) {
			b.wantCatalog()
			return false
		}
		return (!logged || p.source.Reached(b.position, head)) && !slices.ContainsFunc(polled, func(name change.TableName) bool {
			ended, why := p.timetable.outcome(name, asked)
			if !strings.HasPrefix(why, heldRun) {
				failure = cmp.Or(failure, why)
			}
			return !ended
		})
	})
	if err == nil && failure != "" {
		err = errors.New(failure)
	}
	return err
}

// Pause stops reading the source, also across restarts, or goes on again.
func (p *Pipeline) Pause(ctx context.Context, pause bool) error {
	return p.ask(ctx, &request{pause: &pause})
}

// Sync begins a run of everything that is delivered in runs.
func (p *Pipeline) Sync(ctx context.Context) error { return p.ask(ctx, &request{sync: true}) }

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
		if r.sync {
			s.wantAll()
		}
		if r.pause != nil {
			s.pause(*r.pause)
		}
		for _, name := range r.tables {
			t := s.tables[name]
			if t == nil || t.Retired != "" {
				continue
			}
			switch {
			case r.verify:
				s.beginVerify(t, r.repair)
			case r.answer != "" && t.asking():
				s.answer(t, r.answer)
			case r.answer != "":
				r.refusal = &connector.Problem{Cause: fmt.Sprintf("%s is not held by a truncate or by rows that the source lacks: it is %s", name, t.state())}
			case t.draining():
			case t.Following:
				t.stopPoll()
				s.abandonLoad(t)
				t.Load = &load{Reason: byRequest}
			case t.Hold != nil && (t.Hold.Kind == heldByCatalog || t.Hold.Kind == heldByInput), t.asking():
				r.refusal = &connector.Problem{Cause: fmt.Sprintf("%s cannot be reloaded yet: %s", name, t.Hold.Cause), Remedy: t.Hold.Remedy}
			default:
				t.misfits = 0
				s.reload(t, byRequest)
			}
			if t.Load != nil && s.header.Paused {
				s.wantAll()
			}
		}
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.board.answer(requests)
	return nil
}

// pause also cuts short the runs that are under way. Each is taken up again, from where it was committed.
func (s *session) pause(paused bool) {
	if s.header.Paused, s.headerDirty = paused, true; !paused {
		return
	}
	const why = "the pipeline was paused"
	for _, t := range s.polledTables {
		t.stopPoll()
		s.timetable.end(t.Name, why)
	}
	s.timetable.end(theLog, why)
	s.target = ""
}
