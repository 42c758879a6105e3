package duck

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

const maxDecimalDigits = 38

var errMixedArray = errors.New("the array's items do not fit one type")

func bindParameter(statement mapping.PreparedStatement, position int, parameter any) error {
	value, err := parameterValue(parameter)
	if err != nil {
		return err
	}
	defer mapping.DestroyValue(&value)
	if mapping.BindValue(statement, mapping.IdxT(position), value) == mapping.StateError {
		return errors.New(mapping.PrepareError(statement))
	}
	return nil
}

func parameterValue(parameter any) (mapping.Value, error) {
	switch parameter := parameter.(type) {
	case nil:
		return mapping.CreateNullValue(), nil
	case bool:
		return mapping.CreateBool(parameter), nil
	case string:
		if !utf8.ValidString(parameter) {
			return mapping.Value{}, errors.New("it is not UTF-8")
		}
		return mapping.CreateVarcharLength(parameter, mapping.IdxT(len(parameter))), nil
	case json.Number:
		return numberValue(parameter)
	case []any:
		return listValue(parameter)
	case map[string]any:
		text, err := json.Marshal(parameter)
		if err != nil {
			return mapping.Value{}, err
		}
		return parameterValue(string(text))
	}
	return mapping.Value{}, errors.New("it is not a JSON value")
}

// numberValue types a number as SQL would type the same literal.
func numberValue(number json.Number) (mapping.Value, error) {
	if integer, err := number.Int64(); err == nil {
		return mapping.CreateInt64(integer), nil
	}
	whole, fraction, _ := strings.Cut(number.String(), ".")
	if width := len(strings.TrimLeft(whole, "-0")) + len(fraction); width <= maxDecimalDigits {
		if unscaled, ok := new(big.Int).SetString(whole+fraction, 10); ok {
			lower := new(big.Int).And(unscaled, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
			digits := mapping.NewHugeInt(lower, unscaled.Rsh(unscaled, 64).Int64())
			return mapping.CreateDecimal(mapping.NewDecimal(uint8(width), uint8(len(fraction)), digits)), nil
		}
	}
	float, err := number.Float64()
	if err != nil {
		return mapping.Value{}, err
	}
	return mapping.CreateDouble(float), nil
}

func listValue(items []any) (mapping.Value, error) {
	values := make([]mapping.Value, len(items))
	for i, item := range items {
		var err error
		if values[i], err = parameterValue(item); err != nil {
			return mapping.Value{}, err
		}
		defer mapping.DestroyValue(&values[i])
	}
	itemType, err := listItemType(items)
	if err != nil {
		return mapping.Value{}, err
	}
	defer mapping.DestroyLogicalType(&itemType)
	list := mapping.CreateListValue(itemType, values)
	if list.Ptr == nil {
		return list, errMixedArray
	}
	return list, nil
}

// listItemType returns the one type that holds every item exactly.
func listItemType(items []any) (mapping.LogicalType, error) {
	kinds, scale, integers, floats := map[mapping.Type]bool{}, 0, true, false
	for _, item := range items {
		switch item := item.(type) {
		case nil:
		case bool:
			kinds[mapping.TypeBoolean] = true
		case json.Number:
			kinds[mapping.TypeDecimal] = true
			_, fraction, _ := strings.Cut(item.String(), ".")
			_, err := item.Int64()
			scale, integers = max(scale, len(fraction)), integers && err == nil
			floats = floats || strings.ContainsAny(item.String(), "eE")
		case []any:
			return mapping.LogicalType{}, errors.New("an array cannot hold arrays")
		default:
			kinds[mapping.TypeVarchar] = true
		}
	}
	switch {
	case len(kinds) > 1:
		return mapping.LogicalType{}, errMixedArray
	case kinds[mapping.TypeBoolean]:
		return mapping.CreateLogicalType(mapping.TypeBoolean), nil
	case kinds[mapping.TypeVarchar]:
		return mapping.CreateLogicalType(mapping.TypeVarchar), nil
	case len(kinds) == 0:
		return mapping.CreateLogicalType(mapping.TypeSQLNull), nil
	case integers:
		return mapping.CreateLogicalType(mapping.TypeBigInt), nil
	case floats || scale > maxDecimalDigits:
		return mapping.CreateLogicalType(mapping.TypeDouble), nil
	}
	return mapping.CreateDecimalType(maxDecimalDigits, uint8(scale)), nil
}
