package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// A round reads chunks in parallel and commits them with the loads' progress. The live tables wait
// meanwhile, so it is kept short.
const (
	roundTime      = 500 * time.Millisecond // after which no further chunk is begun
	roundTables    = 32
	chunksPerTable = 8
	chunkBytes     = 256 << 20 // caps chunk_rows for wide rows
)

// readers is how many chunks are read at once.
var readers = min(max(runtime.GOMAXPROCS(0), 2), 4)

// read is the reading of one chunk. Its reader owns it until the round's pieces end.
type read struct {
	table    *table
	source   *change.Table
	unseen   []change.TxnID
	chunk    connector.Chunk
	scan     connector.Scan // left open in a multiset that has more rows
	snapshot connector.Snapshot
	rows     int64
	err      error
}

type piece struct {
	table *table
	rows  arrow.RecordBatch
}

// loadRound runs one round, if any table is ready for it.
func (s *session) loadRound(ctx context.Context) (loaded bool, err error) {
	tables := s.dueLoads()
	if len(tables) == 0 {
		return false, nil
	}
	if err := s.beginLoads(ctx, tables); err != nil {
		return false, err
	}
	var firsts []*read
	for _, t := range tables {
		if l := t.Load; l != nil && l.admitted && !l.Scanned {
			firsts = append(firsts, &read{table: t, source: t.Source, unseen: l.unseen, chunk: connector.Chunk{After: l.Cursor}, scan: l.multiset})
			l.multiset = nil
		}
	}

	pieces, abandoned := make(chan piece, s.piecesPerBatch()), make(chan struct{})
	var reads []*read
	go func() {
		defer close(pieces)
		reads = s.readChunks(ctx, firsts, pieces, abandoned)
	}()
	if err = s.commit(ctx); err != nil {
		close(abandoned)
	}
	unfit := map[*table]error{}
	for piece := range pieces {
		if err != nil || unfit[piece.table] != nil {
			continue
		}
		if err = s.writePiece(ctx, piece); errors.As(err, new(*connector.Problem)) {
			unfit[piece.table], err = err, nil
		} else if err != nil {
			close(abandoned)
		}
	}
	for _, r := range reads {
		if r.scan != nil {
			r.table.Load.multiset = r.scan
		}
	}
	if err != nil {
		return false, err
	}
	return true, s.endRound(ctx, firsts, reads, unfit)
}

// piecesPerBatch divides the rows that wait to be written. An embedded destination takes large pieces
// best. Any other is the slowest step, and should not stand idle while a round's first piece is read.
func (s *session) piecesPerBatch() int {
	if s.traits.Private {
		return 2
	}
	return 32
}

// dueLoads picks the loads for a round: those under way first, then the smallest tables.
func (s *session) dueLoads() []*table {
	var due []*table
	for _, t := range s.tables {
		if l := t.Load; l != nil && s.mayScan(t) && (!l.Scanned || !l.admitted) && !time.Now().Before(l.waitUntil) {
			due = append(due, t)
		}
	}
	rank := func(t *table) int64 {
		switch {
		case t.Load.multiset != nil: // it holds a snapshot open
			return -2
		case t.staging() && !t.Load.admitted:
			return -1
		}
		return t.listing.Bytes
	}
	slices.SortFunc(due, func(a, b *table) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name.String(), b.Name.String()))
	})
	// A table that has begun takes the log's changes into its stage, so none begins long before its turn.
	var picked []*table
	chunks, multisets := int64(0), 0
	for _, t := range due {
		if len(picked) == roundTables || chunks >= int64(readers) || multisets == readers {
			break
		}
		picked = append(picked, t)
		if len(t.Source.Key) > 0 {
			chunks += t.listing.Rows / int64(s.chunkRows(t))
		} else if t.Load.multiset != nil || t.listing.Rows == 0 || t.listing.Rows >= int64(s.chunkRows(t)) {
			multisets++ // each may keep a connection between rounds
		}
	}
	return picked
}

// mayScan reports whether a table's load is one of chunks, and can go on now.
func (s *session) mayScan(t *table) bool {
	switch {
	case t.listing == nil:
		return false
	case t.polled():
		return t.running && t.Policy.Mode == config.ModeIncremental && !t.Load.Verify
	}
	// While one table drains, the log reads their source by its earlier description.
	return s.heard && s.reading && t.listing.Captured && !t.draining() && !slices.ContainsFunc(s.sharersOf(t), (*table).draining)
}

func (s *session) chunkRows(t *table) int {
	if size := t.listing; size.Rows > 0 && size.Bytes > chunkBytes {
		return int(min(int64(s.config.ChunkRows), max(1, size.Rows*chunkBytes/size.Bytes)))
	}
	return s.config.ChunkRows
}

