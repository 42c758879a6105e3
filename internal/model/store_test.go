package model

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStoreThatCannotCatchUpIsEmptied(t *testing.T) {
	for name, damage := range map[string]func(w *world, earlier string) error{
		"its file is gone":         func(w *world, _ string) error { return os.Remove(w.store.path) },
		"its steps are gone":       func(w *world, _ string) error { return os.Remove(w.store.path + redoSuffix) },
		"its steps are cut short":  func(w *world, _ string) error { return os.Truncate(w.store.path+redoSuffix, 100) },
		"the destination is older": func(w *world, earlier string) error { w.token = earlier; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit()
			earlier := w.token
			w.put("a", row{"1", "1", "1", "1"})
			w.commit()
			w.put("a", row{"2", "2", "2", "2"})
			w.token = w.prepare()
			w.store.Release()
			require.NoError(t, damage(w, earlier))

			intact, err := w.store.Open(t.Context(), w.token)
			require.NoError(t, err)
			require.False(t, intact)
			left, err := w.store.writer.Conn().Strings("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'")
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}
