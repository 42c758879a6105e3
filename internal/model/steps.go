package model

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

const redoSuffix = ".redo"

type verb int

const (
	begins verb = iota
	creates
	unstages
	publishes
	alters
	applies
	ends
)

// step is one call of a Tx. A file's first and last have the tokens before and after.
type step struct {
	Verb   verb
	Token  string
	Target connector.Target
	To     *change.Table

	Truncate                                      bool
	Fill, Deletes, Inserts, Updates, Patch, Bases stored
	FromBase                                      [][]bool
}

// stored is a record batch, or nil, that gob can encode.
type stored struct{ rows arrow.RecordBatch }

func (s stored) GobEncode() ([]byte, error) {
	if s.rows == nil {
		return nil, nil
	}
	return change.Marshal(s.rows)
}

func (s *stored) GobDecode(data []byte) (err error) {
	if len(data) > 0 {
		s.rows, err = change.Unmarshal(data)
	}
	return err
}

func applying(target connector.Target, delta change.Delta) step {
	s := step{Verb: applies, Target: target, Truncate: delta.Truncate, Deletes: stored{delta.Deletes}, Inserts: stored{delta.Inserts}, Updates: stored{delta.Updates}}
	if p := delta.Patches; p != nil {
		s.Patch, s.Bases, s.FromBase = stored{p.Rows}, stored{p.Bases}, p.FromBase
	}
	return s
}

func (s step) take(ctx context.Context, tx connector.Tx) (missing []int32, err error) {
	switch s.Verb {
	case creates:
		return nil, tx.Create(ctx, s.Target)
	case unstages:
		return nil, tx.Unstage(ctx, s.Target.Name)
	case publishes:
		return nil, tx.Publish(ctx, s.Target.Table)
	case alters:
		return nil, tx.Alter(ctx, s.Target, s.To, s.Fill.rows)
	}
	delta := change.Delta{Truncate: s.Truncate, Deletes: s.Deletes.rows, Inserts: s.Inserts.rows, Updates: s.Updates.rows}
	if s.Patch.rows != nil {
		delta.Patches = &change.Patches{Rows: s.Patch.rows, Bases: s.Bases.rows, FromBase: s.FromBase}
	}
	return tx.Apply(ctx, s.Target, delta)
}

// stepFile takes a transaction's steps.
type stepFile struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

func (s *Store) newStepFile() (f *stepFile, err error) {
	f = &stepFile{}
	if f.file, err = os.OpenFile(s.path+redoSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, err
	}
	f.buffer = bufio.NewWriter(f.file)
	f.encoder = gob.NewEncoder(f.buffer)
	return f, f.add(step{Verb: begins, Token: s.token})
}

func (f *stepFile) add(s step) error {
	return f.encoder.Encode(s)
}

func (f *stepFile) finish(token string) error {
	return cmp.Or(f.add(step{Verb: ends, Token: token}), f.buffer.Flush(), f.file.Close())
}

func (f *stepFile) close() {
	_ = f.file.Close()
}

var errOtherSteps = errors.New("the steps are those of another transaction")

// redo takes again the steps that lead to a token.
func (s *Store) redo(ctx context.Context, token string) error {
	file, err := os.Open(s.path + redoSuffix)
	if err != nil {
		return err
	}
	defer file.Close()
	tx, err := s.writer.Begin(ctx)
	for decoder := gob.NewDecoder(file); err == nil; {
		var next step
		switch err = decoder.Decode(&next); {
		case err != nil:
		case next.Verb == begins && next.Token != s.token, next.Verb == ends && next.Token != token:
			return errOtherSteps
		case next.Verb == ends:
			s.token = token
			return tx.Commit(ctx, connector.State{Position: change.Position(token)})
		case next.Verb != begins:
			_, err = next.take(ctx, tx)
		}
	}
	return err
}
