// Package pgvalue turns PostgreSQL's values, in text or binary form, into Arrow columns and back.
//
// A [Catalog] describes a column as a [Type], which has a natural [change.Type]. [NewDecoder] plans
// the conversion once, so that no value costs a look-up or an allocation. A value arrives exactly or
// is an error, and no error quotes the value.
package pgvalue

// Session holds the settings that every connection pins, so that text forms are fixed.
// The client encoding must be UTF8, or SQL_ASCII for a SQL_ASCII database.
var Session = map[string]string{
	"DateStyle":          "ISO, MDY",
	"IntervalStyle":      "postgres",
	"TimeZone":           "UTC",
	"extra_float_digits": "3",
	"bytea_output":       "hex",
	"lc_monetary":        "C",
	// These decide how regclass and its kin print names.
	"search_path":           "pg_catalog",
	"quote_all_identifiers": "off",
	// These decide how the result of AppendText is read.
	"array_nulls":                 "on",
	"xmloption":                   "content",
	"standard_conforming_strings": "on",
}

// Database holds what a Session cannot pin.
type Database struct {
	// RawText marks a SQL_ASCII database, whose text the server does not validate.
	RawText bool
	// MoneyScale is the number of fraction digits in the database's own lc_monetary.
	// A Session prints the stored integer with two, whatever this is.
	MoneyScale int32
}
