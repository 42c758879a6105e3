package shape

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Projection is a query that makes at most one row of each row, and keeps its key.
type Projection struct {
	// SQL reads the table Input, which has the columns in Reads and then RowNumber, and gives Out's columns and RowNumber.
	SQL   string        `json:"sql"`
	Reads []string      `json:"reads"`
	Out   *change.Table `json:"out"`
	// KeyFrom names the column that each of Out's key comes from.
	KeyFrom []string `json:"key_from"`
	Filters bool     `json:"filters,omitempty"`
}

// The names that a Projection's SQL uses.
const (
	Input     = connector.OwnPrefix + "_input_0"
	RowNumber = connector.OwnPrefix + "_row"
)

// ErrUnsent says that a Projection needs a cell which the log has left out.
var ErrUnsent = errors.New("the log left out a large value that it reads")

// run evaluates the query on the wanted rows, or on all if that is nil. It returns the result, and the row that each of its came from.
func (s *Shape) run(rows arrow.RecordBatch, wanted []bool) (result arrow.RecordBatch, origins []int32, err error) {
	p, numbers := s.Projection, change.NewBuilder(change.Type{Kind: change.Int32})
	for row := range int32(rows.NumRows()) {
		if wanted == nil || wanted[row] {
			numbers.AppendInt32(row)
		} else {
			numbers.AppendNull()
		}
	}
	columns, arrays := []change.Column{{Name: RowNumber, Type: change.Type{Kind: change.Int32}}}, []arrow.Array{numbers.Finish()}
	for _, name := range p.Reads {
		column, values := s.cast.Columns[s.cast.Index(name)], rows.Column(s.cast.Index(name))
		column.Type, _ = column.Type.Widen(values.DataType())
		columns, arrays = append(columns, column), append(arrays, values)
	}
	var outputs []string
	out := slices.Concat(p.Out.Columns, columns[:1])
	for _, column := range out {
		outputs = append(outputs, duck.Ident(column.Name))
	}
	query := func(cell func(i int) string, from string) string {
		inputs := make([]string, len(columns))
		for i, column := range columns {
			inputs[i] = cell(i) + "::" + duck.TypeName(column.Type) + " AS " + duck.Ident(column.Name)
		}
		return fmt.Sprintf("WITH %s AS NOT MATERIALIZED (SELECT %s %s) SELECT %s FROM (%s)", Input, strings.Join(inputs, ", "), from, strings.Join(outputs, ", "), p.SQL)
	}
	conn, err := s.planner.conn()
	if err == nil {
		out, err = conn.ScaledAs(query(func(int) string { return "NULL" }, ""), out)
	}
	if err == nil {
		sql := query(duck.IncomingColumn, "FROM "+duck.Incoming+" WHERE "+duck.IncomingColumn(0)+" IS NOT NULL")
		err = conn.Select(sql, change.Assemble(columns, arrays), out, math.MaxInt)(func(all arrow.RecordBatch) error {
			result, origins = change.Project(all, p.Out.AllColumns()), all.Column(len(out)-1).(*array.Int32).Values()
			return nil
		})
	}
	return result, origins, Failure(err)
}

// Failure turns DuckDB's refusal of a model's rows into the model's own problem.
func Failure(err error) error {
	refusal, ok := errors.AsType[*duck.Error](err)
	if !ok || !refusal.Of("Conversion", "Out of Range", "Invalid Input", "Binder", "Catalog", "Not implemented") {
		return err
	}
	// DuckDB quotes the value, which the model may be there to mask.
	cause := quoted.ReplaceAllString(Brief(err).Error(), "'…'")
	return &connector.Problem{Severity: connector.Hold, Cause: "its query failed: " + cause, Remedy: "mend the query, for example with TRY_CAST; or mend the row, and reload the model"}
}

var quoted = regexp.MustCompile(`['"].*['"]`)

// RepeatedKey is the problem of a model that gives two rows one key.
func RepeatedKey(key string) error {
	return &connector.Problem{
		Severity: connector.Hold, Cause: "its `key` is not unique: more than one row has " + key,
		Remedy: "name a key that is, or mend the query; or mend the rows, and reload the model",
	}
}

// places returns where the result has each of n rows, or None.
func (s *Shape) places(result arrow.RecordBatch, origins []int32, n int) ([]int32, error) {
	places := slices.Repeat([]int32{change.None}, n)
	for i, origin := range origins {
		if places[origin] != change.None {
			return nil, RepeatedKey(change.KeyText(change.Project(result, s.Out.Key), i))
		}
		places[origin] = int32(i)
	}
	return places, nil
}

func (s *Shape) projectRows(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	result, origins, err := s.run(rows, nil)
	if err == nil {
		_, err = s.places(result, origins, change.Count(rows))
	}
	return result, err
}

// projectChanges keeps each row at its index. One that the query does not give has only its key.
func (s *Shape) projectChanges(rows arrow.RecordBatch, list []change.Change) (arrow.RecordBatch, []change.Change, error) {
	p, wanted := s.Projection, make([]bool, rows.NumRows())
	for _, c := range list {
		if slices.ContainsFunc(c.Unsent, func(column int) bool { return slices.Contains(p.Reads, s.cast.Columns[column].Name) }) {
			return nil, nil, ErrUnsent
		}
		if c.Row != change.None {
			wanted[c.Row] = true
		}
	}
	result, origins, err := s.run(rows, wanted)
	if err != nil {
		return nil, nil, err
	}
	places, err := s.places(result, origins, len(wanted))
	if err != nil {
		return nil, nil, err
	}
	if result == nil {
		result = change.NewRowBuilder(p.Out.Columns).Finish()
	}
	arrays := slices.Clone(change.Take(p.Out.Columns, result, places).Columns())
	for i, column := range p.Out.Key {
		from, to := s.cast.Index(p.KeyFrom[i]), p.Out.Columns[column].Type
		if arrays[column] = rows.Column(from); !to.Equal(s.cast.Columns[from].Type) {
			if arrays[column], _, err = s.convertColumn(change.Project(rows, []int{from}), s.cast.Columns[from].Type, to, false); err != nil {
				return nil, nil, err
			}
		}
	}
	kept := make([]change.Change, 0, len(list))
	for _, c := range list {
		if c, concerns := leaving(c, c.Row != change.None && places[c.Row] != change.None); concerns {
			c.Unsent = nil
			kept = append(kept, c)
		}
	}
	return change.Assemble(p.Out.Columns, arrays), kept, nil
}
