package mysql

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// Error numbers.
const (
	tooManyConnections = 1040
	databaseDenied     = 1044
	accessDenied       = 1045
	unknownDatabase    = 1049
	duplicateEntry     = 1062
	killDenied         = 1095
	rowTooLarge        = 1118
	hostDenied         = 1130
	noPassword         = 1698
	insecureTransport  = 3159
)

func number(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Number
	}
	return 0
}

func (d destination) explainConnect(err error) error {
	problem := func(remedy string) error {
		return &connector.Problem{Cause: fmt.Sprintf("cannot connect to %s: %v", d.config.Addr, err), Remedy: remedy}
	}
	switch n := number(err); {
	case n == accessDenied || n == noPassword || n == hostDenied:
		return problem("correct the user and password in the URL, where @ is %40, / is %2F and # is %23; and check that the user may connect from this host")
	case n == unknownDatabase || n == databaseDenied:
		return problem(fmt.Sprintf("correct the database's name, at the end of the URL; or CREATE DATABASE %s; GRANT ALL ON %[1]s.* TO %s;",
			quote(d.config.DBName), literal(d.config.User)))
	case n == insecureTransport || errors.Is(err, mysql.ErrNoTLS):
		return problem("change ssl-mode in the URL, or the server's TLS settings")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return problem("name the server's certificate authority with ssl-ca=FILE, and use the host name that is on its certificate")
	}
	return fmt.Errorf("cannot connect to %s: %w; check the host and port, and that the server is running", d.config.Addr, err)
}

var (
	errReadOnly = &connector.Problem{Cause: "the destination is read-only", Remedy: "connect to the primary server; or SET GLOBAL read_only = OFF;"}
	readOnly    = []uint16{1290, 1792, 1836}
	// badRows are NULL for a column that has none, a failed CHECK in either server, and a trigger's SIGNAL.
	badRows = []uint16{1048, 1364, 3819, 4025, 1644}
	// badValues are those whose SQLSTATE is not of the class 22.
	badValues = []uint16{1265, 1366, 3140, 3157, 3988}
	// badTables are changes that the server cannot make, and triggers that cannot run. Most others are of the class 42.
	badTables = []uint16{1005, 1117, 1442, 1449, 1553, 1828, 1829, 1832, 1833, 1845, 1846, 3108, 3730, 3750, 3780, 3837, 3959}
	// limits are of the class 42 too, and pass.
	limits = []uint16{1203, 1226}
)

// classify turns the errors that the server would give again into Faults.
func classify(err error) error {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	switch n, class := refusal.Number, string(refusal.SQLState[:2]); {
	case slices.Contains(readOnly, n):
		return errReadOnly
	case n == duplicateEntry:
		// The message quotes the value, and ends with 'TABLE.INDEX' or 'INDEX'.
		index := strings.TrimSuffix(refusal.Message, "'")
		index = index[strings.LastIndexAny(index, "'.")+1:]
		return &sqlwriter.Fault{Kind: sqlwriter.Duplicate, Constraint: index, Reason: "another row has the same value in the unique index " + index}
	case n == rowTooLarge:
		return &sqlwriter.Fault{Kind: sqlwriter.BadRow, Reason: "it has too many columns for InnoDB's rows", Remedy: "leave some out with `exclude:`"}
	case slices.Contains(badRows, n) || class == "23" || class == "45":
		return &sqlwriter.Fault{Kind: sqlwriter.BadRow, Reason: refusal.Message}
	case slices.Contains(badValues, n) || class == "22":
		return &sqlwriter.Fault{Kind: sqlwriter.BadValue, Reason: fmt.Sprintf("the type does not take it (error %d)", n)}
	case slices.Contains(badTables, n) || class == "42" && !slices.Contains(limits, n):
		return &sqlwriter.Fault{Kind: sqlwriter.BadTable, Reason: refusal.Message}
	}
	return err
}
