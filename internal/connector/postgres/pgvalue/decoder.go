package pgvalue

import (
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
)

// DecodeFunc appends one value that is not NULL. It does not retain src, and may be called from
// several goroutines. After an error the Builder is of no further use.
type DecodeFunc func(b *change.Builder, src []byte) error

// Decoder reads a column's values in either wire form, with the same result.
type Decoder struct {
	Text DecodeFunc
	// Binary is nil where the binary form is missing, or not certain to agree with Text.
	Binary DecodeFunc
}

var errMalformed = celltext.ErrMalformed

const moneyOID = 790

// scalars are the types whose OID alone decides a kind other than Text. Those with no
// text decoder print as package celltext does.
var scalars = map[uint32]struct {
	kind         change.Kind
	text, binary DecodeFunc
}{
	pgtype.BoolOID:        {change.Bool, nil, boolBinary},
	pgtype.Int2OID:        {change.Int16, nil, int2Binary},
	pgtype.Int4OID:        {change.Int32, nil, int4Binary},
	pgtype.Int8OID:        {change.Int64, nil, int8Binary},
	pgtype.OIDOID:         {change.Int64, nil, oidBinary},
	pgtype.Float4OID:      {change.Float32, nil, float4Binary},
	pgtype.Float8OID:      {change.Float64, nil, float8Binary},
	pgtype.ByteaOID:       {change.Bytes, byteaText, verbatim},
	pgtype.UUIDOID:        {change.UUID, nil, uuidBinary},
	pgtype.DateOID:        {change.Date, nil, dateBinary},
	pgtype.TimeOID:        {change.Time, nil, timeBinary},
	pgtype.TimetzOID:      {change.TimeTZ, timetzText, timetzBinary},
	pgtype.TimestampOID:   {change.Timestamp, nil, timestampBinary},
	pgtype.TimestamptzOID: {change.TimestampTZ, nil, timestampBinary},
	pgtype.IntervalOID:    {change.Interval, intervalText, intervalBinary},
	pgtype.JSONOID:        {kind: change.JSON},
	pgtype.JSONBOID:       {kind: change.JSON},
}

// NewDecoder plans the reading of t into a Builder of type want. That is t.Natural(db), or else
// Text for the type's text form, or Bytes for the same without a check that it is UTF-8.
func NewDecoder(t Type, want change.Type, db Database) Decoder {
	switch t = t.Base(); {
	case keepsTextForm(t, want):
		return textFormDecoder(t, want.Kind, db)
	case t.Class == Array:
		return arrayDecoder(t, want, db)
	case t.Class == Composite:
		return compositeDecoder(t, want, db)
	case t.OID == pgtype.NumericOID:
		column := decimalColumn{celltext.DecimalColumn{Precision: int(want.Precision), Elastic: want.Elastic}}
		return Decoder{column.Parse, column.binary}
	case t.OID == moneyOID:
		return Decoder{moneyText, moneyBinary}
	}
	scalar := scalars[t.OID]
	if scalar.text == nil {
		scalar.text = DecodeFunc(celltext.NewParser(change.Type{Kind: scalar.kind}))
	}
	return Decoder{scalar.text, scalar.binary}
}

// keepsTextForm reports whether values of a base type are carried as the server prints them.
func keepsTextForm(base Type, as change.Type) bool {
	return as.Kind == change.Text || as.Kind == change.JSON || as.Kind == change.Bytes && base.OID != pgtype.ByteaOID
}

// scratch lends buffers for values that are rewritten on their way to a Builder.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

// rewriteFunc appends another form of src to buf.
type rewriteFunc func(buf, src []byte) ([]byte, error)

// then returns a DecodeFunc that gives the rewritten value to decode.
func (rewrite rewriteFunc) then(decode DecodeFunc) DecodeFunc {
	return func(b *change.Builder, src []byte) (err error) {
		buf := scratch.Get().(*[]byte)
		if *buf, err = rewrite((*buf)[:0], src); err == nil {
			err = decode(b, *buf)
		}
		scratch.Put(buf)
		return err
	}
}
