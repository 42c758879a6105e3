package postgres

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
	"logwake/internal/connector/postgres/pgvalue"
)

// The tracked tables. All have the same columns; the partitioned one gained the last of them lately.
const (
	keyedOID uint32 = iota + 1
	multisetOID
	partitionedOID
	partitionOID
)

var attributes = []attribute{
	{Number: 1, Name: "id", Type: pgvalue.Type{OID: pgtype.Int4OID, Mod: -1}},
	{Number: 2, Name: "price", Type: pgvalue.Type{OID: pgtype.NumericOID, Mod: -1}},
	{Number: 3, Name: "tags", Type: pgvalue.Type{OID: pgtype.TextArrayOID, Mod: -1, Class: pgvalue.Array, Of: &pgvalue.Type{OID: pgtype.TextOID, Mod: -1}}},
	{Number: 4, Name: "extension", Type: pgvalue.Type{OID: 70000, Mod: -1}},
}

func trackedTables() map[string]connector.Tracking {
	tables := map[string]connector.Tracking{}
	for _, oid := range []uint32{keyedOID, multisetOID, partitionedOID} {
		n := native{OID: oid, layout: layout{Columns: attributes, Numbered: 4}}
		if oid == partitionedOID {
			n.Partitioned, n.Storage = true, []storage{{OID: partitionOID}}
			n.Earlier = &earlier{layout: layout{Columns: attributes[:3], Numbered: 3}, Until: 1000, Defaults: map[int][]byte{4: []byte("filled")}}
		}
		table := &change.Table{ID: strconv.Itoa(int(oid)), Native: n.encode()}
		for _, a := range attributes {
			table.Columns = append(table.Columns, change.Column{Name: a.Name, ID: a.Number, Type: a.Type.Natural(pgvalue.Database{})})
		}
		if oid != multisetOID {
			table.Key = []int{0}
		}
		tables[table.ID] = connector.Tracking{Table: table}
	}
	return tables
}

// wire joins fields as the protocol does. A string is written as it is.
func wire(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		var err error
		if data, err = binary.Append(data, binary.BigEndian, field); err != nil {
			panic(err)
		}
	}
	return data
}

func relationMessage(oid uint32, identity string, columns []attribute) []byte {
	data := wire("R", oid, "public\x00t\x00", identity, uint16(len(columns)))
	for _, a := range columns {
		data = wire(data, a.Number == 1, a.Name, "\x00", a.Type.OID, a.Type.Mod)
	}
	return data
}

// tupleOf takes cells that start with their kind.
func tupleOf(cells ...string) []byte {
	data := wire(uint16(len(cells)))
	for _, c := range cells {
		if data = append(data, c[0]); (cell{kind: c[0]}).hasValue() {
			data = wire(data, uint32(len(c)-1), c[1:])
		}
	}
	return data
}

// transactionOf frames messages, each after its length, between a Begin and a Commit.
func transactionOf(messages ...[]byte) (data []byte) {
	begin, commit := wire("B", uint64(100), uint64(0), uint32(7)), wire("C\x00", uint64(100), uint64(108), uint64(0))
	for _, m := range slices.Concat([][]byte{begin}, messages, [][]byte{commit}) {
		data = wire(data, uint8(len(m)), m)
	}
	return data
}

// decodeAll stops at the first error, as the transports do.
func decodeAll(data []byte) (*change.Batch, error) {
	d := &decoder{
		feed:        connector.NewFeed("0/1", connector.Limits{Changes: math.MaxInt, Bytes: math.MaxInt}),
		mayBeStale:  func(uint32) bool { return false },
		isPartition: func(_ context.Context, _, leaf uint32) (bool, error) { return leaf%2 == 0, nil },
	}
	d.feed.Track(trackedTables())
	d.open(false, false)
	for len(data) > 0 {
		end := min(1+int(data[0]), len(data))
		if err := d.handle(context.Background(), data[1:end]); err != nil {
			return nil, err
		}
		data = data[end:]
	}
	return d.feed.Take(), nil
}

var (
	wholeTuple = tupleOf("t1", "t1.5", "t{a,NULL}", "tx")
	keyTuple   = tupleOf("t1", "n", "n", "n")

	soundTransactions = []struct {
		data []byte
		rows []conformance.Row
	}{
		{
			transactionOf(relationMessage(keyedOID, "d", attributes), wire("I", keyedOID, "N", wholeTuple),
				wire("U", keyedOID, "K", keyTuple, "N", tupleOf("b\x00\x00\x00\x02", "t2.25", "u", "n"))),
			[]conformance.Row{{"1", "1.50", []any{"a", nil}, "x"}, {"1", nil, nil, nil}, {"2", "2.25", nil, nil}},
		},
		{
			transactionOf(wire("O"), wire("Y"), relationMessage(multisetOID, "f", attributes),
				wire("T", uint32(1), "\x00", multisetOID), wire("D", multisetOID, "O", wholeTuple)),
			[]conformance.Row{{"1", "1.5", []any{"a", nil}, "x"}},
		},
		{
			transactionOf(relationMessage(partitionedOID, "d", attributes[:3]), relationMessage(partitionOID, "d", attributes[:3]),
				wire("I", partitionedOID, "N", tupleOf("t1", "n", "n"))),
			[]conformance.Row{{"1", nil, nil, "filled"}},
		},
	}
)

// The fuzzer's seeds must be sound, or it would only explore the refusals.
func TestDecoderReadsSoundTransactions(t *testing.T) {
	for _, sound := range soundTransactions {
		batch, err := decodeAll(sound.data)
		require.NoError(t, err)
		require.NoError(t, batch.Tables[0].Err)
		require.Equal(t, sound.rows, conformance.Decode(batch.Tables[0].Rows))
		require.EqualValues(t, 108, lsnOf(batch.Position))
	}
}

func FuzzDecoder(f *testing.F) {
	for _, sound := range soundTransactions {
		f.Add(sound.data)
	}
	for _, odd := range [][]byte{
		wire("S", uint32(7)),
		wire("D", keyedOID, "K", tupleOf()),
		wire("U", keyedOID, "N", tupleOf("u", "u", "u", "u")),
		wire("I", keyedOID, "N", tupleOf("tx", "tNaN", "t{", "t\xff")),
		wire("I", keyedOID, "N", tupleOf("t1", "n", "n", "bx")), // in binary, of a type with no binary decoder
	} {
		f.Add(transactionOf(relationMessage(keyedOID, "d", attributes), odd))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var batch *change.Batch
		require.NotPanics(t, func() { batch, _ = decodeAll(data) })
		if batch == nil {
			return
		}
		for _, changes := range batch.Tables {
			images := len(conformance.Decode(changes.Rows))
			for _, c := range changes.List {
				require.Less(t, int(max(c.Row, c.Old)), images)
			}
			require.NotPanics(t, func() { change.Fold(changes, nil) })
		}
	})
}
