package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"logwake/internal/testbed"
)

const replicaFile = "replica.duckdb"

// logwake drives the binary as a user would.
type logwake struct {
	binary string
	folder string
	// pipeline is the arguments of `run` that say what to replicate.
	pipeline []string
}

// usage is what a whole process took.
type usage struct {
	elapsed, cpu time.Duration
	peakBytes    int64
}

type process struct {
	command        *exec.Cmd
	started        time.Time
	stdout, stderr bytes.Buffer
}

func (l *logwake) start(ctx context.Context, args ...string) (*process, error) {
	p := &process{command: exec.CommandContext(ctx, l.binary, args...), started: time.Now()}
	p.command.Dir, p.command.Stdout, p.command.Stderr = l.folder, &p.stdout, &p.stderr
	return p, p.command.Start()
}

func (l *logwake) startRun(ctx context.Context, flags ...string) (*process, error) {
	return l.start(ctx, append(append([]string{"run"}, l.pipeline...), flags...)...)
}

func (p *process) wait() (usage, error) {
	if err := p.command.Wait(); err != nil {
		return usage{}, fmt.Errorf("logwake %s: %w\n%s", p.command.Args[1], err, &p.stderr)
	}
	state := p.command.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return usage{time.Since(p.started), state.UserTime() + state.SystemTime(), peak}, nil
}

func (l *logwake) once(ctx context.Context) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p, err := l.startRun(ctx, "--once", "--http", "off")
	if err != nil {
		return usage{}, err
	}
	return p.wait()
}

// queryValue asks the stopped replica for one value.
func (l *logwake) queryValue(ctx context.Context, sql string) (string, error) {
	p, err := l.start(ctx, "sql", "--db", replicaFile, "--format", "csv", sql)
	if err != nil {
		return "", err
	}
	if _, err := p.wait(); err != nil {
		return "", err
	}
	return onlyValue(p.stdout.Bytes())
}

func onlyValue(answer []byte) (string, error) {
	records, err := csv.NewReader(bytes.NewReader(answer)).ReadAll()
	if err != nil || len(records) != 2 {
		return "", fmt.Errorf("expected a CSV header and one row, got %q", answer)
	}
	return records[1][0], nil
}

// serve runs Logwake, calls use once it is ready, and then stops it as Ctrl-C does.
func (l *logwake) serve(ctx context.Context, use func(context.Context, api) error) (usage, error) {
	port, err := testbed.FreePort()
	if err != nil {
		return usage{}, err
	}
	server := api(fmt.Sprintf("127.0.0.1:%d", port))
	p, err := l.startRun(ctx, "--http", string(server))
	if err != nil {
		return usage{}, err
	}
	alive, exited := context.WithCancel(ctx)
	outcome := make(chan error, 1)
	go func() {
		err := poll(alive, 50*time.Millisecond, func() (bool, error) { return server.ready(alive), nil })
		if err == nil {
			err = use(alive, server)
		}
		_ = p.command.Process.Signal(syscall.SIGINT) // it fails only if the process is gone, which wait reports
		outcome <- err
	}()
	used, err := p.wait()
	exited()
	if useErr := <-outcome; err == nil {
		err = useErr
	}
	return used, err
}

// An api is the address of a running Logwake.
type api string

func (a api) ready(ctx context.Context) bool {
	_, err := a.call(ctx, http.MethodGet, "/v1/ready", "")
	return err == nil
}

func (a api) queryValue(ctx context.Context, sql string) (string, error) {
	answer, err := a.call(ctx, http.MethodPost, "/v1/sql", sql)
	if err != nil {
		return "", err
	}
	return onlyValue(answer)
}

func (a api) call(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+string(a)+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/csv")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}
