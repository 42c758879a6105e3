package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector/sqlwriter"
)

// mark is a comment in a table's definition, which SQLite keeps through every alteration.
const mark = "/* made by Logwake */"

const binaryCollation = "BINARY"

// tableFacts is a sqlwriter.Table's Native.
type tableFacts struct{ strict, resolvesConflicts bool }

// columnFacts is a sqlwriter.Column's Native.
type columnFacts struct {
	affinity string
	// collation is that of the unique index which finds it.
	collation string
	// strict says that it takes only values of its affinity.
	strict bool
}

func factsOf(column *sqlwriter.Column) *columnFacts {
	if facts, ok := column.Native.(*columnFacts); ok {
		return facts
	}
	return &columnFacts{affinity: column.Type, collation: binaryCollation}
}

// affinityOf follows SQLite's rules, in their order.
func affinityOf(declared string, strict bool) string {
	declared = strings.ToUpper(declared)
	if declared == "" || strict && declared == "ANY" {
		return "BLOB"
	}
	for _, rule := range [][]string{{"INTEGER", "INT"}, {"TEXT", "CHAR", "CLOB"}, {"BLOB"}, {"REAL", "FLOA", "DOUB"}} { //nolint:misspell // SQLite's own
		if slices.ContainsFunc(rule, func(part string) bool { return strings.Contains(declared, part) }) {
			return rule[0]
		}
	}
	return "NUMERIC"
}

// rowID returns a name of the rowid that no column has taken.
func rowID(columns []*sqlwriter.Column) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(columns, func(c *sqlwriter.Column) bool { return lowerASCII(c.Name) == name }) {
			return "t." + name
		}
	}
	return ""
}

var resolvesConflicts = regexp.MustCompile(`(?i)\bCONFLICT\b`)

func (s *session) Describe(ctx context.Context, name change.TableName) (*sqlwriter.Table, error) {
	found, err := sqlwriter.Strings(ctx, s, `
		SELECT s.name, coalesce(l.type, s.type), sql, strict, wr FROM sqlite_schema s LEFT JOIN pragma_table_list(s.name) l ON l.schema = 'main'
		WHERE s.name = %s COLLATE NOCASE AND s.type <> 'trigger'`, literal(name.Name))
	if len(found) == 0 {
		return nil, err
	}
	name.Name = found[0][0]
	kind, sql, strict, withoutRowID := found[0][1], found[0][2], found[0][3] == "1", found[0][4] == "1"
	table := &sqlwriter.Table{Name: name, Ref: quote(name.Name), From: quote(name.Name), Native: tableFacts{strict, resolvesConflicts.MatchString(sql)}}
	if kind != "table" {
		table.Other = map[string]string{"view": "a view", "index": "an index", "virtual": "a virtual table", "shadow": "part of a virtual table"}[kind]
		return table, nil
	}
	if strings.Contains(sql, mark) {
		table.Mark = mark
	}
	columns, err := sqlwriter.Strings(ctx, s, `
		SELECT name, type, "notnull", dflt_value IS NULL, hidden > 1,
			pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(%[1]s) WHERE origin = 'pk')
		FROM pragma_table_xinfo(%[1]s)`, literal(name.Name))
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		notNull, noDefault, generated, isRowID := row[2] == "1", row[3] == "1", row[4] == "1", row[5] == "1"
		table.Columns = append(table.Columns, &sqlwriter.Column{
			Name: row[0], Type: row[1], Nullable: !notNull, Generated: generated, Required: notNull && noDefault && !generated && !isRowID,
			Native: &columnFacts{affinity: affinityOf(row[1], strict), collation: binaryCollation, strict: isRowID || strict && !strings.EqualFold(row[1], "ANY")},
		})
		if isRowID {
			table.Uniques = append(table.Uniques, sqlwriter.Unique{Name: "rowid", Columns: row[:1], Plain: true})
		}
	}
	if !withoutRowID {
		table.RowID = rowID(table.Columns)
	}
	return table, s.describeUniques(ctx, table)
}

func (s *session) describeUniques(ctx context.Context, table *sqlwriter.Table) error {
	parts, err := sqlwriter.Strings(ctx, s, `
		SELECT l.name, l.partial OR x.cid < 0, x.name, upper(x.coll) FROM pragma_index_list(%s) l, pragma_index_xinfo(l.name) x
		WHERE l."unique" AND x.key ORDER BY l.origin <> 'pk', l.name, x.seqno`, literal(table.Name.Name))
	collations := map[string]string{}
	for _, part := range parts {
		index, opaque, name, collation := part[0], part[1] == "1", part[2], part[3]
		if collations[name] == "" && !opaque {
			collations[name] = collation
		}
		table.AddToUnique(index, name, !opaque && collations[name] == collation)
	}
	for _, column := range table.Columns {
		if collation := collations[column.Name]; collation != "" {
			factsOf(column).collation, column.Loose = collation, collation != binaryCollation
		}
	}
	return err
}

func (s *session) Stamp(ctx context.Context, _ change.TableName) (string, error) {
	version, err := sqlwriter.Strings(ctx, s, "PRAGMA schema_version")
	return fmt.Sprint(version), err
}
