// Package duck is the embedded DuckDB: one locked-down instance for the process, with each replica
// attached to it as a catalog.
package duck

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Memory is the path, and the catalog, of the replica that is kept in memory.
const Memory = "memory"

// rowGroup is the number of rows that DuckDB compresses together, a quarter of its default. A
// batch of changes then has several, which are compressed in parallel and need not pass through the WAL.
const rowGroup = 30_720

// Options configure Open.
type Options struct {
	// Files lists every database file that will be attached: the instance can touch no other.
	Files []string
	// MemoryLimit is in bytes; zero leaves DuckDB's default.
	MemoryLimit int64
	// SpillDir takes what does not fit in memory; empty forbids spilling.
	SpillDir string
}

// DB is a DuckDB instance. It is safe for concurrent use.
type DB struct {
	handle mapping.Database

	mu       sync.Mutex
	catalogs map[string]*Catalog // by absolute path
}

// Catalog is an attached database.
type Catalog struct {
	// Name is the file's base name, extension included, so that it is never mistaken for a schema.
	Name string
	// Mutex serialises changes that the catalog's writers share, such as making a schema.
	sync.Mutex
}

// Open starts an instance that cannot load extensions, reach other files, or be reconfigured.
func Open(options Options) (*DB, error) {
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_community_extensions":   "false",
		// A checkpoint would otherwise rewrite every table that has had deletes, and stall its writer.
		"max_vacuum_tasks": "0",
		"temp_directory":   options.SpillDir,
	}
	if options.MemoryLimit > 0 {
		settings["memory_limit"] = strconv.FormatInt(options.MemoryLimit, 10) + "B"
	}
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) == mapping.StateError {
			return nil, fmt.Errorf("DuckDB refused the setting %s=%s", name, value)
		}
	}
	db := &DB{catalogs: map[string]*Catalog{Memory: {Name: Memory}}}
	var message string
	if mapping.OpenExt("", &db.handle, config, &message) == mapping.StateError {
		return nil, fmt.Errorf("start DuckDB: %s", message)
	}
	if err := db.lockDown(options.Files); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func (db *DB) lockDown(files []string) error {
	var allowed []string
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		for _, suffix := range []string{"", ".wal", ".wal.checkpoint", ".wal.recovery"} {
			allowed = append(allowed, Literal(path+suffix))
		}
	}
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.registerIncoming(); err != nil {
		return err
	}
	// The row group pruner can give ORDER BY ... LIMIT the wrong rows.
	return conn.Exec(`SET GLOBAL TimeZone = 'UTC';
		SET disabled_optimizers = 'row_group_pruner';
		SET allowed_paths = [` + strings.Join(allowed, ", ") + `];
		SET allowed_configs = ['preserve_insertion_order'];
		SET enable_external_access = false;
		SET lock_configuration = true`)
}

// Attach opens the database at path, which is Memory or one of Options.Files, and makes it if it is
// missing and not readOnly. Attaching a path again returns the same Catalog, in working order.
func (db *DB) Attach(path string, readOnly bool) (*Catalog, error) {
	if path != Memory {
		var err error
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	attach := func(name string) error {
		return db.exec(fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, READ_ONLY %t, ROW_GROUP_SIZE %d)", Literal(path), Ident(name), readOnly, rowGroup))
	}
	if catalog := db.catalogs[path]; catalog != nil {
		if path == Memory || db.exec("SHOW TABLES FROM "+Ident(catalog.Name, "main")) == nil {
			return catalog, nil
		}
		// A checkpoint that fails, as on a full disk, leaves the database unusable until it is opened again.
		if err := db.exec("DETACH DATABASE IF EXISTS " + Ident(catalog.Name)); err != nil && !strings.Contains(err.Error(), "invalidated") {
			return nil, err
		}
		return catalog, attach(catalog.Name)
	}
	name := filepath.Base(path)
	for n := 2; slices.ContainsFunc(db.names(), func(taken string) bool { return strings.EqualFold(taken, name) }); n++ {
		name = fmt.Sprintf("%s_%d", filepath.Base(path), n)
	}
	if err := attach(name); err != nil {
		return nil, err
	}
	db.catalogs[path] = &Catalog{Name: name}
	return db.catalogs[path], nil
}

// Detach closes the database at path, if it is open, so that another process can open it.
func (db *DB) Detach(path string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	catalog := db.catalogs[path]
	if catalog == nil || path == Memory {
		return nil
	}
	delete(db.catalogs, path)
	return db.exec("DETACH DATABASE IF EXISTS " + Ident(catalog.Name))
}

// Catalogs returns the names of the attached databases, Memory among them, sorted.
func (db *DB) Catalogs() []string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.names()
}

func (db *DB) names() []string {
	names := make([]string, 0, len(db.catalogs))
	for _, catalog := range db.catalogs {
		names = append(names, catalog.Name)
	}
	slices.Sort(names)
	return names
}

func (db *DB) exec(sql string) error {
	conn, err := db.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(sql)
}

// Close releases the instance. Its files close once every Conn has.
func (db *DB) Close() { mapping.Close(&db.handle) }

// Ident quotes the parts of a name and joins them with dots.
func Ident(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// Literal quotes text as a SQL string.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
