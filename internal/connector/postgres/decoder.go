package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
)

// decoder turns pgoutput messages into a Feed's changes, whichever transport brings them.
type decoder struct {
	feed     *connector.Feed
	values   pgvalue.Database
	timeline int32
	// isPartition asks the catalog about a partition that a table's description does not have.
	isPartition func(ctx context.Context, root, leaf uint32) (bool, error)
	// mayBeStale is asked as a partitioned table's load begins, and says whether pgoutput may be
	// wrong about which partitions the table has.
	mayBeStale func(root uint32) bool

	position pglogrepl.LSN // everything before it is in the feed
	opened   pglogrepl.LSN // where pgoutput last started
	binary   bool          // the transport asked for binary values
	more     bool          // the transport has further messages at hand

	tracked   *connector.Tracked
	tables    map[uint32]*trackedTable
	allBinary bool            // every tracked table can be read in binary
	reopenAt  []pglogrepl.LSN // pgoutput must not run across these
	relations map[uint32]*announced
	root      *announced // a partitioned table whose Relation message was the last one

	inTxn     bool
	xid       uint32
	commitLSN pglogrepl.LSN
	committed time.Time

	oldCells, newCells []cell
}

type trackedTable struct {
	*rowDecoder
	since   pglogrepl.LSN
	binary  bool
	reopens bool
}

// announced is what the log has said about a table.
type announced struct {
	relation
	partitions []relation // announced and not yet checked
	recent     bool       // announced since its last change
	plan       *tuplePlan
}

var (
	// errReopen asks for pgoutput to be started again, for the sake of a table that is now tracked.
	errReopen = errors.New("the log must be opened again")
	// errHugeTransaction ends a fetch, before the server buffers all of a huge transaction.
	errHugeTransaction = errors.New("a huge transaction is ahead")
)

// open readies the decoder for a new run of pgoutput, which announces every table again.
func (d *decoder) open(binary, more bool) {
	d.relations, d.root, d.opened, d.binary, d.more = map[uint32]*announced{}, nil, d.position, binary, more
}

