package pipeline

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// The catalog is checked at most this often unasked, and takes at most this share of the time.
const (
	catalogEvery = time.Second
	catalogShare = 200
	// Without the log, a poll that finds something looks at the catalog itself.
	unloggedCatalogEvery = time.Minute
)

// checkCatalog brings the tables in line with the source's catalog. It notices what the log does
// not carry: new, dropped and swapped tables, rewrites, lost replica identities.
//
// A change of columns is followed in place only before the log is opened, so that one description
// reads a whole session's changes. Met later, it ends the session with errRewind.
func (s *session) checkCatalog(ctx context.Context) error {
	began := time.Now()
	listings, err := s.source.Tables(ctx)
	if err != nil {
		return err
	}
	if s.settled && slices.Equal(listings, s.listings) {
		s.checked(began, min(max(catalogEvery, catalogShare*time.Since(began)), 10*catalogEvery))
		return nil
	}
	// The further the durable position, the fewer earlier definitions the log can still hold.
	if s.tx == nil && s.position != s.durable {
		if err := s.commitNow(ctx); err != nil {
			return err
		}
	}
	if s.usesLog() {
		err = s.capture(ctx, listings)
	} else if s.needsLog(listings, false) {
		return errRewind
	}
	if s.settled = err == nil; !s.settled && !errors.Is(err, connector.ErrBusy) {
		return err
	}
	offered := listings
	if listings, err = s.source.Tables(ctx); err != nil {
		return err
	}
	// Anything else may have changed too, since Capture was told what to carry.
	s.settled = s.settled && slices.Equal(listings, offered)
	choices := s.choose(listings, s.state)
	if err := s.followRenames(ctx, choices); err != nil {
		return err
	}
	chosen := map[change.TableName]bool{}
	for _, c := range choices {
		chosen[c.name] = true
		if err := s.reconcile(ctx, c); err != nil {
			return err
		}
	}
	s.noticeDepartures(listings, choices, chosen)
	s.forgetDroppedInputs(listings, choices)
	s.arrangeModels(choices)
	s.polledTables = slices.DeleteFunc(s.sorted(), func(t *table) bool { return !t.polled() || t.Retired != "" })
	s.listings, s.reshown = listings, true
	s.checked(began, catalogEvery)
	s.track()
	return nil
}

func (s *session) checked(at time.Time, rest time.Duration) {
	if !s.usesLog() {
		rest = unloggedCatalogEvery
	}
	s.catalogChecked, s.catalogDue = at, time.Now().Add(rest)
}

// unsettle has the tables brought in line with the catalog before anything more is loaded.
func (s *session) unsettle() { s.settled, s.catalogDue = false, time.Time{} }

func (s *session) capture(ctx context.Context, listings []*connector.Listing) error {
	var wanted []*change.Table
	seen := map[string]bool{}
	for _, c := range s.choose(listings, s.state) {
		if c.obstacle() == nil && c.policy.Mode == "" && c.policy.Stored == "" && !seen[c.table.ID] {
			wanted, seen[c.table.ID] = append(wanted, c.table), true
		}
	}
	return s.source.Capture(ctx, wanted)
}

