package model

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
	"logwake/internal/diff"
)

// put replaces or adds rows of a table that has a key.
func (w *world) put(name string, rows ...row) {
	c := w.contents[name]
	for _, r := range rows {
		if i := c.find(r); i >= 0 {
			c.rows[i] = r
		} else {
			c.rows = append(c.rows, r)
		}
	}
	w.apply(name, change.Delta{Updates: encode(c.Columns, rows)})
}

// paired returns a world with one model, in which a and b each have the rows (n, n, n, 'n') for n below 10.
func paired(t *testing.T, sql string) (*world, *kept) {
	w := newWorld(t)
	var rows []row
	for i := range 10 {
		n := fmt.Sprint(i)
		rows = append(rows, row{n, n, n, n})
	}
	w.put("a", rows...)
	w.put("b", rows...)
	m := w.add(relation{name: "m", key: []string{"id"}, sql: sql})
	w.commit()
	return w, m
}

func (w *world) mustRefresh(m *kept) diff.Result {
	found, err := w.refresh(m)
	require.NoError(w, err)
	w.commit()
	w.check()
	return found
}

func TestOneChangeRecomputesOnlyItsKeys(t *testing.T) {
	for _, sql := range []string{
		"SELECT a.id, b.y FROM a JOIN b ON b.id = a.x",
		"SELECT a.id, b.y FROM a, b WHERE b.id = a.x + 0 AND a.y + b.y >= 0",
		"SELECT a.id, b.y FROM a LEFT JOIN b ON b.id = a.x",
		"SELECT a.id, p.y, q.y AS z FROM a LEFT JOIN b p ON p.id = a.x LEFT JOIN b q ON q.id = p.x",
		"SELECT a.x AS id, sum(b.y) AS y FROM a LEFT JOIN b USING (id) GROUP BY ALL",
		"SELECT x AS id, sum(y) AS y FROM b GROUP BY x",
	} {
		t.Run(sql, func(t *testing.T) {
			w, m := paired(t, sql)
			w.put("b", row{"3", "3", "30", "3"})
			found := w.mustRefresh(m)
			assert.EqualValues(t, 1, found.Had)
			assert.EqualValues(t, 1, found.Differing)
		})
	}
}

func TestKeyIsTracedToTheInputThatHasIt(t *testing.T) {
	for name, sql := range map[string]string{
		"a position":                        "SELECT #1 AS id, b.y FROM a JOIN b ON b.x = a.x",
		"a position in a LEFT JOIN":         "SELECT coalesce(#5, 99) AS id, count(*) AS n FROM a LEFT JOIN b ON b.x = a.x GROUP BY ALL",
		"a renamed column in a LEFT JOIN":   "SELECT coalesce(p, 99) AS id, count(*) AS n FROM a LEFT JOIN b AS r(p, q) ON q = a.x GROUP BY ALL",
		"a column named as the other table": "SELECT status AS id, status.y FROM a AS l(status) JOIN b AS status ON status.x = l.x",
		"a column named as a function":      "SELECT user AS id, b.y FROM a AS l(user) JOIN b ON b.x = l.x",
	} {
		t.Run(name, func(t *testing.T) {
			w, m := paired(t, sql)
			w.put("b", row{"3", "20", "3", "3"})
			w.mustRefresh(m)
			w.put("b", row{"20", "3", "20", "20"})
			assert.EqualValues(t, 1, w.mustRefresh(m).Missing)
		})
	}
}

func TestRowThatWasMendedBeforeTheCommitFailsNothing(t *testing.T) {
	w, m := paired(t, "SELECT note::INT AS id, count(*) AS n FROM b WHERE note::INT >= 0 GROUP BY ALL")
	w.put("b", row{"3", "3", "3", "three"})
	w.put("b", row{"3", "3", "3", "4"})
	assert.EqualValues(t, 1, w.mustRefresh(m).Extra)
}

func TestRowsThatAModelCannotHaveAreRefused(t *testing.T) {
	for _, test := range []struct {
		sql  string
		row  row
		want string
	}{
		{"SELECT x AS id, count(*) AS n FROM b GROUP BY x", row{"3", nil, "3", "3"}, "NULL in id"},
		{"SELECT x AS id, y FROM b", row{"3", "4", "3", "3"}, "not unique"},
		{"SELECT x AS id, rank() OVER (ORDER BY y) AS n FROM b", row{"3", "4", "3", "3"}, "not unique"},
		{"SELECT note::INT AS id, count(*) AS n FROM b GROUP BY ALL", row{"3", "3", "3", "three"}, "its query failed"},
		{"SELECT x AS id FROM b WHERE note::INT >= 0", row{"20", "20", "3", "three"}, "its query failed"},
	} {
		t.Run(test.sql, func(t *testing.T) {
			w, m := paired(t, test.sql)
			m.job.Missing, m.job.Differing, m.job.Extra = nil, nil, nil
			w.put("b", test.row)
			_, err := w.refresh(m)
			require.ErrorContains(t, err, test.want)
			assert.NotContains(t, err.Error(), "three")
		})
	}
}

func TestCollatedKeyIsRecomputedWhole(t *testing.T) {
	m := newWorld(t).plan(relation{key: []string{"id"}, sql: "SELECT note COLLATE NOCASE AS id, count(*) FROM a GROUP BY ALL"})
	assert.Contains(t, m.job.Plan.Untraced, "COLLATE")
}
