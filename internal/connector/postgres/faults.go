package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// badValues replace the server's messages, which may quote the value.
var badValues = map[string]string{
	"22001":                 "it is too long",
	"22003":                 "it is out of the type's range",
	"22008":                 "it is out of the type's range",
	"22021":                 "it has NUL, or another character that the database cannot hold",
	untranslatableCharacter: "it has NUL, or another character that the database cannot hold",
}

var rowFaults = map[string]sqlwriter.FaultKind{
	"23505": sqlwriter.Duplicate,
	"23P01": sqlwriter.Duplicate, // of an exclusion constraint
	"23503": sqlwriter.BrokenLink,
	"23001": sqlwriter.BrokenLink,
	"54000": sqlwriter.BadRow, // too large for a page or an index
}

const readOnlyTransaction = "25006"

var errReadOnly = &connector.Problem{
	Cause:  "the destination is read-only",
	Remedy: "connect to the primary server, as a user for whom default_transaction_read_only is off",
}

// classifyWrite turns the errors that a destination would give again into Faults.
func classifyWrite(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, pgconn.ErrConnClosed) {
		return fmt.Errorf("the connection to the destination was lost: %w", err)
	} else if !ok {
		return err
	}
	fault := &sqlwriter.Fault{
		Reason: refusal.Message, Column: refusal.ColumnName, Constraint: refusal.ConstraintName,
		Table: change.TableName{Schema: refusal.SchemaName, Name: refusal.TableName},
	}
	kind, known := rowFaults[refusal.Code]
	switch class := refusal.Code[:2]; {
	case known:
		fault.Kind = kind
	case refusal.Code == readOnlyTransaction:
		return errReadOnly
	case class == "22":
		fault.Kind, fault.Reason = sqlwriter.BadValue, cmp.Or(badValues[refusal.Code], "the type does not take it (SQLSTATE "+refusal.Code+")")
	case class == "23" && refusal.DataTypeName != "": // a domain's constraint
		fault.Kind = sqlwriter.BadValue
	case slices.Contains([]string{"09", "21", "23", "27", "2F", "38", "39", "44", "P0"}, class): // constraints, and the user's functions
		fault.Kind = sqlwriter.BadRow
	case !slices.Contains([]string{"0A", "2B", "3F", "42", "54"}, class) && refusal.Code != "55000":
		return err
	}
	return fault
}
