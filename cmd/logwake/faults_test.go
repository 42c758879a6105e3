package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"logwake/internal/status"
	"logwake/internal/testbed"
)

var (
	faultCount = flag.Int("faults", faultsPerBank*len(destinationKinds), "how many faults TestFaults injects")
	faultSeed  = flag.Uint64("seed", 1, "the seed of its destination, workload, options and faults")
)

//go:embed testdata/bank.sql
var bankSchema string

// faultsPerBank is how many faults one source and destination go through. The next starts from nothing,
// so that first loads get their share.
const faultsPerBank = 20

// TestFaults runs random changes of rows and schema under random options and faults. The source is
// the oracle: the copy must end equal to it, and no reader may ever see money appear or vanish.
func TestFaults(t *testing.T) {
	t.Parallel()
	for n := range (*faultCount + faultsPerBank - 1) / faultsPerBank {
		seed := *faultSeed + uint64(n)
		kind := destinationKinds[(seed-1)%uint64(len(destinationKinds))]
		t.Run(fmt.Sprint(kind, "/seed=", seed), func(t *testing.T) {
			t.Parallel()
			b := openBank(t, seed, kind)
			stopWork := b.work()
			for i := range faultsPerBank {
				b.injectFault(i)
			}
			require.NoError(t, eventually(b.enoughAudits), "the loads must end while the writes go on")
			stopWork()
			require.NoError(t, b.logwake.Load().awaitReady())
			b.requireEqual()
		})
	}
}

type bank struct {
	*testing.T
	seed    uint64
	random  *rand.Rand
	server  *testbed.Postgres
	proxy   *testbed.Proxy
	to      *destination
	name    string
	dir     string
	address string
	log     syncBuffer
	logwake atomic.Pointer[running]
	audits  atomic.Int64
}

func openBank(t *testing.T, seed uint64, kind string) *bank {
	b := &bank{T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir()}
	var err error
	b.server, err = testbed.StartPostgres(testbed.Options{
		Version: []testbed.Version{testbed.Oldest, testbed.Newest}[seed%2], Settings: []string{"deadlock_timeout = 50ms"},
	})
	require.NoError(t, err)
	t.Cleanup(b.server.Close)
	b.name, err = b.server.NewDatabase(t.Context(), "")
	require.NoError(t, err)
	b.proxy, err = testbed.StartProxy(b.server.Port)
	require.NoError(t, err)
	t.Cleanup(b.proxy.Close)
	_, err = b.connect().Exec(t.Context(), bankSchema)
	require.NoError(t, err)
	b.to, err = openDestination(kind, b.dir, true, t.Cleanup)
	require.NoError(t, err)
	b.to.replica = b.logwake.Load
	port, err := testbed.FreePort()
	require.NoError(t, err)
	b.address = fmt.Sprint("127.0.0.1:", port)
	t.Cleanup(func() {
		b.logwake.Load().end(syscall.SIGKILL)
		if t.Failed() {
			t.Log(b.log.String())
		}
	})
	b.start()
	return b
}

func (b *bank) connect() *pgx.Conn {
	conn, err := pgx.Connect(b.Context(), b.server.URL(b.name, b.name))
	require.NoError(b, err)
	b.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// start runs Logwake with new options.
func (b *bank) start() {
	pick := func(choices ...int) int { return choices[b.random.IntN(len(choices))] }
	smallBatch := 40
	if b.to.server != nil {
		smallBatch = 200 // or its commits could not keep up with the workload
	}
	config := fmt.Sprintf(`
pipelines:
  bank:
    from: postgres://%s:%s@127.0.0.1:%d/%[1]s?connect_timeout=1
    to: %[4]s
    chunk_rows: %d
    batch: {max_changes: %d, max_age: %dms}
    tables:
      "*": {truncate: apply}
      heartbeat: {history: true}
      marked: {deletes: soft, history: true}
      filtered: {where: "balance %% 2 = 0 AND coalesce(doc, '') < 'c'"}
      accounts: {deliver: true}
      coins: {deliver: true}
      polled: {mode: full, schedule: 1s}
      stamped: {mode: incremental, cursor: at, overlap: 100ms, schedule: 1s, detect_deletes: {every: 1ms}}
    models:
      owing: {key: id, truncate: apply, sql: "SELECT id, -balance AS owes FROM accounts WHERE balance < 0"}
      wealth:
        key: band
        truncate: apply
        sql: SELECT id %% 20 AS band, count(*) AS n, sum(length(doc))::int AS size FROM accounts JOIN coins ON value = balance AND mint = '1' GROUP BY 1
`, b.name, testbed.Password, b.proxy.Port, b.to.url, pick(3, 10, 50, 500000), pick(smallBatch, 400, 200000), pick(0, 0, 30))
	require.NoError(b, os.WriteFile(filepath.Join(b.dir, "logwake.yaml"), []byte(config), 0o600))
	r, err := startLogwake(b.dir, os.Environ(), b.address, &b.log)
	require.NoError(b, err)
	b.logwake.Store(r)
}

// work starts the writers and the readers.
func (b *bank) work() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	repeat := func(pause time.Duration, do func()) {
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				do()
			}
		})
	}
	// Conflicts and the source's restarts fail some statements, as they do an application's.
	writer := func(stream uint64) func(sql string, args ...any) error {
		var conn *pgx.Conn
		random := rand.New(rand.NewPCG(b.seed, stream))
		return func(sql string, args ...any) (err error) {
			if conn == nil || conn.IsClosed() {
				if conn, err = pgx.Connect(b.Context(), b.server.URL(b.name, b.name)); err != nil {
					return err
				}
				_, _ = conn.Exec(b.Context(), "SELECT setseed($1)", random.Float64())
			}
			_, err = conn.Exec(b.Context(), sql, args...)
			return err
		}
	}
	for stream := range uint64(2) {
		write := writer(stream + 1)
		repeat(30*time.Millisecond, func() { _ = write("CALL change_rows()") })
	}
	alter, beat := writer(3), writer(4)
	repeat(1500*time.Millisecond, func() { _ = alter("CALL change_schema()") })
	var beats []time.Time // when each heartbeat had committed
	repeat(100*time.Millisecond, func() {
		if beat("UPDATE heartbeat SET beat = $1, ticks = ticks + 1", len(beats)+1) == nil {
			beats = append(beats, time.Now())
		}
		b.checkHealth(beats)
	})
	repeat(50*time.Millisecond, b.audit)
	stop = sync.OnceFunc(func() {
		cancel()
		workers.Wait()
	})
	b.Cleanup(stop)
	return stop
}

