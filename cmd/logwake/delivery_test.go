package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"logwake/internal/testbed"
)

// TestDelivery runs the transcripts in testdata/delivery into each kind of destination.
func TestDelivery(t *testing.T) {
	for _, kind := range destinationKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata/delivery", Cmds: commands(),
				Setup: func(env *testscript.Env) error {
					if err := setUp(env, testbed.Newest); err != nil {
						return err
					}
					return env.Values["world"].(*world).deliverTo(kind, env.WorkDir, false)
				},
				Condition: func(condition string) (bool, error) {
					return slices.Contains(strings.Split(condition, "|"), kind), nil
				},
			})
		})
	}
}

func (w *world) deliverTo(kind, dir string, own bool) (err error) {
	if w.destination, err = openDestination(kind, dir, own, w.cleanUp); err == nil {
		w.destination.replica = func() *running { return w.logwake }
		w.setenv("DESTINATION", w.destination.url)
	}
	return err
}

func destinationCommand(w *world, ts *testscript.TestScript, args []string) (_ string, err error) {
	switch d := w.destination; args[0] {
	case "own":
		return "", w.deliverTo(d.kind, ts.MkAbs("."), true)
	case "stop":
		d.server.Stop()
	case "crash":
		d.server.Crash()
	case "start":
		err = d.server.Start()
	case "cut":
		d.proxy.Cut()
	default:
		err = fmt.Errorf("unknown verb %s", args[0])
	}
	return "", err
}

func thereCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	var output strings.Builder
	for _, statement := range args {
		if strings.HasSuffix(statement, ".sql") {
			statement = ts.ReadFile(statement)
		}
		rows, err := w.destination.run(statement)
		if err != nil {
			return "", err
		}
		for _, row := range rows {
			fmt.Fprintln(&output, strings.Join(row, "|"))
		}
	}
	return output.String(), nil
}

// hasCommand waits until a table has just the given rows.
func hasCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	want := slices.Sorted(slices.Values(args[2:]))
	return "", eventually(func() error {
		rows, err := w.destination.rows(context.Background(), args[0], strings.Split(args[1], ","))
		if got := sortedLines(rows); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("it has %.2000s", strings.Join(got, " "))
		}
		return err
	})
}

// matchesCommand waits until a table, or with -rank=N the present of a history, equals a query at the source.
func matchesCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	source, err := w.session("super-equal")
	if err != nil {
		return "", err
	}
	read := func(columns []string) ([][]string, error) {
		return w.destination.rows(context.Background(), args[0], columns)
	}
	if key, ranked := strings.CutPrefix(args[0], "-rank="); ranked {
		n, _ := strconv.Atoi(key)
		args = args[1:]
		read = func(columns []string) ([][]string, error) { return w.destination.present(args[0], columns, n) }
	}
	return "", eventually(func() error { return sameAsSource(source, args[1], read) })
}

// secondCommand starts a second process on the same config, or swaps which of the two the other commands mean.
func secondCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	if args[0] == "start" {
		port, err := testbed.FreePort()
		if err != nil {
			return "", err
		}
		started, err := startLogwake(ts.MkAbs("."), environment(ts), fmt.Sprint("127.0.0.1:", port), &w.log)
		if err != nil {
			return "", err
		}
		w.other = started
		w.cleanUp(func() { started.end(syscall.SIGKILL) })
	}
	w.logwake, w.other = w.other, w.logwake
	return "", nil
}

func pipelineCommand(w *world, _ *testscript.TestScript, args []string) (string, error) {
	return "", w.logwake.awaitState(args[0])
}

// rememberCommand sets a variable to the answer of a query at the source.
func rememberCommand(w *world, ts *testscript.TestScript, args []string) (string, error) {
	output, err := sqlCommand(w, ts, args[1:])
	w.setenv(args[0], strings.TrimSpace(output))
	return output, err
}
