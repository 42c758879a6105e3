package connector

import (
	"errors"
	"fmt"
	"strings"

	"logwake/internal/change"
)

// A connector says what an error is, and the engine decides what to do about it. An error that is
// none of those below is taken to be passing, and is retried.

// Severity says how much a Problem stands in the way.
type Severity int

// The severities.
const (
	// Blocker stops a pipeline from being set up. One that concerns a single table of a pipeline
	// that is already running holds only that table; any other is retried until it is mended.
	Blocker Severity = iota
	// Hold sets one table aside.
	Hold
	// Warning stops nothing.
	Warning
	// Stop ends a running pipeline, because trying again could do harm.
	Stop
)

// Problem is something that only a person can mend.
type Problem struct {
	Severity Severity
	Cause    string
	// Remedy is a statement to run, or a setting to change.
	Remedy string
	// InConfig says that the mistake is in the config or the arguments.
	InConfig bool
	// Table is set by a Commit that one table's rows have failed, to that table's name at the destination.
	Table change.TableName
}

func (p *Problem) Error() string {
	if p.Remedy == "" {
		return p.Cause
	}
	return p.Cause + "\n  fix: " + strings.ReplaceAll(p.Remedy, "\n", "\n       ")
}

// Blocks reports whether the problem keeps a pipeline from starting.
func (p *Problem) Blocks() bool { return p.Severity == Blocker || p.Severity == Stop }

// Gap says that changes after the pipeline's position are gone from the log.
type Gap struct{ Reason string }

func (g *Gap) Error() string { return g.Reason }

// ErrReshaped says that a table no longer fits the description that it is being read by.
var ErrReshaped = errors.New("the table's definition changed")

// ErrBusy says that a table cannot be read just now, for example because it is locked.
var ErrBusy = errors.New("the table is locked")

// ErrTaken says that another process is writing the pipeline.
var ErrTaken = errors.New("another process is running this pipeline")

// DifferentSource is the Problem of a URL that has come to lead to another database.
func DifferentSource(was, is string) *Problem {
	return &Problem{
		Severity: Stop,
		Cause:    fmt.Sprintf("the source is not the database that was being copied: that was %s, and this is %s", was, is),
		Remedy:   "correct the URL; or, to replace the copy with this database's tables, run `logwake drop` and then run again",
	}
}

// Unfit is the Problem of a value that its column's type cannot hold. key is empty in a multiset,
// and as is a type that can hold the value.
func Unfit(column, key string, cause error, as string) *Problem {
	if key != "" {
		key = " of the row with " + key
	}
	return &Problem{
		Severity: Hold,
		Cause:    fmt.Sprintf("the column %s%s has a value that the copy cannot hold exactly: %v", column, key, cause),
		Remedy:   fmt.Sprintf("set `types: {%s: %s}` for the table in logwake.yaml; or change the value, and reload the table", column, as),
	}
}
