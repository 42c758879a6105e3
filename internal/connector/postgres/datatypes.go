package postgres

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector/postgres/pgvalue"
	"logwake/internal/connector/sqlwriter"
)

// datatypes is the sqlwriter.Types.
type datatypes struct{}

// columnFacts is a sqlwriter.Column's Native.
type columnFacts struct {
	Type pgvalue.Type
	// equals is the type's operator, which may be outside the search path.
	equals string
	// blurs says that its collation is not deterministic.
	blurs bool
}

func typeOf(column sqlwriter.Binding) pgvalue.Type {
	if has, ok := column.Has.Native.(columnFacts); ok {
		return has.Type
	}
	return pgvalue.Declare(column.Column).Type
}

func (datatypes) TypeOf(column change.Column) string { return pgvalue.Declare(column).SQL }

func (datatypes) Fit(column change.Column, has *sqlwriter.Column) (fit sqlwriter.Fit) {
	facts, declared := has.Native.(columnFacts), pgvalue.Declared(column)
	t := facts.Type.Base()
	switch {
	case declared != nil && holdsAll(t, declared.Type):
	case declared != nil && column.Type.Kind == change.Text && t.OID == pgtype.NumericOID && declared.Type.Base().OID == t.OID:
		fit = numericTextFit(declared.Type.Base(), t)
	default:
		fit = fitOf(column.Type, t)
		fit.Merges = t.Class == pgvalue.String && has.Loose
	}
	fit.Merges = fit.Merges || facts.blurs
	return fit
}

var widerTypes = map[[2]uint32]bool{
	{pgtype.Int4OID, pgtype.Int2OID}: true, {pgtype.Int8OID, pgtype.Int2OID}: true, {pgtype.Int8OID, pgtype.Int4OID}: true,
	{pgtype.TextOID, pgtype.VarcharOID}: true,
}

// holdsDeclared is connector.Traits.Holds. An enum or composite that keeps its name keeps its column.
func holdsDeclared(wider, column change.Column) bool {
	to, from := pgvalue.Declared(wider), pgvalue.Declared(column)
	return to != nil && from != nil && holdsAll(to.Type, from.Type)
}

// holdsAll reports whether t holds every value of another type, and prints it alike.
func holdsAll(t, other pgvalue.Type) bool {
	t, other = t.Base(), other.Base()
	switch {
	case t.Class == pgvalue.Array && other.Class == pgvalue.Array:
		return holdsAll(*t.Of, *other.Of)
	case t.Name != other.Name:
		return widerTypes[[2]uint32{t.OID, other.OID}]
	case t.Mod == other.Mod || t.Mod < 0:
		return true
	}
	switch t.OID {
	case pgtype.NumericOID:
		precision, scale := t.Digits()
		otherPrecision, otherScale := other.Digits()
		return other.Mod >= 0 && scale == otherScale && precision >= otherPrecision
	case pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return t.Mod >= microsecondDigits || 0 <= other.Mod && other.Mod <= t.Mod
	case pgtype.VarcharOID, pgtype.VarbitOID:
		return 0 <= other.Mod && other.Mod <= t.Mod
	}
	return false
}

// numericTextFit judges a numeric with a modifier for the text of another. The server refuses an overflow.
func numericTextFit(source, t pgvalue.Type) sqlwriter.Fit {
	precision, scale := t.Digits()
	sourcePrecision, sourceScale := source.Digits()
	if source.Mod < 0 || sourceScale > scale {
		return sqlwriter.Rounds
	}
	return sqlwriter.Fit{Narrow: sourcePrecision-sourceScale > precision-scale}
}

const (
	microsecondDigits = 6
	// firstDay is 24 November 4714 BC, and lastDay the end of 5874897.
	firstDay, lastDay = -2440588, 2145042905
	microsPerDay      = 86_400_000_000
)

var integerMaxima = map[uint32]int64{pgtype.Int2OID: math.MaxInt16, pgtype.Int4OID: math.MaxInt32, pgtype.Int8OID: math.MaxInt64}

