package sqlwriter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"logwake/internal/change"
	"logwake/internal/connector"
)

var errNotOpen = errors.New("the destination was not opened for writing")

type writer struct {
	dialect  Dialect
	traits   connector.Traits
	pipeline string
	current  *session // nil until Open or Begin
}

// New returns the Writer of a Dialect. It connects when first used.
func New(dialect Dialect, options connector.WriterOptions) connector.Writer {
	return &writer{dialect: dialect, traits: dialect.Traits(), pipeline: strings.ToLower(options.Pipeline)}
}

// session is a connection, and all that is forgotten with it.
type session struct {
	*Conn
	traits   connector.Traits
	pipeline string
	epoch    int64 // zero if it may only read
	begun    bool  // a transaction is open on the server
	tables   map[change.TableName]*Table
	wear     map[string]int // by scratch table: the rows that it has had
}

func (w *writer) connect(ctx context.Context, writing bool) (*session, error) {
	conn, err := w.dialect.Connect(ctx, writing)
	if err != nil {
		return nil, err
	}
	return &session{Conn: conn, traits: w.traits, pipeline: w.pipeline, tables: map[change.TableName]*Table{}, wear: map[string]int{}}, nil
}

// aside looks at the destination on a connection of its own, so as to disturb no transaction.
func aside[T any](ctx context.Context, w *writer, look func(*session) (T, error)) (found T, err error) {
	s, err := w.connect(ctx, false)
	if err != nil {
		return found, err
	}
	defer s.Close()
	found, err = look(s)
	return found, s.setUpProblem(ctx, err)
}

// setUpProblem explains a Fault that is no table's.
func (s *session) setUpProblem(ctx context.Context, err error) error {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return err
	}
	_ = s.run(ctx, "ROLLBACK")
	problems, _ := s.CheckServer(ctx)
	if refusal := (&connector.Place{Problems: problems}).Refusal(); refusal != nil {
		return refusal
	}
	return &connector.Problem{Cause: "Logwake cannot keep its state at the destination: " + fault.Reason, Remedy: fault.Remedy}
}

func (w *writer) Traits() connector.Traits { return w.traits }

func (w *writer) Identity(ctx context.Context) (string, error) {
	return aside(ctx, w, func(s *session) (string, error) { return s.Identity, nil })
}

func (w *writer) State(ctx context.Context) (connector.State, error) {
	return aside(ctx, w, func(s *session) (connector.State, error) {
		if exists, err := s.hasState(ctx); !exists {
			return connector.State{Records: map[string]string{}}, err
		}
		return s.readState(ctx)
	})
}

func (w *writer) Open(ctx context.Context) (connector.State, error) {
	w.Close()
	s, err := w.connect(ctx, true)
	if err != nil {
		return connector.State{}, err
	}
	state, err := s.takeOver(ctx)
	if err != nil {
		defer s.Close()
		return state, s.setUpProblem(ctx, err)
	}
	w.current = s
	return state, nil
}

func (w *writer) Begin(ctx context.Context) (_ connector.Tx, err error) {
	if w.current != nil && (w.current.begun || w.current.epoch == 0) {
		w.Close() // a transaction was abandoned
	}
	if w.current == nil {
		if w.current, err = w.connect(ctx, false); err != nil {
			return nil, err
		}
	}
	return &tx{session: w.current, writer: w, stamps: map[change.TableName]string{}, journalled: map[string][]string{}}, nil
}

func (w *writer) Close() {
	if w.current != nil {
		w.current.Close()
		w.current = nil
	}
}

// orTaken returns ErrTaken in place of an error that a later Writer caused by ending the session.
func (w *writer) orTaken(ctx context.Context, s *session, err error) error {
	if _, lasting := errors.AsType[*connector.Problem](err); lasting || err == nil || s.epoch == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if epoch, _ := aside(ctx, w, func(s *session) (int64, error) { return s.readEpoch(ctx) }); epoch > s.epoch {
		return connector.ErrTaken
	}
	return err
}

func (s *session) begin() {
	switch {
	case s.begun:
	case s.epoch == 0:
		s.Defer(s.Snapshot)
	default:
		s.Defer(s.Begin)
	}
	s.begun = true
}

func (s *session) commit(ctx context.Context) error {
	_, err := s.Exec(ctx, "COMMIT")
	s.begun = err != nil
	return err
}

func (s *session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Strings returns the rows of a small query, with NULL as the empty string.
func Strings(ctx context.Context, s Session, format string, args ...any) (rows [][]string, err error) {
	err = s.Query(ctx, fmt.Sprintf(format, args...), func(cells [][]byte) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}
