package pipeline

import (
	"context"

	"logwake/internal/change"
)

// followRenames moves a copy whose table has a new name, at the source or in the config. Where
// either name is still in use, as in a swap, each name keeps its copy and is reloaded instead.
func (s *session) followRenames(ctx context.Context, choices []*choice) error {
	vacated := map[string]*table{}
	for _, t := range s.tables {
		if t.Following && t.Name.Schema != "" && !t.Policy.Local && !t.polled() {
			vacated[t.Source.ID] = t
		}
	}
	occupied := map[change.TableName]*table{}
	for _, c := range choices {
		if t := s.tables[c.name]; t != nil && t.Retired == "" {
			if occupied[s.fold(t.As)] = t; t.Following && c.name == c.table.Name {
				delete(vacated, t.Source.ID)
			}
		}
	}
	for _, c := range choices {
		t := s.tables[c.name]
		if (t == nil || t.Retired != "") && c.name == c.table.Name {
			t = vacated[c.table.ID]
		}
		if t == nil || !t.Following || t.draining() || c.policy.Local || t.Policy.Local || c.obstacle() != nil ||
			t.Name == c.name && t.As == c.as && t.Policy.Only == c.policy.Only {
			continue
		}
		if other := occupied[s.fold(c.as)]; other == nil || other == t {
			if err := s.move(ctx, t, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// move gives a table a choice's names, if the destination lets its tables have them.
func (s *session) move(ctx context.Context, t *table, c *choice) error {
	if s.tx != nil && s.feed != nil {
		return errRewind // names are claimed between transactions
	}
	if err := s.commit(ctx); err != nil {
		return err
	}
	moves := map[**change.Table]*change.Table{}
	var renamed []*change.Table
	plan := func(layout **change.Table, name change.TableName) {
		if (*layout).Name != name {
			moves[layout] = new(**layout)
			moves[layout].Name, renamed = name, append(renamed, moves[layout])
		}
	}
	if plan(&t.Copy, s.copyName(c.as, c.policy)); t.History != nil {
		plan(&t.History.Table, s.historyName(c.as))
	}
	if len(renamed) > 0 && t.Foreign {
		return nil
	}
	places, err := s.writer.Claim(ctx, renamed, false)
	if err != nil {
		return err
	}
	for layout, to := range moves {
		place := places[to.Name]
		inTheWay := place.Exists && s.fold(to.Name) != s.fold((*layout).Name) && (!s.traits.Private || c.policy.retains())
		if place.Refusal() != nil || inTheWay {
			return nil //nolint:nilerr // the table is loaded under its new name instead, which reports the refusal
		}
	}
	s.logger.Info("renamed", "table", t.Name, "to", c.as)
	for layout, to := range moves {
		kept := t.Former
		if layout != &t.Copy {
			kept = t.History.Former
		}
		if err := s.alter(ctx, t, withFormer(*layout, kept), withFormer(to, kept), nil); err != nil {
			return err
		}
	}
	for layout, to := range moves {
		*layout = to
	}
	if t.Name != c.name {
		s.tables[t.Name] = &table{Name: t.Name, Retired: "it was renamed to " + c.name.String(), dirty: true}
		t.Name, s.tables[c.name] = c.name, t
	}
	t.Asked, t.As, t.Unsettled, t.dirty = c.asked, c.as, false, true
	if t.Load != nil {
		s.restartLoad(t)
	}
	return nil
}
