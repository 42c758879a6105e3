package pgvalue

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
)

// Class says how a Type is built. It is empty for a type that only its OID describes.
type Class string

// The classes.
const (
	Domain    Class = "domain"
	Array     Class = "array"
	Composite Class = "composite"
	Enum      Class = "enum"
	Range     Class = "range"  // or a multirange
	String    Class = "string" // sent and printed by the functions of text or its kin, as citext is
)

// Type describes a column's type with all the types that it refers to. It is stored as JSON.
type Type struct {
	OID   uint32 `json:"oid"`
	Mod   int32  `json:"mod"`
	Name  string `json:"name"` // for messages
	Class Class  `json:"class,omitempty"`
	// Of is a Domain's base, an Array's element or a Range's bound.
	Of *Type `json:"of,omitempty"`
	// Dims is the number of dimensions that an Array is declared with, if it is more than one.
	Dims int `json:"dims,omitempty"`
	// Delimiter parts an Array's elements, if a comma does not.
	Delimiter byte `json:"delimiter,omitempty"`
	// Fields are the attributes of a Composite that are not dropped.
	Fields []Field `json:"fields,omitempty"`
	// Labels are an Enum's values by their OIDs.
	Labels map[uint32]string `json:"labels,omitempty"`
}

// Field is an attribute of a Composite.
type Field struct {
	// Number tells an attribute from one that was dropped and added again.
	Number int16  `json:"number"`
	Name   string `json:"name"`
	Type   Type   `json:"type"`
}

// Base returns the type beneath any domains.
func (t Type) Base() Type {
	for t.Class == Domain {
		t = *t.Of
	}
	return t
}

func (t Type) depth() int { return max(1, t.Dims) }

func (t Type) delimiter() byte {
	if t.Delimiter == 0 {
		return ','
	}
	return t.Delimiter
}

// Natural returns the type that t's values have unless the user asks for another.
func (t Type) Natural(db Database) change.Type {
	switch t = t.Base(); {
	case t.Class == Array:
		list := t.Of.Natural(db)
		for range t.depth() {
			list = change.ListOf(list)
		}
		return list
	case t.Class == Composite && fitStruct(t.Fields):
		fields := make([]change.Field, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = change.Field{Name: field.Name, Type: field.Type.Natural(db)}
		}
		return change.Type{Kind: change.Struct, Fields: fields}
	case t.OID == pgtype.NumericOID:
		return naturalNumeric(t)
	case t.OID == moneyOID:
		return change.Type{Kind: change.Decimal, Precision: moneyDigits, Scale: db.MoneyScale}
	}
	if scalar, ok := scalars[t.OID]; ok {
		return change.Type{Kind: scalar.kind}
	}
	return change.Type{Kind: change.Text}
}

// fitStruct reports whether DuckDB takes the fields: at least one, and distinct in any ASCII case.
func fitStruct(fields []Field) bool {
	names := map[string]bool{}
	for _, field := range fields {
		names[strings.Map(lowerASCII, field.Name)] = true
	}
	return len(fields) > 0 && len(names) == len(fields)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// Drift says why values stored under t read differently under now, though no row has changed, or
// returns "". A column that has moved to another type is not drift: its OID shows that.
//
// A label that was added is not drift either, but its renaming is seen only once now replaces t.
func (t Type) Drift(now Type) string {
	if t, now = t.Base(), now.Base(); t.OID != now.OID {
		return ""
	}
	for _, oid := range slices.Sorted(maps.Keys(t.Labels)) {
		if was, is := t.Labels[oid], now.Labels[oid]; was != is {
			return fmt.Sprintf("label %q of enum %s was renamed to %q", was, now.Name, is)
		}
	}
	if !slices.EqualFunc(t.Fields, now.Fields, sameAttribute) {
		return fmt.Sprintf("the attributes of type %s changed", now.Name)
	}
	for i, field := range t.Fields {
		if why := field.Type.Drift(now.Fields[i].Type); why != "" {
			return why
		}
	}
	if t.Of != nil && now.Of != nil {
		return t.Of.Drift(*now.Of)
	}
	return ""
}

func sameAttribute(a, b Field) bool {
	return a.Number == b.Number && a.Name == b.Name && a.Type.OID == b.Type.OID && a.Type.Mod == b.Type.Mod
}
