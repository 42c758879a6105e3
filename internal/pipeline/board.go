package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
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
	paused         bool
	unlogged       bool      // the pipeline does without the log
	through        time.Time // as stored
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
	shown := status.Placed{At: t.As, Table: status.Table{Name: t.Name.String(), State: t.state(), Notes: t.notes, Verified: t.Verified, Mode: t.Policy.Mode}}
	shown.Computed = t.Policy.Stored != ""
	if t.Policy.Local {
		shown.At = change.TableName{}
	} else if t.As != t.Name && t.As != (change.TableName{Name: t.Name.Name}) && t.As != (change.TableName{}) {
		shown.As = t.As.String()
	}
	if t.History != nil {
		shown.History = t.History.describe(t.Policy)
	}
	if t.Surplus {
		shown.Notes = append(slices.Clip(shown.Notes), keptAsTold)
	}
	if t.Repeated > 0 {
		shown.Notes = append(slices.Clip(shown.Notes), "rows share a `key`, and "+humanize.Comma(t.Repeated)+" have been left out or replaced; a delete of one leaves its key with no row")
	}
	if t.Undetected != "" {
		shown.Notes = append(slices.Clip(shown.Notes), "the last delete detection was skipped: "+t.Undetected)
	}
	if t.increment != nil && t.increment.nulls > 0 {
		shown.Notes = append(slices.Clip(shown.Notes), humanize.Comma(t.increment.nulls)+" of its rows have no cursor, and are read by every run")
	}
	if t.Policy.History && t.History != nil && len(t.History.Covered) > 1 {
		spans := t.History.Covered[len(t.History.Covered)-2:]
		shown.Notes = append(slices.Clip(shown.Notes), fmt.Sprintf("its history has only the net change from %s to %s, when it was reloaded",
			spans[0].To.UTC().Format(time.RFC3339), spans[1].From.UTC().Format(time.RFC3339)))
	}
	switch l := t.Load; {
	case t.Retired != "":
		shown.Reason = t.Retired + ", so this copy no longer changes"
	case t.Hold != nil:
		shown.Reason, shown.Remedy = t.Hold.Cause, t.Hold.Remedy
	case l != nil && !l.Refresh:
		shown.Reason, shown.LoadedRows, shown.Verifying = l.Reason, l.Rows, l.Verify
		if l.waiting != "" {
			shown.Reason = "waiting: " + l.waiting
		}
		if t.listing != nil {
			if shown.EstimatedRows = t.listing.Rows; t.logged() && !t.listing.Captured {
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
		b.tables, b.index, b.retired, b.through, b.paused = tables, index, retired, st.header.Through, st.header.Paused
		clear(b.loaded)
	})
	for _, name := range turnedLive {
		b.logger.Info("live", "table", name)
	}
}

// feeding returns the polled tables that some of the destination's come from, or that any do, and whether the log feeds any.
func (b *board) feeding(tables []change.TableName) (polled []change.TableName, logged bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	asked := func(t status.Placed) bool { return tables == nil || slices.Contains(tables, t.At) }
	computed := slices.ContainsFunc(b.tables, func(t status.Placed) bool { return t.Computed && asked(t) })
	logged = tables == nil
	for _, name := range b.listed() {
		t := b.tables[b.index[name]]
		if input := strings.HasPrefix(name.Schema, status.InputPrefix); !asked(t) && (!computed || !input) {
			continue
		} else if t.Mode != "" {
			polled = append(polled, name)
		}
		logged = logged || t.Mode == "" && !t.Computed
	}
	return polled, logged && !b.unlogged
}

// table is called with the lock held.
func (b *board) table(name change.TableName) status.Table {
	if i, ok := b.index[name]; ok {
		return b.tables[i].Table
	}
	return status.Table{}
}

func (b *board) showProgress(position change.Position, catalogChecked time.Time, paused bool) {
	b.update(func() {
		if b.state, b.failure, b.position, b.catalogChecked = status.Running, nil, position, catalogChecked; paused {
			b.state = status.Paused
		}
		b.paused = paused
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
