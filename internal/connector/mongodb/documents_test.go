package mongodb

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/conformance"
)

func openOnReplicaSet(t *testing.T) *writing {
	t.Parallel()
	return newDestination(t, kinds["replica set"]).open()
}

func TestValuesHaveNaturalTypes(t *testing.T) {
	w := openOnReplicaSet(t)
	table := newTable("things", 1, column("id", change.Int32), column("uuid", change.UUID), column("day", change.Date), column("at", change.TimestampTZ),
		change.Column{Name: "price", Type: conformance.Elastic(2)}, change.Column{Name: "tags", Type: change.ListOf(change.Type{Kind: change.Text})},
		column("json", change.JSON), column("clock", change.Time), column("absent", change.Text))
	w.create(table)
	w.update(table, row{"7", strings.Repeat("00", 16), "1", "1000001", "1.50", row{"a", nil}, `{"n": [1, 0.5, 1.10], "a.b": null}`, "1", nil})
	w.commit()
	w.stores("things", `{"_id": {"$numberLong": "7"}, "id": 7, "uuid": {"$uuid": "00000000-0000-0000-0000-000000000000"},
		"day": {"$date": "1970-01-02T00:00:00Z"}, "at": {"$date": "1970-01-01T00:00:01Z"}, "at$micros": 1, "price": {"$numberDecimal": "1.50"},
		"tags": ["a", null], "json": {"n": [1, 0.5, {"$numberDecimal": "1.10"}], "a.b": null}, "clock": "00:00:00.000001", "absent": null}`)

	w.update(table.Only([]int{0, 3}), row{"7", "2000000"})
	w.commit()
	require.Equal(t, 1, w.count("things", bson.M{"at": bson.M{"$gt": bson.DateTime(1999)}, "at$micros": bson.M{"$exists": false}}))
}

func TestNamesAndValuesAreNeverOperators(t *testing.T) {
	w := openOnReplicaSet(t)
	var columns []change.Column
	for _, name := range []string{"$x", "a.b", "_id", "a%2Eb", "5%", "a"} {
		columns = append(columns, column(name, change.Text))
	}
	table := newTable("system.$odd", 2, columns...)
	w.create(table, row{"$a", "$b", "1", "2", "3", "4"})
	w.update(table, row{"$a", "$b", "$_id", "$$NOW", "c", "d"})
	w.commit()
	w.stores("%73ystem.%24odd", `{"_id": {"%24x": "$a", "a%2Eb": "$b"}, "%24x": "$a", "a%2Eb": "$b", "%5Fid": "$_id", "a%252Eb": "$$NOW", "5%": "c", "a": "d"}`)

	keyed := newTable("keyed", 1, column("_id", change.Text), column("note", change.Text))
	w.create(keyed, row{"a", "old"})
	w.update(keyed, row{"a", "new"})
	w.update(keyed.Only([]int{0}), row{"a"})
	w.commit()
	w.stores("keyed", `{"_id": "a", "note": "new"}`)
	w.reads(keyed, row{"a", "new"})
}

func TestEverySampleIsAKeyOfItsOwn(t *testing.T) {
	w := openOnReplicaSet(t)
	for _, sample := range slices.Concat(conformance.Samples, []conformance.Sample{{Column: column("close", change.Timestamp), Values: []any{"1000", "1001", "1002"}}}) {
		table := newTable(sample.Name, 1, sample.Column)
		var rows []row
		for _, value := range sample.Values {
			rows = append(rows, row{value})
		}
		w.create(table, rows...)
		w.update(table, rows...)
		require.NoError(t, w.try(table, change.Delta{Deletes: encode(table.Columns, rows[0])}))
		w.commit()
		w.reads(table, rows[1:]...)
	}
}

