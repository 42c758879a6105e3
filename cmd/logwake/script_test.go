package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"logwake/internal/testbed"
)

// TestScripts runs the transcripts in testdata, whose README lists their commands, on every
// PostgreSQL version that is installed, or on the oldest and newest.
func TestScripts(t *testing.T) {
	installed, err := testbed.Installations()
	require.NoError(t, err)
	if os.Getenv("LOGWAKE_ALL_VERSIONS") == "" {
		installed = slices.Compact([]testbed.Installation{installed[0], installed[len(installed)-1]})
	}
	for _, installation := range installed {
		t.Run(strconv.Itoa(installation.Version), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata", UpdateScripts: os.Getenv("LOGWAKE_UPDATE") != "",
				Setup: func(env *testscript.Env) error { return setUp(env, testbed.Version(installation.Version)) },
				Condition: func(condition string) (bool, error) {
					least, err := strconv.Atoi(strings.TrimPrefix(condition, "pg"))
					return installation.Version >= least, err
				},
				Cmds: commands(),
			})
		})
	}
}

// world is what one transcript has started.
type world struct {
	version           testbed.Version
	server, standby   *testbed.Postgres
	proxy             *testbed.Proxy
	database, address string
	sessions          map[string]*pgx.Conn
	logwake, other    *running
	destination       *destination
	log, alerts       syncBuffer
	setenv            func(name, value string)
	cleanUp           func(func())
}

func setUp(env *testscript.Env, version testbed.Version) error {
	port, err := testbed.FreePort()
	if err != nil {
		return err
	}
	w := &world{version: version, address: fmt.Sprint("127.0.0.1:", port), setenv: env.Setenv, cleanUp: env.Defer}
	env.Values["world"] = w
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(&w.alerts, "%s\n", body)
	}))
	env.Defer(webhook.Close)
	env.Setenv("ADDRESS", w.address)
	env.Setenv("SERVER", "--server=http://"+w.address)
	env.Setenv("WEBHOOK", webhook.URL+"/hook")
	env.Defer(func() {
		if env.T().(interface{ Failed() bool }).Failed() {
			env.T().Log("logwake's log:\n" + w.log.String())
		}
	})
	if w.server, err = testbed.Shared(version); err != nil {
		return err
	}
	return w.newDatabase("")
}

func (w *world) newDatabase(options string) (err error) {
	if w.database, err = w.server.NewDatabase(context.Background(), options); err != nil {
		return err
	}
	if w.proxy, err = testbed.StartProxy(w.server.Port); err != nil {
		return err
	}
	w.cleanUp(w.proxy.Close)
	w.sessions = map[string]*pgx.Conn{}
	where := fmt.Sprintf("127.0.0.1:%d/%s", w.proxy.Port, w.database)
	w.setenv("DB", w.database)
	w.setenv("WHERE", where)
	w.setenv("SOURCE", fmt.Sprintf("postgres://%s:%s@%s", w.database, testbed.Password, where))
	return nil
}

// session returns a connection that lasts: the superuser's if the name begins with super, else the owner's.
func (w *world) session(name string) (*pgx.Conn, error) {
	if conn := w.sessions[name]; conn != nil && conn.Ping(context.Background()) == nil {
		return conn, nil
	}
	server, role, database := w.server, w.database, w.database
	if name == "super-postgres" {
		database = "postgres"
	}
	if name == "standby" {
		server = w.standby
	}
	if name == "standby" || strings.HasPrefix(name, "super") {
		role = "postgres"
	}
	settings := "?client_encoding=UTF8"
	if name == "super-equal" {
		settings += "&timezone=UTC"
	}
	conn, err := pgx.Connect(context.Background(), server.URL(role, database)+settings)
	if err == nil {
		w.sessions[name] = conn
		w.cleanUp(func() { conn.Close(context.Background()) })
	}
	return conn, err
}
