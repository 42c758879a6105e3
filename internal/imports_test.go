package internal

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mayImport says what each package may import of the project, besides its own subpackages. It is
// the map in docs/architecture.md. A key that ends in /* stands for each package below it.
var mayImport = map[string][]string{
	"change":      {},
	"change/*":    {"change"},
	"duck":        {"change"},
	"diff":        {"change"},
	"ledger":      {"change", "connector", "diff"},
	"shape":       {"change", "connector", "duck"},
	"cursor":      {"change", "connector"},
	"model":       {"change", "connector", "diff", "duck", "shape"},
	"testbed":     {},
	"status":      {"change"},
	"config":      {"change"},
	"connector":   {"change"},
	"connector/*": {"change", "change/celltext", "connector", "connector/sqlwriter", "duck"},
	"pipeline":    {"change", "config", "connector", "cursor", "diff", "duck", "ledger", "model", "shape", "status"},
	"query":       {"change", "duck", "status"},
	"server/*":    {"query", "status"},
	"alert":       {"status"},
	"demo":        {"testbed"},
	"cli":         {"alert", "change", "config", "connector", "demo", "duck", "model", "pipeline", "query", "server/httpapi", "status"},
}

func TestImportsPointOneWay(t *testing.T) {
	checked := 0
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == "." {
			return err
		}
		found, _ := build.ImportDir(path, 0)
		if len(found.GoFiles) == 0 {
			return nil
		}
		parts := strings.Split(path, "/")
		rule, home := parts[0], parts[0]
		if len(parts) > 1 {
			rule, home = parts[0]+"/*", parts[0]+"/"+parts[1]
		}
		require.Contains(t, mayImport, rule, "%s has no place in the architecture", path)
		for _, imported := range found.Imports {
			name, ours := strings.CutPrefix(imported, "logwake/internal/")
			own := len(parts) > 1 && strings.HasPrefix(name, home+"/")
			require.True(t, !ours || own || slices.Contains(mayImport[rule], name), "%s imports %s", path, name)
			if rule == "pipeline" || rule == "change" || rule == "connector" {
				require.NotRegexp(t, `pgx|pglogrepl|duckdb`, imported, "%s must know no database", path)
			}
		}
		checked++
		return nil
	}))
	require.GreaterOrEqual(t, checked, len(mayImport))
}
