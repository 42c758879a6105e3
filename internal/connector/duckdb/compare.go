package duckdb

import (
	"context"
	"encoding/json"
	"fmt"

	"logwake/internal/change"
	"logwake/internal/duck"
)

// Compare implements connector.Tx. The wrong rows go to temp.wrong: their identity in the columns of
// duck.Incoming, their kind, and the columns that differ.
func (t tx) Compare(ctx context.Context, table *change.Table, repair bool) (change.Difference, error) {
	var difference change.Difference
	if err := t.settleOwed(table); err != nil {
		return difference, err
	}
	stage, served := t.ident(stagePrefix, table.Name), t.ident("", table.Name)
	identity := table.Pick(table.Identity())
	statements := compareByKey
	if len(table.Key) == 0 {
		statements = compareMultisets
	}
	bucket, suspects := findSuspects(table, stage, served)
	find, mend := statements(table, stage, served, func(side string) string {
		return fmt.Sprintf("(FROM %s WHERE %s IN (FROM temp.suspect))", side, bucket)
	})
	if err := t.conn.Exec("CREATE TEMP TABLE suspect AS " + suspects + "; CREATE TEMP TABLE wrong AS " + find); err != nil {
		return difference, classify(err)
	}
	key := join(identity, ", ", func(i int, c change.Column) string {
		return fmt.Sprintf("%s || coalesce(left(%s::VARCHAR, 100), 'NULL')", duck.Literal(c.Name+"="), duck.IncomingColumn(i))
	})
	report, err := t.conn.Strings(fmt.Sprintf(`
		SELECT json_object('rows', (SELECT count(*) FROM %s), 'missing', count(*) FILTER (kind = 'missing'),
			'extra', count(*) FILTER (kind = 'extra'), 'differing', count(*) FILTER (kind = 'differing'),
			'samples', (SELECT list({kind: kind, key: concat_ws(', ', %s), columns: names} ORDER BY kind DESC, c0) FROM (
				(FROM temp.wrong WHERE kind = 'missing' ORDER BY c0 LIMIT %[3]d) UNION ALL
				(FROM temp.wrong WHERE kind = 'extra' ORDER BY c0 LIMIT %[3]d) UNION ALL
				(FROM temp.wrong WHERE kind = 'differing' ORDER BY c0 LIMIT %[3]d))))::VARCHAR
		FROM temp.wrong`, stage, key, change.MaxSamples))
	if err != nil {
		return difference, err
	}
	if err := json.Unmarshal([]byte(report[0][0]), &difference); err != nil {
		return difference, err
	}
	if repair && !difference.None() {
		if err := t.conn.Exec(mend); err != nil {
			return difference, classify(err)
		}
		t.noteRemoved(table.Name, int(difference.Extra+difference.Differing))
	}
	if err := t.conn.Exec("DROP TABLE temp.wrong; DROP TABLE temp.suspect"); err != nil {
		return difference, err
	}
	return difference, t.Unstage(ctx, table.Name)
}

// findSuspects spreads rows over buckets by their identity, and returns the query for the buckets
// whose rows differ in count or in the sum of their hashes. Joining only those takes two scans and
// little memory, where joining everything would spill a copy of the table.
func findSuspects(table *change.Table, stage, served string) (bucket, query string) {
	bucket = "hash(" + join(table.Pick(table.Identity()), ", ", func(_ int, c change.Column) string {
		return "TRY_CAST(" + duck.Ident(c.Name) + " AS " + typeName(c.Type) + ")" // the two sides' scales may differ
	}) + ") % 65536"
	row := join(table.Columns, ", ", func(_ int, c change.Column) string {
		// DuckDB's hashes of 128-bit values collide in everyday cases, such as 0 and -1.
		if t := c.Type; t.Precision > 18 || t.Kind == change.UUID || t.Fields != nil {
			return duck.Ident(c.Name) + "::VARCHAR"
		}
		return exact(duck.Ident(c.Name), c.Type)
	})
	digest := func(side string) string {
		return fmt.Sprintf("(SELECT %s, count(*), sum(hash(%s)) FROM %s GROUP BY 1)", bucket, row, side)
	}
	return bucket, fmt.Sprintf(`SELECT bucket FROM %s AS theirs (bucket, n, sum) FULL JOIN %s AS ours (bucket, n, sum) USING (bucket)
		WHERE theirs.n IS DISTINCT FROM ours.n OR theirs.sum IS DISTINCT FROM ours.sum`, digest(stage), digest(served))
}

