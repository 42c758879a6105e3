package connector

import (
	"errors"
	"strings"
)

// A connector says what an error is, and the engine decides what to do about it. An error that is
// none of those below is taken to be passing, and is retried.

// Severity says how much a Problem stands in the way.
type Severity int

// The severities.
const (
	// Blocker stops a pipeline from being set up. One that concerns a single table of a pipeline
	// that is already running holds only that table.
	Blocker Severity = iota
	// Hold sets one table aside.
	Hold
	// Warning stops nothing.
	Warning
)

// Problem is something that only a person can mend.
type Problem struct {
	Severity Severity
	Cause    string
	// Remedy is a statement to run, or a setting to change.
	Remedy string
}

func (p *Problem) Error() string {
	if p.Remedy == "" {
		return p.Cause
	}
	return p.Cause + "\n  fix: " + strings.ReplaceAll(p.Remedy, "\n", "\n       ")
}

// Gap says that changes after the pipeline's position are gone from the log.
type Gap struct{ Reason string }

func (g *Gap) Error() string { return g.Reason }

// ErrReshaped says that a table no longer fits the description that it is being read by.
var ErrReshaped = errors.New("the table's definition changed")

// ErrBusy says that a table cannot be read just now, for example because it is locked.
var ErrBusy = errors.New("the table is locked")
