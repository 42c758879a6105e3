package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/diff"
)

// A load scans a table into a stage while the log goes on. First loads, reloads and verifications
// are all loads; they differ in what becomes of the stage.
//
// One snapshot for the whole table would be simpler, but it dies with a crash, and holds back the
// source's vacuum and the log for hours. So chunks come from fresh snapshots, between batches of
// the log, and both are upserts into the stage. Whatever a chunk missed, or saw early, is replayed
// after it. That converges, given:
//
//  1. A read sees every transaction that was applied before it, or that the log will never yield.
//     A commit is in the log before it is visible, so their ids are kept in unseen, and a read whose
//     snapshot lacks one is put off. The list starts from Log.Writers, which also covers a restart.
//  2. A change with unsent cells whose base is missing, or may be from the future, puts its key on
//     Reread. That list commits with the rows.
//  3. A multiset cannot be upserted. It is read from one snapshot, and takes exactly the
//     transactions that this snapshot does not see.
//  4. The stage equals the source once Reread is empty and the log has passed a head taken after the last read.

// maxReread bounds Reread. A load that falls further behind than this is cheaper begun again.
const maxReread = 2_000_000

// beginLoads readies some loads for their first read of this session.
func (s *session) beginLoads(ctx context.Context, tables []*table) error {
	var unclaimed []*table
	for _, t := range s.tables {
		if t.Load != nil && !t.claimed {
			unclaimed = append(unclaimed, t)
		}
	}
	if _, err := s.claimFor(ctx, unclaimed); err != nil {
		return err
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.Load == nil || t.Load.admitted })
	if len(tables) == 0 {
		return nil
	}
	if err := s.commit(ctx); err != nil { // earlier stages go first
		return err
	}
	err := s.beginCursors(ctx, slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.logged() || t.Load.Tracker != nil }))
	tables = slices.DeleteFunc(tables, func(t *table) bool { return t.Load == nil || t.polled() && t.Load.Tracker == nil })
	var head change.Position
	if err == nil && slices.ContainsFunc(tables, (*table).logged) {
		head, err = s.source.Head(ctx)
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		if t.Load.scanEnd, t.Load.target = head, head; t.staging() {
			continue
		}
		tx, err := s.txFor(ctx, t.Policy.Local)
		if err != nil {
			return err
		}
		t.Load.Stage, t.dirty = s.placeTable(t).stage, true
		if err := tx.Create(ctx, t.target(&t.Load.Stage)); err != nil {
			return s.refused(t, err)
		}
		if !t.Following {
			t.Since = head
		}
	}
	s.track() // before Writers: what the log skipped until now is then visible, or listed
	for _, t := range tables {
		if t.logged() {
			if t.Load.unseen, err = s.source.Writers(ctx, t.Source); err != nil {
				return err
			}
		}
		t.Load.admitted = true
	}
	return nil
}

func (s *session) applyToStage(ctx context.Context, t *table, changes *change.Changes, unshaped []change.Change) error {
	l := t.Load
	if l.admitted && l.snapshot == nil {
		l.unseen = appendTxns(l.unseen, unshaped)
	}
	if t.asksAtTruncate() && !t.Following && t.Copy != nil && t.Answer == "" && slices.ContainsFunc(unshaped, isTruncate) {
		s.ask(t, heldByTruncate, "it was truncated at the source")
		return nil
	}
	if len(t.Source.Key) == 0 {
		if l.snapshot == nil {
			return nil
		}
		changes = new(*changes)
		changes.List = slices.DeleteFunc(slices.Clone(changes.List), func(c change.Change) bool { return l.snapshot.Sees(c.Txn) })
	}
	pastScan := l.Scanned && l.admitted && s.source.Reached(s.position, l.scanEnd)
	s.forgetEarly(l)
	delta, reread := change.Fold(changes, &change.Replay{Early: func(keys arrow.RecordBatch, row int) bool {
		return !pastScan || l.early[change.KeyText(keys, row)]
	}})
	if len(t.Source.Key) == 0 {
		if err := s.owe(l, &delta); err != nil {
			return err
		}
	}
	missing, err := s.write(ctx, t, &l.Stage, delta)
	if err != nil {
		return err
	}
	if !l.Touched || reread != nil || len(missing) > 0 {
		l.Touched, t.dirty = true, true
	}
	key := changes.Table.Pick(changes.Table.Key)
	if l.Reread.add(key, reread); len(missing) > 0 {
		l.Reread.add(key, change.Take(key, change.Project(delta.Patches.Rows, changes.Table.Key), missing))
	}
	if l.Reread.count() > maxReread {
		s.restartLoad(t)
	}
	return nil
}

// owe puts off a multiset's deletes, since the scan may not have brought their rows yet.
func (s *session) owe(l *load, delta *change.Delta) error {
	if delta.Truncate {
		l.forgetOwed()
	}
	if l.owed == nil {
		l.owed = diff.NewSpool(s.room())
	}
	defer func() { delta.Deletes = nil }()
	return l.owed.Add(delta.Deletes)
}

func (s *session) settleOwed(ctx context.Context, t *table) error {
	l := t.Load
	if l.owed == nil {
		return nil
	}
	defer l.forgetOwed()
	return l.owed.Rows(func(rows arrow.RecordBatch) error {
		_, err := s.write(ctx, t, &l.Stage, change.Delta{Deletes: rows})
		return err
	})
}

func (l *load) forgetOwed() {
	if l.owed != nil {
		l.owed.Close()
		l.owed = nil
	}
}

