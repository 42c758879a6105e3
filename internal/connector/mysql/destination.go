// Package mysql writes to MySQL 8.0 and MariaDB 10.11, and later versions.
package mysql

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// destination is the sqlwriter.Dialect.
type destination struct{ config *mysql.Config }

// NewWriter returns a Writer for a mysql:// or mariadb:// URL. It connects when first used.
func NewWriter(url string, options connector.WriterOptions) (connector.Writer, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, &connector.Problem{
			Cause: "the destination's URL cannot be used: " + err.Error(), Remedy: "write it as mysql://USER:PASSWORD@HOST:PORT/DATABASE", InConfig: true,
		}
	}
	config.MultiStatements, config.ClientFoundRows, config.CheckConnLiveness = true, true, false
	config.MaxAllowedPacket, config.Logger = 0, &mysql.NopLogger{} // 0 asks the server
	config.ConnectionAttributes = "program_name:logwake"
	return sqlwriter.New(destination{config}, options), nil
}

// Traits folds case, as every server does for columns and some do for tables.
func (destination) Traits() connector.Traits {
	return connector.Traits{Flat: true, MaxName: 64, Fold: strings.ToLower, ImmediateDDL: true}
}

// session is a connection to a destination.
type session struct {
	destination
	sqlwriter.DriverConn
	datatypes
	id       int64
	identity string
}

func (d destination) Connect(ctx context.Context, _ bool) (*sqlwriter.Conn, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	return &sqlwriter.Conn{Session: s, Catalog: s, Types: s.datatypes, Syntax: syntax(), Identity: s.identity}, nil
}

// dial connects through watch, and no more.
func (d destination) dial(ctx context.Context, watch func(net.Conn) net.Conn) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	config := d.config.Clone()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watch(conn), nil
	}
	dialer, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := dialer.Connect(ctx)
	if err != nil {
		return nil, d.explainConnect(err)
	}
	return &session{destination: d, DriverConn: sqlwriter.DriverConn{Conn: conn.(sqlwriter.Driver), Classify: classify}}, nil
}

func (d destination) open(ctx context.Context) (*session, error) {
	var id atomic.Int64
	s, err := d.dial(ctx, func(conn net.Conn) net.Conn {
		return sqlwriter.Watch(conn, d.config.Timeout*3/2, func(ctx context.Context) bool { return d.working(ctx, id.Load()) })
	})
	if err != nil {
		return nil, err
	}
	if err := s.setUp(ctx); err != nil {
		s.Close()
		return nil, err
	}
	id.Store(s.id)
	return s, nil
}

// settings pin all that a server's defaults could make lax. The source has checked its foreign keys.
const settings = `SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00',
	autocommit = 1, completion_type = 0, foreign_key_checks = 0, unique_checks = 1, explicit_defaults_for_timestamp = 1,
	sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, default_tmp_storage_engine = InnoDB,
	lock_wait_timeout = 10, innodb_lock_wait_timeout = 10, wait_timeout = 2000000, net_write_timeout = 2000000,
	optimizer_switch = 'semijoin=off,materialization=off';
	SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED`

func (s *session) setUp(ctx context.Context) error {
	rows, err := sqlwriter.Strings(ctx, s, "SELECT VERSION(), CONNECTION_ID(), @@max_allowed_packet")
	if err != nil {
		return err
	}
	version := rows[0][0]
	s.mariaDB = strings.Contains(version, "MariaDB")
	s.id, _ = strconv.ParseInt(rows[0][1], 10, 64)
	s.maxPacket, _ = strconv.Atoi(rows[0][2])
	s.MaxStatement = s.maxPacket / 2

	oldest, limit, server := []int{8, 0, 17}, "max_execution_time", "@@server_uuid"
	if s.mariaDB {
		oldest, limit, server = []int{10, 11, 0}, "max_statement_time", "CONCAT(@@hostname, ':', @@port)"
	}
	numbers := make([]int, 3)
	if _, _ = fmt.Sscanf(version, "%d.%d.%d", &numbers[0], &numbers[1], &numbers[2]); slices.Compare(numbers, oldest) < 0 {
		return &connector.Problem{Cause: "the destination's version, " + version + ", is too old", Remedy: "upgrade it to MySQL 8.0.17 or MariaDB 10.11"}
	}
	// Strict, InnoDB refuses a table whose longest row would not fit, and otherwise only such a row. MySQL may not allow this.
	_, _ = s.Exec(ctx, "SET innodb_strict_mode = OFF")
	s.Defer(settings)
	s.Defer(fmt.Sprintf("DO GET_LOCK('logwake session %d', 0)", s.id))
	s.Defer("SET " + limit + " = 0")
	if rows, err = sqlwriter.Strings(ctx, s, "SELECT %s", server); err == nil {
		s.identity = fmt.Sprintf("server %s, database %s", rows[0][0], s.config.DBName)
	}
	return err
}

// working reports whether a session is doing anything but waiting for its client. While it runs another
// user's trigger it is not listed, and only its lock shows that it is there.
func (d destination) working(ctx context.Context, id int64) bool {
	s, err := d.dial(ctx, func(conn net.Conn) net.Conn { return conn })
	if err != nil {
		return number(err) == tooManyConnections
	}
	defer s.Close()
	rows, _ := sqlwriter.Strings(ctx, s, `SELECT 1 FROM DUAL WHERE IS_USED_LOCK('logwake session %[1]d') AND NOT EXISTS (
		SELECT 1 FROM information_schema.processlist WHERE id = %[1]d AND (command = 'Sleep' OR state REGEXP '(to|from) (net|client)'))`, id)
	return len(rows) > 0
}
