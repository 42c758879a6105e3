package shape

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Rules are what the config asks of one table's rows. They name its columns, and are stored.
type Rules struct {
	Casts map[string]change.Type `json:"casts,omitempty"`
	// Where sees the columns in Reads, as they are cast. Those in Hidden are there for it alone.
	Where  string   `json:"where,omitempty"`
	Reads  []string `json:"reads,omitempty"`
	Hidden []string `json:"hidden,omitempty"`
	// Key is the destination's key, where that is not the source's.
	Key []string `json:"key,omitempty"`
	// Projection is a model that is applied last.
	Projection *Projection `json:"projection,omitempty"`
}

// Shape turns a source's rows into those that are delivered.
type Shape struct {
	Rules
	// In describes the source's rows, and Out those that are delivered.
	In, Out *change.Table

	planner     *Planner
	cast        *change.Table // describes the rows before a Projection
	kept, reads []int         // of In's columns
}

// New returns the Shape of a table.
func (p *Planner) New(in *change.Table, rules Rules) *Shape {
	s := &Shape{Rules: rules, In: in, planner: p}
	for i, column := range in.Columns {
		if !slices.Contains(rules.Hidden, column.Name) {
			s.kept = append(s.kept, i)
		}
		if slices.Contains(rules.Reads, column.Name) {
			s.reads = append(s.reads, i)
		}
	}
	s.Out = in.Only(s.kept)
	for i, column := range s.Out.Columns {
		if to, cast := rules.Casts[column.Name]; cast {
			s.Out.Columns[i].Type, s.Out.Columns[i].Declared = to, ""
		}
	}
	if s.cast = s.Out; rules.Projection != nil {
		s.Out = rules.Projection.Out
	}
	return s
}

// Filters reports whether some rows may be left out.
func (r Rules) Filters() bool { return r.Where != "" || r.Projection != nil && r.Projection.Filters }

// Check finds a condition that cannot work on any row.
func (s *Shape) Check() error {
	if s.Where == "" {
		return nil
	}
	nulls := []string{"NULL"}
	for _, column := range s.In.Pick(s.reads) {
		nulls = append(nulls, s.typed("NULL", column)+" AS "+duck.Ident(column.Name))
	}
	conn, err := s.planner.conn()
	if err == nil {
		_, err = conn.Columns(fmt.Sprintf("FROM (SELECT %s) AS %s WHERE %s", strings.Join(nulls, ", "), duck.Ident(s.In.Name.Name), verdict(s.Where)))
	}
	if err != nil {
		return Brief(err)
	}
	return nil
}

// typed returns a value of a column as the type that it is delivered in.
func (s *Shape) typed(value string, column change.Column) string {
	value += "::" + duck.TypeName(column.Type)
	if to, cast := s.Casts[column.Name]; cast {
		value += "::" + duck.TypeName(to)
	}
	return value
}

// Rows shapes a scan's rows. It returns nil if none is left.
func (s *Shape) Rows(rows arrow.RecordBatch) (arrow.RecordBatch, error) {
	if s.Where != "" {
		passes, err := s.judge(rows)
		if err != nil {
			return nil, err
		}
		if rows = change.Select(s.In.Columns, rows, func(row int) bool { return passes[row] }); rows == nil {
			return nil, nil
		}
	}
	rows, err := s.convert(rows)
	if err != nil || s.Projection == nil {
		return rows, err
	}
	return s.projectRows(rows)
}

// judge says which rows pass the condition.
func (s *Shape) judge(rows arrow.RecordBatch) ([]bool, error) {
	var inputs []string
	for i, column := range s.In.Pick(s.reads) {
		column.Type, _ = column.Type.Widen(rows.Column(s.reads[i]).DataType())
		inputs = append(inputs, s.typed(duck.IncomingColumn(i), column)+" AS "+duck.Ident(column.Name))
	}
	read := s.reads
	if len(read) == 0 {
		read, inputs = []int{0}, []string{"NULL"}
	}
	query := fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s) AS %s", verdict(s.Where), strings.Join(inputs, ", "), duck.Incoming, duck.Ident(s.In.Name.Name))
	result, err := s.evaluate(query, change.Project(rows, read), change.Column{Type: change.Type{Kind: change.Bool}})
	if refusal, ok := errors.AsType[*duck.Error](err); ok && refusal.Of("Conversion", "Out of Range", "Invalid Input", "Binder") {
		cause := "`where` fails on one of its rows"
		if len(s.Hidden) == 0 { // DuckDB quotes the value
			cause += ": " + Brief(err).Error()
		}
		return nil, &connector.Problem{Severity: connector.Hold, Cause: cause, Remedy: "mend the condition, for example with TRY_CAST"}
	} else if err != nil {
		return nil, err
	}
	passes := make([]bool, rows.NumRows())
	for row := range passes {
		passes[row] = result.Column(0).(*array.Boolean).Value(row)
	}
	return passes, nil
}

// evaluate runs a query that gives one row for each of rows, in their order.
func (s *Shape) evaluate(query string, rows arrow.RecordBatch, columns ...change.Column) (result arrow.RecordBatch, err error) {
	conn, err := s.planner.conn()
	if err != nil {
		return nil, err
	}
	err = conn.SelectInOrder(query, rows, columns, math.MaxInt)(func(all arrow.RecordBatch) error {
		result = all
		return nil
	})
	if err == nil && change.Count(result) != change.Count(rows) {
		err = &connector.Problem{Severity: connector.Hold, Cause: "`where` gives other than one answer for each row", Remedy: "mend the condition"}
	}
	return result, err
}
