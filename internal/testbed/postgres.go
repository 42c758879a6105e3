package testbed

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

// Options configure StartPostgres.
type Options struct {
	Version Version
	// Durable leaves fsync on, as a benchmark must.
	Durable bool
	// Settings are lines for postgresql.conf. They follow, and so override, wal_level = logical.
	Settings []string
	// Files are written to the data folder, by name, before the server starts.
	Files map[string][]byte
}

// Postgres is a running PostgreSQL server with a superuser named postgres.
type Postgres struct {
	Installation
	server
}

// StartPostgres makes a cluster in a temporary folder and starts it on a free port.
func StartPostgres(options Options) (*Postgres, error) {
	installation, err := options.Version.find()
	if err != nil {
		return nil, err
	}
	pg := newPostgres(installation)
	if err := pg.launch(func() error { return pg.initialize(options) }, pg.Start); err != nil {
		return nil, err
	}
	return pg, nil
}

func newPostgres(installation Installation) *Postgres {
	pg := &Postgres{Installation: installation}
	pg.server = server{
		bin: installation.Bin, program: "postgres", args: []string{"-D", "data"},
		stopSignal: syscall.SIGINT, crashSignal: syscall.SIGQUIT,
		ready: func(ctx context.Context) error { return pg.Exec(ctx, "postgres", "") },
	}
	return pg
}

func (pg *Postgres) initialize(options Options) error {
	if err := pg.write("password", []byte(Password)); err != nil {
		return err
	}
	err := pg.run("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return err
	}
	settings := []string{
		"listen_addresses = '127.0.0.1'", "port = " + strconv.Itoa(pg.Port), "unix_socket_directories = ''",
		"wal_level = logical", "max_replication_slots = 40", "max_wal_senders = 40", "max_connections = 200",
		"timezone = 'UTC'", "fsync = " + strconv.FormatBool(options.Durable),
	}
	err = pg.write("data/postgresql.conf", []byte(strings.Join(append(settings, options.Settings...), "\n")+"\n"))
	for name, content := range options.Files {
		err = errors.Join(err, pg.write(filepath.Join("data", name), content))
	}
	return err
}

// URL returns the address of a database for a role whose password is Password.
func (pg *Postgres) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s", role, Password, pg.Port, database)
}

// Exec runs SQL in a database as the superuser.
func (pg *Postgres) Exec(ctx context.Context, database, sql string) error {
	conn, err := pgconn.Connect(ctx, pg.URL("postgres", database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

// NewDatabase makes a database, and a role of the same name that owns it and may replicate but is
// no superuser. options are clauses of CREATE DATABASE.
func (pg *Postgres) NewDatabase(ctx context.Context, options string) (name string, err error) {
	name = pg.nextDatabase()
	if err := pg.Exec(ctx, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'", name, Password)); err != nil {
		return "", err
	}
	if err := pg.Exec(ctx, "postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s TEMPLATE template0 %s", name, options)); err != nil {
		return "", err
	}
	return name, nil
}