// fitOf judges a base type by the kind of its values alone.
func fitOf(values change.Type, t pgvalue.Type) sqlwriter.Fit {
	natural := pgvalue.Declare(change.Column{Type: values}).Type
	switch kind := values.Kind; {
	case integerMaxima[t.OID] > 0:
		return sqlwriter.IntegerFit(values, ^integerMaxima[t.OID], integerMaxima[t.OID])
	case t.OID == pgtype.NumericOID && t.Mod < 0:
		fit := sqlwriter.DecimalFit(values, change.MaxPrecision, change.MaxPrecision)
		return sqlwriter.Fit{Misfit: fit.Misfit}
	case t.OID == pgtype.NumericOID:
		precision, scale := t.Digits()
		if scale < 0 {
			return sqlwriter.Rounds
		}
		return sqlwriter.DecimalFit(values, int(precision-scale), int(scale))
	case t.Class == pgvalue.String && sqlwriter.IsTextual(kind):
		return stringFit(values, t).And(sqlwriter.NoNUL)
	case t.Class == pgvalue.Enum && kind == change.Text:
		return sqlwriter.Fit{Narrow: true}.And(sqlwriter.NoNUL)
	case t.IsTextual() && (kind == change.JSON || values.Fields != nil), t.OID == pgtype.Float8OID && kind == change.Float32:
		return sqlwriter.Fit{}
	case t.Class == pgvalue.Array && natural.Class == pgvalue.Array:
		return sqlwriter.ListFit(fitOf(values.Fields[0].Type, t.Of.Base()))
	case t.OID == pgtype.Float4OID && kind == change.Float64:
		return sqlwriter.Rounds
	case t.OID != natural.OID:
		return sqlwriter.WrongKind
	case t.Mod >= 0 && !holdsAll(t, natural):
		return sqlwriter.Rounds
	case kind == change.Date:
		return sqlwriter.Fit{}.And(sqlwriter.Within(firstDay, lastDay, "it is out of the type's range", change.InfiniteDate, -change.InfiniteDate))
	case kind == change.Timestamp || kind == change.TimestampTZ:
		return sqlwriter.Fit{}.And(sqlwriter.Within(firstDay*microsPerDay, math.MaxInt64, "it is before 4714 BC", -change.InfiniteTimestamp))
	case kind == change.Interval:
		return sqlwriter.Fit{}.And(wholeMicroseconds)
	}
	return sqlwriter.Fit{}
}

func stringFit(values change.Type, t pgvalue.Type) sqlwriter.Fit {
	switch {
	case t.OID == pgtype.BPCharOID:
		return sqlwriter.Pads
	case t.OID == pgtype.NameOID:
		return sqlwriter.LengthFit(values, maxName, true)
	case t.Mod >= 0:
		return sqlwriter.LengthFit(values, t.Length(), false)
	}
	return sqlwriter.Fit{}
}

var errNanoseconds = errors.New("the column holds only whole microseconds")

func wholeMicroseconds(values arrow.Array) func(int) error {
	return func(row int) error {
		if values.(*array.MonthDayNanoInterval).Value(row).Nanoseconds%1000 != 0 {
			return errNanoseconds
		}
		return nil
	}
}

func (datatypes) Reader(column sqlwriter.Binding, expr string) (string, celltext.Parser) {
	t, declared := typeOf(column).Base(), pgvalue.Declared(column.Column)
	switch {
	case t.OID == pgtype.Float4OID && column.Type.Kind == change.Float64:
		expr += "::float8"
	case t.OID == pgtype.NumericOID && column.Type.Kind == change.Text && declared != nil && !holdsAll(t, declared.Type):
		// A wider scale has added zeros.
		_, scale := declared.Type.Base().Digits()
		expr = fmt.Sprintf("CASE WHEN %[1]s = round(%[1]s, %[2]d) THEN round(%[1]s, %[2]d) ELSE %[1]s END", expr, scale)
	}
	return expr, pgvalue.NewParser(t, column.Type)
}
