package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"logwake/internal/cli"
	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/testbed"
)

// The test binary doubles as logwake, so that these tests drive the program as users do.
func TestMain(m *testing.M) {
	testscript.Main(closing{m}, map[string]func(){"logwake": mainWithLyingCommits})
}

type closing struct{ *testing.M }

func (c closing) Run() int {
	defer testbed.CloseShared()
	return c.M.Run()
}

// mainWithLyingCommits is main, except that after a SIGUSR1 one commit succeeds and reports failure.
func mainWithLyingCommits() {
	lies, all := make(chan os.Signal, 1), connectors
	signal.Ignore(syscall.SIGXFSZ) // so that setDiskFull's limit is only an error
	signal.Notify(lies, syscall.SIGUSR1)
	all.Replica = func(db *duck.DB, path, pipeline string, readOnly bool) cli.Replica {
		return lyingReplica{connectors.Replica(db, path, pipeline, readOnly), lies}
	}
	os.Exit(cli.Run(os.Args[1:], all))
}

type lyingReplica struct {
	cli.Replica
	lies chan os.Signal
}

func (r lyingReplica) Begin(ctx context.Context) (connector.Tx, error) {
	tx, err := r.Replica.Begin(ctx)
	return lyingTx{tx, r.lies}, err
}

type lyingTx struct {
	connector.Tx
	lies chan os.Signal
}

func (t lyingTx) Commit(ctx context.Context, state connector.State) error {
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