func TestJSONComesBackTheSame(t *testing.T) {
	w := openOnReplicaSet(t)
	table := newTable("documents", 1, column("id", change.Int64), column("json", change.JSON))
	var rows []row
	for i, text := range []string{
		`{}`, `[[], {"": -0, "_id": [1]}]`, `{"a": 1, "a": 2}`, `{"$set": 1}`, `{"json$text": "1"}`, `{"\u0000": 1}`, `"\ud800"`, `"é\n\u0000"`, `[1.0, 1e400, 0.0000001]`,
		`12345678901234567890`, strings.Repeat("9", 40), `9007199254740993`, `0.1000000000000000055511`, `{"a": `, `1 2`, ``,
		strings.Repeat("[", 90) + strings.Repeat("]", 90), strings.Repeat("[", 500) + strings.Repeat("]", 500),
	} {
		rows = append(rows, row{fmt.Sprint(i), text})
	}
	w.create(table, rows...)
	w.reads(table, rows...)
	w.update(table, rows...)
	w.reads(table, rows...)
}

func TestADocumentOver16MBIsAProblem(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := newDestination(t, k).open()
		table := newTable("large", 1, column("id", change.Int64), column("a", change.Text), column("b", change.Text))
		largest := row{"7", strings.Repeat("x", maxDocument-100), nil}
		w.create(table, largest)
		requireProblem(t, w.try(table, change.Delta{Inserts: encode(table.Columns, row{"8", nil, strings.Repeat("x", 20<<20)})}), "id=8", "column b")
		w.reopen()
		requireProblem(t, w.try(table, change.Delta{Patches: &change.Patches{
			Rows: encode(table.Columns, row{"7", nil, strings.Repeat("x", 1<<20)}), Bases: encode(table.Columns[:1], row{"7"}), FromBase: [][]bool{nil, {true}, nil},
		}}), "id=7", "column b")
		w.reopen()
		w.reads(table, largest)
	})
}

func TestAFieldOfAnotherTypeIsNotRead(t *testing.T) {
	w := openOnReplicaSet(t)
	table := newTable("things", 1, column("id", change.Int64), column("n", change.Int16), change.Column{Name: "price", Type: conformance.Elastic(1)}, column("day", change.Date))
	for _, edit := range []string{`"n": "1"`, `"n": 1.0`, `"n": 65537`, `"price": "1.5"`, `"price": 1.5`, `"day": {"$date": "1970-01-01T00:00:01Z"}`} {
		w.create(table, row{"7", "1", "1.5", "0"})
		w.run(`{"update": "things", "updates": [{"q": {}, "u": {"$set": {` + edit + `}}}]}`)
		_, err := w.read(table)
		requireProblem(t, err, "column "+strings.Split(edit, `"`)[1], "7")
	}
}

func TestAlterMayBeRepeated(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := newDestination(t, k).open()
		from := newTable("before", 2, column("k", change.Text), column("l", change.Text), column("a", change.Timestamp), column("b", change.Timestamp), column("c", change.Text))
		to := newTable("after", 2, column("key", change.Text), column("l", change.Text), column("b", change.Timestamp), column("a", change.Timestamp), column("new", change.Text))
		to.Columns[4].ID = 6
		w.create(from, row{"k", "l", "1", "1000", "dropped"})
		w.run(`{"update": "before", "updates": [{"q": {}, "u": {"$set": {"mine": true}}}]}`)
		w.place(to)
		for range 2 {
			require.NoError(t, w.tx.Alter(t.Context(), connector.Target{Table: from}, to, encode(to.Columns[4:], row{"$fill"})))
			w.reopen()
		}
		w.update(to.Only([]int{0, 1}), row{"k", "l"})
		w.commit()
		w.stores("after", `{"_id": {"k": "k", "l": "l"}, "key": "k", "l": "l", "b": {"$date": "1970-01-01T00:00:00Z"}, "b$micros": 1,
			"a": {"$date": "1970-01-01T00:00:00.001Z"}, "new": "$fill", "mine": true}`)
	})
}

