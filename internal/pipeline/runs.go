package pipeline

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/status"
)

// theLog is the subject of the runs that read the log. Any other subject is a table.
var theLog = change.TableName{}

const (
	runsPrefix = "runs "
	heldRun    = "it is held: "
	keptRuns   = 10
	// retryRunAfter spaces out the attempts at a run that fails, unless its schedule is sooner.
	retryRunAfter = 5 * time.Second
)

// timetable knows which runs are due, and how the last ones went. It outlasts sessions, since a run
// that fails may have no destination to be recorded in, and is safe for concurrent use.
type timetable struct {
	mu       sync.Mutex
	subjects map[change.TableName]*subject
}

// subject is the runs of the log or of one table. The exported fields are stored.
type subject struct {
	Name change.TableName `json:"name"`
	Runs []status.Run     `json:"runs"`
	// Succeeded is when the last run that succeeded began.
	Succeeded time.Time `json:"succeeded,omitzero"`

	schedule config.Schedule
	current  *status.Run
	wanted   bool // somebody has asked for a run
	forced   bool // and this is it
	dirty    bool
}

func (tt *timetable) with(name change.TableName, do func(*subject)) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	if tt.subjects[name] == nil {
		tt.subjects[name] = &subject{Name: name}
	}
	do(tt.subjects[name])
}

func (s *subject) last() (run status.Run) {
	if len(s.Runs) > 0 {
		run = s.Runs[len(s.Runs)-1]
	}
	return run
}

// next returns when a run is due. However many were missed, that is one.
func (s *subject) next() time.Time {
	switch last := s.last(); {
	case last.Error != "":
		return slices.MinFunc([]time.Time{last.Ended.Add(retryRunAfter), s.schedule.Next(last.Ended)}, time.Time.Compare)
	case s.Succeeded.IsZero():
		return time.Time{}
	}
	return s.schedule.Next(s.Succeeded)
}

// plan gives a subject its schedule. A continuous one takes it off the timetable.
func (tt *timetable) plan(name change.TableName, schedule config.Schedule) {
	tt.mu.Lock()
	known := tt.subjects[name] != nil
	tt.mu.Unlock()
	if known || !schedule.Continuous() {
		tt.with(name, func(s *subject) {
			if s.schedule = schedule; schedule.Continuous() && name != theLog {
				s.current, s.wanted = nil, false
			}
		})
	}
}

func (tt *timetable) want(name change.TableName) { tt.with(name, func(s *subject) { s.wanted = true }) }

func (tt *timetable) pending(name change.TableName) (pending bool) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	s := tt.subjects[name]
	return s != nil && (s.wanted || s.current != nil)
}

// begin reports whether a run is under way, beginning one that is wanted; or due, if onSchedule; or needed, unless the last has just failed.
func (tt *timetable) begin(name change.TableName, onSchedule, needed bool) (running bool) {
	tt.with(name, func(s *subject) {
		due := !s.schedule.Continuous() && !time.Now().Before(s.next())
		if s.current == nil && (s.wanted || onSchedule && due || needed && (s.last().Error == "" || due || strings.HasPrefix(s.last().Error, heldRun))) {
			s.current, s.forced, s.wanted = &status.Run{Started: time.Now()}, s.wanted, false
		}
		running = s.current != nil
	})
	return running
}

// note changes the run that is under way, if there is one.
func (tt *timetable) note(name change.TableName, change func(run *status.Run, forced bool)) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	if s := tt.subjects[name]; s != nil && s.current != nil {
		change(s.current, s.forced)
	}
}

func (tt *timetable) count(name change.TableName, counts status.Counts) {
	tt.note(name, func(run *status.Run, _ bool) { run.Add(counts) })
}

func (tt *timetable) skip(name change.TableName, what string) {
	tt.note(name, func(run *status.Run, _ bool) { run.Skipped = append(run.Skipped, what) })
}

// end ends the run that is under way, if there is one. failure is empty if it succeeded.
func (tt *timetable) end(name change.TableName, failure string) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	if s := tt.subjects[name]; s != nil && s.current != nil {
		s.end(failure)
	}
}

