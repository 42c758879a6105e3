package duckdb

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/duck"
)

func TestFileStaysNearTheSizeOfItsData(t *testing.T) {
	const (
		rows, rowBytes, batchRows = 20_000, 500, 2000
		dataBytes                 = rows * rowBytes
		commits                   = 30 * rows / batchRows
		// Room for dead rows, a rewrite beside the table that readers still hold, and the WAL.
		mostBytes = 10 * dataBytes
	)
	r, ctx := newFileReplica(t), t.Context()
	table := conformance.NewTable("blobs", 1, conformance.Column("id", change.Int64), conformance.Column("blob", change.Bytes))
	noise, blob := rand.NewChaCha8([32]byte{}), make([]byte, rowBytes)
	incompressible := func(first, n int) arrow.RecordBatch {
		builder := change.NewRowBuilder(table.Columns)
		for i := range n {
			_, _ = noise.Read(blob)
			builder.Columns[0].AppendInt64(int64((first + i) * 7 % rows))
			builder.Columns[1].AppendBytes(blob)
		}
		return builder.Finish()
	}

	w := r.open()
	_, err := w.Claim(ctx, []*change.Table{table}, false)
	require.NoError(t, err)
	write := func(updates arrow.RecordBatch, create bool) {
		tx, err := w.Begin(ctx)
		require.NoError(t, err)
		if create {
			require.NoError(t, tx.Create(ctx, connector.Target{Table: table}))
		}
		_, err = tx.Apply(ctx, connector.Target{Table: table}, change.Delta{Updates: updates})
		require.NoError(t, err)
		require.NoError(t, tx.Commit(ctx, connector.State{Position: "1", Records: map[string]string{"table": "live"}}))
	}
	write(incompressible(0, rows), true)

	// Each reader begins before the other ends, so there is never a moment without one.
	readers, peak := [2]*duck.Conn{r.connect(), r.connect()}, int64(0)
	require.NoError(t, readers[1].Exec("BEGIN"))
	for i := range commits {
		require.NoError(t, readers[i%2].Exec("BEGIN"))
		count, err := readers[i%2].Strings("SELECT count(*)::VARCHAR FROM " + r.ident(table.Name))
		require.NoError(t, err)
		require.Equal(t, "20000", count[0][0])
		require.NoError(t, readers[(i+1)%2].Exec("COMMIT"))
		write(incompressible(i*batchRows, batchRows), false)
		peak = max(peak, r.bytesOnDisk())
	}
	t.Logf("%d bytes of data took %d at most", dataBytes, peak)
	require.Greater(t, peak, int64(dataBytes))
	require.Less(t, peak, int64(mostBytes))
}

func TestNewerFormatIsRefused(t *testing.T) {
	r := newFileReplica(t)
	r.open()
	format := r.ident(change.TableName{Schema: stateSchema, Name: "format"})
	require.NoError(t, r.conn.Exec("UPDATE "+format+" SET version = '999'"))
	for _, pipeline := range []string{"first", "new"} {
		w := r.Writer(pipeline)
		t.Cleanup(w.Close)
		_, opening := w.Open(t.Context())
		_, looking := w.State(t.Context())
		for _, err := range []error{opening, looking} {
			require.ErrorAs(t, err, new(*connector.Problem))
			require.ErrorContains(t, err, "format 999")
		}
	}
}

func (r *replica) open() connector.Writer {
	w := r.Writer("first")
	r.t.Cleanup(w.Close)
	_, err := w.Open(r.t.Context())
	require.NoError(r.t, err)
	return w
}

func (r *replica) bytesOnDisk() (total int64) {
	paths, err := filepath.Glob(r.path + "*")
	require.NoError(r.t, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}
