// Package duckdb is the replica: a DuckDB file, or memory, inside the process.
//
// Tables have no index or constraint. A batch is applied as one DELETE by join and one INSERT,
// which is faster than an upsert, and nothing is ever UPDATEd, because under overlapping readers
// that stops DuckDB from checkpointing.
package duckdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// Writer writes one pipeline into a replica.
type Writer struct {
	db       *duck.DB
	path     string
	pipeline string
	readOnly bool

	catalog *duck.Catalog // nil until attached
	conn    *duck.Conn
	epoch   string
	churn   map[change.TableName]*churn
}

// New returns a Writer for the replica at path, which is duck.Memory or one of db's files.
// A readOnly Writer serves only for looking.
func New(db *duck.DB, path, pipeline string, readOnly bool) *Writer {
	return &Writer{db: db, path: path, pipeline: pipeline, readOnly: readOnly, churn: map[change.TableName]*churn{}}
}

// Attach opens the replica, making it if it is missing, and returns its catalog's name.
func (w *Writer) Attach() (string, error) {
	catalog, err := w.db.Attach(w.path, w.readOnly)
	if err != nil {
		return "", w.explainAttach(err)
	}
	w.catalog = catalog
	if w.conn == nil {
		if w.conn, err = w.db.Connect(); err != nil {
			return "", err
		}
		// An INSERT that must keep its order compresses on one thread.
		if err := w.conn.Exec("SET SESSION preserve_insertion_order = false"); err != nil {
			return "", err
		}
	}
	return catalog.Name, nil
}

// Conn returns the connection that has the Writer's transaction. It lasts until Close.
func (w *Writer) Conn() *duck.Conn { return w.conn }

// attachExisting is Attach for a caller that must not make the file.
func (w *Writer) attachExisting() (exists bool, err error) {
	if w.conn != nil {
		return true, nil
	}
	if w.path != duck.Memory {
		if _, err := os.Stat(w.path); errors.Is(err, fs.ErrNotExist) {
			if _, err := os.Stat(filepath.Dir(w.path)); err != nil {
				return false, &connector.Problem{
					Cause:  fmt.Sprintf("the replica's folder %s does not exist", filepath.Dir(w.path)),
					Remedy: "make the folder, or name a file in another",
				}
			}
			return false, nil
		}
	}
	_, err = w.Attach()
	return err == nil, err
}

func (w *Writer) explainAttach(err error) error {
	if strings.Contains(err.Error(), "Could not set lock") {
		_, holder, _ := strings.Cut(err.Error(), "Conflicting lock is held ")
		holder, _, _ = strings.Cut(holder, ")")
		return &connector.Problem{
			Cause:  fmt.Sprintf("another process has the replica %s open (%s)", w.path, strings.TrimPrefix(strings.Replace(holder, " (", ", ", 1), "in ")),
			Remedy: "stop that process; or, if it is Logwake, query it with `logwake sql` and no --db",
		}
	}
	return &connector.Problem{
		Cause:  fmt.Sprintf("the replica %s cannot be opened: %v", w.path, err),
		Remedy: "name a DuckDB file that this user may write, or a new file",
	}
}

// Traits implements connector.Writer. DuckDB folds ASCII letters even in quoted names.
func (w *Writer) Traits() connector.Traits {
	return connector.Traits{Fold: duck.FoldName, Private: true}
}

// Identity implements connector.Writer.
func (w *Writer) Identity(context.Context) (string, error) { return "replica " + w.path, nil }

// Lead implements connector.Writer. The file's lock has kept other processes out already.
func (w *Writer) Lead(context.Context) (connector.Lease, error) { return wholeProcess{}, nil }

type wholeProcess struct{}

func (wholeProcess) Lost() <-chan struct{} { return nil }
func (wholeProcess) End()                  {}

// Close rolls back any open transaction. The Writer can be opened again.
func (w *Writer) Close() {
	if w.conn != nil {
		w.conn.Close()
		w.conn = nil
	}
}

// atomically runs work in a transaction of its own, apart from the catalog's other writers.
func (w *Writer) atomically(work func() error) error {
	w.catalog.Lock()
	defer w.catalog.Unlock()
	if err := w.conn.Exec("BEGIN"); err != nil {
		return err
	}
	if err := work(); err != nil {
		_ = w.conn.Exec("ROLLBACK")
		return err
	}
	return w.conn.Exec("COMMIT")
}