// refresh takes up the tables that the engine now tracks.
func (d *decoder) refresh() {
	tracked := d.feed.Tracked()
	if tracked == d.tracked {
		return
	}
	tables := make(map[uint32]*trackedTable, len(tracked.Tables))
	d.allBinary, d.reopenAt = true, nil
	for id, tracking := range tracked.Tables {
		oid, _ := strconv.ParseUint(id, 10, 32)
		t := d.tables[uint32(oid)]
		if t == nil || t.table != tracking.Table {
			t = &trackedTable{rowDecoder: newRowDecoder(tracking.Table, nativeOf(tracking.Table), d.values), since: lsnOf(tracking.Since)}
			t.binary, t.reopens = t.rowDecoder.binary(), t.native.Partitioned && d.mayBeStale(t.native.OID)
		}
		if t.reopens {
			d.reopenAt = append(d.reopenAt, t.since)
		}
		tables[uint32(oid)], d.allBinary = t, d.allBinary && t.binary
	}
	d.tracked, d.tables = tracked, tables
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

func (d *decoder) handle(ctx context.Context, data []byte) error {
	m := &message{data: data}
	var err error
	switch kind := m.byte(); {
	case kind == 'S':
		d.xid = m.uint32()
		return errHugeTransaction
	case d.inTxn == (kind == 'B'):
		return errMalformed
	case kind == 'B':
		err = d.begin(m)
	case kind == 'I' || kind == 'U' || kind == 'D':
		err = d.row(ctx, kind, m)
	case kind == 'C':
		err = d.commit(ctx, m)
	case kind == 'R':
		d.announce(m.relation())
	case kind == 'T':
		err = d.truncate(ctx, m)
	case kind != 'O' && kind != 'Y': // origins, and the names of types
		return fmt.Errorf("the source sent a pgoutput message of unknown kind %q", kind)
	}
	if m.bad {
		return errMalformed
	}
	return err
}

func (d *decoder) begin(m *message) error {
	d.commitLSN, d.committed, d.xid = pglogrepl.LSN(m.uint64()), time.UnixMicro(postgresEpoch+int64(m.uint64())), m.uint32()
	if d.refresh(); d.binary && !d.allBinary {
		return errReopen
	}
	if slices.ContainsFunc(d.reopenAt, func(since pglogrepl.LSN) bool { return d.opened < since && since <= d.commitLSN }) {
		d.position = max(d.position, d.commitLSN)
		return errReopen
	}
	d.inTxn = true
	if !d.replayed() {
		d.feed.Begin()
	}
	return nil
}

// replayed reports whether the feed has had this transaction: a slot may start before our position.
func (d *decoder) replayed() bool { return d.commitLSN < d.position }

func (d *decoder) commit(ctx context.Context, m *message) error {
	m.take(9) // flags, and the LSN that Begin gave
	end := pglogrepl.LSN(m.uint64())
	if d.inTxn = false; m.bad || d.replayed() {
		return nil
	}
	d.position = end
	return d.feed.Commit(ctx, formatPosition(end, d.timeline), d.committed, d.more)
}

// advance notes that the server has sent every transaction that commits before lsn.
func (d *decoder) advance(ctx context.Context, lsn pglogrepl.LSN) error {
	if d.inTxn || lsn <= d.position && !d.more {
		return nil
	}
	d.position = max(d.position, lsn)
	return d.feed.Advance(ctx, formatPosition(d.position, d.timeline))
}

// announce takes a Relation message. Rows of a partition come under its root's OID, after two such
// messages in a row: the root's and the partition's own.
func (d *decoder) announce(r relation) {
	if root := d.root; root != nil {
		root.partitions, d.root = append(root.partitions, r), nil
		return
	}
	a := &announced{relation: r, recent: true}
	if earlier := d.relations[r.oid]; earlier != nil {
		a.partitions = earlier.partitions
	}
	d.relations[r.oid] = a
	if t := d.tables[r.oid]; t != nil && t.native.Partitioned {
		d.root = a
	}
}

// target returns how to read a table's changes and where they go; nil if they are not wanted or cannot be read.
func (d *decoder) target(ctx context.Context, oid uint32) (*tuplePlan, *connector.TableFeed, error) {
	d.root = nil
	t, a := d.tables[oid], d.relations[oid]
	if t == nil || d.replayed() || d.commitLSN < t.since {
		if a != nil {
			a.partitions = nil
		}
		return nil, nil, nil
	}
	if a == nil {
		return nil, nil, errMalformed
	}
	if a.recent {
		a.recent = false
		d.feed.Redefine()
	}
	if a.plan == nil || a.plan.rowDecoder != t.rowDecoder {
		a.plan = newTuplePlan(t.rowDecoder, a.relation)
	}
	readable := d.commitLSN < a.plan.until
	for _, leaf := range a.partitions {
		known := t.native.stored(leaf.oid) != nil
		if !known {
			var err error
			if known, err = d.isPartition(ctx, oid, leaf.oid); err != nil {
				return nil, nil, err
			}
		}
		readable = readable && known && a.plan.identifiedBy(leaf)
	}
	a.partitions = nil
	out := d.feed.Table(t.table)
	if out != nil && !readable {
		out.Cut(connector.ErrReshaped, change.TxnID(d.xid))
		return nil, nil, nil
	}
	return a.plan, out, nil
}

func (d *decoder) row(ctx context.Context, kind byte, m *message) error {
	size := len(m.data)
	plan, out, err := d.target(ctx, m.uint32())
	if out == nil {
		return err
	}
	var before, after []cell
	marker := m.byte()
	if marker == 'K' || marker == 'O' {
		d.oldCells = m.tuple(d.oldCells)
		if before = d.oldCells; kind == 'U' {
			marker = m.byte()
		}
	}
	if marker == 'N' {
		d.newCells = m.tuple(d.newCells)
		after = d.newCells
	}
	if m.bad || (kind == 'D') != (after == nil) || kind == 'D' && before == nil || kind == 'I' && before != nil {
		return errMalformed
	}
	c, err := plan.decode(out.Rows, kind == 'I', before, after)
	if err != nil {
		out.Fail(err)
		return nil
	}
	c.Txn, c.At = change.TxnID(d.xid), d.committed.UnixMicro()
	return d.feed.Add(ctx, out, c, size)
}

func (d *decoder) truncate(ctx context.Context, m *message) error {
	n := m.uint32()
	m.byte() // options
	for ; n > 0 && !m.bad; n-- {
		_, out, err := d.target(ctx, m.uint32())
		if out != nil {
			c := change.Change{Op: change.Truncate, Row: change.None, Old: change.None, Txn: change.TxnID(d.xid), At: d.committed.UnixMicro()}
			err = d.feed.Add(ctx, out, c, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
