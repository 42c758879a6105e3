package postgres

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
)

// server is what a connection finds out about the other end.
type server struct {
	identity string
	version  int // as server_version_num
	values   pgvalue.Database
	zone     string // the database's own time zone
}

// connectTimeout applies unless the URL has its own.
const connectTimeout = 10 * time.Second

// prepare has a connection dial through watch, and read in large pieces.
func prepare(config *pgconn.Config, watch func(net.Conn) net.Conn) {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	dialer := net.Dialer{Timeout: config.ConnectTimeout}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watch(conn), nil
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, 128<<10), w)
	}
	delete(config.RuntimeParams, "replication")
}

// pin sets what a source's and a destination's sessions both rely on, and then the given settings.
func pin(config *pgconn.Config, settings map[string]string) {
	maps.Copy(config.RuntimeParams, pgvalue.Session)
	maps.Copy(config.RuntimeParams, map[string]string{
		"client_encoding":                 "UTF8",
		"row_security":                    "off", // so that a policy is an error, not a short copy
		"statement_timeout":               "0",
		"idle_session_timeout":            "0",
		"default_transaction_isolation":   "read committed",
		"jit":                             "off",
		"max_parallel_workers_per_gather": "0",

		// If we vanish without a word, our backends must not keep a lock or the slot.
		"tcp_keepalives_idle":     "30",
		"tcp_keepalives_interval": "10",
		"tcp_keepalives_count":    "3",
	})
	maps.Copy(config.RuntimeParams, settings)
}

// identify runs some statements that set a session up, and finds out which server it is with.
func identify(ctx context.Context, conn *pgconn.PgConn, setUp string) (server, error) {
	row, err := simpleRow(ctx, conn, setUp+`;
		SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout';
		SELECT format('cluster %s, database %s', system_identifier, d.oid), current_setting('server_version_num')
		FROM pg_control_system(), pg_database d WHERE datname = current_database()`)
	if err != nil {
		return server{}, err
	}
	// Ends our backend soon after we are killed. Servers on Windows refuse it.
	_ = conn.Exec(ctx, "SET client_connection_check_interval = '1s'").Close()
	version, _ := strconv.Atoi(row[1])
	return server{identity: row[0], version: version}, nil
}

func (s *Source) configure(pool *pgxpool.Config) {
	config := pool.ConnConfig
	prepare(&config.Config, func(conn net.Conn) net.Conn { return &watchedConn{Conn: conn, silence: s.silence} })
	s.silence = 6 * config.ConnectTimeout
	if s.options.Temporary || config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = s.name // tells a running trial from one that was killed
	}
	s.bare = config.Config.Copy()
	pin(&config.Config, map[string]string{
		"lock_timeout":                        "1500ms",
		"synchronous_commit":                  "local", // a missing standby must not hang us
		"wal_sender_timeout":                  strconv.FormatInt(s.silence.Milliseconds(), 10),
		"idle_in_transaction_session_timeout": strconv.FormatInt(s.silence.Milliseconds(), 10),
	})
	config.AfterConnect = s.greet
	s.config = config
	pool.MaxConns, pool.MaxConnIdleTime = 16, time.Minute
}

// greet finishes setting a session up, and refuses a database other than the one first seen.
func (s *Source) greet(ctx context.Context, conn *pgconn.PgConn) error {
	found, err := identify(ctx, conn, "SELECT set_config('client_encoding', 'SQL_ASCII', false) WHERE getdatabaseencoding() = 'SQL_ASCII'")
	if err != nil {
		return err
	}
	if known := s.server.Load(); known == nil {
		found.values.RawText = conn.ParameterStatus("server_encoding") == "SQL_ASCII"
		if err := s.readLocale(ctx, &found); err != nil {
			return err
		}
	} else if found.values, found.zone = known.values, known.zone; found.identity != known.identity {
		return connector.DifferentSource(known.identity, found.identity)
	}
	s.server.Store(&found)
	return nil
}

// readLocale asks in a session that has the database's own settings.
func (s *Source) readLocale(ctx context.Context, found *server) error {
	conn, err := pgconn.ConnectConfig(ctx, s.bare)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	row, err := simpleRow(ctx, conn, "SELECT pg_catalog.scale('1'::pg_catalog.money::numeric)")
	if err != nil {
		return err
	}
	scale, err := strconv.ParseInt(row[0], 10, 32)
	found.values.MoneyScale, found.zone = int32(scale), conn.ParameterStatus("TimeZone")
	return err
}

// simpleRow runs statements by the simple protocol, and returns the first row of the last one.
func simpleRow(ctx context.Context, conn *pgconn.PgConn, sql string) ([]string, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	rows := results[len(results)-1].Rows
	if len(rows) == 0 {
		return nil, pgx.ErrNoRows
	}
	row := make([]string, len(rows[0]))
	for i, cell := range rows[0] {
		row[i] = string(cell)
	}
	return row, nil
}

// connect opens a connection outside the pool.
func (s *Source) connect(ctx context.Context, replication bool) (*pgconn.PgConn, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["logical_decoding_work_mem"] = "64MB"
	if replication {
		config.RuntimeParams["replication"] = "database"
	}
	return pgconn.ConnectConfig(ctx, config)
}

// hangUp closes a connection and waits a moment for the backend to go, and so to release its slot.
func hangUp(conn *pgconn.PgConn) {
	if conn.IsClosed() {
		return
	}
	socket := conn.Conn()
	_ = socket.SetDeadline(time.Now().Add(time.Second))
	goodbye, _ := (&pgproto3.Terminate{}).Encode(nil)
	if _, err := socket.Write(goodbye); err == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
	_ = socket.Close()
}

// watchedConn fails a read that hears nothing for too long. Time between reads does not count, so
// a slow destination is not mistaken for a dead source.
type watchedConn struct {
	net.Conn
	mu       sync.Mutex
	silence  time.Duration
	explicit bool // a caller's deadline stands
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.mu.Lock()
	explicit, silence := c.explicit, c.silence
	if !explicit {
		_ = c.Conn.SetReadDeadline(time.Now().Add(silence))
	}
	c.mu.Unlock()
	n, err := c.Conn.Read(p)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // straight from the socket
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.explicit {
			return n, fmt.Errorf("%w for %s", errSilent, silence)
		}
	}
	return n, err
}

func (c *watchedConn) SetDeadline(t time.Time) error {
	if err := c.SetWriteDeadline(t); err != nil {
		return err
	}
	return c.SetReadDeadline(t)
}

func (c *watchedConn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.explicit = !t.IsZero()
	return c.Conn.SetReadDeadline(t)
}

// allowSilence sets a connection's limit, for a statement that is known to take long.
func allowSilence(conn *pgconn.PgConn, silence time.Duration) {
	socket := conn.Conn()
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	watched := socket.(*watchedConn)
	watched.mu.Lock()
	defer watched.mu.Unlock()
	watched.silence = silence
}
