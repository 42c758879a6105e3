package postgres

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// Evolve implements connector.Log. It follows in place only what the catalog proves harmless.
func (s *Source) Evolve(ctx context.Context, before, now *change.Table, at change.Position) (connector.Evolution, error) {
	was, is := nativeOf(before), nativeOf(now)
	reason, err := s.storageDrift(ctx, was, is)
	if reason == "" {
		reason = columnDrift(before, now, was, is)
	}
	if err != nil || reason != "" {
		return connector.Evolution{Reload: reason}, err
	}

	next := *now
	evolution := connector.Evolution{Table: &next, Reshaped: !reflect.DeepEqual(was.layout, is.layout) || len(before.Columns) != len(now.Columns)}
	if was.Earlier != nil && lsnOf(at) < was.Earlier.Until {
		is.Earlier = was.Earlier
	}
	if evolution.Reshaped {
		if is.Earlier == nil {
			is.Earlier = &earlier{layout: was.layout}
		}
		if s.temporary() || !countsTell(is.Earlier.layout, is.layout) {
			return connector.Evolution{Reload: "its columns changed in a way that the log cannot tell apart from others"}, nil
		}
		if reason, err := s.readDefaults(ctx, was, is); err != nil || reason != "" {
			return connector.Evolution{Reload: reason}, err
		}
		head, err := s.Head(ctx)
		if err != nil {
			return evolution, err
		}
		is.Earlier.Until = lsnOf(head)
		if evolution.Reload = s.fill(&evolution, was, is); evolution.Reload != "" {
			return connector.Evolution{Reload: evolution.Reload}, nil
		}
	}
	next.Native = is.encode()
	return evolution, nil
}

// Drift implements connector.Reader. Rows that come and go are a poll's to find.
func (s *Source) Drift(before, now *change.Table) string {
	was, is := nativeOf(before), nativeOf(now)
	for _, old := range was.Storage {
		if part := is.stored(old.OID); part != nil && part.FileNode != old.FileNode && part.Definition != old.Definition {
			return rewritten
		}
	}
	return columnDrift(before, now, was, is)
}

const rewritten = "it was rewritten, which may have changed its values"

// storageDrift says why rows may have come, gone or changed without the log.
func (s *Source) storageDrift(ctx context.Context, was, is *native) (string, error) {
	if was.Membership != is.Membership {
		return "the publication may not have carried it for a time", nil
	}
	if was.KeyConstraint != is.KeyConstraint {
		return "its key was replaced", nil
	}
	if !slices.ContainsFunc(was.Columns, func(a attribute) bool { return was.Stamps[a.Number] == is.Stamps[a.Number] }) {
		// ATTACH and DETACH touch every column. In between, its changes went out under the parent's name.
		return "it may have been a partition of another table for a time", nil
	}
	if len(was.Storage) == 0 && len(is.Storage) > 0 && was.Numbered != is.Numbered {
		return "columns were added while it had no partition to record their defaults", nil
	}
	for _, old := range was.Storage {
		switch part := is.stored(old.OID); {
		case part == nil || part.Attachment != old.Attachment:
			return "a partition was detached or dropped", nil
		case part.FileNode == old.FileNode:
		case part.Definition != old.Definition:
			return rewritten, nil
		case is.Partitioned: // the log has a truncate only of the whole table
			return "a partition was truncated or rewritten", nil
		case !is.Listed:
			return "it was truncated or rewritten, and may have been unlogged for a time", nil
		}
	}
	var attached []uint32
	for _, part := range is.Storage {
		switch {
		case was.stored(part.OID) != nil:
		case part.FileNode != part.OID: // they are equal until its first rewrite
			return "a new partition was truncated, rewritten or unlogged for a time", nil
		case !part.Born:
			attached = append(attached, part.OID)
		}
	}
	if len(attached) == 0 {
		return "", nil
	}
	if s.server.Load().version < 150000 {
		return "a partition was attached", nil // even an empty one: see staleness
	}
	var empty bool
	err := s.pool.QueryRow(ctx, "SELECT bool_and(pg_relation_size(oid) IS NOT DISTINCT FROM 0) FROM unnest($1::oid[]) oid", attached).Scan(&empty)
	if err == nil && !empty || sqlState(err) == lockNotAvailable {
		return "a partition was attached, and may have brought rows", nil
	}
	return "", err
}

