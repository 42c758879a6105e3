package mongodb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"logwake/internal/connector"
)

// The server's error codes.
const (
	codeUnauthorized     = 13
	codeBadCredentials   = 18
	codeInvalidDocument  = 121
	codeTooLargeForCache = 388
	codeAtlasRefusal     = 8000
	codeDuplicateKey     = 11000
)

// tooLargeCodes say that an update would take a document past 16 MB.
var tooLargeCodes = []int{10334, 17419, 17420}

// unfitCodes are the other errors that the same document would meet again: a bad value, a wrong type,
// too deep, an illegal operation, a path that is not viable, and what an index cannot take.
var unfitCodes = []int{2, 14, 15, 20, 28, 171, 16755, 16766}

func isA[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func hasCode(err error, codes ...int) bool {
	if handshake, ok := errors.AsType[driver.Error](err); ok && slices.Contains(codes, int(handshake.Code)) {
		return true
	}
	failure, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, failure.HasErrorCode)
}

// explain makes a Problem of an error that is about the user in the URL.
func explain(err error) error {
	switch {
	case hasCode(err, codeBadCredentials, codeAtlasRefusal):
		return &connector.Problem{
			Cause:  "MongoDB refused the user: " + firstClause(err),
			Remedy: "correct the user and password in the URL; if the user belongs to another database, add ?authSource=admin",
		}
	case hasCode(err, codeUnauthorized):
		return &connector.Problem{Cause: "MongoDB refused a command: " + firstClause(err), Remedy: "name a user in the URL who has the role readWrite on the database"}
	}
	return err
}

// firstClause leaves out the command that an error quotes, which may have rows' values.
func firstClause(err error) string {
	clause, _, _ := strings.Cut(err.Error(), " {")
	return clause
}

// refusal is a document that a collection would not take.
type refusal struct {
	mongo.WriteError
	statement []byte
}

// asRefusal picks out the write errors that trying again would not mend.
func asRefusal(err error, statements list) error {
	failure, ok := errors.AsType[mongo.WriteException](err)
	if !ok || len(failure.WriteErrors) == 0 {
		return err
	}
	r := &refusal{WriteError: failure.WriteErrors[0]}
	if !r.mayPass() && !slices.Contains(tooLargeCodes, r.Code) && !slices.Contains(unfitCodes, r.Code) {
		return err
	}
	if r.Index < statements.count {
		r.statement = statements.values()[r.Index].Data
	}
	return r
}

// mayPass reports whether later changes of the same transaction may put the document right.
func (r *refusal) mayPass() bool { return r.Code == codeDuplicateKey || r.Code == codeInvalidDocument }

// problem says why the collection refused a row, without quoting the row's values.
func (r *refusal) problem(collection, row string) *connector.Problem {
	why := "cannot take it: " + firstClause(errors.New(r.Message))
	remedy := "change the row, or the collection's indexes"
	switch r.Code {
	case codeDuplicateKey:
		pattern, _ := r.Raw.Lookup("keyPattern").DocumentOK()
		why = "has another document with the same " + strings.Join(fieldNames(pattern), ", ")
		remedy = "remove the other document, or drop the unique index; if Logwake made the collection, reloading the table mends it"
	case codeInvalidDocument:
		why = "has a validator that refuses its " + strings.Join(blamedFields(r.Details), ", ")
		remedy = "change the row, or relax the validator with collMod"
	}
	return &connector.Problem{Severity: connector.Hold, Cause: fmt.Sprintf("%s cannot be written: the collection %s %s", row, collection, why), Remedy: remedy}
}

func fieldNames(document bson.Raw) (names []string) {
	elements, _ := document.Elements()
	for _, element := range elements {
		names = append(names, element.Key())
	}
	return names
}

// blamedFields finds the fields that a validator's report names.
func blamedFields(report bson.Raw) []string {
	var fields []string
	var search func(value bson.RawValue, blamed bool)
	search = func(value bson.RawValue, blamed bool) {
		if name, ok := value.StringValueOK(); ok && blamed {
			fields = append(fields, name)
		} else if value.Type == bson.TypeEmbeddedDocument || value.Type == bson.TypeArray {
			elements, _ := bson.Raw(value.Value).Elements()
			for _, element := range elements {
				switch element.Key() {
				case "consideredValue":
				case "specifiedAs":
					specified, _ := element.Value().DocumentOK()
					if _, err := bson.Raw(value.Value).LookupErr("reason"); err == nil && len(fields) == 0 {
						fields = fieldNames(specified)
					}
				default:
					search(element.Value(), blamed || slices.Contains([]string{"propertyName", "missingProperties", "additionalProperties"}, element.Key()))
				}
			}
		}
	}
	if search(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: report}, false); len(fields) == 0 {
		return []string{"fields"}
	}
	return fields
}
