package bsoncell

import (
	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"logwake/internal/change"
)

// Identity appends a row's identity, its type and then its value, which Value takes apart.
type Identity func(buf []byte, row int) []byte

// NewIdentity plans the identities of keys. That of several columns is a document with the given names.
func NewIdentity(columns []change.Column, names []string, keys arrow.RecordBatch) Identity {
	parts := make([]appender, len(columns))
	for i, column := range columns {
		parts[i] = newAppender(column.Type, keys.Column(i), true)
	}
	whole := parts[0]
	if len(parts) > 1 {
		whole = documentOf(names, parts)
	}
	return func(buf []byte, row int) []byte { return whole.finish(append(buf, 0), len(buf), row) }
}

// Value returns an identity as the value of an _id.
func Value(identity []byte) bsoncore.Value {
	return bsoncore.Value{Type: bsoncore.Type(identity[0]), Data: identity[1:]}
}

// AppendIdentityOf is the reverse of Value, for an _id that a user may have written as another type of number.
func AppendIdentityOf(buf []byte, id bsoncore.Value) []byte {
	if whole, ok := id.AsInt64OK(); ok && (id.Type != bsoncore.TypeDouble || id.Double() == float64(whole)) {
		return bsoncore.AppendInt64(append(buf, byte(bsoncore.TypeInt64)), whole)
	}
	return append(append(buf, byte(id.Type)), id.Data...)
}
