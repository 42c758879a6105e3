package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"

	"logwake/internal/duck"
	"logwake/internal/query"
	"logwake/internal/status"
	"logwake/internal/testbed"
)

// A command returns what it prints. With !, its error is printed instead.
type command func(w *world, ts *testscript.TestScript, args []string) (string, error)

func commands() map[string]func(*testscript.TestScript, bool, []string) {
	all := map[string]command{
		"sql": sqlCommand, "database": databaseCommand, "postgres": postgresCommand, "network": networkCommand,
		"start": startCommand, "halt": haltCommand, "disk": diskCommand, "signal": signalCommand, "ready": readyCommand, "state": stateCommand,
		"equal": equalCommand, "query": queryCommand, "http": httpCommand, "tamper": tamperCommand, "exits": exitsCommand,
		"destination": destinationCommand, "there": thereCommand, "has": hasCommand, "matches": matchesCommand,
		"second": secondCommand, "pipeline": pipelineCommand, "remember": rememberCommand,
		"log":    func(w *world, _ *testscript.TestScript, _ []string) (string, error) { return w.log.String(), nil },
		"alerts": func(w *world, _ *testscript.TestScript, _ []string) (string, error) { return w.alerts.String(), nil },
	}
	all["until"] = func(w *world, ts *testscript.TestScript, args []string) (output string, err error) {
		err = eventually(func() (err error) {
			if output, err = all[args[1]](w, ts, args[2:]); err == nil && !regexp.MustCompile("(?m)"+args[0]).MatchString(output) {
				err = fmt.Errorf("no match in:\n%s", output)
			}
			return err
		})
		return output, err
	}
	wrapped := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range all {
		wrapped[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			w := ts.Value("world").(*world)
			w.setenv, w.cleanUp = ts.Setenv, ts.Defer
			output, err := run(w, ts, args)
			if negated != (err != nil) {
				ts.Fatalf("%s\nerror: %v", output, err)
			}
			if fmt.Fprint(ts.Stdout(), output); negated {
				fmt.Fprintln(ts.Stderr(), err)
			}
		}
	}
	return wrapped
}

func sqlCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	var output strings.Builder
	name := "owner"
	for _, sql := range args {
		if strings.HasPrefix(sql, "-") {
			name = sql[1:]
			continue
		}
		conn, err := w.session(name)
		if err != nil {
			return "", err
		}
		if strings.HasSuffix(sql, ".sql") {
			sql = ts.ReadFile(sql)
		}
		reader := conn.PgConn().Exec(context.Background(), strings.ReplaceAll(sql, "$DB", w.database))
		if strings.HasSuffix(name, "&") {
			continue
		}
		results, err := reader.ReadAll()
		if err != nil {
			return "", err
		}
		for _, result := range results {
			for _, row := range result.Rows {
				fmt.Fprintf(&output, "%s\n", bytes.Join(row, []byte("|")))
			}
		}
	}
	return output.String(), nil
}

func databaseCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	return "", w.newDatabase(strings.Join(args, " "))
}

func postgresCommand(w *world, ts *testscript.TestScript, args []string) (_ string, err error) {
	switch args[0] {
	case "own":
		files := map[string][]byte{}
		if slices.Contains(args, "ssl=on") {
			files = certificates(ts)
		}
		if w.server, err = testbed.StartPostgres(testbed.Options{Version: w.version, Settings: args[1:], Files: files}); err != nil {
			return "", err
		}
		w.cleanUp(w.server.Close)
		return "", w.newDatabase("")
	case "log":
		return w.server.Log(), nil
	case "stop":
		w.server.Stop()
	case "crash":
		w.server.Crash()
	case "start":
		err = w.server.Start()
	case "standby":
		if w.standby, err = w.server.StartStandby(args[1:]...); err == nil {
			w.cleanUp(w.standby.Close)
			w.setenv("STANDBY", w.standby.URL(w.database, w.database))
		}
	case "failover":
		w.server.Crash()
		w.server = w.standby
		err = w.server.Exec(context.Background(), "postgres", "SELECT pg_promote()")
		w.proxy.Redirect(w.server.Port)
	default:
		err = fmt.Errorf("unknown verb %s", args[0])
	}
	return "", err
}

func networkCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	map[string]func(){"cut": w.proxy.Cut, "deafen": w.proxy.Deafen}[args[0]]()
	return "", nil
}

func environment(ts *testscript.TestScript) (env []string) {
	for _, name := range []string{"PATH", "HOME", "SOURCE", "DESTINATION", "SECOND", "STANDBY", "WHERE", "DB", "WEBHOOK", "SECRET", "GOCOVERDIR"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	return env
}

func startCommand(w *world, ts *testscript.TestScript, args []string) (_ string, err error) {
	if _, err := os.Stat(ts.MkAbs("logwake.yaml")); err != nil && len(args) == 0 {
		args = []string{ts.Getenv("SOURCE"), "replica.duckdb"}
	}
	if w.logwake, err = startLogwake(ts.MkAbs("."), environment(ts), w.address, &w.log, args...); err != nil {
		return "", err
	}
	started := w.logwake
	w.cleanUp(func() { started.end(syscall.SIGKILL) })
	return "", started.await(func(status.Report) error { return nil })
}

func diskCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	replica, err := os.Stat(ts.MkAbs("replica.duckdb"))
	if err != nil {
		return "", err
	}
	return "", limitFiles(w.logwake.command.Process.Pid, map[string]int64{"full": 1, "tight": replica.Size(), "free": 0}[args[0]])
}

func haltCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	if slices.Contains(args, "-9") {
		w.logwake.end(syscall.SIGKILL)
	} else if code := w.logwake.end(syscall.SIGINT); code != 0 {
		return w.log.String(), fmt.Errorf("exit status %d", code)
	}
	return "", nil
}

func signalCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	signals := map[string]syscall.Signal{"HUP": syscall.SIGHUP, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}
	return "", w.logwake.command.Process.Signal(signals[args[0]])
}

// exitsCommand runs logwake, or with no arguments waits for the one in the background, and requires an exit status.
func exitsCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	var code int
	var output string
	if len(args) == 1 {
		code, output = w.logwake.end(0), w.log.String()
	} else {
		command := exec.Command("logwake", args[1:]...)
		command.Dir, command.Env = ts.MkAbs("."), environment(ts)
		text, _ := command.CombinedOutput()
		code, output = command.ProcessState.ExitCode(), string(text)
	}
	if strconv.Itoa(code) != args[0] {
		return output, fmt.Errorf("exit status %d", code)
	}
	return output, nil
}

func readyCommand(w *world, _ *testscript.TestScript, _ []string) (string, error) {
	return "", w.logwake.awaitReady()
}

func stateCommand(w *world, _ *testscript.TestScript, args []string) (output string, err error) {
	err = w.logwake.await(func(report status.Report) error {
		for _, pipeline := range report.Pipelines {
			for _, t := range pipeline.Tables {
				if (t.Name == args[0] || t.Name == "public."+args[0]) && string(t.State) == args[1] {
					output = strings.Join(append([]string{t.Reason, t.Remedy}, t.Notes...), "\n") + "\n"
					return nil
				}
			}
		}
		return fmt.Errorf("the status is %+v", report)
	})
	return output, err
}

func equalCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	conn, err := w.session("super-equal")
	for _, table := range args {
		if err == nil {
			source, copied, _ := strings.Cut(table, "=>")
			err = w.logwake.equal(conn, source, cmp.Or(copied, source))
		}
	}
	return "", err
}

func queryCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	if args[0] == "-now" {
		return w.logwake.query(query.Request{SQL: args[1]}, query.CSV)
	}
	return w.logwake.settled(args[0], query.CSV)
}

func httpCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	request, err := http.NewRequest(args[0], "http://"+w.address+args[1], strings.NewReader(strings.Join(args[2:], " ")))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s\n", response.StatusCode, body), err
}

// tamperCommand changes a stopped replica behind Logwake's back.
func tamperCommand(_ *world, ts *testscript.TestScript, args []string) (string, error) {
	file := ts.MkAbs("replica.duckdb")
	db, err := duck.Open(duck.Options{Files: []string{file}})
	if err != nil {
		return "", err
	}
	defer db.Close()
	catalog, err := db.Attach(file, false)
	if err != nil {
		return "", err
	}
	conn, err := db.Connect()
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return "", conn.Exec("USE " + duck.Ident(catalog.Name) + ";" + strings.Join(args, ";"))
}
