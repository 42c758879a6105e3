package bsoncell

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
)

// jsonTextField is the only field of the document that stands for JSON which BSON cannot hold exactly.
const jsonTextField = "json$text"

// MaxDepth is how deep a cell may nest. MongoDB allows a document 100 levels.
const MaxDepth = 90

var errInexact = errors.New("BSON cannot hold the JSON exactly")

func jsonValues(values *array.String, identity bool) appender {
	var text bytes.Buffer
	tokens := jsontext.NewDecoder(&text)
	natural := appender(func(buf []byte, row int) ([]byte, bsoncore.Type) {
		text.Reset()
		text.WriteString(values.Value(row))
		tokens.Reset(&text)
		// A null on its own must differ from NULL.
		converted, t, err := appendFromJSON(buf, tokens)
		if err == nil && t != bsoncore.TypeNull && strings.Trim(values.Value(row)[tokens.InputOffset():], " \t\r\n") == "" {
			return converted, t
		}
		start, buf := bsoncore.ReserveLength(buf)
		return End(bsoncore.AppendStringElement(buf, jsonTextField, values.Value(row)), start), bsoncore.TypeEmbeddedDocument
	})
	if !identity {
		return natural
	}
	// The text would not do, as it may be read back with other spacing.
	var converted []byte
	return binaries(func(row int) []byte {
		converted = natural.finish(append(converted[:0], 0), 0, row)
		return converted
	}, bson.TypeBinaryGeneric)
}

// appendFromJSON converts one value. The decoder refuses repeated names and halves of surrogate pairs.
func appendFromJSON(buf []byte, tokens *jsontext.Decoder) ([]byte, bsoncore.Type, error) {
	token, err := tokens.ReadToken()
	if err != nil || tokens.StackDepth() > MaxDepth {
		return nil, 0, errInexact
	}
	switch token.Kind() {
	case 'n':
		return buf, bsoncore.TypeNull, nil
	case 't', 'f':
		return bsoncore.AppendBoolean(buf, token.Bool()), bsoncore.TypeBoolean, nil
	case '"':
		return bsoncore.AppendString(buf, token.String()), bsoncore.TypeString, nil
	case '0':
		return appendNumber(buf, token.String())
	case '[':
		buf, err = appendMembers(buf, tokens, ']')
		return buf, bsoncore.TypeArray, err
	}
	buf, err = appendMembers(buf, tokens, '}')
	return buf, bsoncore.TypeEmbeddedDocument, err
}

func appendMembers(buf []byte, tokens *jsontext.Decoder, closer jsontext.Kind) (_ []byte, err error) {
	start, buf := bsoncore.ReserveLength(buf)
	for i := 0; tokens.PeekKind() != closer; i++ {
		header := len(buf)
		if closer == ']' {
			buf = AppendIndex(buf, 0, i)
		} else {
			token, err := tokens.ReadToken()
			name := token.String()
			if err != nil || name == jsonTextField || strings.HasPrefix(name, "$") || strings.Contains(name, "\x00") {
				return nil, errInexact
			}
			buf = bsoncore.AppendHeader(buf, 0, name)
		}
		var t bsoncore.Type
		if buf, t, err = appendFromJSON(buf, tokens); err != nil {
			return nil, err
		}
		buf[header] = byte(t)
	}
	_, err = tokens.ReadToken()
	return End(buf, start), err
}

// appendNumber picks the plainest type that gives the same digits back.
func appendNumber(buf []byte, number string) ([]byte, bsoncore.Type, error) {
	if whole, err := strconv.ParseInt(number, 10, 64); err == nil && number != "-0" {
		if int64(int32(whole)) == whole {
			return bsoncore.AppendInt32(buf, int32(whole)), bsoncore.TypeInt32, nil
		}
		return bsoncore.AppendInt64(buf, whole), bsoncore.TypeInt64, nil
	}
	var digits [32]byte
	double, err := strconv.ParseFloat(number, 64)
	if err == nil && double != math.Trunc(double) && string(strconv.AppendFloat(digits[:0], double, 'f', -1, 64)) == number {
		return bsoncore.AppendDouble(buf, double), bsoncore.TypeDouble, nil
	}
	decimal, err := bson.ParseDecimal128(number)
	if err != nil || decimal.String() != number {
		return nil, 0, errInexact
	}
	high, low := decimal.GetBytes()
	return bsoncore.AppendDecimal128(buf, high, low), bsoncore.TypeDecimal128, nil
}

func jsonReader() reader {
	var text []byte
	return func(b *change.Builder, v bsoncore.Value) (err error) {
		if document, ok := v.DocumentOK(); ok {
			if whole := document.Lookup(jsonTextField); whole.Type == bsoncore.TypeString {
				b.AppendBytes(stringBytes(whole))
				return nil
			}
		}
		if text, err = appendAsJSON(text[:0], v); err == nil {
			b.AppendBytes(text)
		}
		return err
	}
}

// appendAsJSON spaces a value as PostgreSQL and MySQL do.
func appendAsJSON(buf []byte, v bsoncore.Value) ([]byte, error) {
	switch v.Type {
	case bsoncore.TypeNull:
		return append(buf, "null"...), nil
	case bsoncore.TypeBoolean:
		return strconv.AppendBool(buf, v.Boolean()), nil
	case bsoncore.TypeString:
		return jsontext.AppendQuote(buf, stringBytes(v))
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return strconv.AppendInt(buf, v.AsInt64(), 10), nil
	case bsoncore.TypeDouble:
		if double := v.Double(); !math.IsNaN(double) && !math.IsInf(double, 0) {
			return strconv.AppendFloat(buf, double, 'f', -1, 64), nil
		}
	case bsoncore.TypeDecimal128:
		if decimal := bson.NewDecimal128(v.Decimal128()); !decimal.IsNaN() && decimal.IsInf() == 0 {
			return append(buf, decimal.String()...), nil
		}
	case bsoncore.TypeArray:
		return appendMembersAsJSON(buf, v, "[]")
	case bsoncore.TypeEmbeddedDocument:
		return appendMembersAsJSON(buf, v, "{}")
	}
	return nil, wrongType(v)
}

func appendMembersAsJSON(buf []byte, v bsoncore.Value, brackets string) (_ []byte, err error) {
	buf = append(buf, brackets[0])
	separator := ""
	for name, member := range elements(v.Data) {
		buf, separator = append(buf, separator...), ", "
		if v.Type == bsoncore.TypeEmbeddedDocument {
			if buf, err = jsontext.AppendQuote(buf, name); err != nil {
				return nil, err
			}
			buf = append(buf, ": "...)
		}
		if buf, err = appendAsJSON(buf, member); err != nil {
			return nil, err
		}
	}
	return append(buf, brackets[1]), nil
}