func (s *subject) end(failure string) {
	run := *s.current
	run.Ended, run.Error, s.current, s.dirty = time.Now(), failure, nil, true
	if last := s.last(); failure == "" {
		s.Succeeded = run.Started
	} else if last.Error != "" && run.Counts == (status.Counts{}) { // so that an outage does not push out all else
		run.Started, run.Counts, s.Runs = last.Started, last.Counts, s.Runs[:len(s.Runs)-1]
	}
	s.Runs = append(slices.Clone(s.Runs[max(len(s.Runs)+1-keptRuns, 0):]), run)
}

// fail ends the runs that an error has cut short or kept from beginning. They are tried again as soon as may be.
func (tt *timetable) fail(failure string, paused bool) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	for _, s := range tt.subjects {
		if s.current == nil && !s.schedule.Continuous() && (s.wanted || !paused && !time.Now().Before(s.next())) {
			s.current = &status.Run{Started: time.Now()}
		}
		if s.current != nil {
			s.end(failure)
			s.wanted = true
		}
	}
}

// soonest returns when the next run is due, if that is before a time.
func (tt *timetable) soonest(before time.Time) time.Time {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	for _, s := range tt.subjects {
		if next := s.next(); s.current == nil && !s.schedule.Continuous() && next.After(time.Now().Add(-time.Second)) && next.Before(before) {
			before = next
		}
	}
	return before
}

// outcome says whether a run that began after a time has ended, and with which error.
func (tt *timetable) outcome(name change.TableName, after time.Time) (ended bool, failure string) {
	tt.with(name, func(s *subject) {
		if last := s.last(); s.Succeeded.After(after) {
			ended = true
		} else if last.Error != "" && last.Ended.After(after) {
			ended, failure = true, last.Error
		}
	})
	return ended, failure
}

func (tt *timetable) last(name change.TableName) (run status.Run) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	if s := tt.subjects[name]; s != nil && !s.schedule.Continuous() {
		run = s.last()
	}
	return run
}

func (tt *timetable) describe(name change.TableName) (shown status.Scheduled, succeeded time.Time, notReady string) {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	s := tt.subjects[name]
	if s == nil || s.schedule.Continuous() {
		return shown, succeeded, ""
	}
	shown = status.Scheduled{Schedule: s.schedule.String(), NextRun: s.next(), Runs: slices.Clone(s.Runs)}
	if s.current != nil {
		shown.NextRun, shown.Runs = time.Time{}, append(shown.Runs, *s.current)
	}
	if failure := s.last().Error; failure != "" {
		notReady = "last run failed: " + failure
	} else if s.Succeeded.IsZero() {
		notReady = "first run has not ended"
	}
	return shown, s.Succeeded, notReady
}

// restore takes up the stored runs, where they are later than this process's.
func (tt *timetable) restore(records map[string]string) error {
	for key, record := range records {
		if !strings.HasPrefix(key, runsPrefix) {
			continue
		}
		var stored subject
		if err := json.Unmarshal([]byte(record), &stored); err != nil {
			return damaged(key, err)
		}
		tt.with(stored.Name, func(s *subject) {
			if stored.Succeeded.After(s.Succeeded) {
				later := slices.DeleteFunc(s.Runs, func(run status.Run) bool { return !run.Ended.After(stored.last().Ended) })
				s.Runs, s.Succeeded = slices.Concat(stored.Runs, later), stored.Succeeded
			}
			s.dirty = s.last().Ended.After(stored.last().Ended)
		})
	}
	return nil
}

// store gives put the subjects that have changed.
func (tt *timetable) store(put func(key string, value any) error) error {
	tt.mu.Lock()
	defer tt.mu.Unlock()
	for _, s := range tt.subjects {
		if s.dirty {
			if err := put(fmt.Sprintf("%s%q.%q", runsPrefix, s.Name.Schema, s.Name.Name), s); err != nil {
				return err
			}
			s.dirty = false
		}
	}
	return nil
}
