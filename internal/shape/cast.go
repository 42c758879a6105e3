package shape

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// convert casts rows, and leaves the hidden columns out.
func (s *Shape) convert(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(s.Casts)+len(s.Hidden) == 0 {
		return rows, nil
	}
	arrays := make([]arrow.Array, len(s.kept))
	for i, index := range s.kept {
		column := s.In.Columns[index]
		to, cast := s.Casts[column.Name]
		if arrays[i] = rows.Column(index); !cast {
			continue
		}
		values, unfit, err := s.convertColumn(change.Project(rows, []int{index}), column.Type, to, slices.Contains(s.In.Key, index) || slices.Contains(s.Key, column.Name))
		if err != nil {
			return nil, err
		}
		if arrays[i] = values; unfit >= 0 {
			key := change.KeyText(change.Project(rows, s.In.Key), unfit)
			return nil, connector.Unfit(column.Name, key, fmt.Errorf("%s cannot hold it", duck.TypeName(to)), "text")
		}
	}
	return change.Assemble(s.cast.Columns, arrays), nil
}

// convertColumn converts a batch of one column, and finds the first value that does not come through; -1 if all do.
func (s *Shape) convertColumn(column arrow.RecordBatch, from, to change.Type, isKey bool) (values arrow.Array, unfit int, err error) {
	from, _ = from.Widen(column.Column(0).DataType())
	query := fmt.Sprintf("SELECT after, (before IS NOT NULL AND (after IS NULL OR %s)) IS TRUE FROM (SELECT %s AS before, TRY_CAST(before AS %s) AS after FROM %s)",
		alters(from, to, isKey), duck.IncomingAs(0, from), duck.TypeName(to), duck.Incoming)
	result, err := s.evaluate(query, column, change.Column{Type: to}, change.Column{Type: change.Type{Kind: change.Bool}})
	if err != nil {
		return nil, 0, err
	}
	for row := range change.Count(result) {
		if result.Column(1).(*array.Boolean).Value(row) {
			return nil, row, nil
		}
	}
	return result.Column(0), -1, nil
}

// alters returns the condition that a cast has changed a value. Text may be written in many ways, and
// whoever asks for a float accepts its rounding; but a key must come back as it was, or two could merge.
func alters(from, to change.Type, isKey bool) string {
	through := func(wider string) string {
		return fmt.Sprintf("TRY_CAST(before AS %s) <> after::%[1]s", wider)
	}
	switch parsed := from.Kind == change.Text || from.Kind == change.JSON; {
	case isKey:
	case to.Kind == change.Float32 || to.Kind == change.Float64 || to.Kind == change.JSON:
		return "false"
	case parsed && slices.Contains([]change.Kind{change.Int16, change.Int32, change.Int64, change.Decimal}, to.Kind):
		return through("DOUBLE")
	case parsed && to.Kind == change.Date:
		return through("TIMESTAMP")
	case parsed && to.Fields == nil:
		return "false"
	case parsed:
		return "TRY(before::" + duck.TypeName(to) + ") IS NULL" // TRY_CAST makes NULL of a part that does not fit
	}
	return "TRY_CAST(after AS " + duck.TypeName(from) + ") IS DISTINCT FROM before"
}

// SourceKeys turns keys of Out into keys of In.
func (s *Shape) SourceKeys(keys arrow.RecordBatch) (arrow.RecordBatch, error) {
	key, arrays := s.In.Pick(s.In.Key), slices.Clone(keys.Columns())
	for i, column := range key {
		if from, cast := s.Casts[column.Name]; cast {
			if column.Type.Elastic {
				column.Type.Scale = from.Scale
			}
			var err error
			if arrays[i], _, err = s.convertColumn(change.Project(keys, []int{i}), from, column.Type, false); err != nil {
				return nil, err
			}
		}
	}
	return change.Assemble(key, arrays), nil
}