func (b *bank) pause(most time.Duration) { time.Sleep(time.Duration(b.random.Int64N(int64(most)))) }

func (b *bank) injectFault(i int) {
	b.pause(700 * time.Millisecond)
	r := b.logwake.Load()
	kind := b.random.IntN(20)
	if i < 4 {
		kind = 0 // while it sets itself up and loads
	} else {
		// A first start that meets a broken source gives up, as it should.
		require.NoError(b, r.await(func(report status.Report) error {
			if report.Pipelines[0].State != status.Running {
				return fmt.Errorf("it has not recovered: %+v", report.Pipelines[0])
			}
			return nil
		}))
		b.pause(200 * time.Millisecond)
		b.beginVerify(r)
		b.pause(200 * time.Millisecond)
	}
	fmt.Fprintf(&b.log, "--- fault %d of kind %d\n", i, kind)
	switch remote := b.to.server != nil; {
	case kind < 6:
		r.end(syscall.SIGKILL)
		b.pause(300 * time.Millisecond)
		b.start()
	case kind < 7 && remote, kind == 16 && remote:
		b.to.proxy.Cut()
	case kind == 17 && remote:
		b.to.server.Crash()
		require.NoError(b, b.to.server.Start())
	case kind < 9:
		b.proxy.Cut()
	case kind < 11:
		resume := b.proxy.Stall()
		b.pause(1500 * time.Millisecond)
		resume()
	case kind < 12:
		b.proxy.Deafen()
		time.Sleep(7 * time.Second) // until its silence limit has passed
	case kind < 13:
		b.server.Stop()
		require.NoError(b, b.server.Start())
	case kind < 14:
		b.server.Crash()
		require.NoError(b, b.server.Start())
	case kind < 16:
		require.NoError(b, r.command.Process.Signal(syscall.SIGUSR1))
	case kind < 18 && runtime.GOOS == "linux":
		require.NoError(b, limitFiles(r.command.Process.Pid, 1+b.random.Int64N(2)*b.random.Int64N(1<<20)))
		b.pause(time.Second)
		require.NoError(b, limitFiles(r.command.Process.Pid, 0))
	case kind < 19 && b.to.kind != "duckdb":
		b.handOver(r)
	case kind < 19:
		second := exec.Command("logwake", "run", "--http", "off")
		second.Dir = b.dir
		output, _ := second.CombinedOutput()
		require.Contains(b, string(output), "another process has the replica")
	default:
		require.Zero(b, r.end(syscall.SIGTERM))
		b.start()
	}
}

// handOver lets a standby take over for a time, from a process that is frozen or, on a file, killed.
func (b *bank) handOver(leader *running) {
	port, err := testbed.FreePort()
	require.NoError(b, err)
	dir := b.dir
	if b.to.server != nil { // a frozen process keeps its local store
		dir = b.TempDir()
		config, err := os.ReadFile(filepath.Join(b.dir, "logwake.yaml"))
		require.NoError(b, err)
		require.NoError(b, os.WriteFile(filepath.Join(dir, "logwake.yaml"), config, 0o600))
	}
	standby, err := startLogwake(dir, os.Environ(), fmt.Sprint("127.0.0.1:", port), &b.log)
	require.NoError(b, err)
	defer standby.end(syscall.SIGKILL)
	require.NoError(b, standby.await(func(status.Report) error { return nil }))
	if b.to.server == nil {
		leader.end(syscall.SIGKILL)
		defer b.start()
	} else {
		require.NoError(b, leader.command.Process.Signal(syscall.SIGSTOP))
		defer b.pause(time.Second)
		defer func() { require.NoError(b, leader.command.Process.Signal(syscall.SIGCONT)) }()
	}
	require.NoError(b, standby.awaitState("running"))
	b.pause(500 * time.Millisecond)
}

// beginVerify puts a load under the next fault. Unlike a reload, it covers up no earlier mistake:
// a wrong row in either the copy or the load is a difference.
func (b *bank) beginVerify(r *running) {
	tables := []string{"wealth", "owing", "public.marked", "public.filtered", "public.accounts", "public.coins", "public.events", "public.shifting"}
	ctx, cancel := context.WithTimeout(b.Context(), 50*time.Millisecond)
	defer cancel()
	_ = r.Control(ctx, "bank", "verify", map[string]any{"tables": tables[b.random.IntN(len(tables)):]}, nil)
}
