package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/ledger"
)

// leave is the Answer of a load that is to remove nothing: an incremental table's deletes are not its to find.
const leave = "leave"

const (
	byRequest  = "it was asked for"
	keptAsTold = "the copy keeps rows that the source no longer has, as it was told to"
)

// ask holds a table as it is, until the user says whether rows are to go.
func (s *session) ask(t *table, kind holdKind, cause string) {
	name := t.Name.String()
	s.hold(t, kind, &connector.Problem{
		Cause:  cause,
		Remedy: fmt.Sprintf("to remove the rows from the copy too: logwake resolve %s --apply\nto keep them: logwake resolve %[1]s --ignore", name),
	})
}

func (t *table) asking() bool {
	return t.Hold != nil && (t.Hold.Kind == heldByTruncate || t.Hold.Kind == heldBySurplus)
}

// answer ends a question with a reload, which also brings what has changed meanwhile.
func (s *session) answer(t *table, answer string) {
	asked := t.Hold
	t.Hold, t.Answer = nil, answer
	s.unsettle()
	s.reload(t, "what held it was answered with "+answer)
	t.Load.After = asked.At
}

// answerByConfig answers a question that the config no longer asks.
func (s *session) answerByConfig(t *table) {
	switch {
	case !t.asking(), t.Redefined != "" && t.Hold.Kind == heldBySurplus:
	case t.Policy.Skip, t.rule.Truncate == config.TruncateIgnore:
		s.answer(t, config.TruncateIgnore)
	case t.Hold.Kind == heldByTruncate && t.rule.Truncate == config.TruncateApply:
		s.answer(t, config.TruncateApply)
	}
}

// decideRemoval says whether the rows that the copy has and the stage lacks are to go. It may hold the table instead.
//
// Rows that Logwake did not put there, or was told to keep, go only when the user says so, and so do
// those that an incremental table has outlived its source with. Losing most of a table counts as a truncate.
func (s *session) decideRemoval(ctx context.Context, t *table, pl *placing) (removes bool, err error) {
	precious := t.Surplus || t.Copy == nil && (pl.copyPlace.Foreign || !s.traits.Private && !t.Scrap)
	// Rows that have changed cannot be told from new ones, so those that are kept would be doubled.
	archive := t.Policy.Mode == config.ModeIncremental && t.Tracker != nil && t.Copy != nil && t.Load.Reason != byRequest &&
		(t.Redefined != bySettings || t.rule.DetectDeletes == 0)
	doubles := len(pl.copy.Key) == 0 && t.Redefined != "" && (t.Policy.Skip || t.Surplus || archive)
	precious = precious || archive
	switch {
	case !pl.copyPlace.Exists:
		return true, nil
	case t.Answer != "":
		return t.Answer == config.TruncateApply, nil
	case archive && !doubles && t.Redefined != bySettings:
		t.Answer = leave
		return false, nil
	case t.Load.Refresh && t.Surplus:
		s.timetable.skip(t.Name, "deletes: "+keptAsTold+"; to apply them again, run `logwake reload "+t.Name.String()+"`")
		return false, nil
	case t.Policy.Local, t.Policy.Skip && !doubles, !precious && !doubles && t.rule.Truncate == config.TruncateApply:
		return true, nil
	}
	extra, had, err := s.countExtra(ctx, t, pl, precious || doubles)
	switch rows := humanize.Comma(extra) + " of the " + humanize.Comma(had) + " rows"; {
	case err != nil:
		return false, err
	case extra == 0, !precious && !doubles && extra*2 <= had:
		return true, nil
	case doubles:
		s.ask(t, heldBySurplus, "it has no key, and its definition changed: "+rows+" in its copy are either deleted ones or old forms of the source's")
	case t.rule.Truncate == config.TruncateIgnore && t.Redefined == bySettings:
		s.ask(t, heldBySurplus, rows+" in its copy are not among those that its new settings select")
	case t.rule.Truncate == config.TruncateIgnore:
	case t.Surplus:
		s.ask(t, heldBySurplus, rows+" in its copy are not at the source, and some of those were kept on purpose")
	case archive:
		s.ask(t, heldBySurplus, rows+" in its copy are gone from the source, or are not among those that its new settings select")
	case precious:
		s.ask(t, heldBySurplus, fmt.Sprintf("%s that the destination's table %s had before the first load are not at the source", rows, pl.copy.Name))
	default:
		s.ask(t, heldByTruncate, rows+" in its copy are gone from the source")
	}
	return false, nil
}

func wasWritten(known *change.Table, column change.Column) bool {
	return known == nil || known.Index(column.Name) >= 0
}

// countExtra counts the copy's rows, and those that the stage lacks, before anything is altered.
func (s *session) countExtra(ctx context.Context, t *table, pl *placing, exactly bool) (extra, had int64, err error) {
	stored := s.storedLayout(t.Copy, pl.copy, t.Former, pl.copyPlace)
	wanted := pl.copy.Only(pl.copy.Identity())
	ours := &change.Table{Name: stored.Name}
	var common []int
	for i, column := range wanted.Columns {
		if old, kept := stored.Column(column.ID); kept && s.widens(old, column) && wasWritten(t.Copy, old) {
			column.Name, column.Type = old.Name, widest(column.Type, old.Type)
			ours.Columns, common = append(ours.Columns, column), append(common, i)
		}
	}
	if len(wanted.Key) == 0 && len(common) > 0 {
		wanted = wanted.Only(common)
	}
	byValue := len(ours.Columns) == len(wanted.Columns)
	if !byValue {
		wanted, ours.Columns = pl.stage.Only([]int{0}), stored.Columns[:1]
	}
	own := new(*ours)
	if i := slices.IndexFunc(stored.Columns, func(c change.Column) bool { return c.ID == ledger.Marks("")[0].ID }); i >= 0 {
		ours.Columns = slices.Concat(own.Columns, stored.Columns[i:i+1])
	}
	want := s.loadedRows(ctx, t, wanted)
	have := ledger.Unmarked(own, s.read(ctx, t, connector.Target{Table: ours}, nil))
	if !byValue {
		counting := func(count *int64) func(arrow.RecordBatch) error {
			return func(rows arrow.RecordBatch) error { *count += rows.NumRows(); return nil }
		}
		var wants int64
		if err = have(counting(&had)); err == nil {
			err = want(counting(&wants))
		}
		if exactly {
			wants = 0
		}
		return max(had-wants, 0), had, err
	}
	found, err := diff.Comparison{Table: wanted, Want: want, Have: have, Room: s.room(), OnlyIfHad: true, Expected: t.Load.Rows}.Run()
	if len(wanted.Key) == 0 && !exactly {
		found.Extra = max(found.Extra-found.Missing, 0) // the others were updated
	}
	return found.Extra, found.Had, err
}
