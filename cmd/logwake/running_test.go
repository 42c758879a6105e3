package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/big"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"logwake/internal/query"
	"logwake/internal/server/httpapi"
	"logwake/internal/status"
)

// patience is no target: a loaded machine must not fail a test.
var patience = flag.Duration("patience", 90*time.Second, "the longest that a test waits for anything")

// running is a `logwake run` in the background.
type running struct {
	*httpapi.Client
	command *exec.Cmd
	log     *syncBuffer
	exited  chan struct{}
}

func startLogwake(dir string, env []string, address string, log *syncBuffer, args ...string) (*running, error) {
	r := &running{Client: httpapi.NewClient(address, "key"), log: log, exited: make(chan struct{})}
	r.command = exec.Command("logwake", append([]string{"run", "--http", address}, args...)...)
	r.command.Dir, r.command.Env, r.command.Stderr = dir, env, log
	if err := r.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = r.command.Wait()
		close(r.exited)
	}()
	return r, nil
}

// end sends a signal and returns the exit status.
func (r *running) end(signal syscall.Signal) int {
	_ = r.command.Process.Signal(signal)
	select {
	case <-r.exited:
	case <-time.After(*patience):
		_ = r.command.Process.Signal(syscall.SIGQUIT)
		<-r.exited
	}
	return r.command.ProcessState.ExitCode()
}

func eventually(check func() error) error {
	for deadline := time.Now().Add(*patience); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || errors.Is(err, errExited) || time.Now().After(deadline) {
			return err
		}
	}
}

var errExited = errors.New("logwake has exited")

// await waits until the status passes a check.
func (r *running) await(check func(status.Report) error) error {
	return eventually(func() error {
		select {
		case <-r.exited:
			return errExited
		default:
		}
		report, err := r.Status(context.Background())
		if err != nil {
			return err
		}
		return check(report)
	})
}

func (r *running) awaitReady() error {
	return r.await(func(report status.Report) error {
		for _, pipeline := range report.Pipelines {
			if len(pipeline.NotReady) > 0 {
				return fmt.Errorf("not ready: %v", pipeline.NotReady)
			}
		}
		return nil
	})
}

func (r *running) awaitState(state string) error {
	return r.await(func(report status.Report) error {
		if string(report.Pipelines[0].State) != state {
			return fmt.Errorf("it is not %s: %+v", state, report.Pipelines[0])
		}
		return nil
	})
}

func (r *running) query(request query.Request, format query.Format) (string, error) {
	result, err := r.SQL(context.Background(), request, format)
	if err != nil {
		return "", err
	}
	defer result.Close()
	text, err := io.ReadAll(result)
	return string(text), err
}

// settled is a fresh query that waits for loads, and fails on anything else: the first answer must be right.
func (r *running) settled(sql string, format query.Format) (result string, err error) {
	if waited := r.await(func(status.Report) error {
		result, err = r.query(query.Request{SQL: sql, Fresh: true}, format)
		if refusal, ok := errors.AsType[*httpapi.Error](err); ok && refusal.Status > 500 && !strings.Contains(refusal.Message, "is held") {
			return err
		}
		return nil
	}); waited != nil {
		return "", waited
	}
	return result, err
}

// equal compares a table with the source, each side writing its own rows as JSON.
func (r *running) equal(source *pgx.Conn, table, copied string) error {
	ours, err := r.settled("FROM "+copied, query.JSON)
	if err != nil {
		return err
	}
	var theirs string
	if err := source.QueryRow(context.Background(), "SELECT coalesce(json_agg(whole), '[]')::text FROM "+table+" whole").Scan(&theirs); err != nil {
		return err
	}
	return firstDifference(table, canonicalRows(ours), canonicalRows(theirs))
}

func firstDifference(table string, got, want []string) error {
	if slices.Equal(got, want) {
		return nil
	}
	counts := fmt.Sprintf("%s has %d rows in the copy and %d at the source", table, len(got), len(want))
	for len(got) > 0 && len(want) > 0 && got[0] == want[0] {
		got, want = got[1:], want[1:]
	}
	return fmt.Errorf("%s; the first that differs:\ncopy:   %.400s\nsource: %.400s", counts, got[:min(len(got), 1)], want[:min(len(want), 1)])
}

func canonicalRows(array string) []string {
	var rows []any
	decoder := json.NewDecoder(strings.NewReader(array))
	decoder.UseNumber()
	if err := decoder.Decode(&rows); err != nil {
		panic(err)
	}
	texts := make([]string, len(rows))
	for i, row := range rows {
		text, _ := json.Marshal(canonical(row))
		texts[i] = string(text)
	}
	slices.Sort(texts)
	return texts
}

// canonical makes 1.50 equal to 1.5, and Z to +00:00.
func canonical(value any) any {
	switch value := value.(type) {
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(value))
		return []string{"number", exact.RatString()}
	case string:
		if moment, utc := strings.CutSuffix(value, "+00:00"); utc {
			return moment + "Z"
		}
	case []any:
		for i := range value {
			value[i] = canonical(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = canonical(value[key])
		}
	}
	return value
}
