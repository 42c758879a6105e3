// Package sqlite writes to a SQLite file.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// busyTimeout is how long a transaction waits for another writer of the file.
const busyTimeout = 10 * time.Second

// destination is the sqlwriter.Dialect.
type destination struct{ path string }

// NewWriter returns a Writer for sqlite:/absolute/path. It opens the file when first used.
func NewWriter(address string, options connector.WriterOptions) (connector.Writer, error) {
	path, _ := strings.CutPrefix(address, "sqlite:")
	if !filepath.IsAbs(path) {
		return nil, &connector.Problem{Cause: address + " does not name a file", Remedy: "write the destination as sqlite:/PATH/TO/FILE", InConfig: true}
	}
	return sqlwriter.New(destination{filepath.Clean(path)}, options), nil
}

func (destination) Traits() connector.Traits { return connector.Traits{Flat: true, Fold: lowerASCII} }

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// session is a connection to the file.
type session struct {
	destination
	sqlwriter.DriverConn
	conn *sqlite3.SQLiteConn
}

func (d destination) Connect(ctx context.Context, writing bool) (*sqlwriter.Conn, error) {
	mode := "rwc"
	if problem := d.checkFile(); writing && problem != nil {
		return nil, problem
	}
	if !writing {
		// To look at a file that is not there is to look at an empty database.
		if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) {
			mode = "memory"
		} else {
			mode = "rw"
		}
	}
	file := url.URL{Scheme: "file", Path: d.path, RawQuery: fmt.Sprintf("mode=%s&_mutex=no&_busy_timeout=%d", mode, busyTimeout.Milliseconds())}
	conn, err := new(sqlite3.SQLiteDriver).Open(file.String())
	if err != nil {
		return nil, d.classify(err)
	}
	s := &session{destination: d, conn: conn.(*sqlite3.SQLiteConn)}
	s.DriverConn = sqlwriter.DriverConn{Conn: s.conn, Classify: d.classify}
	if err := s.setUp(ctx, writing); err != nil {
		s.Close()
		return nil, err
	}
	return &sqlwriter.Conn{Session: s, Catalog: s, Types: datatypes{}, Syntax: syntax(), Identity: "file " + d.realPath()}, nil
}

func (s *session) setUp(ctx context.Context, writing bool) error {
	if err := s.conn.RegisterFunc(exactFunction, exact, true); err != nil {
		return err
	}
	_, err := s.Exec(ctx, `
		PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = OFF; PRAGMA automatic_index = OFF;
		PRAGMA cache_size = -65536; PRAGMA temp.cache_size = -32768; PRAGMA journal_size_limit = 67108864`)
	if err != nil || !writing {
		return err
	}
	// Changing the mode does not wait for another connection that is doing the same.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		_, err := s.Exec(ctx, "PRAGMA journal_mode = WAL")
		if refusal, _ := errors.AsType[sqlite3.Error](err); refusal.Code != sqlite3.ErrBusy || time.Since(start) > busyTimeout {
			return err
		}
	}
}

// exactFunction prints a float with all its bits, which no function of SQLite's does.
const exactFunction = "logwake_exact"

func exact(value any) string {
	if float, ok := value.(float64); ok {
		return strconv.FormatUint(math.Float64bits(float), 16)
	}
	return fmt.Sprintf("%T %[1]x", value)
}

// realPath is the same for every path to the file.
func (d destination) realPath() string {
	if path, err := filepath.EvalSymlinks(d.path); err == nil {
		return path
	}
	return d.path
}
