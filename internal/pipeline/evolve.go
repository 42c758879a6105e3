package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// evolve takes a table that the log is feeding to a new description.
func (s *session) evolve(ctx context.Context, t *table, now *change.Table, sameColumns bool) error {
	var step connector.Evolution
	var err error
	switch {
	case t.Source.ID != now.ID:
		step.Reload = "another table has taken its name"
	case !slices.Equal(idsOf(t.Source.Pick(t.Source.Key)), idsOf(now.Pick(now.Key))):
		step.Reload = "its key changed"
	case !slices.Equal(idsOf(t.Source.Pick(t.Source.Watched)), idsOf(now.Pick(now.Watched))):
		step.Reload = "the log's old rows have other columns now"
	default:
		if step, err = s.source.Evolve(ctx, t.Source, now, s.durable); err != nil {
			return err
		}
	}
	switch {
	case t.Following && s.config.OnSchemaChange == config.SchemaHold && (step.Reload != "" || !sameColumns):
		s.holdForChange(t, step.Reload)
	case step.Reload != "":
		if err := s.reloadAfterBacklog(ctx, t, step.Reload); err != nil || t.draining() {
			return err
		}
	case !sameColumns && !t.Following:
		s.restartLoad(t)
	case (step.Reshaped || !sameColumns) && s.feed != nil:
		return errRewind
	default:
		t.Source = step.Table
		if sameColumns || t.Policy.Projection != nil { // a model that read those columns would have another plan
			return nil
		}
		s.logger.Info("following a change of columns", "table", t.Name)
		if t.Load != nil {
			s.restartLoad(t)
		}
		return s.followColumns(ctx, t, step.Fill)
	}
	t.Source = now
	return nil
}

func (s *session) holdForChange(t *table, reason string) {
	cause := cmp.Or(reason, "its columns changed") + ", and on_schema_change is hold"
	s.hold(t, heldByPolicy, &connector.Problem{Cause: cause, Remedy: "logwake reload " + t.Name.String()})
}

// reloadAfterBacklog is reload for a table whose rows have changed with no event. What the log has from before
// that is delivered first where a reload could not stand for it: deleted rows, a history's changes, a truncate.
func (s *session) reloadAfterBacklog(ctx context.Context, t *table, reason string) error {
	if t.Copy != nil {
		t.Redefined = cmp.Or(t.Redefined, bySource)
	}
	if !t.Following || !t.Policy.retains() && t.rule.Truncate == config.TruncateApply {
		s.reload(t, reason)
		return nil
	}
	head, err := s.source.Head(ctx)
	if err == nil {
		s.abandonLoad(t)
		t.History.uncover(s.through())
		t.Load = &load{Reason: reason, After: head}
	}
	return err
}

// evolvePolled loads again a table that the log is not feeding, if its copy no longer fits it.
func (s *session) evolvePolled(t *table, now *change.Table, sameColumns bool) {
	reason := "its columns changed"
	if t.Source == nil || t.Hold != nil {
		return
	} else if sameColumns && slices.Equal(t.Source.Key, now.Key) {
		reason = s.source.Drift(t.Source, now)
	}
	switch {
	case reason == "":
		t.rewindNumericCursor()
	case !t.Following:
		s.restartLoad(t)
	case s.config.OnSchemaChange == config.SchemaHold:
		s.holdForChange(t, reason)
	default:
		s.reload(t, reason)
		t.Redefined = cmp.Or(t.Redefined, bySource)
	}
}

// followColumns alters a live table's copy and history in place. fill has the source's new columns, and may be nil.
func (s *session) followColumns(ctx context.Context, t *table, fill arrow.RecordBatch) error {
	pl := s.placeTable(t)
	marks := slices.DeleteFunc(slices.Clone(t.Copy.Columns), func(c change.Column) bool { return c.ID >= 0 })
	pl.copy.Columns = slices.Concat(pl.stage.Columns, marks)
	filled := func(next *change.Table) *change.Table {
		if fill == nil {
			return next
		}
		return next.WidenFor(fill, pl.stage.AllColumns()[len(pl.stage.Columns)-int(fill.NumCols()):])
	}
	current := &alteration{stored: t.Copy, next: filled(pl.copy), former: t.Former, fill: fill, inPlace: true}
	err := s.conform(ctx, t, current)
	var past *alteration
	if err == nil && pl.history != nil {
		past = &alteration{stored: t.History.Table, next: filled(pl.history), former: t.History.Former, fill: fill, inPlace: true, isHistory: true}
		err = s.conform(ctx, t, past)
	}
	if errors.Is(err, connector.ErrReshaped) {
		s.reload(t, "its copy already had a column that it has gained")
		return s.rewindFor(t)
	} else if err != nil {
		return err
	}
	if t.Copy, t.Former, t.Unsettled = current.next, current.former, false; past != nil {
		t.History.Table, t.History.Former = past.next, past.former
	}
	return nil
}