func TestAlterGoesOnWhereItFailed(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := newDestination(t, k).open()
		from := newTable("swapped", 1, column("id", change.Int64), column("a", change.Text), column("b", change.Text))
		to := newTable("swapped", 1, column("id", change.Int64), column("b", change.Text), column("a", change.Text))
		rows := numbered(commandRows+10, "a")
		for i := range rows {
			rows[i] = append(rows[i], "b")
		}
		w.create(from, rows...)
		alter := func() error { return w.tx.Alter(t.Context(), connector.Target{Table: from}, to, nil) }
		w.run(fmt.Sprintf(`{"collMod": "swapped", "validator": {"id": {"$lt": %d}}}`, commandRows+5))
		requireProblem(t, alter(), "validator", "id")
		w.run(`{"collMod": "swapped", "validator": {}}`)
		for range 2 {
			w.reopen()
			require.NoError(t, alter())
		}
		w.reads(to, rows...)
		require.Zero(t, w.count("swapped", bson.M{markField: bson.M{"$exists": true}}))
	})
}

func TestAUsersCollectionNeedsAWayToItsDocuments(t *testing.T) {
	w := openOnReplicaSet(t)
	w.run(`{"insert": "notes", "documents": [{"_id": 1, "id": 1, "mine": true}]}`)
	require.Equal(t, &connector.Place{Exists: true, Foreign: true}, w.place(notes))
	w.update(notes, row{"1", "a"})
	w.commit()
	w.stores("notes", `{"_id": 1, "id": {"$numberLong": "1"}, "mine": true, "note": "a"}`)

	w.run(`{"insert": "notes", "documents": [{"id": 2}]}`)
	requireProblem(t, w.place(notes).Refusal(), `db.getCollection("notes").createIndex({"id": 1}, {unique: true})`)
	w.uniqueIndex("notes", "id")
	require.Nil(t, w.place(notes).Refusal())
	w.update(notes, row{"2", "b"})
	w.reads(notes, row{"1", "a"}, row{"2", "b"})

	w.run(`{"create": "view", "viewOn": "notes"}`)
	requireProblem(t, w.place(newTable("view", 0, notes.Columns...)).Refusal(), "view")
}

func TestWhoMadeACollection(t *testing.T) {
	w := openOnReplicaSet(t)
	w.create(notes)
	require.NoError(t, w.writer.Release(t.Context()))
	require.False(t, w.place(notes).Foreign)
	w.run(`{"drop": "notes"}`)
	requireProblem(t, w.try(notes, change.Delta{Inserts: encode(notes.Columns, row{"1", nil})}), "does not exist")
	w.run(`{"create": "notes"}`)
	require.True(t, w.place(notes).Foreign)
	requireProblem(t, w.tx.Create(t.Context(), connector.Target{Table: notes}), "somebody else")
}

func TestAUniqueIndexOnAMultisetHoldsOnlyAtCommit(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind) {
		w := newDestination(t, k).open()
		table := newTable("visits", 0, notes.Columns...)
		w.create(table, row{"1", "a"})
		w.uniqueIndex("visits", "note")
		require.NoError(t, w.try(table, change.Delta{Inserts: encode(table.Columns, row{"2", "b"}, row{"3", "a"}, row{"4", "a"})}))
		require.NoError(t, w.try(table, change.Delta{Deletes: encode(table.Columns, row{"1", "a"}, row{"4", "a"})}))
		w.commit()
		w.reads(table, row{"2", "b"}, row{"3", "a"})
	})
}

func TestAnotherKeyIsAProblem(t *testing.T) {
	w := openOnReplicaSet(t)
	w.create(notes, row{"1", "a"})
	for _, keyColumns := range []int{0, 2} {
		table := newTable("notes", keyColumns, notes.Columns...)
		requireProblem(t, w.try(table, change.Delta{Deletes: encode(table.Columns, row{"1", "a"})}), "another key")
	}
}
