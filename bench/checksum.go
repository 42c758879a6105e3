package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A dialect holds the SQL with which PostgreSQL and DuckDB reach the same checksum.
type dialect struct {
	// hash turns the text of a row into 60 bits.
	hash string
	// exact rewrites the types that the two would print differently.
	exact map[string]string
}

// Every double from 1 up to 2048 is a whole number of 2^-52, and the shapes keep to that range.
const exactDouble = "(%s * 4503599627370496)::bigint"

var (
	postgresDialect = dialect{
		hash: "('x' || left(md5(%s), 15))::bit(60)::bigint",
		exact: map[string]string{
			"timestamp":   "(extract(epoch FROM %s) * 1000000)::bigint",
			"timestamptz": "(extract(epoch FROM %s) * 1000000)::bigint",
			"float8":      exactDouble,
			"bytea":       "encode(%s, 'hex')",
			"_text":       "array_to_string(%s, ',')",
			"bpchar":      "textin(bpcharout(%s))", // a cast would drop the padding
		},
	}
	duckDBDialect = dialect{
		hash: "('0x' || left(md5(%s), 15))::bigint",
		exact: map[string]string{
			"timestamp":   "epoch_us(%s)",
			"timestamptz": "epoch_us(%s)",
			"float8":      exactDouble,
			"bytea":       "lower(hex(%s))",
			"_text":       "array_to_string(%s, ',')",
		},
	}
)

type sourceTable struct {
	Name           string
	Columns, Types []string
}

// checksum returns a query for the row count and a sum over every cell, whatever the rows' order.
func (d dialect) checksum(table sourceTable) string {
	cells := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		if rewrite, differs := d.exact[table.Types[i]]; differs {
			column = fmt.Sprintf(rewrite, column)
		}
		cells[i] = fmt.Sprintf("coalesce((%s)::text, '<null>')", column)
	}
	hash := fmt.Sprintf(d.hash, "concat_ws('|', "+strings.Join(cells, ", ")+")")
	return fmt.Sprintf("SELECT concat(count(*), ' rows with checksum ', sum(%s)) AS checksum FROM %s", hash, table.Name)
}

// checkCopy fails unless every table of the stopped replica equals the source's.
func (r *rig) checkCopy(ctx context.Context) error {
	return r.checkSums(ctx, duckDBDialect, r.logwake.queryValue)
}

func (r *rig) checkSums(ctx context.Context, theirs dialect, ask func(ctx context.Context, sql string) (string, error)) error {
	rows, _ := r.source.Query(ctx, `
		SELECT table_name::text, array_agg(column_name::text ORDER BY ordinal_position), array_agg(udt_name::text ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_schema = 'public' GROUP BY 1`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sourceTable])
	if err != nil {
		return err
	}
	for _, table := range tables {
		var original string
		if err := r.source.QueryRow(ctx, postgresDialect.checksum(table)).Scan(&original); err != nil {
			return err
		}
		copied, err := ask(ctx, theirs.checksum(table))
		if err != nil {
			return err
		}
		if copied != original {
			return fmt.Errorf("the copy of %s differs: it has %s, and the source %s", table.Name, copied, original)
		}
	}
	return nil
}
