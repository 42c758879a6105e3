package pipeline

import (
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/status"
)

// A table's state is never stored. It follows from facts that commit with the rows:
//
//	state      facts                                   moved there by
//	loading    no Copy yet                             the catalog check, finding a new table
//	live       Following                               promote, once the log has passed a load's last read
//	reloading  a Copy, and a Load that will replace it a gap, a change that the log cannot carry, or the user
//	held       a Hold                                  a problem in the catalog, or a value that does not fit, or a question
//	(retired)  Retired; no longer listed               the table leaving the source or the selection
//
// A held or retired table comes back only by a load. A crash loses the open transaction and the
// fields that are not exported, so a load resumes at its Cursor; a multiset's starts again.
func (t *table) state() status.TableState {
	switch {
	case t.Hold != nil || t.Retired != "":
		return status.Held
	case t.Copy == nil:
		return status.Loading
	case t.Load != nil && !t.Load.Verify && !t.Load.Refresh:
		return status.Reloading
	}
	return status.Live
}

func (t *table) staging() bool { return t.Load != nil && t.Load.Stage != nil }

func (t *table) draining() bool { return t.Load != nil && t.Load.After != "" }

// detach stops the table's Copy from following the log, and ends its load.
func (s *session) detach(t *table) {
	if t.draining() {
		s.unsettle() // its description is out of date
	}
	t.stopPoll()
	t.Following, t.decoding, t.Since, t.increment = false, nil, "", nil
	t.History.uncover(s.through())
	s.abandonLoad(t)
}

func (s *session) abandonLoad(t *table) {
	if t.staging() {
		t.Litter = append(t.Litter, t.Load.Stage.Name)
	}
	if t.Load != nil {
		t.Load.close()
	}
	t.Load, t.dirty = nil, true
}

func (l *load) close() {
	if l.forgetOwed(); l.spool != nil {
		l.spool.Close()
	}
	if l.multiset != nil {
		l.multiset.Close()
		l.multiset = nil
	}
}

// reload freezes a Copy that the log can no longer keep right, and queues a load.
func (s *session) reload(t *table, reason string) {
	if t.asking() {
		return
	}
	if t.Copy != nil && (t.Load == nil || t.Following) {
		s.logger.Warn("reloading", "table", t.Name, "because", reason)
	}
	s.detach(t)
	t.Load, t.Hold, t.Retired = &load{Reason: reason}, nil, ""
	// Their changes would be checked against rows that no longer change.
	for _, other := range s.linkedTo(t) {
		if other.Following || other.Hold != nil && other.Hold.Kind == heldByValue {
			s.reload(other, "the destination checks its rows against "+t.Name.String()+", which is being reloaded")
		}
	}
}

// restartLoad begins a load again from nothing. A Copy that is following goes on.
func (s *session) restartLoad(t *table) {
	again := &load{Reason: t.Load.Reason, Verify: t.Load.Verify, Repair: t.Load.Repair}
	if s.abandonLoad(t); !t.Following {
		s.detach(t)
	}
	t.Load = again
}

func (s *session) hold(t *table, kind holdKind, problem *connector.Problem) {
	next := &hold{Kind: kind, Cause: problem.Cause, Remedy: problem.Remedy}
	if t.asking() || t.Hold != nil && *t.Hold == *next {
		return
	}
	s.detach(t)
	t.Hold, t.Retired = next, ""
}

// retire leaves a table's rows as they are: data is never dropped on a guess.
func (s *session) retire(t *table, reason string) {
	if t.Retired == "" {
		s.logger.Warn("no longer copying", "table", t.Name, "because", reason)
		s.detach(t)
		s.timetable.plan(t.Name, config.Schedule{})
		if t.Hold, t.Retired, t.Result = nil, reason, nil; t.Policy.Local {
			t.Copy = nil
		}
	}
}