// forgetEarly notes that the log has caught up with the rows that were read again.
func (s *session) forgetEarly(l *load) {
	if l.admitted && s.source.Reached(s.position, l.target) {
		l.early = nil
	}
}

// rereadDue holds a short list back until the log has passed the last read. Read sooner, the rows
// would be further ahead of the log, and so more of them would move before it got there.
func (s *session) rereadDue(l *load) bool {
	if l == nil || !l.admitted || len(l.Reread) == 0 || time.Now().Before(l.waitUntil) {
		return false
	}
	return s.source.Reached(s.position, l.target) || l.Reread.count() > maxReread/20
}

// errUnseen puts a read off.
var errUnseen = errors.New("transactions that wrote to the table are still open")

// openSeeing opens a read whose snapshot sees the given transactions. It also returns the last
// snapshot that it took, if any.
func openSeeing(unseen []change.TxnID, open func() (connector.Scan, error)) (connector.Scan, connector.Snapshot, error) {
	for wait := time.Millisecond; ; wait *= 4 {
		scan, err := open()
		if err != nil {
			return nil, nil, err
		}
		snapshot := scan.Snapshot()
		if !slices.ContainsFunc(unseen, func(id change.TxnID) bool { return !snapshot.Sees(id) }) {
			return scan, snapshot, nil
		}
		if scan.Close(); wait > 20*time.Millisecond {
			return nil, snapshot, errUnseen
		}
		time.Sleep(wait)
	}
}

// afterRead takes in how a read of a loading table ended. It returns an error that is not the table's own.
func (s *session) afterRead(ctx context.Context, t *table, snapshot connector.Snapshot, err error) error {
	l := t.Load
	if snapshot != nil {
		l.unseen = slices.DeleteFunc(l.unseen, snapshot.Sees)
	}
	waiting := ""
	switch {
	case errors.Is(err, errUnseen):
		waiting, l.waitUntil = err.Error(), time.Now().Add(250*time.Millisecond)
	case errors.Is(err, connector.ErrBusy):
		waiting, l.waitUntil = err.Error(), time.Now().Add(3*time.Second)
	}
	if waiting != l.waiting {
		if l.waiting, s.reshown = waiting, true; waiting != "" {
			s.logger.Info("a load is waiting", "table", t.Name, "because", waiting)
		}
	}
	if err == nil || waiting != "" {
		return nil
	}
	// A change of definition may be behind it, and then has its own answer.
	if err := s.checkCatalog(ctx); err != nil || t.Load != l {
		return err
	}
	return s.setAside(t, err)
}

// finishLoads reads the listed keys again, and ends the loads whose stage now equals the source.
func (s *session) finishLoads(ctx context.Context) error {
	for _, t := range s.tables {
		if t.draining() && s.heard && s.source.Reached(s.position, t.Load.After) {
			s.reload(t, t.Load.Reason)
		}
		if s.rereadDue(t.Load) {
			if err := s.reread(ctx, t); err != nil {
				return err
			}
		}
	}
	if len(s.promotable()) == 0 {
		return nil
	}
	// A rewrite during the scan leaves no other trace.
	if err := s.checkCatalog(ctx); err != nil {
		return err
	}
	if err := s.commit(ctx); err != nil { // which may set a model back
		return err
	}
	return s.promote(ctx, s.promotable())
}

// promotable returns the tables whose loads have converged, and wait for no table that they are linked to.
func (s *session) promotable() (ready []*table) {
	behind := func(t *table) bool { return t.Load != nil && !t.Following && !s.converged(t) }
	for _, t := range s.tables {
		if s.converged(t) && (t.Following || !slices.ContainsFunc(s.linkedTo(t), behind)) {
			ready = append(ready, t)
		}
	}
	return ready
}

func (s *session) converged(t *table) bool {
	switch l := t.Load; {
	case l == nil:
		return false
	case t.Policy.Stored != "":
		return t.inputsLive() && !t.draining()
	case t.polled():
		return l.rows != nil || l.admitted && l.Scanned
	default:
		return l.admitted && l.Scanned && len(l.Reread) == 0 && s.heard && s.source.Reached(s.position, l.target)
	}
}

func (s *session) reread(ctx context.Context, t *table) error {
	l := t.Load
	s.forgetEarly(l)
	var snapshot connector.Snapshot
	var err error
	for len(l.Reread) > 0 && err == nil {
		keys := l.Reread[0]
		var scan connector.Scan
		scan, snapshot, err = openSeeing(l.unseen, func() (connector.Scan, error) {
			keys, err := s.shapeOf(t).SourceKeys(keys)
			if err != nil {
				return nil, err
			}
			return s.source.Lookup(ctx, t.Source, keys, s.options.BatchBytes)
		})
		if err != nil {
			break
		}
		if l.Scanned {
			if l.early == nil {
				l.early = map[string]bool{}
			}
			for row := range change.Count(keys) {
				l.early[change.KeyText(keys, row)] = true
			}
		}
		err = drain(scan, s.shaping(t, func(rows arrow.RecordBatch) error {
			_, err := s.write(ctx, t, &l.Stage, change.Delta{Updates: rows})
			return err
		}))
		if err == nil {
			l.Reread, t.dirty = l.Reread[1:], true
		}
	}
	if errors.Is(err, errRewind) {
		return err
	}
	if err := s.afterRead(ctx, t, snapshot, err); err != nil {
		return err
	}
	l.target, err = s.source.Head(ctx)
	return err
}
