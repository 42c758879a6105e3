package pipeline

import (
	"context"
	"slices"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// evolve takes a table that the log is feeding to a new description.
func (s *session) evolve(ctx context.Context, t *table, now *change.Table, sameColumns bool) error {
	keyIDs := func(table *change.Table) (ids []int) {
		for _, column := range table.Pick(table.Key) {
			ids = append(ids, column.ID)
		}
		return ids
	}
	var step connector.Evolution
	var err error
	switch {
	case t.Source.ID != now.ID:
		step.Reload = "another table has taken its name"
	case !slices.Equal(keyIDs(t.Source), keyIDs(now)):
		step.Reload = "its key changed"
	default:
		if step, err = s.source.Evolve(ctx, t.Source, now, s.durable); err != nil {
			return err
		}
	}
	switch {
	case t.Following && s.config.OnSchemaChange == config.SchemaHold && (step.Reload != "" || !sameColumns):
		cause := "its columns changed"
		if step.Reload != "" {
			cause = step.Reload
		}
		s.hold(t, heldByPolicy, &connector.Problem{Cause: cause + ", and on_schema_change is hold", Remedy: "logwake reload " + t.Name.String()})
	case step.Reload != "":
		s.reload(t, step.Reload)
	case !sameColumns && !t.Following:
		s.restartLoad(t)
	case step.Reshaped && s.feed != nil:
		return errRewind
	default:
		t.Source = step.Table
		if sameColumns {
			return nil
		}
		s.logger.Info("following a change of columns", "table", t.Name)
		if t.Load != nil {
			s.restartLoad(t)
		}
		next := s.atDestination(t.Source, t.As)
		for i, column := range next.Columns {
			if old, had := t.Copy.Column(column.ID); had && old.Type.Equal(column.Type) {
				next.Columns[i].Type = old.Type // as far as its scale has grown
			}
		}
		return s.alter(ctx, t, next, step.Fill)
	}
	t.Source = now
	return nil
}

// followRenames moves a copy whose table has a new name, at the source or in the config. Where
// either name is still in use, as in a swap, each name keeps its copy and is reloaded instead.
func (s *session) followRenames(ctx context.Context, choices []*choice) error {
	vacated := map[string]*table{}
	for _, t := range s.tables {
		if t.Following {
			vacated[t.Source.ID] = t
		}
	}
	occupied := map[change.TableName]*table{}
	for _, c := range choices {
		if t := s.tables[c.table.Name]; t != nil && t.Retired == "" {
			if occupied[s.fold(t.As)] = t; t.Following {
				delete(vacated, t.Source.ID)
			}
		}
	}
	moves := map[*choice]*table{}
	var names []change.TableName
	for _, c := range choices {
		t := s.tables[c.table.Name]
		if t == nil || t.Retired != "" {
			t = vacated[c.table.ID]
		}
		if t == nil || !t.Following || c.obstacle() != nil || t.Name == c.table.Name && t.As == c.as {
			continue
		}
		if other := occupied[s.fold(c.as)]; other == nil || other == t {
			moves[c], names = t, append(names, c.as)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	if s.tx != nil {
		return errRewind // names are claimed outside a transaction
	}
	refused, err := s.writer.Claim(ctx, names, false)
	if err != nil {
		return err
	}
	for c, t := range moves {
		if refused[c.as] != nil {
			continue
		}
		s.logger.Info("renamed", "table", t.Name, "to", c.as)
		if t.As != c.as {
			renamed := new(*t.Copy)
			renamed.Name = c.as
			if err := s.alter(ctx, t, renamed, nil); err != nil {
				return err
			}
		}
		if t.Name != c.table.Name {
			s.tables[t.Name] = &table{Name: t.Name, Retired: "it was renamed to " + c.table.Name.String(), dirty: true}
			t.Name, s.tables[c.table.Name] = c.table.Name, t
		}
		t.Asked, t.As, t.dirty = c.asked, c.as, true
		if t.Load != nil {
			s.restartLoad(t)
		}
	}
	return nil
}
