package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"logwake/internal/change"
	"logwake/internal/cli"
	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/testbed"
)

// The test binary doubles as logwake, so that these tests drive the program as users do.
func TestMain(m *testing.M) {
	testscript.Main(closing{m}, map[string]func(){"logwake": mainWithFaults})
}

type closing struct{ *testing.M }

func (c closing) Run() int {
	defer testbed.CloseShared()
	return c.M.Run()
}

// mainWithFaults is main with a destination that fails on demand. After a SIGUSR1, one commit
// succeeds and reports failure. After a SIGUSR2, one write stalls.
func mainWithFaults() {
	asked, all := faults{lies: make(chan os.Signal, 1), stalls: make(chan os.Signal, 1)}, connectors
	signal.Ignore(syscall.SIGXFSZ) // so that limitFiles' limit is only an error
	signal.Notify(asked.lies, syscall.SIGUSR1)
	signal.Notify(asked.stalls, syscall.SIGUSR2)
	all.Replica = func(db *duck.DB, path, pipeline string, readOnly bool) cli.Replica {
		return faultyReplica{connectors.Replica(db, path, pipeline, readOnly), asked}
	}
	all.Destinations = connector.Destinations{}
	for scheme, open := range connectors.Destinations {
		all.Destinations[scheme] = func(url string, options connector.WriterOptions) (connector.Writer, error) {
			writer, err := open(url, options)
			return faultyWriter{writer, asked}, err
		}
	}
	os.Exit(cli.Run(os.Args[1:], all))
}

type faults struct{ lies, stalls chan os.Signal }

type faultyReplica struct {
	cli.Replica
	faults
}

func (r faultyReplica) Begin(ctx context.Context) (connector.Tx, error) {
	return faultyWriter{r.Replica, r.faults}.Begin(ctx)
}

type faultyWriter struct {
	connector.Writer
	faults
}

func (w faultyWriter) Begin(ctx context.Context) (connector.Tx, error) {
	tx, err := w.Writer.Begin(ctx)
	return faultyTx{tx, w.faults}, err
}

type faultyTx struct {
	connector.Tx
	faults
}

func (t faultyTx) Apply(ctx context.Context, target connector.Target, delta change.Delta) ([]int32, error) {
	select {
	case <-t.stalls:
		fmt.Fprintln(os.Stderr, "stalling")
		time.Sleep(10 * time.Second)
	default:
	}
	return t.Tx.Apply(ctx, target, delta)
}

func (t faultyTx) Commit(ctx context.Context, state connector.State) error {
	err := t.Tx.Commit(ctx, state)
	select {
	case <-t.lies:
		return errors.New("the commit's answer was lost")
	default:
		return err
	}
}

// syncBuffer collects a process's output while a test reads it.
type syncBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}
