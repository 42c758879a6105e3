package pipeline

import (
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
		cause := "its columns changed"
		if step.Reload != "" {
			cause = step.Reload
		}
		s.hold(t, heldByPolicy, &connector.Problem{Cause: cause + ", and on_schema_change is hold", Remedy: "logwake reload " + t.Name.String()})
	case step.Reload != "":
		s.reload(t, step.Reload)
	case !sameColumns && !t.Following:
		s.restartLoad(t)
	case (step.Reshaped || !sameColumns) && s.feed != nil:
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
		return s.followColumns(ctx, t, step.Fill)
	}
	t.Source = now
	return nil
}

// followColumns alters a live table's copy and history in place. fill has the source's new columns, and may be nil.
func (s *session) followColumns(ctx context.Context, t *table, fill arrow.RecordBatch) error {
	pl := s.placeTable(t)
	marks := slices.DeleteFunc(slices.Clone(t.Copy.Columns), func(c change.Column) bool { return c.ID >= 0 })
	pl.copy.Columns = slices.Concat(pl.stage.Columns, marks)
	follow := func(layout **change.Table, next *change.Table) error {
		if next = keepScales(*layout, next); fill != nil {
			next = next.WidenFor(fill, pl.stage.AllColumns()[len(pl.stage.Columns)-int(fill.NumCols()):])
		}
		if err := s.alter(ctx, t, *layout, next, fill); err != nil {
			return err
		}
		*layout = next
		return nil
	}
	err := follow(&t.Copy, pl.copy)
	if err == nil && pl.history != nil {
		err = follow(&t.History.Table, pl.history)
	}
	if errors.Is(err, connector.ErrReshaped) {
		s.reload(t, "its copy already had a column that it has gained")
		return s.rewindFor(t)
	}
	t.Unsettled = false
	return err
}
