package bsoncell

import (
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
)

func stringBytes(v bsoncore.Value) []byte { return v.Data[4 : len(v.Data)-1] }

// integer takes either width, since a column may have been widened.
func integer(v bsoncore.Value) (int64, bool) {
	if small, ok := v.Int32OK(); ok {
		return int64(small), true
	}
	return v.Int64OK()
}

func integerReader[T int16 | int32 | int64](add func(*change.Builder, T)) reader {
	return func(b *change.Builder, v bsoncore.Value) error {
		whole, ok := integer(v)
		if !ok {
			return wrongType(v)
		} else if int64(T(whole)) != whole {
			return errRange
		}
		add(b, T(whole))
		return nil
	}
}

func floatReader[T float32 | float64](add func(*change.Builder, T)) reader {
	return func(b *change.Builder, v bsoncore.Value) error {
		value, ok := v.DoubleOK()
		if small, widened := v.Int32OK(); widened {
			value = float64(small)
		} else if !ok {
			return wrongType(v)
		}
		if float64(T(value)) != value && !math.IsNaN(value) {
			return errRange
		}
		add(b, T(value))
		return nil
	}
}

func readBytes(b *change.Builder, v bsoncore.Value) error {
	subtype, data := v.Binary()
	if subtype != bson.TypeBinaryGeneric {
		return wrongType(v)
	}
	b.AppendBytes(data)
	return nil
}

func readUUID(b *change.Builder, v bsoncore.Value) error {
	subtype, data := v.Binary()
	if subtype != bson.TypeBinaryUUID || len(data) != 16 {
		return wrongType(v)
	}
	b.AppendUUID([16]byte(data))
	return nil
}

func readDate(b *change.Builder, v bsoncore.Value) error {
	days := int32(v.DateTime() / millisPerDay)
	if int64(days)*millisPerDay != v.DateTime() {
		return errRange
	}
	b.AppendInt32(days)
	return nil
}

var noMicros = bsoncore.Value{Type: bsoncore.TypeInt32, Data: make([]byte, 4)}

func readWholeTimestamp(b *change.Builder, v bsoncore.Value) error {
	if pair, ok := v.DocumentOK(); ok {
		return readTimestamp(b, pair.Lookup("date"), pair.Lookup("micros"))
	}
	return readTimestamp(b, v, noMicros)
}

func readTimestamp(b *change.Builder, date, rest bsoncore.Value) error {
	millis, ok := date.DateTimeOK()
	if !ok {
		return wrongType(date)
	}
	micros, ok := integer(rest)
	if !ok {
		return wrongType(rest)
	}
	timestamp := millis*1000 + micros
	if back, backMicros := splitMicros(timestamp); back != millis || int64(backMicros) != micros {
		return errRange
	}
	b.AppendInt64(timestamp)
	return nil
}