// columnDrift says why a column's stored values may not be the source's.
func columnDrift(before, now *change.Table, was, is *native) string {
	for _, column := range now.Columns {
		old, had := before.Column(column.ID)
		if !had {
			if column.ID <= was.Numbered {
				return "the column " + column.Name + " was left out until now"
			}
			continue
		}
		from, to := was.column(column.ID).Type, is.column(column.ID).Type
		isText := func(oid uint32) bool { return oid == pgtype.TextOID || oid == pgtype.VarcharOID }
		if old.Type.Kind == change.Decimal && !old.Type.Elastic {
			old.Type.Precision = max(old.Type.Precision, column.Type.Precision)
		}
		if !old.Type.Equal(column.Type) || from.OID != to.OID && (!isText(from.OID) || !isText(to.OID)) {
			return "the column " + column.Name + " changed its type"
		}
		if reason := from.Drift(to); reason != "" {
			return "in the column " + column.Name + ", " + reason
		}
	}
	return ""
}

// countsTell reports whether columns were only added or only dropped, whatever happened in between.
// A Relation message of that time is then known by its number of columns.
func countsTell(from, to layout) bool {
	kept := len(slices.DeleteFunc(slices.Clone(to.Columns), func(a attribute) bool { return from.column(a.Number) == nil }))
	added := len(to.Columns) - kept
	if added > 0 && (kept < len(from.Columns) || to.Columns[kept].Number <= from.Numbered) {
		return false
	}
	return added == to.Numbered-from.Numbered
}

// readDefaults finds what older rows hold in the added columns. The table was not rewritten, so
// that is attmissingval or NULL; the column's default of today may be another.
func (s *Source) readDefaults(ctx context.Context, was, is *native) (reload string, err error) {
	if is.Numbered == was.Numbered || len(was.Storage) == 0 {
		return "", nil
	}
	if is.Earlier.Defaults == nil {
		is.Earlier.Defaults = map[int][]byte{}
	}
	part := is.stored(was.Storage[0].OID)
	for _, column := range is.Columns {
		if column.Number <= was.Numbered {
			continue
		}
		result, err := s.pool.Query(ctx, `
			SELECT array_to_string(attmissingval, '') FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
			WHERE attrelid = $1 AND relfilenode = $2 AND attname = $3 AND atttypid = $4`,
			part.OID, part.FileNode, column.Name, column.Type.OID)
		if err != nil {
			return "", err
		}
		found := result.Next()
		if found && result.RawValues()[0] != nil {
			is.Earlier.Defaults[column.Number] = append([]byte{}, result.RawValues()[0]...)
		}
		if result.Close(); !found {
			return fmt.Sprintf("the column %s was added, and changed again", column.Name), result.Err()
		}
	}
	return "", nil
}

// fill sets an evolution's Fill, unless every added column is NULL.
func (s *Source) fill(evolution *connector.Evolution, was, is *native) (reload string) {
	added := change.Table{Columns: slices.DeleteFunc(slices.Clone(evolution.Table.Columns), func(c change.Column) bool { return c.ID <= was.Numbered })}
	if !slices.ContainsFunc(added.Columns, func(c change.Column) bool { return is.Earlier.defaultCell(c.ID).hasValue() }) {
		return ""
	}
	decoder, row := newRowDecoder(&added, is, s.server.Load().values), change.NewRowBuilder(added.Columns)
	for i, column := range added.Columns {
		if err := decoder.appendCell(row.Columns[i], i, is.Earlier.defaultCell(column.ID)); err != nil {
			return fmt.Sprintf("the column %s was added with a default that does not fit: %v", column.Name, err)
		}
	}
	evolution.Fill = row.Finish()
	return ""
}