func compareByKey(table *change.Table, stage, served string, suspect func(side string) string) (find, mend string) {
	key := table.Pick(table.Key)
	first, names := duck.Ident(key[0].Name), join(key, ", ", func(_ int, c change.Column) string { return duck.Ident(c.Name) })
	differs := func(_ int, c change.Column) string {
		ours, theirs := "ours."+duck.Ident(c.Name), "theirs."+duck.Ident(c.Name)
		return exact(ours, c.Type) + " IS DISTINCT FROM " + exact(theirs, c.Type)
	}
	// The second half finds keys that the copy has more than once.
	find = fmt.Sprintf(`
		SELECT %[1]s, CASE WHEN ours.%[2]s IS NULL THEN 'missing' WHEN theirs.%[2]s IS NULL THEN 'extra' ELSE 'differing' END AS kind,
			CASE WHEN kind = 'differing' THEN list_filter([%[3]s], lambda name: name IS NOT NULL) END AS names
		FROM %[4]s AS theirs FULL JOIN %[5]s AS ours USING (%[6]s) WHERE %[7]s
		UNION ALL SELECT %[6]s, 'extra', NULL FROM %[5]s GROUP BY %[6]s HAVING count(*) > 1`,
		join(key, ", ", func(i int, c change.Column) string {
			return fmt.Sprintf("coalesce(theirs.%s, ours.%[1]s) AS %s", duck.Ident(c.Name), duck.IncomingColumn(i))
		}), first,
		join(table.Columns, ", ", func(i int, c change.Column) string {
			return "CASE WHEN " + differs(i, c) + " THEN " + duck.Literal(c.Name) + " END"
		}), suspect(stage), suspect(served), names, join(table.Columns, " OR ", differs))
	sameKey := join(key, " AND ", func(i int, c change.Column) string {
		return "target." + duck.Ident(c.Name) + " IS NOT DISTINCT FROM wrong." + duck.IncomingColumn(i)
	})
	mend = fmt.Sprintf(`DELETE FROM %[1]s AS target USING temp.wrong WHERE %[3]s;
		INSERT INTO %[1]s SELECT target.* FROM %[2]s AS target SEMI JOIN temp.wrong ON %[3]s`, served, stage, sameKey)
	return find, mend
}

func compareMultisets(table *change.Table, stage, served string, suspect func(side string) string) (find, mend string) {
	columns := join(table.Columns, ", ", func(i int, _ change.Column) string { return duck.IncomingColumn(i) })
	groups := join(table.Columns, ", ", func(i int, c change.Column) string {
		return duck.IncomingColumn(i) + ", " + exact(duck.IncomingColumn(i), c.Type)
	})
	find = fmt.Sprintf(`
		SELECT %[1]s, CASE WHEN copies > 0 THEN 'missing' ELSE 'extra' END AS kind, NULL::VARCHAR[] AS names, unnest(range(abs(copies)))
		FROM (SELECT %[1]s, sum(sign)::BIGINT AS copies FROM (SELECT *, 1 FROM %[2]s UNION ALL SELECT *, -1 FROM %[3]s) AS both_sides (%[1]s, sign)
			GROUP BY %[4]s HAVING copies <> 0)`, columns, suspect(stage), suspect(served), groups)
	of := func(kind string) string {
		return "SELECT " + columns + " FROM temp.wrong WHERE kind = " + duck.Literal(kind)
	}
	return find, deleteCopies(served, table, "("+of("extra")+") AS "+duck.Incoming) + "; INSERT INTO " + served + " " + of("missing")
}
