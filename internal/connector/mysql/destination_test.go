package mysql

import (
	"database/sql"
	"fmt"
	"log"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/testbed"
)

var (
	flavours = [...]string{"MySQL", "MariaDB"}
	servers  [len(flavours)]*testbed.MySQL
)

func TestMain(m *testing.M) {
	var starting errgroup.Group
	for i, flavour := range flavours {
		starting.Go(func() (err error) {
			// The defaults are as lax as a server's can be.
			servers[i], err = testbed.StartMySQL(testbed.MySQLOptions{MariaDB: flavour == "MariaDB", Settings: []string{
				"sql_mode = NO_BACKSLASH_ESCAPES", "default_time_zone = '+05:00'", "max_allowed_packet = 8M", "innodb_flush_log_at_trx_commit = 1",
			}})
			return err
		})
	}
	err := starting.Wait()
	defer func() {
		for _, server := range servers {
			if server != nil {
				server.Close()
			}
		}
	}()
	if err != nil {
		log.Panic(err)
	}
	m.Run()
}

// warehouse is a conformance.Destination.
type warehouse struct {
	t       testing.TB
	server  *testbed.MySQL
	mariaDB bool
	name    string
	db      *sql.DB
}

func onEachServer(t *testing.T, test func(t *testing.T, newWarehouse func(testing.TB) warehouse)) {
	for i, flavour := range flavours {
		t.Run(flavour, func(t *testing.T) {
			t.Parallel()
			test(t, func(t testing.TB) warehouse { return newWarehouse(t, servers[i], flavour == "MariaDB") })
		})
	}
}

func newWarehouse(t testing.TB, server *testbed.MySQL, mariaDB bool) warehouse {
	name, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	db, err := server.Open(name)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return warehouse{t, server, mariaDB, name, db}
}

func (w warehouse) exec(format string, args ...any) {
	w.t.Helper()
	_, err := w.db.Exec(fmt.Sprintf(format, args...))
	require.NoError(w.t, err)
}

func (w warehouse) text(query string) (text string) {
	w.t.Helper()
	require.NoError(w.t, w.db.QueryRow(query).Scan(&text))
	return text
}

func (w warehouse) Writer(pipeline string) connector.Writer {
	writer, err := NewWriter(w.server.URL(w.name), connector.WriterOptions{Pipeline: pipeline})
	require.NoError(w.t, err)
	return writer
}

func (w warehouse) Exists(name change.TableName) bool {
	return w.text("SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = "+literal(name.Name)) == "1"
}

func (w warehouse) Limits() conformance.Limits {
	floats := []any{"nan", "inf", "-inf"}
	if w.mariaDB {
		floats = slices.Concat(floats, []any{"-0.0"})
	}
	moments := []any{strconv.Itoa(change.InfiniteTimestamp), strconv.Itoa(-change.InfiniteTimestamp)}
	return conformance.Limits{Refused: map[string][]any{
		"float32": floats, "float64": floats, "timestamp": moments, "timestamptz": moments,
		"date": {"-800000", strconv.Itoa(change.InfiniteDate), strconv.Itoa(-change.InfiniteDate)},
	}}
}

func (w warehouse) CreatePeople(name change.TableName) {
	w.exec("CREATE TABLE %s (tag varchar(20) DEFAULT 'none', email varchar(20) NOT NULL UNIQUE, id bigint AUTO_INCREMENT PRIMARY KEY, doc text)", quote(name.Name))
}

func TestWriter(t *testing.T) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, newWarehouse func(testing.TB) warehouse) {
		conformance.TestWriter(t, func(t *testing.T) conformance.Destination { return newWarehouse(t) })
	})
}

func inEachWarehouse(t *testing.T, test func(*testing.T, warehouse)) {
	t.Parallel()
	onEachServer(t, func(t *testing.T, newWarehouse func(testing.TB) warehouse) { test(t, newWarehouse(t)) })
}
