package testbed

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

// MySQLOptions configure StartMySQL.
type MySQLOptions struct {
	MariaDB bool
	// Durable syncs each commit to disk and gives the server a large cache, as a benchmark must.
	// Without it, commits still survive a Crash.
	Durable bool
	// Settings are lines for my.cnf, such as "local_infile = ON". They override this package's.
	Settings []string
}

// MySQL is a running MySQL or MariaDB server with a superuser named root.
type MySQL struct {
	server
}

// StartMySQL makes a server in a temporary folder and starts it on a free port. It writes a row-based binary log.
func StartMySQL(options MySQLOptions) (*MySQL, error) {
	my := &MySQL{server{program: "mysqld", stopSignal: syscall.SIGTERM, crashSignal: syscall.SIGKILL}}
	my.ready = func(ctx context.Context) error { return my.exec(ctx, "DO 1") }
	var err error
	if options.MariaDB {
		my.program = "mariadbd"
		my.bin, err = findBin("mariadb", "mariadb-install-db")
		// An unpacked MariaDB has its libraries beside it.
		my.env = []string{"LD_LIBRARY_PATH=" + filepath.Join(my.bin, "..", "lib")}
	} else {
		my.bin, err = findBin("mysql", "mysqld")
	}
	if err != nil {
		return nil, err
	}
	if err := my.launch(func() error { return my.initialize(options) }, my.Start); err != nil {
		return nil, err
	}
	return my, nil
}

func (my *MySQL) initialize(options MySQLOptions) error {
	if err := my.write("my.cnf", []byte(strings.Join(my.settings(options), "\n")+"\n")); err != nil {
		return err
	}
	if err := my.write("init.sql", []byte("SET sql_log_bin = 0;\nALTER USER root@localhost IDENTIFIED BY '"+Password+"';\n")); err != nil {
		return err
	}
	defaults := "--defaults-file=" + filepath.Join(my.dir, "my.cnf")
	my.args = []string{defaults, "--init-file=" + filepath.Join(my.dir, "init.sql")}
	if options.MariaDB {
		return my.run("mariadb-install-db", defaults, "--basedir="+filepath.Dir(my.bin), "--auth-root-authentication-method=normal",
			"--skip-test-db", "--cross-bootstrap")
	}
	return my.run("mysqld", defaults, "--initialize-insecure")
}

func (my *MySQL) settings(options MySQLOptions) []string {
	settings := []string{
		"[mysqld]", "basedir = " + filepath.Dir(my.bin), "datadir = " + filepath.Join(my.dir, "data"), "tmpdir = " + my.dir,
		"bind_address = 127.0.0.1", fmt.Sprint("port = ", my.Port), "socket = " + filepath.Join(my.dir, "socket"),
		"pid_file = " + filepath.Join(my.dir, "pid"), "secure_file_priv = " + my.dir, "max_connections = 300",
		"character_set_server = utf8mb4", "default_time_zone = '+00:00'",
		"server_id = 1", "log_bin = binlog", "binlog_row_metadata = FULL",
	}
	if options.MariaDB {
		settings = append(settings, "binlog_format = ROW")
	} else {
		settings = append(settings, "gtid_mode = ON", "enforce_gtid_consistency = ON", "mysqlx = OFF")
	}
	if options.Durable {
		settings = append(settings, "innodb_buffer_pool_size = 1G", "innodb_log_file_size = 512M", "sync_binlog = 1")
	} else {
		settings = append(settings, "innodb_buffer_pool_size = 128M", "innodb_flush_log_at_trx_commit = 2", "sync_binlog = 0",
			"innodb_doublewrite = 0", "innodb_flush_method = nosync", "innodb_use_native_aio = OFF")
	}
	return append(settings, options.Settings...)
}

// URL returns the address of a database that NewDatabase made, for its user.
func (my *MySQL) URL(database string) string {
	return fmt.Sprintf("mysql://%s:%s@127.0.0.1:%d/%[1]s", database, Password, my.Port)
}

// Open connects to a database as the superuser. A query may have several statements.
func (my *MySQL) Open(database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = "root", Password, database
	config.Net, config.Addr = "tcp", fmt.Sprint("127.0.0.1:", my.Port)
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func (my *MySQL) exec(ctx context.Context, statements string) error {
	db, err := my.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statements)
	return err
}

// NewDatabase makes a database, and a user of the same name with privileges on it alone.
func (my *MySQL) NewDatabase(ctx context.Context) (name string, err error) {
	name = my.nextDatabase()
	return name, my.exec(ctx, fmt.Sprintf("CREATE DATABASE %s; CREATE USER %[1]s IDENTIFIED BY '%s'; GRANT ALL ON %[1]s.* TO %[1]s", name, Password))
}
