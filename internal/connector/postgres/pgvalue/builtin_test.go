package pgvalue

import (
	"cmp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

const (
	bothForms = true
	textOnly  = false
)

// builtins lists values as "literal => what show prints", or as the literal alone if that is the same.
var builtins = []struct {
	declaration string
	kind        change.Kind
	binary      bool
	values      []string
}{
	{"bool", change.Bool, bothForms, []string{"true", "false"}},
	{"int2", change.Int16, bothForms, []string{"-32768", "32767", "0"}},
	{"int4", change.Int32, bothForms, []string{"-2147483648", "2147483647"}},
	{"int8", change.Int64, bothForms, []string{"-9223372036854775808", "9223372036854775807"}},
	{"oid", change.Int64, bothForms, []string{"0", "4294967295"}},
	{"float4", change.Float32, bothForms, []string{"3.4028235e+38", "1e-45", "-0", "NaN", "-NaN => NaN", "+Inf", "-Inf"}},
	{"float8", change.Float64, bothForms, []string{"0.30000000000000004", "1.7976931348623157e+308", "5e-324", "-0", "NaN", "-Inf"}},
	{"numeric(12,2)", change.Decimal, bothForms, []string{"1.5 => 150e-2", "0 => 0e-2", "-9999999999.99 => -999999999999e-2", "10000 => 1000000e-2"}},
	{"numeric(38,38)", change.Decimal, bothForms, []string{"1e-38 => 1e-38", "0." + nines + " => " + nines + "e-38"}},
	{"numeric(39,2)", change.Text, bothForms, []string{"1.50", "0.00", "-0.01", "NaN", "100000000.00"}},
	{"numeric", change.Decimal, bothForms, []string{"1.500 => 15e-1", "0.000 => 0e-0", "1e-30", "-" + nines + " => -" + nines + "e-0", "1e8 => 100000000e-0"}},
	{"money", change.Decimal, bothForms, []string{"1234.5 => 123450e-2", "0 => 0e-2", "-0.01 => -1e-2",
		"92233720368547758.07 => 9223372036854775807e-2", "-92233720368547758.08 => -9223372036854775808e-2"}},
	{"text", change.Text, bothForms, []string{"NULL", "", ` a "b", {c} \ (d) `, "ž😀\n"}},
	{"varchar(3)", change.Text, bothForms, []string{"ab "}},
	{"char(3)", change.Text, bothForms, []string{"a => a  "}},
	{"name", change.Text, bothForms, []string{"Ünï"}},
	{"refcursor", change.Text, bothForms, []string{"c"}},
	{`"char"`, change.Text, textOnly, []string{"a", ""}},
	{"json", change.JSON, bothForms, []string{`{"a":  1, "a": "\""}`, "null"}},
	{"jsonb", change.JSON, bothForms, []string{`{"b":1.50,"a":[]} => {"a": [], "b": 1.50}`}},
	{"bytea", change.Bytes, bothForms, []string{`\x00ff5c => 00ff5c`, ""}},
	{"uuid", change.UUID, bothForms, []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 => a0eebc999c0b4ef8bb6d6bb9bd380a11"}},
	{"date", change.Date, bothForms, []string{"1970-01-02 => 1", "0044-03-15 BC => -735160", "4714-11-24 BC => -2440588",
		"5874897-12-31 => 2145042905", "infinity => 2147483647", "-infinity => -2147483647"}},
	{"time", change.Time, bothForms, []string{"00:00:00.000001 => 1", "24:00 => 86400000000", "00:01:00.5 => 60500000"}},
	{"timetz", change.TimeTZ, bothForms, []string{"12:00:00+05:30", "24:00:00-15:59:59", "00:00:00.12+00", "01:00:00-00:00:01"}},
	{"timestamp", change.Timestamp, bothForms, []string{"1969-12-31 23:59:59.999999 => -1", "15000-01-01 => 411187104000000000",
		"4714-11-24 BC => -210866803200000000", "294247-01-10 04:00:54.775806 => 9223372036854775806",
		"infinity => 9223372036854775807", "-infinity => -9223372036854775807"}},
	{"timestamptz", change.TimestampTZ, bothForms, []string{"1970-01-01 01:00:01+01 => 1000000",
		"0044-03-15 00:00+00 BC => -63517824000000000", "-infinity => -9223372036854775807"}},
	{"interval", change.Interval, bothForms, []string{"1 mon -3 days => {1 -3 0}", "0 => {0 0 0}", "-00:00:00.000001 => {0 0 -1000}",
		"-14 mons +1 day -01:00 => {-14 1 -3600000000000}", "2562047:47:16.854775 => {0 0 9223372036854775000}",
		"-2147483648 mons 2147483647 days => {-2147483648 2147483647 0}"}},
	{"inet", change.Text, bothForms, []string{"10.0.0.1", "10.0.0.1/8", "::", "::1", "::2", "::1.2.3.4", "::ffff:1.2.3.4/100", "1:0:2::3:0:0"}},
	{"cidr", change.Text, bothForms, []string{"10.0.0.0/8", "10.0.0.1/32", "::/0", "2001:db8::1/128"}},
	{"macaddr", change.Text, bothForms, []string{"08:00:2b:01:02:03"}},
	{"macaddr8", change.Text, bothForms, []string{"08:00:2b:01:02:03:04:ff"}},
	{"bit(9)", change.Text, bothForms, []string{"101000001"}},
	{"varbit", change.Text, bothForms, []string{"1", "", "01100110"}},
	{"box", change.Text, textOnly, []string{"(3,4),(1,2)"}},
	{"point", change.Text, textOnly, []string{"(0.30000000000000004,2)"}},
	{"line", change.Text, textOnly, []string{"{1,2,3}"}},
	{"lseg", change.Text, textOnly, []string{"[(1,2),(3,4)]"}},
	{"path", change.Text, textOnly, []string{"[(1,2),(3,4)]"}},
	{"polygon", change.Text, textOnly, []string{"((0,0),(1,1),(1,0))"}},
	{"circle", change.Text, textOnly, []string{"<(1,2),3>"}},
	{"xml", change.Text, textOnly, []string{"a<b/>"}},
	{"jsonpath", change.Text, textOnly, []string{`$."a"`}},
	{"tsvector", change.Text, textOnly, []string{"'a':1 'b'"}},
	{"tsquery", change.Text, textOnly, []string{"'a' & 'b'"}},
	{"int2vector", change.Text, textOnly, []string{"1 2"}},
	{"oidvector", change.Text, textOnly, []string{"1 2"}},
	{"tid", change.Text, textOnly, []string{"(1,2)"}},
	{"xid", change.Text, textOnly, []string{"4294967295"}},
	{"xid8", change.Text, textOnly, []string{"18446744073709551615"}},
	{"cid", change.Text, textOnly, []string{"7"}},
	{"pg_lsn", change.Text, textOnly, []string{"16/B374D848"}},
	{"pg_snapshot", change.Text, textOnly, []string{"10:20:14"}},
	{"txid_snapshot", change.Text, textOnly, []string{"10:20:14"}},
	{"aclitem", change.Text, textOnly, []string{"postgres=r/postgres"}},
	{"int4range", change.Text, textOnly, []string{"[1,2] => [1,3)", "empty"}},
	{"int8range", change.Text, textOnly, []string{"(,5)"}},
	{"numrange", change.Text, textOnly, []string{"[1.50,2]"}},
	{"daterange", change.Text, textOnly, []string{"[2020-02-01,infinity)"}},
	{"tsrange", change.Text, textOnly, []string{`["2020-02-01 00:00:00",)`}},
	{"tstzrange", change.Text, textOnly, []string{`["2020-02-01 00:00:00+00",)`}},
	{"int4multirange", change.Text, textOnly, []string{"{[1,2),[5,6)}", "{}"}},
	{"int8multirange", change.Text, textOnly, []string{"{[1,2)}"}},
	{"nummultirange", change.Text, textOnly, []string{"{[1.0,2)}"}},
	{"datemultirange", change.Text, textOnly, []string{"{[2020-02-01,)}"}},
	{"tsmultirange", change.Text, textOnly, []string{`{["2020-02-01 00:00:00",)}`}},
	{"tstzmultirange", change.Text, textOnly, []string{`{["2020-02-01 00:00:00+00",)}`}},
	{"regclass", change.Text, textOnly, []string{"pg_class", "information_schema.tables"}},
	{"regcollation", change.Text, textOnly, []string{`"C"`}},
	{"regconfig", change.Text, textOnly, []string{"english"}},
	{"regdictionary", change.Text, textOnly, []string{"simple"}},
	{"regnamespace", change.Text, textOnly, []string{"public"}},
	{"regoper", change.Text, textOnly, []string{"||/"}},
	{"regoperator", change.Text, textOnly, []string{"+(integer,integer)"}},
	{"regproc", change.Text, textOnly, []string{"now"}},
	{"regprocedure", change.Text, textOnly, []string{"abs(integer)"}},
	{"regrole", change.Text, textOnly, []string{"postgres"}},
	{"regtype", change.Text, textOnly, []string{"integer"}},
}

var nines = strings.Repeat("9", change.MaxPrecision)

// internalTypes are the built-in types that accept no input.
var internalTypes = []string{
	"gtsvector", "pg_node_tree", "pg_ndistinct", "pg_dependencies", "pg_mcv_list",
	"pg_brin_bloom_summary", "pg_brin_minmax_multi_summary",
}

func splitCase(value string) (literal, want string) {
	literal, want, _ = strings.Cut(value, " => ")
	return literal, cmp.Or(want, literal)
}

func TestEveryBuiltInType(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		var tested []uint32
		for _, builtin := range builtins {
			c := s.column(t, builtin.declaration)
			tested = append(tested, c.typ.OID)
			require.Equal(t, builtin.kind, c.as.Kind, builtin.declaration)
			require.Equal(t, builtin.binary, c.decoder().Binary != nil, builtin.declaration)
			for _, value := range builtin.values {
				literal, want := splitCase(value)
				c.requireReads(t, literal, want)
				c.overridden(change.Text).requireReads(t, literal, string(c.eval(t, pgx.TextFormatCode, "v", literal)))
				_, err := c.overridden(change.Bytes).read(t, literal)
				require.NoError(t, err)
			}

			c = s.column(t, builtin.declaration+"[]")
			require.Equal(t, builtin.binary, c.decoder().Binary != nil, builtin.declaration)
			for _, value := range builtin.values {
				literal, want := splitCase(value)
				list := "{" + string(appendQuoted(nil, []byte(literal))) + string(c.typ.delimiter()) + "NULL}"
				c.requireReads(t, list, "["+want+"|∅]")
			}
		}
		for _, name := range internalTypes {
			c := s.column(t, name)
			tested = append(tested, c.typ.OID)
			require.Equal(t, change.Text, c.as.Kind, name)
		}
		var missed []string
		require.NoError(t, s.conn.QueryRow(t.Context(), `
			SELECT array_agg(typname::text) FROM pg_type
			WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype NOT IN ('c', 'p')
				AND typoutput <> 'array_out'::regproc AND oid <> ALL ($1)`, tested).Scan(&missed))
		require.Empty(t, missed)
	})
}

