package sqlite

import (
	"errors"
	"math"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector/sqlwriter"
)

// datatypes is the sqlwriter.Types.
type datatypes struct{}

// exactDigits is how many decimal digits a float always gives back.
const exactDigits = 15

func (datatypes) TypeOf(column change.Column) string {
	switch column.Type.Kind {
	case change.Bool, change.Int16, change.Int32, change.Int64:
		return "INTEGER"
	case change.Float32, change.Float64:
		return "ANY" // REAL has neither -0 nor the text that stands for NaN
	case change.Bytes:
		return "BLOB"
	}
	return "TEXT"
}

func (d datatypes) Fit(column change.Column, has *sqlwriter.Column) sqlwriter.Fit {
	facts, t, natural := factsOf(has), column.Type, d.TypeOf(column)
	switch numeric := facts.affinity != "TEXT" && facts.affinity != "BLOB"; {
	case facts.affinity == natural, facts.affinity == "BLOB" && !facts.strict:
		return sqlwriter.Fit{Merges: has.Loose && t.Kind == change.Text}
	case natural == "ANY" && facts.affinity == "REAL" && facts.strict:
		return sqlwriter.Fit{}.And(sqlwriter.NoNegativeZero, sqlwriter.NoFloat("the column cannot hold NaN", math.IsNaN))
	case !numeric || facts.strict && facts.affinity != "REAL", t.Kind == change.Bytes, t.Kind == change.Text:
		return sqlwriter.WrongKind
	case natural == "ANY":
		return sqlwriter.Fit{}.And(sqlwriter.NoNegativeZero)
	case t.Kind == change.Decimal && t.Precision > exactDigits, t.Kind == change.Int64 && facts.affinity == "REAL":
		return sqlwriter.Rounds
	case t.Kind == change.JSON:
		return sqlwriter.Fit{}.And(sqlwriter.EachText(t, notANumber))
	}
	return sqlwriter.Fit{} // no other kind's text looks like a number
}

var errBareNumber = errors.New("the column would turn a JSON number into a float")

func notANumber(text []byte) error {
	for _, char := range text {
		if char == '-' || '0' <= char && char <= '9' {
			return errBareNumber
		} else if char > ' ' {
			break
		}
	}
	return nil
}

// Reader selects an expression, since the driver would convert a column declared as DATE or BOOLEAN.
func (datatypes) Reader(column sqlwriter.Binding, expr string) (string, celltext.Parser) {
	return "+" + expr, sqlwriter.Parser(column.Type)
}
