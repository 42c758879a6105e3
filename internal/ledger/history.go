package ledger

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/diff"
)

// Op is a value of a history's _op.
type Op string

// The operations. A row that a load finds is Read.
const (
	Created Op = "c"
	Updated Op = "u"
	Deleted Op = "d"
	Read    Op = "r"
)

// HistoryColumns follow a table's own in its history. Their IDs are no source's.
var HistoryColumns = []change.Column{
	{Name: "_op", ID: -3, Type: change.Type{Kind: change.Text}},
	{Name: "_lsn", ID: -4, Type: change.Type{Kind: change.Int64}},
	{Name: "_txid", ID: -5, Type: change.Type{Kind: change.Int64}},
	{Name: "_committed_at", ID: -6, Type: change.Type{Kind: change.TimestampTZ}},
}

// Their places among themselves.
const (
	opAt = iota
	lsnAt
	txidAt
	committedAt
)

// HistoryOf describes a table's history.
func HistoryOf(table *change.Table, name change.TableName) *change.Table {
	return &change.Table{Name: name, ID: table.ID, Columns: slices.Concat(table.Columns, HistoryColumns), Key: []int{len(table.Columns) + lsnAt}}
}

func (l *Ledger) historyColumns() []change.Column {
	return slices.Concat(l.Table.Columns, HistoryColumns)
}

func (l *Ledger) record(history *output, m image, op Op, stamp Stamp) {
	if l.Record != nil {
		l.appendStamp(history.add(m, history.all[:len(l.Table.Columns)]), op, stamp)
	}
}

func (l *Ledger) appendStamp(b []*change.Builder, op Op, stamp Stamp) {
	*l.LastLSN++
	b[opAt].AppendBytes([]byte(op))
	b[lsnAt].AppendInt64(*l.LastLSN)
	if stamp.Txn == 0 {
		b[txidAt].AppendNull()
	} else {
		b[txidAt].AppendInt64(int64(stamp.Txn))
	}
	b[committedAt].AppendInt64(stamp.At)
}

// Recording returns the function that appends whole rows to the history, all with one operation.
func (l *Ledger) Recording(op Op, stamp Stamp) func(arrow.RecordBatch) error {
	return func(rows arrow.RecordBatch) error {
		stamps := change.NewRowBuilder(HistoryColumns)
		for range rows.NumRows() {
			l.appendStamp(stamps.Columns, op, stamp)
		}
		return l.Record(change.Assemble(l.historyColumns(), slices.Concat(rows.Columns(), stamps.Finish().Columns())))
	}
}

// Archive reads a history.
type Archive struct {
	// History describes it, and Key indexes the table's key there; it is empty for a multiset.
	History *change.Table
	Key     []int
	// Read reads all rows of some of its columns.
	Read func(*change.Table) change.Rows
	Room diff.Room
}

func (a Archive) own() []int {
	return a.History.AllColumns()[:len(a.History.Columns)-len(HistoryColumns)]
}

func (a Archive) identity() []int {
	if len(a.Key) == 0 {
		return a.own()
	}
	return a.Key
}

// versions sorts rows that have some columns, of which the given ones identify them, and then _op and _lsn.
func (a Archive) versions(columns, identity []int) diff.Versions {
	first := len(a.own())
	table := a.History.Only(slices.Concat(columns, []int{first + opAt, first + lsnAt}))
	return diff.Versions{
		Columns: table.Columns, Identity: identity, Multiset: len(a.Key) == 0, Rows: a.Read(table), Room: a.Room,
		Version: func(view *change.View, row int) diff.Version {
			return diff.Version{
				Order:   view.Column(len(columns) + lsnAt).(*array.Int64).Value(row),
				Removal: view.Column(len(columns)+opAt).(*array.String).Value(row) == string(Deleted),
			}
		},
	}
}

// Present gives each the rows of the table as the history has it now, and returns the last _lsn.
func (a Archive) Present(each func(arrow.RecordBatch) error) (last int64, err error) {
	versions := a.versions(a.own(), a.identity())
	versionOf := versions.Version
	versions.Version = func(view *change.View, row int) diff.Version {
		version := versionOf(view, row)
		last = max(last, version.Order)
		return version
	}
	versions.Present = func(rows arrow.RecordBatch) error { return each(change.Project(rows, a.own())) }
	err = versions.Run()
	return last, err
}

// Prune gives remove the keys of the rows that no state of the table since the cutoff needs.
func (a Archive) Prune(cutoff int64, remove func(keys arrow.RecordBatch) error) error {
	// Times are not quite in order. Only a run of rows from the start can go, or a delete could go before its row.
	first, boundary := len(a.own()), int64(math.MaxInt64)
	err := a.Read(a.History.Only([]int{first + lsnAt, first + committedAt}))(func(rows arrow.RecordBatch) error {
		for row, lsn := range rows.Column(0).(*array.Int64).Values() {
			if int64(rows.Column(1).(*array.Timestamp).Value(row)) >= cutoff {
				boundary = min(boundary, lsn)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	identity := a.identity()
	versions := a.versions(identity, a.History.AllColumns()[:len(identity)])
	all, lsn := versions.Rows, len(identity)+lsnAt
	versions.Rows = func(each func(arrow.RecordBatch) error) error {
		return all(func(rows arrow.RecordBatch) error {
			lsns := rows.Column(lsn).(*array.Int64).Values()
			return each(change.Select(versions.Columns, rows, func(row int) bool { return lsns[row] < boundary }))
		})
	}
	versions.Past = func(rows arrow.RecordBatch) error { return remove(change.Project(rows, []int{lsn})) }
	return versions.Run()
}