func TestValuesThatDoNotFitAreRefusedAndTextMendsThem(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		for _, unfit := range []struct {
			declaration, literal string
			cause                error
			since                int
		}{
			{"numeric(12,2)", "NaN", celltext.ErrNotFinite, 14},
			{"numeric", "Infinity", celltext.ErrNotFinite, 14},
			{"numeric", "-Infinity", celltext.ErrNotFinite, 14},
			{"numeric", "1e38", change.ErrTooManyDigits, 14},
			{"numeric", "1e-39", change.ErrTooManyDigits, 14},
			{"numeric", nines + nines, change.ErrTooManyDigits, 14},
			{"numeric[]", "{1e30,1e-30}", change.ErrTooManyDigits, 14},
			{"numeric[]", "{1e-30,1e30}", change.ErrTooManyDigits, 14},
			{"timestamp", "294247-01-10 04:00:54.775807", celltext.ErrTimestampRange, 14},
			{"timestamptz", "294276-12-31 23:59:59.999999", celltext.ErrTimestampRange, 14},
			{"interval", "2562047:47:16.854776", errIntervalRange, 14},
			{"interval", "-2000000000 hours", errIntervalRange, 14},
			{"interval", "infinity", errIntervalInfinite, 17},
			{"interval", "-infinity", errIntervalInfinite, 17},
			{"int[]", "{{1,2},{3,4}}", errDimensions, 14},
			{"int[][]", "{1,2}", errDimensions, 14},
			{"int[]", "[0:1]={5,6}", errLowerBound, 14},
			{"int[][]", "[1:1][2:2]={{5}}", errLowerBound, 14},
		} {
			if s.version >= unfit.since {
				c := s.column(t, unfit.declaration)
				c.requireRefuses(t, unfit.literal, unfit.cause)
				_, err := c.overridden(change.Text).read(t, unfit.literal)
				require.NoError(t, err)
			}
		}
	})
}

