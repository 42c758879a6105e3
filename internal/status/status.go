// Package status holds what a running process says about itself. It is the body of GET /v1/status.
package status

import (
	"fmt"
	"time"

	"logwake/internal/change"
)

// Report covers every pipeline of a process.
type Report struct {
	Pipelines []Pipeline `json:"pipelines"`
}

// PipelineState is what a pipeline is doing.
type PipelineState string

// The pipeline states.
const (
	Starting PipelineState = "starting"
	Running  PipelineState = "running"
	Retrying PipelineState = "retrying" // the source or destination failed, and is being tried again
	Standby  PipelineState = "standby"  // another process is running it, and this one waits to take over
	Paused   PipelineState = "paused"
	Stopped  PipelineState = "stopped"  // it needs a person
	Disabled PipelineState = "disabled" // it has nothing to copy, and holds nothing on its source
)

// Pipeline is the state of one pipeline.
type Pipeline struct {
	Name  string        `json:"name"`
	State PipelineState `json:"state"`
	// Error says why the pipeline is Retrying or Stopped.
	Error       string `json:"error,omitempty"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	// NotReady lists why the pipeline is not ready; it is empty when it is.
	NotReady      []string `json:"not_ready,omitempty"`
	LagSeconds    float64  `json:"lag_seconds"`
	RetainedBytes int64    `json:"retained_bytes"`
	// RetainedBy says what keeps those bytes on the source.
	RetainedBy string `json:"retained_by,omitempty"`
	// SecondsToCap is when the source will give the log up at the present rate, if it will.
	SecondsToCap *float64 `json:"seconds_to_cap,omitempty"`
	Alerts       []Alert  `json:"alerts,omitempty"`
	Position     string   `json:"position"`
	// Changes counts the row changes delivered since the process started.
	Changes int64   `json:"changes"`
	Tables  []Table `json:"tables"`
	// Scheduled is set if the log is read in runs.
	Scheduled
}

// Scheduled is the runs of a pipeline's log, or of one table.
type Scheduled struct {
	Schedule string    `json:"schedule,omitempty"`
	NextRun  time.Time `json:"next_run,omitzero"`
	// Runs has the latest, oldest first. One that is under way has not Ended.
	Runs []Run `json:"runs,omitempty"`
}

// Run is one turn of a schedule.
type Run struct {
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Counts
	// Skipped says what was not done, and why.
	Skipped []string `json:"skipped,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// Counts are rows by operation.
type Counts struct {
	Inserted  int64 `json:"inserted"`
	Updated   int64 `json:"updated"`
	Deleted   int64 `json:"deleted"`
	Truncates int64 `json:"truncates,omitempty"`
}

// Add adds others.
func (c *Counts) Add(more Counts) {
	*c = Counts{c.Inserted + more.Inserted, c.Updated + more.Updated, c.Deleted + more.Deleted, c.Truncates + more.Truncates}
}

// Alert is a condition that a person should know of.
type Alert struct {
	// Kind is retention, pipeline, gap, held, run or verify.
	Kind    string    `json:"kind"`
	Table   string    `json:"table,omitempty"`
	Level   Level     `json:"level"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// Level is how grave an Alert is.
type Level string

// The levels.
const (
	Warning   Level = "warning"
	Critical  Level = "critical"
	Recovered Level = "recovered"
)

// InputPrefix starts the name of a table that is kept in the local store for models to read.
const InputPrefix = "input:"

// TableState says whether a table's copy can be trusted.
type TableState string

// The table states.
const (
	Loading   TableState = "loading"   // in its first load: there is nothing to query
	Live      TableState = "live"      // whole, and following the log
	Reloading TableState = "reloading" // its old rows are served, and no longer change
	Held      TableState = "held"      // set aside, with a reason and a remedy
)

// Table is the state of one table.
type Table struct {
	// Name is schema.table at the source; As is its name at the destination, where that differs.
	Name   string     `json:"name"`
	As     string     `json:"as,omitempty"`
	State  TableState `json:"state"`
	Reason string     `json:"reason,omitempty"`
	Remedy string     `json:"remedy,omitempty"`
	// Notes say what the copy leaves out or renames.
	Notes []string `json:"notes,omitempty"`
	// LoadedRows and EstimatedRows give the progress of a load. The estimate is zero when unknown.
	LoadedRows    int64 `json:"loaded_rows,omitempty"`
	EstimatedRows int64 `json:"estimated_rows,omitempty"`
	// Verifying says that the table is being compared with its source, and Verified how the last comparison ended.
	Verifying bool          `json:"verifying,omitempty"`
	Verified  *Verification `json:"verified,omitempty"`
	// Mode is set for a table that is not read from the log.
	Mode string `json:"mode,omitempty"`
	Scheduled
}

// Verification is the result of comparing one table with its source.
type Verification struct {
	Table string    `json:"table"`
	At    time.Time `json:"at"`
	// Error says why the table could not be compared.
	Error string `json:"error,omitempty"`
	change.Difference
	Repaired bool `json:"repaired,omitempty"`
	// Kept counts the rows that the source lacks and the copy was told to keep.
	Kept int64 `json:"kept,omitempty"`
}

// Summary gives the result in a few words.
func (v Verification) Summary() string {
	switch counts := fmt.Sprintf("%d missing, %d extra, %d differing", v.Missing, v.Extra, v.Differing); {
	case v.Error != "":
		return "not compared: " + v.Error
	case v.None() && v.Kept > 0:
		return fmt.Sprintf("equal, but for %d that it keeps and the source lacks", v.Kept)
	case v.None():
		return "equal"
	case v.Repaired:
		return counts + "; repaired"
	default:
		return counts
	}
}
