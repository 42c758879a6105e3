package mongodb

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
)

type row = conformance.Row

var (
	column = conformance.Column
	encode = conformance.Encode
	notes  = newTable("notes", 1, column("id", change.Int64), column("note", change.Text))
)

func newTable(name string, keyColumns int, columns ...change.Column) *change.Table {
	table := conformance.NewTable(name, keyColumns, columns...)
	table.Name.Schema = ""
	return table
}

func numbered(n int, note string) (rows []row) {
	for i := range n {
		rows = append(rows, row{strconv.Itoa(i), note})
	}
	return rows
}

// writing is an open Writer, and its transaction.
type writing struct {
	*destination
	writer connector.Writer
	tx     connector.Tx
}

func (d *destination) open() *writing {
	w := &writing{destination: d, writer: d.Writer("test")}
	d.Cleanup(w.writer.Close)
	w.reopen()
	return w
}

func (w *writing) reopen() connector.State {
	w.writer.Close()
	state, err := w.writer.Open(w.Context())
	require.NoError(w, err)
	w.begin()
	return state
}

func (w *writing) begin() {
	var err error
	w.tx, err = w.writer.Begin(w.Context())
	require.NoError(w, err)
}

func (w *writing) commit() {
	w.Helper()
	require.NoError(w, w.tx.Commit(w.Context(), connector.State{Position: "committed"}))
	w.begin()
}

func (w *writing) place(table *change.Table) *connector.Place {
	places, err := w.writer.Claim(w.Context(), []*change.Table{table}, false)
	require.NoError(w, err)
	return places[table.Name]
}

func (w *writing) try(table *change.Table, delta change.Delta) error {
	_, err := w.tx.Apply(w.Context(), connector.Target{Table: table}, delta)
	return err
}

func (w *writing) update(table *change.Table, rows ...row) {
	w.Helper()
	require.NoError(w, w.try(table, change.Delta{Updates: encode(table.Columns, rows...)}))
}

func (w *writing) create(table *change.Table, rows ...row) {
	w.Helper()
	require.Nil(w, w.place(table).Refusal())
	require.NoError(w, w.tx.Create(w.Context(), connector.Target{Table: table}))
	require.NoError(w, w.try(table, change.Delta{Inserts: encode(table.Columns, rows...)}))
	w.commit()
}

func (w *writing) read(table *change.Table) (rows []row, err error) {
	err = w.tx.Read(w.Context(), connector.Target{Table: table}, nil, 1<<20, func(batch arrow.RecordBatch) error {
		rows = append(rows, conformance.Decode(batch)...)
		return nil
	})
	return rows, err
}

func (w *writing) reads(table *change.Table, want ...row) {
	w.Helper()
	got, err := w.read(table)
	require.NoError(w, err)
	conformance.RequireSameRows(w, want, got)
}

// stores compares a collection, as the driver sees it, with documents in extended JSON. Order counts.
func (d *destination) stores(collection string, want ...string) {
	d.Helper()
	cursor, err := d.db.Collection(collection).Find(d.Context(), bson.M{}, options.Find().SetSort(bson.M{"_id": 1}))
	require.NoError(d, err)
	var got, expected []string
	for cursor.Next(d.Context()) {
		got = append(got, cursor.Current.String())
	}
	for _, document := range want {
		expected = append(expected, d.document(document).String())
	}
	require.Equal(d, expected, got)
}

func (d *destination) document(extendedJSON string) (document bson.Raw) {
	require.NoError(d, bson.UnmarshalExtJSON([]byte(extendedJSON), false, &document))
	return document
}

// run runs a command as the superuser.
func (d *destination) run(command string) {
	d.Helper()
	require.NoError(d, d.db.RunCommand(d.Context(), d.document(command)).Err())
}

func (d *destination) count(collection string, filter bson.M) int {
	n, err := d.db.Collection(collection).CountDocuments(d.Context(), filter)
	require.NoError(d, err)
	return int(n)
}

func requireProblem(t require.TestingT, err error, parts ...string) {
	require.ErrorAs(t, err, new(*connector.Problem))
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}
