package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/status"
)

// Tables returns every table that has a place at the destination, retired ones too.
func (p *Pipeline) Tables() []status.Placed {
	p.board.mu.Lock()
	defer p.board.mu.Unlock()
	return p.board.tables
}

// StoredTables is Tables and Through for a pipeline that is not running.
func StoredTables(ctx context.Context, writer connector.Writer) (tables []status.Placed, through time.Time, err error) {
	st, err := readState(ctx, writer.State)
	if err != nil {
		return nil, through, err
	}
	for _, t := range st.sorted() {
		tables = append(tables, describe(t))
	}
	return tables, st.header.Through, nil
}

// TableNames returns the source's names of the tables that are being copied.
func (p *Pipeline) TableNames() []change.TableName {
	b := p.board
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.listed()
}

func (b *board) listed() []change.TableName {
	names := make([]change.TableName, len(b.tables))
	for name, i := range b.index {
		names[i] = name
	}
	return slices.DeleteFunc(names, func(name change.TableName) bool { return b.retired[name] })
}

// Status returns the pipeline's state.
func (p *Pipeline) Status() status.Pipeline {
	b := p.board
	b.mu.Lock()
	defer b.mu.Unlock()
	lag := b.lag.read(b.state == status.Running)
	report := status.Pipeline{
		Name: p.config.Name, State: b.state, Source: p.options.Source, Destination: p.options.Destination,
		LagSeconds: lag.Round(time.Millisecond).Seconds(), RetainedBytes: b.retention.Retained,
		Position: string(b.position), Changes: b.changes, Tables: []status.Table{}, Alerts: b.sortedAlerts(),
	}
	var failed string
	if report.Scheduled, _, failed = p.timetable.describe(theLog); b.unlogged {
		report.Scheduled, report.LagSeconds = status.Scheduled{}, 0
	}
	if report.RetainedBytes > 0 {
		report.RetainedBy = b.holder()
	}
	if left, ends := b.retention.timeToCap(); ends {
		report.SecondsToCap = new(left.Seconds())
	}
	if b.failure != nil {
		report.Error = b.failure.Error()
	}
	switch {
	case b.state == status.Disabled:
		report.LagSeconds = 0
	case b.state == status.Standby:
		report.LagSeconds, report.NotReady = 0, []string{"it is a standby"}
		return report // the tables are the other process's to report
	case b.failure != nil:
		report.NotReady = append(report.NotReady, fmt.Sprintf("it is %s: %s", b.state, report.Error))
	case b.state != status.Running:
		report.NotReady = append(report.NotReady, fmt.Sprintf("it is %s", b.state))
	case b.unlogged:
	case !p.config.Schedule.Continuous():
		if failed != "" {
			report.NotReady = append(report.NotReady, "its "+failed)
		}
	case !b.lag.caughtUpOnce():
		report.NotReady = append(report.NotReady, "it is catching up")
	case lag >= p.config.ReadyLag:
		report.NotReady = append(report.NotReady, fmt.Sprintf("it is %s behind", lag.Round(100*time.Millisecond)))
	}
	for _, name := range b.listed() {
		t := b.table(name)
		t.LoadedRows += b.loaded[name]
		var succeeded time.Time
		if t.Scheduled, succeeded, failed = p.timetable.describe(name); b.unlogged && !succeeded.IsZero() {
			report.LagSeconds = max(report.LagSeconds, time.Since(succeeded).Round(time.Millisecond).Seconds())
		}
		if report.Tables = append(report.Tables, t); t.State != status.Live {
			report.NotReady = append(report.NotReady, fmt.Sprintf("%s is %s", t.Name, t.State))
		} else if failed != "" {
			report.NotReady = append(report.NotReady, t.Name+"'s "+failed)
		}
	}
	return report
}
