package sqlite

import (
	"errors"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// classify turns the errors that SQLite would give again into Faults. Its messages quote no value.
func (d destination) classify(err error) error {
	refusal, ok := errors.AsType[sqlite3.Error](err)
	if !ok {
		return err
	}
	fault := &sqlwriter.Fault{Reason: refusal.Error()}
	switch refusal.Code {
	case sqlite3.ErrConstraint:
		fault.Kind = sqlwriter.BadRow
		if code := refusal.ExtendedCode; code == sqlite3.ErrConstraintUnique || code == sqlite3.ErrConstraintPrimaryKey {
			fault.Kind = sqlwriter.Duplicate
		}
	case sqlite3.ErrTooBig, sqlite3.ErrMismatch:
		fault.Kind = sqlwriter.BadValue
	case sqlite3.ErrError:
		fault.Kind = sqlwriter.BadTable
	case sqlite3.ErrNotADB, sqlite3.ErrCorrupt:
		return &connector.Problem{Cause: fmt.Sprintf("cannot use %s: %v", d.path, err), Remedy: "name another file, or move this one away"}
	case sqlite3.ErrCantOpen, sqlite3.ErrReadonly, sqlite3.ErrPerm:
		return &connector.Problem{Cause: fmt.Sprintf("cannot write %s: %v", d.path, err), Remedy: "let this user write the file and its folder"}
	default:
		return err
	}
	return fault
}
