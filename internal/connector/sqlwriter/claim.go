package sqlwriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
)

const otherName = "give the table another name with `as:`"

// owner is a row of the table owners. A name that was released has no pipeline, and keeps its mark.
type owner struct {
	recorded       bool
	pipeline, mark string
}

// made reports whether Logwake made the table.
func (o owner) made(table *Table) bool { return o.mark != "" && o.mark == table.Mark }

func (s *session) digest(name change.TableName) string {
	return Digest(s.traits.Fold(name.Schema), s.traits.Fold(name.Name))
}

func (s *session) ownerOf(ctx context.Context, name change.TableName) (owner, error) {
	rows, err := Strings(ctx, s, "SELECT pipeline, mark FROM %s WHERE digest = '%s'", s.state("owners"), s.digest(name))
	if len(rows) == 0 {
		return owner{}, err
	}
	return owner{true, rows[0][0], rows[0][1]}, nil
}

// record makes the pipeline a name's owner, in place of was.
func (s *session) record(name change.TableName, was owner, mark string) {
	switch {
	case !was.recorded:
		s.Defer(fmt.Sprintf("INSERT INTO %s VALUES ('%s', %s)", s.state("owners"), s.digest(name),
			Join([]string{name.Schema, name.Name, s.pipeline, mark}, ", ", s.Literal)))
	case was.pipeline != s.pipeline || was.mark != mark:
		s.Defer(fmt.Sprintf("UPDATE %s SET %s, mark = %s WHERE digest = '%s'", s.state("owners"), s.mine(), s.Literal(mark), s.digest(name)))
	}
}

// refuseName says why the pipeline cannot have a name, if it cannot.
func (s *session) refuseName(name change.TableName, o owner) *connector.Problem {
	schema, table := s.traits.Fold(name.Schema), s.traits.Fold(name.Name)
	if schema == connector.OwnPrefix {
		table = schema + "_" + table
	}
	switch {
	case strings.HasPrefix(table, connector.OwnPrefix) && !strings.HasPrefix(table, connector.OwnPrefix+"_current_"):
		return &connector.Problem{Cause: fmt.Sprintf("the name %s is reserved for Logwake", name), Remedy: otherName}
	case o.pipeline != "" && o.pipeline != s.pipeline:
		return &connector.Problem{
			Cause:  fmt.Sprintf("the destination's table %s belongs to the pipeline %s", name, o.pipeline),
			Remedy: fmt.Sprintf("to carry on from that pipeline, name this one %s; otherwise %s", o.pipeline, otherName),
		}
	}
	return nil
}

type places = map[change.TableName]*connector.Place

func (w *writer) Claim(ctx context.Context, tables []*change.Table, dryRun bool) (places, error) {
	if dryRun {
		return aside(ctx, w, func(s *session) (places, error) { return s.survey(ctx, tables, false) })
	}
	s := w.current
	if s == nil || s.epoch == 0 || s.begun {
		return nil, errNotOpen
	}
	s.begin()
	s.Defer(fmt.Sprintf("UPDATE %s SET version = version", s.state("format"))) // claims take turns
	err := s.checkEpoch(ctx)
	var found places
	if err == nil {
		found, err = s.survey(ctx, tables, true)
	}
	if err == nil {
		err = s.commit(ctx)
	}
	return found, w.orTaken(ctx, s, s.setUpProblem(ctx, err))
}

// survey says what is under each table's name, and with take records the names that do not refuse.
func (s *session) survey(ctx context.Context, tables []*change.Table, take bool) (places, error) {
	general, err := s.CheckServer(ctx)
	if err != nil {
		return nil, err
	}
	hasState := take
	if !take {
		hasState, err = s.hasState(ctx)
		explained := errors.As(err, new(*Fault)) && slices.ContainsFunc(general, (*connector.Problem).Blocks)
		if err != nil && !explained {
			return nil, err
		}
	}
	found := places{}
	for _, table := range tables {
		var o owner
		if hasState {
			if o, err = s.ownerOf(ctx, table.Name); err != nil {
				return nil, err
			}
		}
		place, err := s.inspect(ctx, table, o)
		if err != nil {
			return nil, err
		}
		place.Problems = append(place.Problems, general...)
		general = slices.DeleteFunc(general, func(p *connector.Problem) bool { return !p.Blocks() }) // one warning will do
		if found[table.Name] = place; take && place.Refusal() == nil {
			s.record(table.Name, o, o.mark)
			delete(s.tables, table.Name)
		}
	}
	return found, nil
}

func (w *writer) Release(ctx context.Context) error {
	_, err := aside(ctx, w, func(s *session) (int64, error) {
		if exists, err := s.hasState(ctx); !exists {
			return 0, err
		}
		return s.Exec(ctx, fmt.Sprintf("UPDATE %s SET pipeline = '' WHERE %s", s.state("owners"), s.mine()))
	})
	return err
}
