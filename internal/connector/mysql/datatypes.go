package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"logwake/internal/change"
	"logwake/internal/change/celltext"
	"logwake/internal/connector/sqlwriter"
)

// datatypes is the sqlwriter.Types.
type datatypes struct {
	mariaDB   bool
	maxPacket int
}

const (
	maxPrecision, maxScale = 65, 30
	// firstDay is 0001-01-01, and lastDay is 9999-12-31.
	firstDay, lastDay = -719162, 2932896
	microsPerSecond   = 1_000_000
	microsPerDay      = 86_400 * microsPerSecond
)

var scalarTypes = map[change.Kind]string{
	change.Bool: "boolean", change.Int16: "smallint", change.Int32: "int", change.Int64: "bigint",
	change.Float32: "float", change.Float64: "double", change.Bytes: "longblob",
	change.Date: "date", change.Time: "time(6)", change.Timestamp: "datetime(6)", change.TimestampTZ: "datetime(6)",
	change.UUID: "char(36) COLLATE ascii_bin", change.TimeTZ: "varchar(24) COLLATE ascii_bin", change.Interval: "varchar(54) COLLATE ascii_bin",
}

// exactCollation tells apart all strings that differ. utf8mb4_bin ignores spaces at the end.
func (d datatypes) exactCollation() string {
	if d.mariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

func (d datatypes) TypeOf(column change.Column) string {
	switch t := column.Type; {
	case scalarTypes[t.Kind] != "":
		return scalarTypes[t.Kind]
	case t.Kind != change.Decimal:
		return "longtext COLLATE " + d.exactCollation() // for JSON too: MySQL's own type rounds numbers
	case t.Elastic:
		return fmt.Sprintf("decimal(%d,%d)", maxPrecision, maxScale) // it could not be widened within a transaction
	case t.Scale > maxScale:
		return "varchar(41) COLLATE ascii_bin"
	default:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func (d datatypes) Fit(column change.Column, has *sqlwriter.Column) sqlwriter.Fit {
	t, facts := column.Type, factsOf(has)
	switch kind, bits := t.Kind, integerBits[facts.dataType]; {
	case kind == change.Bool && (bits > 0 || facts.dataType == "bit"), kind == change.UUID && facts.dataType == "uuid":
		return sqlwriter.Fit{}
	case bits > 0 && strings.Contains(facts.columnType, "unsigned"):
		return sqlwriter.IntegerFit(t, 0, math.MaxInt64>>max(63-bits, 0))
	case bits > 0:
		return sqlwriter.IntegerFit(t, math.MinInt64>>(64-bits), math.MaxInt64>>(64-bits))
	case facts.dataType == "decimal":
		return sqlwriter.DecimalFit(t, facts.precision-facts.scale, facts.scale)
	case kind == change.Float32 || kind == change.Float64:
		return d.floatFit(kind, facts)
	case kind == change.Date || kind == change.Time || kind == change.Timestamp || kind == change.TimestampTZ:
		return timeFit(kind, facts)
	case facts.dataType == "json" && (kind == change.JSON || t.Fields != nil):
		return sqlwriter.Fit{Narrow: true}.And(sqlwriter.EachText(t, numbersSurvive), d.withinPacket(t))
	case facts.dataType == "enum" && kind == change.Text:
		return sqlwriter.Fit{Narrow: true}.And(sqlwriter.EachText(t, isLabel(facts.columnType)))
	}
	fit := stringFit(t, facts).And(d.withinPacket(t))
	fit.Merges = has.Loose && (t.Kind == change.Text || t.Kind == change.JSON || t.Fields != nil)
	return fit
}

func (d datatypes) floatFit(kind change.Kind, facts columnFacts) sqlwriter.Fit {
	switch {
	case facts.dataType != "float" && facts.dataType != "double":
		return sqlwriter.WrongKind
	case facts.dataType == "float" && kind == change.Float64, strings.Contains(facts.columnType, ","):
		return sqlwriter.Rounds
	}
	fit := sqlwriter.Fit{}.And(sqlwriter.NoFloat("the column cannot hold NaN or Infinity", func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }))
	if d.mariaDB {
		return fit.And(sqlwriter.NoNegativeZero)
	}
	return fit
}

func timeFit(kind change.Kind, facts columnFacts) sqlwriter.Fit {
	const years = "the column holds only the years 1 to 9999"
	moment := kind == change.Timestamp || kind == change.TimestampTZ
	switch {
	case kind == change.Date && facts.dataType == "date":
		return sqlwriter.Fit{}.And(sqlwriter.Within(firstDay, lastDay, years))
	case kind == change.Time && facts.dataType != "time", kind == change.Date, moment && facts.dataType != "datetime" && facts.dataType != "timestamp":
		return sqlwriter.WrongKind
	case facts.scale < 6:
		return sqlwriter.Rounds
	case facts.dataType == "datetime":
		return sqlwriter.Fit{}.And(sqlwriter.Within(firstDay*microsPerDay, (lastDay+1)*microsPerDay-1, years))
	case facts.dataType == "timestamp":
		return sqlwriter.Fit{Narrow: true}.And(sqlwriter.Within(microsPerSecond, math.MaxInt32*microsPerSecond, "the column holds only 1970 to 2038"))
	}
	return sqlwriter.Fit{}
}

// withinPacket refuses a value that the server would neither take nor give back.
func (d datatypes) withinPacket(t change.Type) sqlwriter.Check {
	return sqlwriter.MostBytes(t, d.maxPacket-1024, &sqlwriter.Fault{
		Reason: fmt.Sprintf("it is too long for the server's max_allowed_packet of %d bytes", d.maxPacket),
		Remedy: "SET GLOBAL max_allowed_packet = 1073741824; then reload the table",
	})
}

var errTrailingSpace = errors.New("the column would strip the spaces at its end")

func stringFit(t change.Type, facts columnFacts) sqlwriter.Fit {
	binary := strings.HasSuffix(facts.dataType, "blob") || facts.dataType == "varbinary"
	counted := strings.HasSuffix(facts.dataType, "char")
	switch {
	case facts.dataType == "binary":
		return sqlwriter.Pads
	case t.Kind == change.Bytes && !binary, t.Kind != change.Bytes && !sqlwriter.IsTextual(t.Kind),
		!binary && !counted && !strings.HasSuffix(facts.dataType, "text"):
		return sqlwriter.WrongKind
	case strings.HasPrefix(facts.dataType, "long"):
		return sqlwriter.Fit{Narrow: !binary && !strings.HasPrefix(facts.collation, "utf8mb4")}
	case t.Kind == change.UUID && facts.length >= 36:
		return sqlwriter.Fit{}
	}
	fit := sqlwriter.LengthFit(t, facts.length, !counted)
	if facts.dataType != "char" {
		return fit
	}
	return fit.And(sqlwriter.EachText(t, func(text []byte) error {
		if bytes.HasSuffix(text, []byte(" ")) {
			return errTrailingSpace
		}
		return nil
	}))
}

func (datatypes) Reader(column sqlwriter.Binding, expr string) (string, celltext.Parser) {
	return inFull(column.Has, expr), sqlwriter.Parser(column.Type)
}