// reconcile makes one table's move.
func (s *session) reconcile(ctx context.Context, c *choice) error {
	t := s.tables[c.name]
	if t == nil {
		t = &table{Name: c.name, Asked: c.asked, As: c.as, Policy: c.policy, Load: &load{}, dirty: true}
		s.tables[t.Name] = t
	}
	s.takeNotes(t, c)
	if (t.As != c.as || t.Asked != c.asked) && (c.obstacle() == nil || t.Policy.Query == "") { // a model's schema is that of what it reads
		s.reload(t, "its name at the destination changed")
		t.Asked, t.As, t.dirty = c.asked, c.as, true
		t.leaveCopy()
	}
	t.rememberExclusions(c)
	if obstacle := c.obstacle(); obstacle != nil {
		s.hold(t, heldByCatalog, obstacle)
		return nil
	}
	if !reflect.DeepEqual(t.Policy, c.policy) {
		s.reload(t, "its settings changed")
		if t.Copy != nil {
			t.Redefined = bySettings
		}
		if t.Copy != nil && t.Policy.Query != c.policy.Query && t.Policy.retains() {
			s.logger.Warn("deleted rows and history keep the values that the model's earlier query gave", "table", t.Name)
		}
		if t.Policy.Local != c.policy.Local {
			t.leaveCopy()
		}
		if t.Copy != nil && t.Copy.Name != s.copyName(c.as, c.policy) {
			t.Copy = nil
		}
		t.Policy, t.shape, t.dirty = c.policy, nil, true
	}
	s.answerByConfig(t)
	s.takeKeep(t)
	for _, id := range c.readIDs {
		if !slices.Contains(t.ReadIDs, id) {
			t.ReadIDs, t.dirty = append(t.ReadIDs, id), true
		}
	}
	if t.draining() {
		return nil
	}

	before, now := t.Source, c.table
	sameColumns := before != nil && before.ID == now.ID && reflect.DeepEqual(before.Columns, now.Columns)
	switch {
	case t.Retired != "":
		s.reload(t, "it is selected again")
	case t.Hold == nil:
	case t.Hold.Kind == heldByCatalog, t.Hold.Kind == heldByValue && !sameColumns,
		t.Hold.Kind == heldByPolicy && s.config.OnSchemaChange == config.SchemaFollow:
		s.reload(t, "what held it has changed")
	}
	if sameColumns && before.Name == now.Name && slices.Equal(before.Key, now.Key) && slices.Equal(before.Watched, now.Watched) &&
		bytes.Equal(before.Native, now.Native) {
		return nil
	}
	t.dirty, t.misfits = true, 0
	if t.polled() {
		s.evolvePolled(t, now, sameColumns)
	} else if t.logged() && (t.Following || t.staging()) {
		return s.evolve(ctx, t, now, sameColumns)
	}
	t.Source = now
	return nil
}

// leaveCopy forgets the destination's tables, which stay as they are.
func (t *table) leaveCopy() {
	t.Copy, t.History, t.Linked, t.Foreign, t.Surplus, t.Answer = nil, nil, nil, false, false, ""
	t.Scrap, t.claimed, t.Former, t.Redefined = false, false, nil, ""
	if t.asking() {
		t.Hold, t.Load = nil, &load{}
	}
}

// reviewPlaces holds the live tables that their users have changed so that they no longer fit.
func (s *session) reviewPlaces(ctx context.Context) error {
	if s.traits.Private {
		return nil
	}
	_, err := s.claimFor(ctx, slices.DeleteFunc(s.sorted(), func(t *table) bool { return !t.Following }))
	return err
}

func (t *table) rememberExclusions(c *choice) {
	replaced := t.ExcludedOf != c.table.ID
	if replaced && len(t.Excluded) > 0 && c.obstacle() != nil {
		return // the earlier table's exclusions may be why this one is held
	}
	if replaced || !maps.Equal(t.Excluded, c.excluded) {
		t.Excluded, t.ExcludedOf, t.dirty = c.excluded, c.table.ID, true
	}
}

func (s *session) takeNotes(t *table, c *choice) {
	var notes []string
	for _, problem := range c.problems {
		if problem.Severity == connector.Warning {
			notes = append(notes, problem.Cause)
			if s.listings != nil && !slices.Contains(t.notes, problem.Cause) {
				s.logger.Warn(problem.Cause, "table", t.Name)
			}
		}
	}
	if c.way != "" {
		notes = append(notes, c.way)
	}
	t.listing, t.rule, t.notes, t.plan = c.listing, c.rule, notes, nil
	if c.rule.Mode == config.ModeCDC {
		s.timetable.plan(t.Name, config.Schedule{})
	} else {
		s.timetable.plan(t.Name, c.rule.Schedule)
	}
}

// noticeDepartures deals with the tables that are no longer chosen.
func (s *session) noticeDepartures(listings []*connector.Listing, choices []*choice, chosen map[change.TableName]bool) {
	listed, inUse := map[change.TableName]bool{}, map[change.TableName]bool{}
	for _, listing := range listings {
		listed[listing.Scanned.Name] = true
	}
	for _, c := range choices {
		inUse[s.fold(c.as)] = true
	}
	for name, t := range s.tables {
		if chosen[name] {
			continue
		}
		named := slices.ContainsFunc(s.config.Tables, func(e config.TableEntry) bool { return e.Exact() && !e.Off && e.Matches(name) })
		switch {
		case listed[name], t.Policy.Local, name.Schema == "":
			s.retire(t, "it is no longer selected")
		case named:
			s.hold(t, heldByCatalog, &connector.Problem{Cause: "it was dropped or renamed at the source", Remedy: "correct its name in the config, or take it out"})
		default:
			s.retire(t, "it was dropped or renamed at the source")
		}
		if t.As != (change.TableName{}) && inUse[s.fold(t.As)] {
			t.As, t.dirty = change.TableName{}, true
			t.leaveCopy()
		}
	}
}