func TestScalesOutsideThePrecision(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		if s.version < 15 { // which brought them
			return
		}
		c := s.column(t, "numeric(2,-3)")
		require.Equal(t, change.Type{Kind: change.Decimal, Precision: 5}, c.as)
		c.requireReads(t, "99000", "99000e-0")
		c = s.column(t, "numeric(2,5)")
		require.Equal(t, change.Type{Kind: change.Decimal, Precision: 5, Scale: 5}, c.as)
		c.requireReads(t, "0.00099", "99e-5")
		s.column(t, "numeric(30,-9)").requireReads(t, "1e9", "1000000000")
	})
}

func TestMoneyHasTheScaleOfTheDatabase(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		s.MoneyScale = 0
		s.column(t, "money").requireReads(t, "12.34", "1234e-0")
	})
}

func TestEncodings(t *testing.T) {
	eachServer(t, "LATIN1", func(t *testing.T, s *source) {
		s.column(t, "text[]").requireReads(t, "{é}", "[é]")
		s.column(t, "jsonb").requireReads(t, `"é"`, `"é"`)
	})
	eachServer(t, "SQL_ASCII", func(t *testing.T, s *source) {
		s.exec(t, "CREATE TYPE public.raw AS ENUM ('\xff')")
		s.column(t, "text").requireReads(t, "é", "é")
		for declaration, literal := range map[string]string{"text": "\xff", "text[]": "{\xff}", "jsonb": "\"\xff\"", "public.raw": "\xff"} {
			c := s.column(t, declaration)
			c.requireRefuses(t, literal, ErrNotUTF8)
			c.overridden(change.Text).requireRefuses(t, literal, ErrNotUTF8)
			got, err := c.overridden(change.Bytes).read(t, literal)
			require.NoError(t, err)
			require.Contains(t, got, "ff")
		}
	})
}
