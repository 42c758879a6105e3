package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"logwake/internal/change"
	"logwake/internal/status"
)

// board is where a pipeline's goroutine meets the others: it shows its state here, and takes requests.
type board struct {
	began  time.Time
	wake   chan struct{} // tells the session to look at the requests
	logger *slog.Logger

	mu           sync.Mutex
	changed      chan struct{} // closed and replaced at every change
	state        status.PipelineState
	failure      error
	failingSince time.Time
	gap          string // until every table is copied again
	alerts       map[alertKey]status.Alert

	tables  []status.Placed // never modified once set
	index   map[change.TableName]int
	retired map[change.TableName]bool
	loaded  map[change.TableName]int64 // rows since the tables were last shown

	position       change.Position // empty until the log has been heard
	through        time.Time       // as stored
	catalogChecked time.Time
	changes        int64
	lag            lagClock
	retention      retention

	requests      []*request
	catalogWanted bool
}

// update makes a change, and wakes those who wait for one.
func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

// await returns when done, which is called with the lock held, is true, or the pipeline has stopped.
func (b *board) await(ctx context.Context, done func(*board) bool) error {
	for {
		b.mu.Lock()
		ok, changed, stopped, failure := done(b), b.changed, b.state == status.Stopped || b.state == status.Disabled, b.failure
		b.mu.Unlock()
		switch {
		case ok:
			return nil
		case stopped:
			return errors.Join(errors.New("the pipeline is not running"), failure)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errors.Join(ctx.Err(), failure)
		}
	}
}

func (b *board) setState(state status.PipelineState, failure error) {
	b.update(func() {
		if b.failure == nil {
			b.failingSince = time.Now()
		}
		b.state, b.failure, b.position = state, failure, ""
	})
}

func describe(t *table) status.Placed {
	shown := status.Placed{At: t.As, Table: status.Table{Name: t.Name.String(), State: t.state(), Notes: t.notes, Verified: t.Verified}}
	if t.As != t.Name && t.As != (change.TableName{Name: t.Name.Name}) && t.As != (change.TableName{}) {
		shown.As = t.As.String()
	}
	if t.History != nil {
		shown.History = t.History.describe(t.Policy)
	}
	if t.Surplus {
		shown.Notes = append(slices.Clip(shown.Notes), "the copy keeps rows that the source no longer has, as it was told to")
	}
	if t.Repeated > 0 {
		shown.Notes = append(slices.Clip(shown.Notes), "its last load found rows that share a `key`, and left out "+humanize.Comma(t.Repeated))
	}
	switch l := t.Load; {
	case t.Retired != "":
		shown.Reason = t.Retired + ", so this copy no longer changes"
	case t.Hold != nil:
		shown.Reason, shown.Remedy = t.Hold.Cause, t.Hold.Remedy
	case l != nil:
		shown.Reason, shown.LoadedRows, shown.Verifying = l.Reason, l.Rows, l.Verify
		if l.waiting != "" {
			shown.Reason = "waiting: " + l.waiting
		}
		if t.listing != nil {
			if shown.EstimatedRows = t.listing.Rows; !t.listing.Captured {
				shown.Reason = "waiting: the table is locked, so the log cannot be made to carry it"
			}
		}
	}
	return shown
}

// showTables shows the tables as they are committed.
func (b *board) showTables(st *state) { b.show(st, false) }

// showSetbacks shows the tables ahead of a commit, but for those that it turns live.
func (b *board) showSetbacks(st *state) { b.show(st, true) }

func (b *board) show(st *state, early bool) {
	var turnedLive []string
	b.update(func() {
		tables, index, retired := make([]status.Placed, 0, len(st.tables)), map[change.TableName]int{}, map[change.TableName]bool{}
		for _, t := range st.sorted() {
			shown, before := describe(t), b.table(t.Name)
			if early && shown.State == status.Live && before.State != "" {
				shown.Table = before
			}
			retired[t.Name] = t.Retired != ""
			if shown.State == status.Live && before.State != status.Live && before.State != "" {
				turnedLive = append(turnedLive, shown.Name)
			}
			index[t.Name], tables = len(tables), append(tables, shown)
		}
		b.tables, b.index, b.retired, b.through = tables, index, retired, st.header.Through
		clear(b.loaded)
	})
	for _, name := range turnedLive {
		b.logger.Info("live", "table", name)
	}
}

// table is called with the lock held.
func (b *board) table(name change.TableName) status.Table {
	if i, ok := b.index[name]; ok {
		return b.tables[i].Table
	}
	return status.Table{}
}

func (b *board) showProgress(position change.Position, catalogChecked time.Time) {
	b.update(func() {
		b.state, b.failure, b.position, b.catalogChecked = status.Running, nil, position, catalogChecked
		b.lag.advance(position)
	})
}

func (b *board) countChanges(n int, committed time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changes += int64(n)
	b.lag.noteCommit(committed)
}

func (b *board) countLoaded(name change.TableName, rows int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.loaded[name] += rows
}

// wantCatalog is called with the lock held.
func (b *board) wantCatalog() {
	b.catalogWanted = true
	b.nudge()
}

func (b *board) nudge() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *board) enqueue(r *request) {
	b.update(func() { b.requests = append(b.requests, r) })
	b.nudge()
}

func (b *board) dequeue(r *request) {
	b.update(func() { b.requests = slices.DeleteFunc(b.requests, func(queued *request) bool { return queued == r }) })
}

// takeRequests returns the requests, which stay queued for a later session until they are answered.
func (b *board) takeRequests() (requests []*request, catalogWanted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	catalogWanted, b.catalogWanted = b.catalogWanted, false
	return slices.Clone(b.requests), catalogWanted
}

func (b *board) answer(requests []*request) {
	for _, r := range requests {
		close(r.done)
		b.dequeue(r)
	}
}
