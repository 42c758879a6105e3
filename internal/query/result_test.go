package query

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONValues(t *testing.T) {
	f := newFixture(t, "", Limits{})
	for _, c := range [][2]string{
		{"NULL", "null"},
		{"[true, NULL]", "[true,null]"},
		{"9223372036854775807", "9223372036854775807"},
		{"12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678"},
		{"[0.5, -0.5]::DECIMAL(2,2)[]", "[0.50,-0.50]"},
		{"0.1::FLOAT", "0.1"},
		{"['nan', '-nan', 'inf', '-inf', '1e100']::DOUBLE[]", `["NaN","NaN","Infinity","-Infinity",1e+100]`},
		{`'é"\' || chr(10) || chr(0)`, `"é\"\\\n\u0000"`},
		{`['{"a": 1.00000000000000000001}'::JSON]`, `[{"a": 1.00000000000000000001}]`},
		{`'[NaN]'::JSON`, `"[NaN]"`},
		{`'\xFF\x00a'::BLOB`, `"/wBh"`},
		{"TIMESTAMP '2024-02-29 01:02:03.000004'", `"2024-02-29T01:02:03.000004"`},
		{"TIMESTAMPTZ '2024-02-29 01:02:03+01'", `"2024-02-29T00:02:03Z"`},
		{"TIMESTAMPTZ '0044-03-15 (BC) 10:00:00+00'", `"-000043-03-15T10:00:00Z"`},
		{"['0001-01-01 (BC)', '12345-01-01', '-infinity']::DATE[]", `["0000-01-01","+012345-01-01","-infinity"]`},
		{"'infinity'::TIMESTAMPTZ", `"infinity"`},
		{"INTERVAL 36 HOUR", `"36:00:00"`},
		{`{'a"b': [[1], NULL, []], c: {d: DATE '2024-01-01'}}`, `{"a\"b":[[1],null,[]],"c":{"d":"2024-01-01"}}`},
		{"MAP {1: [1.50], 2: NULL}", `{"1":[1.50],"2":null}`},
		{"[1, 2]::INT[2]", "[1,2]"},
		{"(1, 'a')", `[1,"a"]`},
		{"union_value(n := 1)", `{"n":1}`},
		{"{a: 1}::VARIANT", `{"a":1}`},
	} {
		out, err := f.run(Request{SQL: "SELECT " + c[0] + " AS v"}, JSON)
		assert.NoError(t, err, c[0])
		assert.Equal(t, `[{"v":`+c[1]+`}]`, out)
	}
}

func TestEveryTypeEncodes(t *testing.T) {
	f := newFixture(t, "CREATE TABLE memory.main.types AS FROM test_all_types()", Limits{})
	for _, sql := range []string{"FROM types", "SELECT [COLUMNS(*)] FROM types", "SELECT types FROM types"} {
		out, err := f.run(Request{SQL: sql}, JSON)
		require.NoError(t, err, sql)
		assert.True(t, json.Valid([]byte(out)), out)
		out, err = f.run(Request{SQL: sql}, CSV)
		require.NoError(t, err, sql)
		records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
		require.NoError(t, err, sql)
		assert.Len(t, records, 4, sql)
	}
}

func TestLayout(t *testing.T) {
	f := newFixture(t, "", Limits{})
	for _, c := range []struct {
		format    Format
		sql, want string
	}{
		{JSON, "SELECT 1 AS a WHERE false", "[]"},
		{CSV, "SELECT 1 AS a WHERE false", "a"},
		{JSON, "SELECT 1 AS a, 2 AS a, 3 AS a_1", `[{"a":1,"a_1":2,"a_1_1":3}]`},
		{CSV, `SELECT NULL AS "a,b", '' AS c, 'x"y' AS d, [1, 2] AS e`, `"a,b",c,d,e` + "\n" + `,"","x""y","[1,2]"`},
	} {
		out, err := f.run(Request{SQL: c.sql}, c.format)
		assert.NoError(t, err, c.sql)
		assert.Equal(t, c.want, out)
	}
}

func TestOrderHoldsAcrossChunks(t *testing.T) {
	const rows = 300_000
	f := newFixture(t, "CREATE TABLE t AS FROM range("+strconv.Itoa(rows)+") ORDER BY random()", Limits{})
	out, err := f.run(Request{SQL: "SELECT [range] FROM t ORDER BY range"}, CSV)
	require.NoError(t, err)
	lines := strings.Split(out, "\n")[1:]
	require.Len(t, lines, rows)
	for i, line := range lines {
		require.Equal(t, "["+strconv.Itoa(i)+"]", line)
	}
}

func TestParameters(t *testing.T) {
	f := newFixture(t, "", Limits{})
	request := func(sql, parameters string) Request {
		r := Request{SQL: sql}
		decoder := json.NewDecoder(strings.NewReader(parameters))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&r.Parameters))
		return r
	}
	for _, c := range [][3]string{
		{"SELECT $2, $1, $1", `["it's", 9007199254740993]`, "9007199254740993,it's,it's"},
		{"SELECT ?, ?, ?, ?", `[null, true, "", 1e2]`, `,true,"",100.0`},
		{"SELECT ?, ?, ?", `[-0.05, 18446744073709551616, -12345678901234567890.10]`, "-0.05,18446744073709551616,-12345678901234567890.10"},
		{"SELECT DATE '2024-01-02' > $1", `["2024-01-01"]`, "true"},
		{"FROM range(5) WHERE range = ANY($1) ORDER BY 1 LIMIT $2", `[[1, 3, 4], 2]`, "1\n3"},
		{"SELECT ?, ?, ?", `[[1, 2.5, null], ["a"], []]`, `"[1.0,2.5,null]","[""a""]",[]`},
		{"SELECT $1::JSON ->> 'a'", `[{"a": 1}]`, "1"},
	} {
		f.answers(t, request(c[0], c[1]), c[2])
	}
	f.refuses(t, request("SELECT ?, ?", "[1]"), ErrInvalid, "2 parameters, and 1 were given")
	f.refuses(t, request("SELECT ?", `[[1, "a"]]`), ErrInvalid, "one type")
	f.refuses(t, request("SELECT ?", `[[1`+strings.Repeat("0", 40)+`, 0.5]]`), ErrInvalid, "one type")
	f.refuses(t, request("SELECT ?", "[1e999]"), ErrInvalid, "out of range")
}

func BenchmarkMillionRows(b *testing.B) {
	f := newFixture(b, `CREATE TABLE t AS SELECT range AS id, md5(range::VARCHAR) AS note,
		(range / 100)::DECIMAL(12,2) AS amount, to_timestamp(range) AS made FROM range(1000000)`, Limits{})
	b.ReportAllocs()
	for b.Loop() {
		result, err := f.Query(b.Context(), Request{SQL: "FROM t"})
		require.NoError(b, err)
		require.NoError(b, result.Write(io.Discard, JSON))
		result.Close()
	}
}
