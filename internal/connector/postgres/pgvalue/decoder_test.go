package pgvalue

import (
	"encoding/hex"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

// sample is one value in both wire forms; the binary one is in hex.
type sample struct {
	typ          Type
	text, binary string
}

func plain(name string, oid uint32) Type { return Type{Name: name, OID: oid, Mod: -1} }

var (
	int4Type = plain("int4", pgtype.Int4OID)
	textType = Type{Name: "text", OID: pgtype.TextOID, Class: String}
)

var samples = []sample{
	{plain("bool", pgtype.BoolOID), "t", "01"},
	{plain("int2", pgtype.Int2OID), "-1", "ffff"},
	{int4Type, "1234567", "0012d687"},
	{plain("int8", pgtype.Int8OID), "1234567", "000000000012d687"},
	{plain("oid", pgtype.OIDOID), "1", "00000001"},
	{plain("float4", pgtype.Float4OID), "NaN", "ffc00000"},
	{plain("float8", pgtype.Float8OID), "1.5", "3ff8000000000000"},
	{plain("numeric", pgtype.NumericOID), "-12345.60", "0003000140000002000109291770"},
	{Type{Name: "numeric(12,2)", OID: pgtype.NumericOID, Mod: 12<<16 | 2 + 4}, "2345.67", "000200000000000209291a2c"},
	{Type{Name: "numeric(50,2)", OID: pgtype.NumericOID, Mod: 50<<16 | 2 + 4}, "2345.67", "000200000000000209291a2c"},
	{plain("money", moneyOID), "$1,234.56", "000000000001e240"},
	{textType, "hello", "68656c6c6f"},
	{plain("jsonb", pgtype.JSONBOID), "{}", "017b7d"},
	{plain("bytea", pgtype.ByteaOID), `\x00ff`, "00ff"},
	{plain("uuid", pgtype.UUIDOID), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "a0eebc999c0b4ef8bb6d6bb9bd380a11"},
	{plain("date", pgtype.DateOID), "2000-01-02", "00000001"},
	{plain("time", pgtype.TimeOID), "00:00:00.000001", "0000000000000001"},
	{plain("timetz", pgtype.TimetzOID), "00:00:00.000001-01", "000000000000000100000e10"},
	{plain("timestamptz", pgtype.TimestamptzOID), "2000-01-01 00:00:00.000001+00", "0000000000000001"},
	{plain("interval", pgtype.IntervalOID), "1 year 2 mons 3 days 00:00:00.000004", "0000000000000004000000030000000e"},
	{plain("inet", pgtype.InetOID), "10.0.0.1/8", "020800040a000001"},
	{plain("macaddr", pgtype.MacaddrOID), "08:00:2b:01:02:03", "08002b010203"},
	{plain("varbit", pgtype.VarbitOID), "101", "00000003a0"},
	{Type{Name: "text[][]", Class: Array, Of: &textType, Dims: 2}, `{{"\"",NULL}}`,
		"000000020000000100000019000000010000000100000002000000010000000122ffffffff"},
	{Type{Name: "pair", Class: Composite, Fields: []Field{{1, "a", int4Type}, {2, "b", textType}}}, `(,"""")`,
		"0000000200000017ffffffff000000190000000122"},
}

// form is a sample in one wire form, with its decoder.
type form struct {
	name   string
	as     change.Type
	decode DecodeFunc
	src    []byte
}

func (s sample) forms(t require.TestingT) [2]form {
	db := Database{MoneyScale: 2}
	as := s.typ.Natural(db)
	decoder := NewDecoder(s.typ, as, db)
	binary, err := hex.DecodeString(s.binary)
	require.NoError(t, err)
	return [2]form{{s.typ.Name + "/text", as, decoder.Text, []byte(s.text)}, {s.typ.Name + "/binary", as, decoder.Binary, binary}}
}

func TestFormsGiveTheSameBitsWithoutAllocating(t *testing.T) {
	for _, s := range samples {
		var bits [2][]byte
		for i, f := range s.forms(t) {
			value, err := decodeOne(f.decode, f.as, f.src)
			require.NoError(t, err, f.name)
			for _, buffer := range value.Data().Buffers()[1:] {
				bits[i] = append(bits[i], buffer.Bytes()...)
			}
			b := change.NewBuilder(f.as)
			require.Zero(t, testing.AllocsPerRun(1000, func() { _ = f.decode(b, f.src) }), f.name)
		}
		require.Equal(t, bits[0], bits[1], s.typ.Name)
	}
}

func FuzzText(f *testing.F)   { fuzzForm(f, 0) }
func FuzzBinary(f *testing.F) { fuzzForm(f, 1) }

// fuzzForm checks that any input is an error or exactly one value, which can be printed.
func fuzzForm(f *testing.F, wireForm int) {
	for i, s := range samples {
		src := s.forms(f)[wireForm].src
		for _, seed := range [][]byte{src, src[:len(src)-1], src[:len(src)/2], nil} {
			f.Add(uint8(i), seed)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, src []byte) {
		s := samples[int(which)%len(samples)]
		form := s.forms(t)[wireForm]
		if value, err := decodeOne(form.decode, form.as, src); err == nil {
			require.Equal(t, 1, value.Len())
			AppendText(nil, s.typ, form.as, Database{}, value, 0)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	for _, s := range samples {
		for _, f := range s.forms(b) {
			b.Run(f.name, func(b *testing.B) {
				builder := change.NewBuilder(f.as)
				for i := 1; b.Loop(); i++ {
					_ = f.decode(builder, f.src)
					if i%(1<<16) == 0 {
						builder.Finish()
					}
				}
			})
		}
	}
}
