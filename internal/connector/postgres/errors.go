package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/connector"
)

// SQLSTATE codes.
const (
	untranslatableCharacter = "22P05"
	invalidAuthorization    = "28000"
	invalidPassword         = "28P01"
	invalidCatalogName      = "3D000"
	invalidSchemaName       = "3F000"
	deadlockDetected        = "40P01"
	insufficientPrivilege   = "42501"
	undefinedColumn         = "42703"
	undefinedObject         = "42704"
	undefinedFunction       = "42883"
	undefinedTable          = "42P01"
	tooManyConnections      = "53300"
	objectInUse             = "55006"
	lockNotAvailable        = "55P03"
)

var errSilent = errors.New("the source said nothing")

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// explainConnect names the cause and remedy of a failure to connect.
func (s *Source) explainConnect(err error) error { return explainConnect(&s.config.Config, err) }

func explainConnect(config *pgconn.Config, err error) error {
	if problem, ok := errors.AsType[*connector.Problem](err); ok {
		return problem
	}
	where := fmt.Sprintf("%s:%d", config.Host, config.Port)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	problem := func(cause, remedy string) error {
		return &connector.Problem{Cause: fmt.Sprintf("cannot connect to %s: %s", where, cause), Remedy: remedy}
	}
	_, badChain := errors.AsType[x509.UnknownAuthorityError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	// Where several ways of connecting were tried, the last one's error is on the last line.
	last := strings.TrimSpace(err.Error()[strings.LastIndex(err.Error(), "\n")+1:])
	if _, detail, ok := strings.Cut(last, "): "); ok {
		last = detail
	}
	switch {
	case refused && refusal.Code == invalidPassword:
		return problem(refusal.Message, "correct the user and password in the URL, PGPASSWORD or .pgpass; in a URL, write @ as %40, / as %2F and # as %23")
	case refused && refusal.Code == invalidAuthorization:
		return problem(refusal.Message, "check the user's name, and that pg_hba.conf admits it from this host with this sslmode")
	case refused && refusal.Code == invalidCatalogName:
		return problem(refusal.Message, "correct the database's name, at the end of the URL")
	case refused && refusal.Code == insufficientPrivilege:
		return problem(refusal.Message, fmt.Sprintf("GRANT CONNECT ON DATABASE %s TO %s;", ident(config.Database), ident(config.User)))
	case refused && strings.Contains(refusal.Message, `parameter "idle_session_timeout"`):
		return problem("the server is older than PostgreSQL 14", "upgrade it")
	case refused && strings.Contains(refusal.Message, "unsupported startup parameter"):
		return problem("it is a connection pooler, which cannot carry replication or a session's locks", "connect to the database server itself")
	case badChain || badCertificate:
		return problem(last, "name the server's certificate authority with sslrootcert=FILE, and use the host name that is on its certificate")
	case strings.HasSuffix(last, "server refused TLS connection"):
		return problem("the server does not offer TLS", "turn ssl on at the server, or change sslmode")
	case refused:
		return fmt.Errorf("cannot connect to %s: %s", where, refusal.Message)
	}
	return fmt.Errorf("cannot connect to %s: %s; check the host and port, and that the server is running", where, last)
}

// classifyRead says whether an error from reading a table is the table's own.
func classifyRead(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !ok || connecting {
		return err
	}
	switch {
	case refusal.Code == lockNotAvailable:
		return connector.ErrBusy
	case slices.Contains([]string{undefinedTable, undefinedColumn, invalidSchemaName}, refusal.Code):
		return connector.ErrReshaped
	case slices.Contains([]string{"0A", "22", "42", "54", "XX"}, refusal.Code[:2]):
		return &connector.Problem{Cause: "PostgreSQL cannot read it: " + refusal.Message, Remedy: "mend that at the source, then reload the table"}
	}
	return err
}
