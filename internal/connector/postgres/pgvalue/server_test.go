package pgvalue

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/testbed"
)

var servers = map[testbed.Version]*testbed.Postgres{}

func TestMain(m *testing.M) {
	code := m.Run()
	for _, server := range servers {
		server.Close()
	}
	os.Exit(code)
}

// hostileDefaults would change text forms if Session did not pin them. Every test runs under them.
var hostileDefaults = []string{
	"DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "TimeZone = 'Asia/Kathmandu'", "bytea_output = escape",
	"extra_float_digits = -3", "quote_all_identifiers = on", "array_nulls = off", "xmloption = document",
}

// source is a fresh database, seen by its owner in a Session.
type source struct {
	Database
	version int
	conn    *pgx.Conn
}

func eachServer(t *testing.T, encoding string, test func(*testing.T, *source)) {
	for _, version := range []testbed.Version{testbed.Oldest, testbed.Newest} {
		t.Run(version.String(), func(t *testing.T) { test(t, newSource(t, version, encoding)) })
	}
}

func newSource(t *testing.T, version testbed.Version, encoding string) *source {
	if servers[version] == nil {
		server, err := testbed.StartPostgres(testbed.Options{Version: version})
		require.NoError(t, err)
		servers[version] = server
	}
	server := servers[version]
	name, err := server.NewDatabase(t.Context(), "ENCODING '"+encoding+"'")
	require.NoError(t, err)
	for _, setting := range hostileDefaults {
		require.NoError(t, server.Exec(t.Context(), name, "ALTER DATABASE "+name+" SET "+setting))
	}
	s := &source{Database: Database{RawText: encoding == "SQL_ASCII", MoneyScale: 2}, version: server.Version}
	config, err := pgx.ParseConfig(server.URL(name, name))
	require.NoError(t, err)
	maps.Copy(config.RuntimeParams, Session)
	config.RuntimeParams["client_encoding"] = "UTF8"
	if s.RawText {
		config.RuntimeParams["client_encoding"] = encoding
	}
	s.conn, err = pgx.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { s.conn.Close(context.Background()) })
	return s
}

func (s *source) exec(t require.TestingT, sql string) {
	require.NoError(t, s.conn.PgConn().Exec(context.Background(), sql).Close(), sql)
}

// cell returns the first cell that sql yields, in the given wire format.
func (s *source) cell(t require.TestingT, format int16, sql string, args ...[]byte) []byte {
	result := s.conn.PgConn().ExecParams(context.Background(), sql, args, nil, nil, []int16{format}).Read()
	require.NoError(t, result.Err, "%s %q", sql, args)
	return result.Rows[0][0]
}

// column is a column of a source, and the type that it is read as.
type column struct {
	*source
	typ Type
	as  change.Type
}

// column replaces the table probe with one whose column v has the given type.
func (s *source) column(t require.TestingT, declaration string) column {
	s.exec(t, "DROP TABLE IF EXISTS probe; CREATE TEMP TABLE probe (v "+declaration+")")
	typ := s.describe(t)
	return column{source: s, typ: typ, as: typ.Natural(s.Database)}
}

// describe returns the type of probe.v, as it comes back from being stored.
func (s *source) describe(t require.TestingT) (typ Type) {
	var dims int
	err := s.conn.QueryRow(context.Background(),
		"SELECT atttypid, atttypmod, attndims FROM pg_attribute WHERE attrelid = to_regclass('probe') AND attname = 'v'").
		Scan(&typ.OID, &typ.Mod, &dims)
	require.NoError(t, err)
	catalog, err := LoadCatalog(context.Background(), s.conn, []uint32{typ.OID})
	require.NoError(t, err)
	stored, err := json.Marshal(catalog.Resolve(typ.OID, typ.Mod, dims))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &typ))
	return typ
}

func (c column) overridden(kind change.Kind) column {
	c.as = change.Type{Kind: kind}
	return c
}

func (c column) decoder() Decoder { return NewDecoder(c.typ, c.as, c.Database) }

// eval stores literal in the column, and returns an expression of it.
func (c column) eval(t require.TestingT, format int16, expression, literal string) []byte {
	return c.cell(t, format, "INSERT INTO probe VALUES ($1) RETURNING "+expression, []byte(literal))
}

func decodeOne(decode DecodeFunc, as change.Type, src []byte) (arrow.Array, error) {
	b := change.NewBuilder(as)
	if err := decode(b, src); err != nil {
		return nil, err
	}
	return b.Finish(), nil
}

// read decodes literal. It checks that both wire forms agree and that AppendText leads back to the value.
func (c column) read(t require.TestingT, literal string) (string, error) {
	decoder, text := c.decoder(), c.eval(t, pgx.TextFormatCode, "v", literal)
	value, err := decodeOne(decoder.Text, c.as, text)
	if decoder.Binary != nil {
		other, otherErr := decodeOne(decoder.Binary, c.as, c.eval(t, pgx.BinaryFormatCode, "v", literal))
		require.Equal(t, err, otherErr, literal)
		if err == nil {
			require.Equal(t, value.DataType(), other.DataType(), literal)
			require.Equal(t, show(value, 0), show(other, 0), literal)
		}
	}
	if err != nil {
		return "", err
	}
	require.Equal(t, 1, value.Len())
	input := AppendText(nil, c.typ, c.as, c.Database, value, 0)
	again, err := decodeOne(decoder.Text, c.as, c.eval(t, pgx.TextFormatCode, "v", string(input)))
	require.NoError(t, err)
	require.Equal(t, show(value, 0), show(again, 0), "%s came back as %s", literal, input)
	return show(value, 0), nil
}

func (c column) requireReads(t require.TestingT, literal, want string) {
	got, err := c.read(t, literal)
	require.NoError(t, err, "%s %s", c.typ.Name, literal)
	require.Equal(t, want, got, "%s %s", c.typ.Name, literal)
}

func (c column) requireRefuses(t require.TestingT, literal string, want error) {
	_, err := c.read(t, literal)
	require.ErrorIs(t, err, want, "%s %s", c.typ.Name, literal)
}

// show prints a value as Arrow holds it, with no help from the code under test.
func show(values arrow.Array, row int) string {
	if values.IsNull(row) {
		return "∅"
	}
	var parts []string
	switch values := values.(type) {
	case *array.List:
		for i, end := values.ValueOffsets(row); i < end; i++ {
			parts = append(parts, show(values.ListValues(), int(i)))
		}
		return "[" + strings.Join(parts, "|") + "]"
	case *array.Struct:
		for i := range values.NumField() {
			parts = append(parts, show(values.Field(i), row))
		}
		return "<" + strings.Join(parts, "|") + ">"
	case *array.Decimal128:
		return fmt.Sprintf("%se-%d", values.Value(row).BigInt(), values.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Binary:
		return fmt.Sprintf("%x", values.Value(row))
	case *array.FixedSizeBinary:
		return fmt.Sprintf("%x", values.Value(row))
	case *array.Date32:
		return fmt.Sprint(values.Value(row))
	case *array.Time64:
		return fmt.Sprint(values.Value(row))
	case *array.Timestamp:
		return fmt.Sprint(values.Value(row))
	case *array.MonthDayNanoInterval:
		return fmt.Sprint(values.Value(row))
	}
	return values.ValueStr(row)
}
