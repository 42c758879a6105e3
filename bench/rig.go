package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"logwake/internal/testbed"
)

// Checkpoints and vacuums happen between contenders, never by chance during one.
var serverSettings = []string{
	"shared_buffers = 1GB", "max_wal_size = 16GB", "checkpoint_timeout = 1h", "autovacuum = off",
	"maintenance_work_mem = 256MB",
	"wal_retrieve_retry_interval = 50ms", // or a subscription may idle for 5s before it starts
}

// A database is one database on a server of its own, with a shape's empty tables.
type database struct {
	*pgx.Conn // as the owner, who is no superuser
	server    *testbed.Postgres
	name      string
}

func startDatabase(ctx context.Context, s shape) (*database, error) {
	server, err := testbed.StartPostgres(testbed.Options{Durable: true, Settings: serverSettings})
	if err != nil {
		return nil, err
	}
	db := &database{server: server}
	if db.name, err = server.NewDatabase(ctx, ""); err == nil {
		db.Conn, err = pgx.Connect(ctx, db.url())
	}
	if err == nil {
		err = db.run(ctx, s.sql)
	}
	if err != nil {
		server.Close()
		return nil, err
	}
	return db, nil
}

func (db *database) url() string { return db.server.URL(db.name, db.name) }

// run runs each statement as the owner, in a transaction of its own.
func (db *database) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// administer runs a statement as the superuser.
func (db *database) administer(ctx context.Context, statement string) error {
	return db.server.Exec(ctx, db.name, statement)
}

// settle writes out all that is pending, so that no contender pays for what came before it.
func (db *database) settle(ctx context.Context) error { return db.administer(ctx, "CHECKPOINT") }

// freeze leaves the next reader no hint bits to set.
func (db *database) freeze(ctx context.Context) error {
	return db.administer(ctx, "VACUUM (FREEZE, ANALYZE)")
}

func (db *database) seed(ctx context.Context, rows int) error {
	log.Printf("  seeding %d rows", rows)
	if err := db.run(ctx, fmt.Sprintf("CALL seed(%d)", rows)); err != nil {
		return err
	}
	return db.freeze(ctx)
}

// await polls a query until it answers true.
func (db *database) await(ctx context.Context, query string, args ...any) error {
	return poll(ctx, 10*time.Millisecond, func() (done bool, err error) {
		err = db.QueryRow(ctx, query, args...).Scan(&done)
		return done, err
	})
}

// patience is how long anything awaited may take before it counts as stuck.
const patience = 10 * time.Minute

func poll(ctx context.Context, pause time.Duration, check func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A rig is a fresh source, and a Logwake that replicates it.
type rig struct {
	shape   shape
	source  *database
	logwake *logwake
	// compare fails unless the destination equals the source.
	compare func(context.Context) error
}

func withRig(ctx context.Context, binary string, s shape, scenario func(context.Context, *rig) error) error {
	folder, err := os.MkdirTemp("", "logwake-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	source, err := startDatabase(ctx, s)
	if err != nil {
		return err
	}
	defer source.server.Close()
	r := &rig{shape: s, source: source, logwake: &logwake{binary: binary, folder: folder, pipeline: []string{source.url(), replicaFile}}}
	r.compare = r.checkCopy
	return scenario(ctx, r)
}

// configured returns a Logwake in a folder of its own, whose pipeline has the given settings. Zero memory is the default.
func (r *rig) configured(name string, memory int, settings string) (*logwake, error) {
	l := &logwake{binary: r.logwake.binary, folder: filepath.Join(r.logwake.folder, name)}
	if err := os.Mkdir(l.folder, 0o700); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("pipelines: {%s: {from: %q, to: %s, %s}}\n", name, r.source.url(), replicaFile, settings)
	if memory > 0 {
		config += fmt.Sprintf("server: {memory: %dB}\n", memory)
	}
	return l, os.WriteFile(filepath.Join(l.folder, "logwake.yaml"), []byte(config), 0o600)
}

// deliver times one `logwake run --once` on a settled source, then checks the copy.
func (r *rig) deliver(ctx context.Context) (usage, error) {
	if err := r.source.settle(ctx); err != nil {
		return usage{}, err
	}
	used, err := r.logwake.once(ctx)
	if err != nil {
		return usage{}, err
	}
	log.Printf("  Logwake took %s", seconds(used.elapsed))
	return used, r.compare(ctx)
}
