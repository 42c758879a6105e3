package postgres

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// maxName is the most bytes in an identifier.
const maxName = 63

// destination is the sqlwriter.Dialect.
type destination struct{ config *pgx.ConnConfig }

// NewWriter returns a Writer for a URL. It connects when first used.
func NewWriter(url string, options connector.WriterOptions) (connector.Writer, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, &connector.Problem{Cause: err.Error(), Remedy: "write the destination as postgres://USER:PASSWORD@HOST:PORT/DATABASE", InConfig: true}
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = pipelinePrefix(options.Pipeline) + "writer"
	}
	prepare(&config.Config, func(conn net.Conn) net.Conn { return conn })
	pin(&config.Config, map[string]string{
		"lock_timeout":                        "10s",
		"idle_in_transaction_session_timeout": "0", // the next Open ends a session that has been left
		"client_min_messages":                 "error",
		"work_mem":                            "32MB",
		// A batch in key order finds its rows by the index sooner than any join that reads the table.
		"enable_hashjoin":  "off",
		"enable_mergejoin": "off",
		"random_page_cost": "1",
	})
	delete(config.RuntimeParams, "search_path") // the user's triggers and checks rely on theirs
	return sqlwriter.New(destination{config}, options), nil
}

func (destination) Traits() connector.Traits {
	return connector.Traits{MaxName: maxName, Fold: func(name string) string { return name }, Carry: pgvalue.Carry, Holds: holdsDeclared}
}

func (d destination) Connect(ctx context.Context, _ bool) (*sqlwriter.Conn, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	return &sqlwriter.Conn{Session: s, Catalog: s, Types: datatypes{}, Syntax: syntax, Identity: s.identity}, nil
}

func (d destination) open(ctx context.Context) (_ *session, err error) {
	var backend atomic.Uint32
	config := d.config.Copy()
	prepare(&config.Config, func(conn net.Conn) net.Conn {
		return sqlwriter.Watch(conn, config.ConnectTimeout*3/2, func(ctx context.Context) bool { return d.working(ctx, backend.Load()) })
	})
	s := &session{destination: d}
	if s.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, explainConnect(&config.Config, err)
	}
	backend.Store(s.conn.PgConn().PID())
	s.server, err = identify(ctx, s.conn.PgConn(), "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'")
	if err == nil {
		// The source has checked its foreign keys and run its triggers. The role may have this set for it.
		_ = s.conn.PgConn().Exec(ctx, "SET session_replication_role = replica").Close()
		err = s.conn.QueryRow(ctx, "SELECT current_setting('session_replication_role') = 'replica'").Scan(&s.replica)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// working reports whether a backend is doing anything but waiting for its client.
func (d destination) working(ctx context.Context, backend uint32) bool {
	conn, err := pgconn.ConnectConfig(ctx, &d.config.Config)
	if err != nil {
		return sqlState(err) == tooManyConnections
	}
	defer conn.Close(ctx)
	_, err = simpleRow(ctx, conn, fmt.Sprintf("SELECT 1 FROM pg_stat_activity WHERE pid = %d AND wait_event_type IS DISTINCT FROM 'Client'", backend))
	return err == nil
}

// session is a connection to a destination.
type session struct {
	destination
	server
	conn *pgx.Conn
	// replica says that foreign keys and triggers are off.
	replica  bool
	deferred []string
}

func (s *session) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx)
}
