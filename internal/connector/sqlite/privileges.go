package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// checkFile checks the folder too, since the write-ahead log is made there.
func (d destination) checkFile() *connector.Problem {
	folder := filepath.Dir(d.realPath())
	for _, path := range []string{folder, d.path} {
		switch err := unix.Access(path, unix.W_OK); {
		case errors.Is(err, fs.ErrNotExist) && path == folder:
			return &connector.Problem{Cause: fmt.Sprintf("the folder %s does not exist", folder), Remedy: fmt.Sprintf("mkdir -p %q", folder)}
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return &connector.Problem{Cause: fmt.Sprintf("cannot write %s: %v", path, err), Remedy: "let this user write it, or name another file"}
		}
	}
	return nil
}

func (s *session) CheckServer(context.Context) (problems []*connector.Problem, _ error) {
	if problem := s.checkFile(); problem != nil {
		problems = append(problems, problem)
	}
	return problems, nil
}

func (s *session) Check(ctx context.Context, table *change.Table, has *sqlwriter.Table) ([]*connector.Problem, error) {
	if has == nil {
		if strings.HasPrefix(lowerASCII(table.Name.Name), "sqlite_") {
			return []*connector.Problem{{Cause: "SQLite reserves the name " + table.Name.Name, Remedy: "give the table another name with `as:`"}}, nil
		}
		return nil, nil
	}
	if len(table.Key) == 0 && has.RowID == "" {
		return []*connector.Problem{{
			Cause: fmt.Sprintf("the destination's table %s is WITHOUT ROWID, and the source's has no key", table.Name), Remedy: "name its key with `key:`",
		}}, nil
	}
	triggers, err := sqlwriter.Strings(ctx, s, "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = %s COLLATE NOCASE", literal(has.Name.Name))
	return sqlwriter.WarnOfTriggers(table.Name, len(triggers) > 0, ""), err
}
