package model

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Local is the Writer of a DuckDB database.
type Local interface {
	connector.Writer
	Attach() (catalog string, err error)
	Conn() *duck.Conn
}

// Store keeps models' inputs and results in a local database, in step with a destination.
//
// The two cannot commit together, and the destination's state is the only one that counts. So each
// transaction of the Store gets a token, which the destination stores, and:
//
//  1. Its steps are written to a file as they are taken.
//  2. The destination commits, and then the Store.
//  3. A Store that is opened one token behind takes the file's steps again. Any other is lost, which
//     costs a reload: so the file need not be durable.
type Store struct {
	db     *duck.DB
	path   string
	writer Local

	catalog string // empty until it is opened
	token   string
	tx      *storeTx
	traced  map[change.TableName]map[string]bool
}

// NewStore returns a Store that is not yet open. path is one of db's files.
func NewStore(db *duck.DB, path string, writer Local) *Store {
	return &Store{db: db, path: path, writer: writer}
}

// Name returns the name under which a Store keeps a table.
func Name(of change.TableName) change.TableName {
	return change.TableName{Schema: "main", Name: fmt.Sprintf("%s %.4x", of, sha256.Sum256([]byte(of.Schema+"\x00"+of.Name)))}
}

func (s *Store) ident(name change.TableName) string {
	return duck.Ident(s.catalog, name.Schema, name.Name)
}

// Open reports whether the Store has what it had when the destination stored a token. If not, it is empty.
func (s *Store) Open(ctx context.Context, token string) (intact bool, err error) {
	state, err := s.attach(ctx)
	if err != nil && strings.Contains(err.Error(), "another process") {
		return false, err
	}
	if s.token = string(state.Position); err == nil && s.token != token && token != "" {
		err = s.redo(ctx, token)
	}
	if err == nil && s.token == token {
		return true, nil
	} else if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err := s.Erase(); err != nil {
		return false, err
	}
	_, err = s.attach(ctx)
	return false, err
}

func (s *Store) attach(ctx context.Context) (state connector.State, err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return state, err
	}
	if s.catalog, err = s.writer.Attach(); err != nil {
		return state, err
	}
	return s.writer.Open(ctx)
}

// Erase closes the Store and removes its files.
func (s *Store) Erase() error {
	s.Release()
	for _, suffix := range []string{".wal", "", redoSuffix} {
		if err := os.Remove(s.path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.token = ""
	return nil
}

// Keep removes every table but the named ones and their stages, outside any transaction.
func (s *Store) Keep(names []change.TableName) error {
	rows, err := s.writer.Conn().Strings("SELECT table_name FROM duckdb_tables() WHERE database_name = $1 AND schema_name = 'main'", s.catalog)
	for _, row := range rows {
		if err == nil && !slices.ContainsFunc(names, func(name change.TableName) bool { return strings.HasSuffix(row[0], name.Name) }) {
			err = s.writer.Conn().Exec("DROP TABLE " + s.ident(change.TableName{Schema: "main", Name: row[0]}))
		}
	}
	return err
}

// IsOpen reports whether Open has been called since the last Close.
func (s *Store) IsOpen() bool { return s.catalog != "" }

// Tx returns the open transaction, opening one if need be. Only the Store commits it.
func (s *Store) Tx(ctx context.Context) (connector.Tx, error) {
	if s.tx == nil {
		tx, err := s.writer.Begin(ctx)
		if err != nil {
			return nil, err
		}
		s.tx = &storeTx{Tx: tx, store: s, touched: map[change.TableName]*touch{}}
	}
	return s.tx, nil
}

// Prepare ends the transaction's steps, and returns the token for the destination; it is empty if there were none.
func (s *Store) Prepare() (token string, err error) {
	if s.tx == nil || s.tx.steps == nil {
		return "", nil
	}
	s.tx.token = rand.Text()
	return s.tx.token, s.tx.steps.finish(s.tx.token)
}

// Commit ends the transaction, if there is one, after the destination's.
func (s *Store) Commit(ctx context.Context) error {
	tx := s.tx
	if tx == nil {
		return nil
	}
	if err := tx.dropChanged(); err != nil {
		return err
	}
	if s.tx = nil; tx.token != "" {
		s.token = tx.token
	}
	return tx.Commit(ctx, connector.State{Position: change.Position(s.token)})
}

// Close rolls back.
func (s *Store) Close() {
	if s.tx != nil && s.tx.steps != nil {
		s.tx.steps.close()
	}
	s.writer.Close()
	s.tx, s.catalog = nil, ""
}

// Release is Close that also lets another process open the file.
func (s *Store) Release() {
	s.Close()
	_ = s.db.Detach(s.path) // the next Open says what is wrong, if anything still is
}
