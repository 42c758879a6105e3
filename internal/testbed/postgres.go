package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Password is the password of the user postgres, and of the roles that this package makes.
const Password = "throwaway"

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
	Port int

	dir       string
	owner     *syscall.Credential // nil unless we are root, whom PostgreSQL refuses
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// StartPostgres makes a cluster in a temporary folder and starts it on a free port.
func StartPostgres(options Options) (*Postgres, error) {
	installation, err := options.Version.find()
	if err != nil {
		return nil, err
	}
	pg := &Postgres{Installation: installation}
	if pg.dir, err = os.MkdirTemp("", "logwake-postgres-"); err != nil {
		return nil, err
	}
	if err = pg.initialize(options); err == nil {
		err = pg.Start()
	}
	if err != nil {
		pg.Close()
		return nil, err
	}
	return pg, nil
}

func (pg *Postgres) initialize(options Options) error {
	var err error
	if pg.Port, err = FreePort(); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		pg.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	if err := errors.Join(pg.own(pg.dir), pg.write("password", []byte(Password))); err != nil {
		return err
	}
	initdb := pg.Command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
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

func (pg *Postgres) write(name string, content []byte) error {
	path := filepath.Join(pg.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return pg.own(path)
}

func (pg *Postgres) own(path string) error {
	if pg.owner == nil {
		return nil
	}
	return os.Chown(path, int(pg.owner.Uid), int(pg.owner.Gid))
}

// Command prepares one of the installation's programs, such as pgbench, to run as the server's
// user in the server's folder. It is in a process group of its own, out of reach of Ctrl-C.
func (pg *Postgres) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(pg.Bin, program), args...)
	command.Dir = pg.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: pg.owner, Setpgid: true}
	endWithParent(command.SysProcAttr)
	return command
}

// Start starts a server that Stop stopped, and waits until it takes connections.
func (pg *Postgres) Start() error {
	log, err := os.OpenFile(filepath.Join(pg.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := pg.Command("postgres", "-D", "data"), make(chan struct{})
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	pg.process, pg.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		conn, err := pgconn.Connect(ctx, pg.URL("postgres", "postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			return fmt.Errorf("PostgreSQL exited:\n%s", pg.Log())
		case <-ctx.Done():
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, pg.Log())
		}
	}
}

// Stop shuts the server down cleanly, keeping its data.
func (pg *Postgres) Stop() { pg.signal(syscall.SIGINT) }

// Crash stops the server without a checkpoint, keeping its data.
func (pg *Postgres) Crash() { pg.signal(syscall.SIGQUIT) }

func (pg *Postgres) signal(signal syscall.Signal) {
	if pg.process != nil {
		_ = pg.process.Process.Signal(signal)
		<-pg.exited
		pg.process = nil
	}
}

// Close stops the server and deletes its data.
func (pg *Postgres) Close() {
	pg.Crash()
	_ = os.RemoveAll(pg.dir)
}

// Log returns what the server has logged.
func (pg *Postgres) Log() string {
	log, _ := os.ReadFile(filepath.Join(pg.dir, "log"))
	return string(log)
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
	name = fmt.Sprintf("db%d", pg.databases.Add(1))
	if err := pg.Exec(ctx, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'", name, Password)); err != nil {
		return "", err
	}
	if err := pg.Exec(ctx, "postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s TEMPLATE template0 %s", name, options)); err != nil {
		return "", err
	}
	return name, nil
}
