package sqlwriter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// FaultKind says what a server objected to.
type FaultKind int

// The kinds of Fault.
const (
	// BadTable concerns no row: the table has gone, has lost a column, or is closed to the user.
	BadTable FaultKind = iota
	// BadValue is a value that its column cannot hold.
	BadValue
	// BadRow is a row that a constraint or trigger refuses.
	BadRow
	// Duplicate is a row that breaks a Unique.
	Duplicate
	// BrokenLink is a row that breaks a Link.
	BrokenLink
)

// Fault is a server's refusal, which the same statement would meet again.
type Fault struct {
	Kind FaultKind
	// Reason quotes no value.
	Reason string
	// Column, Constraint and Table are set where the server names them.
	Column, Constraint string
	Table              change.TableName
	// Remedy is set where there is a better one than the usual.
	Remedy string
}

func (f *Fault) Error() string { return f.Reason }

// rowFault returns the Fault in err, if some row caused it.
func rowFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok && fault.Kind != BadTable {
		return fault
	}
	return nil
}

// tableProblem turns a Fault into the Problem of a table, and leaves other errors alone.
func tableProblem(name change.TableName, err error) error {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return err
	}
	problem := &connector.Problem{
		Severity: connector.Hold,
		Cause:    fmt.Sprintf("the destination's table %s cannot be used: %s", name, fault.Reason),
		Remedy:   fault.Remedy,
	}
	if problem.Remedy == "" {
		problem.Remedy = "mend that at the destination, then reload the table"
	}
	return problem
}

// rowProblem describes a Fault of the row with the given key, which is empty if it is not known.
func (t *target) rowProblem(fault *Fault, key string) *connector.Problem {
	if i := slices.IndexFunc(t.columns, func(c Binding) bool { return c.Has.Name == fault.Column }); i >= 0 && fault.Kind == BadValue {
		return t.unfit(t.columns[i], key, fault)
	}
	row, column := "a row", fault.Column
	if key != "" {
		row = "the row with " + key
	}
	if i := slices.IndexFunc(t.table.Uniques, func(u Unique) bool { return u.Name == fault.Constraint }); i >= 0 {
		column = strings.Join(t.table.Uniques[i].Columns, ", ")
	}
	if column != "" {
		row += ", for its column " + column
	}
	return &connector.Problem{
		Severity: connector.Hold,
		Cause:    fmt.Sprintf("the destination's table %s refuses %s: %s", t.name, row, fault.Reason),
		Remedy:   "change the row, or the rule at the destination; then reload the table",
	}
}

func (t *target) unfit(column Binding, key string, cause error) *connector.Problem {
	as := "text"
	if errors.Is(cause, errNUL) {
		as = "blob"
	}
	problem := connector.Unfit(column.Name, key, cause, as)
	if fault, ok := errors.AsType[*Fault](cause); ok && fault.Remedy != "" {
		problem.Remedy = fault.Remedy
	} else if t.table.foreign {
		problem.Remedy = fmt.Sprintf("give that column of %s a type that holds it, or change the value; then reload the table", t.name)
	}
	return problem
}
