package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector/sqlwriter"
)

// tableFacts is a sqlwriter.Table's Native.
type tableFacts struct {
	engine string
	// hashed says that it has keyColumn.
	hashed bool
}

// columnFacts is a sqlwriter.Column's Native.
type columnFacts struct {
	dataType, columnType, collation string
	// length is in characters for a CHAR or VARCHAR, and otherwise in bytes.
	length int
	// scale is also the digits of a second's fraction.
	precision, scale int
}

func factsOf(column *sqlwriter.Column) columnFacts {
	facts, _ := column.Native.(columnFacts)
	return facts
}

func (s *session) Describe(ctx context.Context, name change.TableName) (*sqlwriter.Table, error) {
	named := "table_schema = DATABASE() AND table_name = " + literal(name.Name)
	found, err := sqlwriter.Strings(ctx, s, "SELECT table_name, table_type, engine, table_comment FROM information_schema.tables WHERE %s", named)
	if len(found) == 0 {
		return nil, err
	}
	name.Name = found[0][0]
	table, facts := &sqlwriter.Table{Name: name, Ref: quote(name.Name), From: quote(name.Name)}, tableFacts{engine: found[0][2]}
	if kind := found[0][1]; kind == "VIEW" || kind == "SEQUENCE" {
		table.Other = "a " + strings.ToLower(kind)
		return table, nil
	}
	if strings.Contains(found[0][3], mark) {
		table.Mark = mark
	}
	columns, err := sqlwriter.Strings(ctx, s, `
		SELECT column_name, data_type, column_type, collation_name, is_nullable, column_default IS NULL, extra,
			IF(data_type LIKE '%%char', character_maximum_length, character_octet_length), numeric_precision, IFNULL(numeric_scale, datetime_precision)
		FROM information_schema.columns WHERE %s ORDER BY ordinal_position`, named)
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		switch row[0] {
		case rowColumn:
			table.RowID = "t." + rowColumn
		case keyColumn:
			facts.hashed = true
		default:
			table.Columns = append(table.Columns, describeColumn(row))
		}
	}
	table.Native = facts
	parts, err := sqlwriter.Strings(ctx, s, `
		SELECT index_name, column_name, sub_part IS NULL FROM information_schema.statistics
		WHERE %s AND (non_unique = 0 OR index_name = '%s') ORDER BY index_name, seq_in_index`, named, lookupIndex)
	for _, part := range parts {
		// The index that finds a long key stands for the one on its hash.
		if index, column, whole := part[0], part[1], part[2] == "1"; column != rowColumn && column != keyColumn {
			table.AddToUnique(index, column, column != "" && whole || index == lookupIndex)
		}
	}
	return table, err
}

func describeColumn(row []string) *sqlwriter.Column {
	facts := columnFacts{dataType: row[1], columnType: row[2], collation: row[3]}
	for i, number := range []*int{&facts.length, &facts.precision, &facts.scale} {
		*number, _ = strconv.Atoi(row[7+i])
	}
	extra := row[6]
	column := &sqlwriter.Column{Name: row[0], Type: facts.columnType, Nullable: row[4] == "YES", Native: facts}
	column.Generated = strings.Contains(extra, " GENERATED")
	column.Required = !column.Nullable && row[5] == "1" && !column.Generated && !strings.Contains(extra, "auto_increment")
	if facts.collation != "" {
		column.Type += " COLLATE " + facts.collation
		column.Loose = !strings.HasSuffix(facts.collation, "_0900_bin") && !strings.HasSuffix(facts.collation, "_nopad_bin")
	}
	return column
}

var counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (s *session) Stamp(ctx context.Context, name change.TableName) (string, error) {
	s.Defer(fmt.Sprintf("DO (SELECT 1 FROM %s WHERE false)", quote(name.Name))) // takes the lock on its definition
	rows, err := sqlwriter.Strings(ctx, s, "SHOW CREATE TABLE %s", quote(name.Name))
	if err != nil {
		return "", err
	}
	return counter.ReplaceAllString(rows[0][1], ""), nil
}