// readChunks reads the tables' next chunks, starting from the given reads, and returns every read in order.
func (s *session) readChunks(ctx context.Context, firsts []*read, pieces chan<- piece, abandoned <-chan struct{}) (reads []*read) {
	var running sync.WaitGroup
	defer running.Wait()
	free, deadline := make(chan struct{}, readers), time.Now().Add(roundTime)
	for _, r := range firsts {
		limit := s.chunkRows(r.table)
		for range chunksPerTable {
			free <- struct{}{}
			if len(reads) >= readers && time.Now().After(deadline) && r.scan == nil {
				<-free
				break
			}
			reads = append(reads, r)
			if r.err = s.planChunks(ctx, r.table, r.chunk.After, 1); r.err != nil {
				<-free
				break
			}
			l := r.table.Load
			r.chunk, l.planned = l.planned[0], l.planned[1:]
			current := r
			running.Go(func() {
				defer func() { <-free }()
				current.err = s.readChunk(ctx, current, limit, pieces, abandoned)
			})
			if r.chunk.Through == "" {
				break
			}
			r = &read{table: r.table, source: r.source, unseen: r.unseen, chunk: connector.Chunk{After: r.chunk.Through}}
			if len(free) == readers {
				_ = s.planChunks(ctx, r.table, r.chunk.After, readers) // an error comes again when the chunk is due
			}
		}
	}
	return reads
}

// planChunks finds the bounds of a table's next chunks, up to n of them.
func (s *session) planChunks(ctx context.Context, t *table, after connector.Cursor, n int) error {
	l := t.Load
	if len(l.planned) > 0 && l.planned[0].After != after {
		l.planned = nil // a chunk before them failed
	}
	for len(l.planned) < n {
		if last := len(l.planned) - 1; last >= 0 {
			if after = l.planned[last].Through; after == "" {
				break
			}
		}
		chunk, err := s.source.NextChunk(ctx, t.Source, after, s.chunkRows(t))
		if err != nil {
			return err
		}
		l.planned = append(l.planned, chunk)
	}
	return nil
}

func (s *session) readChunk(ctx context.Context, r *read, limit int, pieces chan<- piece, abandoned <-chan struct{}) (err error) {
	if r.scan == nil {
		r.scan, r.snapshot, err = openSeeing(r.unseen, func() (connector.Scan, error) {
			return s.source.Scan(ctx, r.source, r.chunk, s.options.BatchBytes/s.piecesPerBatch())
		})
		if err != nil {
			return err
		}
	}
	for len(r.source.Key) > 0 || r.rows < int64(limit) {
		rows, err := r.scan.Next()
		if err == nil {
			select {
			case pieces <- piece{r.table, rows}:
				r.rows += rows.NumRows()
				continue
			case <-abandoned:
				err = context.Canceled
			}
		}
		r.scan.Close()
		if r.scan = nil; errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	return nil
}

func (s *session) writePiece(ctx context.Context, p piece) error {
	t := p.table
	defer s.board.countLoaded(t.Name, p.rows.NumRows())
	return s.shaping(t, func(rows arrow.RecordBatch) error {
		delta := change.Delta{Inserts: rows}
		if t.Load.Touched && len(t.Source.Key) > 0 {
			delta = change.Delta{Updates: rows}
		}
		_, err := s.write(ctx, t, &t.Load.Stage, delta)
		return err
	})(p.rows)
}

// endRound moves each load's cursor over the chunks that were read whole, up to the first that was not.
func (s *session) endRound(ctx context.Context, firsts, reads []*read, failures map[*table]error) error {
	snapshots, loads := map[*table]connector.Snapshot{}, map[*table]*load{}
	var scanned []*load
	for _, r := range reads {
		t, l := r.table, r.table.Load
		loads[t], t.dirty = l, true
		if r.snapshot != nil {
			snapshots[t] = r.snapshot
		}
		if failures[t] = cmp.Or(failures[t], r.err); failures[t] != nil {
			l.Touched = l.Touched || r.rows > 0
			continue
		}
		l.Cursor, l.Rows = r.chunk.Through, l.Rows+r.rows
		if len(t.Source.Key) == 0 && l.snapshot == nil {
			l.snapshot = r.snapshot
		}
		if l.Scanned = r.chunk.Through == "" && r.scan == nil; l.Scanned && t.logged() {
			scanned = append(scanned, l)
		}
	}
	for _, r := range firsts {
		if t := r.table; t.Load != nil && t.Load == loads[t] {
			if err := s.afterRead(ctx, t, snapshots[t], failures[t]); err != nil {
				return err
			}
		}
	}
	if len(scanned) == 0 {
		return nil
	}
	head, err := s.source.Head(ctx)
	for _, l := range scanned {
		l.scanEnd, l.target = head, head
	}
	return err
}
