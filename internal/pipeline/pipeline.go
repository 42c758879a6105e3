// Package pipeline is the engine. It keeps one destination's tables equal to one source's by two
// motions, following the log and scanning tables, and knows no database: only package connector.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/model"
	"logwake/internal/shape"
	"logwake/internal/status"
)

// Options are what a Pipeline needs besides its config.
type Options struct {
	// Once ends the run when everything that was committed at its start is delivered.
	Once bool
	// Temporary says that the destination ends with the process.
	Temporary bool
	// BatchBytes bounds one batch of changes. A pipeline holds about six times as much at its peak.
	BatchBytes int
	// DB evaluates the SQL in the config, and SpillDir takes the rows that a comparison cannot keep in memory.
	DB       *duck.DB
	SpillDir string
	// Store keeps what models need. It is opened only if one does.
	Store *model.Store
	// Source and Destination describe the two ends, with no secret.
	Source, Destination string
	Logger              *slog.Logger
	// Notify is told of each alert as it is raised or ends.
	Notify func(status.Alert)
}

// Pipeline copies some tables of one source to one destination. Run is called once; the other
// methods are safe to call while it runs.
type Pipeline struct {
	config  *config.Pipeline
	options Options
	source  connector.Source
	writer  connector.Writer
	traits  connector.Traits
	planner *shape.Planner
	logger  *slog.Logger
	board   *board

	enabled   context.Context // ended by disable
	disable   context.CancelFunc
	reviewing sync.Mutex // keeps alerts in order
	// logOwner keeps a session from beginning while the log is being given up.
	logOwner   sync.Mutex
	endSession context.CancelCauseFunc

	lease        connector.Lease // nil unless this process leads
	sameDatabase bool            // the destination is the source
	prepared     bool            // something may have been made on the source
	started      bool            // the log has been opened, by this process or an earlier one
	timetable    *timetable
	askedOnce    bool
	carried      carried
	target       change.Position
	targetAt     time.Time // when that was the head
}

// carried is what one session leaves for the next to store.
type carried struct {
	gap        string
	setbacks   map[change.TableName]setback
	retryHolds bool
}

// setback is a hold, or else the reason for a reload.
type setback struct {
	hold   *hold
	reload string
}

// New returns a Pipeline that is not yet running.
func New(settings *config.Pipeline, source connector.Source, writer connector.Writer, options Options) *Pipeline {
	p := &Pipeline{
		config: settings, options: options, source: source, writer: writer, traits: writer.Traits(),
		planner: shape.NewPlanner(options.DB), logger: options.Logger, carried: carried{retryHolds: true},
		timetable: &timetable{subjects: map[change.TableName]*subject{}},
	}
	if p.enabled, p.disable = context.WithCancel(context.Background()); !settings.Enabled {
		p.disable()
	}
	now := time.Now()
	p.board = &board{
		began: now, wake: make(chan struct{}, 1), changed: make(chan struct{}), logger: p.logger,
		state: status.Starting, loaded: map[change.TableName]int64{}, lag: lagClock{reached: source.Reached, began: now},
	}
	return p
}

// Close frees what the Pipeline holds, apart from its two ends.
func (p *Pipeline) Close() {
	p.resign()
	p.planner.Close()
}

// targetAttempts is how many failures in a row end a run with Once.
const targetAttempts = 6

// Run delivers until ctx ends, or until it is done if Options.Once is set. It returns an error only
// for what retrying cannot mend.
func (p *Pipeline) Run(ctx context.Context) (err error) {
	defer p.reviewAlerts()
	defer p.resign()
	if !p.disabled() {
		running, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(p.enabled, stop)()
		err = p.deliver(running)
		p.cleanUp(ctx)
	}
	if p.disabled() {
		return p.windUp(ctx)
	}
	p.board.setState(status.Stopped, err)
	return err
}

func (p *Pipeline) deliver(ctx context.Context) error {
	pause := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 10 * time.Second}
	for failures, last := 0, ""; ; {
		began := time.Now()
		err := p.runSession(ctx)
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // the error only says that we were stopped
		}
		if errors.Is(err, errRewind) {
			continue
		} else if errors.Is(err, connector.ErrTaken) {
			p.resign()
		}
		if state := p.Status().State; (state == status.Running || state == status.Paused) && time.Since(began) > 2*time.Second {
			pause.Reset()
			failures, last = 0, ""
		}
		if failures++; !p.board.isStandby() {
			p.timetable.fail(err.Error(), p.board.isPaused())
		}
		if !p.options.Once {
			p.target = ""
		}
		if err = p.judge(err, failures); isFinal(err) {
			return err
		}
		if p.board.setState(status.Retrying, err); err.Error() != last {
			last = err.Error()
			p.logger.Warn("retrying", "because", last)
		}
		p.reviewAlerts()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause.NextBackOff()):
		}
	}
}

type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool { return errors.As(err, new(final)) }

// judge is the one place that decides what a session's error means for the run.
func (p *Pipeline) judge(err error, failures int) error {
	gap, isGap := errors.AsType[*connector.Gap](err)
	problem, isProblem := errors.AsType[*connector.Problem](err)
	switch {
	case isGap && p.config.OnGap == config.OnGapStop && !p.options.Temporary:
		return final{&connector.Problem{
			Cause: "changes are missing from the log: " + gap.Reason, Remedy: "set `on_gap: reload` to copy the tables again",
		}}
	case isGap && (!p.options.Once || failures < targetAttempts):
		p.carried.gap = gap.Reason
		p.board.update(func() { p.board.gap = cmp.Or(p.board.gap, gap.Reason) })
		return fmt.Errorf("changes are missing from the log, so every table is copied again: %w", gap)
	case isProblem && (problem.Severity == connector.Stop || p.options.Once):
		return final{problem}
	case !p.started, p.options.Once && failures >= targetAttempts:
		return final{err}
	}
	return err
}
