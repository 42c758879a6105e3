package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"logwake/internal/change"
	"logwake/internal/duck"
)

// as_of('orders', TIME) is replaced, in the query's text, by a subquery on the table's history. The
// result then passes the guard, and has its names and states judged, as any other query does.
const asOf = "as_of"

// catchUpWait is how long as_of waits to learn that a history reaches the present.
const catchUpWait = 2 * time.Second

// expandAsOf rewrites a request, and returns the listings whose histories it now reads.
func (s *Service) expandAsOf(ctx context.Context, r *Request) (read []listing, err error) {
	if !strings.Contains(duck.FoldName(r.SQL), asOf) {
		return nil, nil
	}
	lease, err := s.pool.acquire(ctx)
	if err != nil {
		return nil, err
	}
	calls, err := lease.Calls(r.SQL, asOf)
	err = lease.explain(err)
	if lease.release(); err != nil {
		return nil, err
	}
	ends := map[duck.Relation]string{}
	for _, call := range slices.Backward(calls) {
		if len(call.Arguments) != 2 || call.Literal == "" {
			return nil, failf(ErrInvalid, "write as_of('TABLE', TIMESTAMPTZ '2026-01-31 12:00:00+00'), with the table's name in single quotes")
		}
		listed, err := s.names.findHistory(call.Literal)
		if err != nil {
			return nil, err
		}
		if ends[listed.at] == "" {
			ends[listed.at] = s.endOfHistory(ctx, listed)
		}
		if listed, err = s.names.findHistory(call.Literal); err != nil { // the wait may have ended a span
			return nil, err
		}
		subquery := selectAsOf(listed, call.Arguments[1], ends[listed.at])
		r.SQL, read = r.SQL[:call.Start]+subquery+r.SQL[call.End:], append(read, listed)
	}
	return read, nil
}

// endOfHistory returns the SQL for the time up to which a history is whole.
func (s *Service) endOfHistory(ctx context.Context, listed listing) string {
	pipeline := s.names.pipelines[listed.pipeline]
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	if pipeline.AwaitFresh(ctx, []change.TableName{listed.placed}) == nil {
		return "now()"
	}
	return timestamp(pipeline.Through())
}

// prunedSince reports whether a history may have lost rows that a query was told it has.
func (s *Service) prunedSince(read []listing) bool {
	return len(read) > 0 && slices.ContainsFunc(s.names.listings(), func(now listing) bool {
		return slices.ContainsFunc(read, func(then listing) bool {
			return then.at == now.at && now.history != nil && !now.history.Covered[0].From.Equal(then.history.Covered[0].From)
		})
	})
}

func (n *names) findHistory(name string) (listing, error) {
	var found []listing
	for _, listed := range n.listings() {
		at := listed.at
		if slices.ContainsFunc([]string{at.Name, at.Schema + "." + at.Name, spell(at.Name), spell(at.Schema, at.Name), spell(at.Catalog, at.Schema, at.Name)},
			func(form string) bool { return sameName(form, name) }) {
			found = append(found, listed)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(found), func(l listing) bool { return l.history == nil })
	switch {
	case len(found) == 0:
		return listing{}, errNoTable([]string{name})
	case len(kept) == 0:
		return listing{}, failf(ErrInvalid, "table %s has no history yet; `history: true` keeps one, from the end of its next load", name)
	case len(kept) > 1:
		tables := make([]table, len(kept))
		for i, listed := range kept {
			tables[i].Relation = listed.at
		}
		return listing{}, errAmbiguous([]string{name}, tables)
	}
	return kept[0], nil
}

func timestamp(t time.Time) string {
	return "TIMESTAMPTZ '" + t.UTC().Format("2006-01-02 15:04:05.999999-07") + "'"
}

// selectAsOf names the moment once, since it may hold a parameter. It is checked whether or not there are rows.
func selectAsOf(listed listing, moment, end string) string {
	h, at := listed.history, historyAt(listed)
	var within, spans []string
	for _, span := range h.Covered {
		from, to := timestamp(span.From), end
		if !span.To.IsZero() {
			to = timestamp(span.To)
		}
		within, spans = append(within, "moment BETWEEN "+from+" AND "+to), append(spans, "'from ' || "+from+" || ' to ' || greatest("+from+", "+to+")")
	}
	checked := fmt.Sprintf(`SELECT CASE WHEN %s THEN moment ELSE error(%s || coalesce(moment::VARCHAR, 'NULL') || '; it covers ' || concat_ws(', and ', %s)) END
		FROM (SELECT (%s
		)::TIMESTAMPTZ AS moment)`,
		strings.Join(within, " OR "), duck.Literal("the history of "+spell(listed.at.Name)+" does not cover "), strings.Join(spans, ", "), moment)
	columns := identList(h.Columns)
	until := fmt.Sprintf("FROM %s WHERE _committed_at <= (FROM _logwake_moment)", duck.Ident(at.Catalog, at.Schema, at.Name))
	rows := fmt.Sprintf("SELECT %s %s AND _op <> 'd' EXCEPT ALL SELECT %[1]s %[2]s AND _op = 'd'", columns, until)
	if len(h.Key) > 0 {
		rows = fmt.Sprintf("SELECT %s %s QUALIFY row_number() OVER (PARTITION BY %s ORDER BY _lsn DESC) = 1 AND _op <> 'd'", columns, until, identList(h.Key))
	}
	return fmt.Sprintf("(WITH _logwake_moment (moment) AS MATERIALIZED (%s) (%s) UNION ALL BY NAME SELECT NULL AS %s FROM _logwake_moment WHERE moment IS NULL)",
		checked, rows, duck.Ident(h.Columns[0]))
}

func identList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = duck.Ident(name)
	}
	return strings.Join(quoted, ", ")
}
