// Package config turns logwake.yaml, or a command line's two URLs, into checked settings.
//
// Both become a tree of nodes, which one decoder reads: so defaults, secrets and checks are the same.
package config

import (
	"path/filepath"
	"slices"
	"time"
)

// Config is everything that a process was asked to do.
type Config struct {
	Server Server
	Alerts Alerts
	// Pipelines are in the file's order.
	Pipelines []*Pipeline

	secrets secrets
}

// Alerts says where to report trouble.
type Alerts struct {
	// Webhook is a secret URL, or empty.
	Webhook string
}

// The values of Pipeline.OnGap.
const (
	OnGapReload = "reload"
	OnGapStop   = "stop"
)

// The values of Pipeline.OnSchemaChange.
const (
	SchemaFollow = "follow"
	SchemaHold   = "hold"
)

// Pipeline is one source, one destination and some tables.
type Pipeline struct {
	Name string
	// From is the source's URL, secrets included.
	From string
	// To is a server's URL, secrets included; "duckdb:" or "sqlite:" and an absolute path; "memory:"; or empty for a trial.
	To       string
	Enabled  bool
	Schedule Schedule
	ReadyLag time.Duration
	Batch    struct {
		MaxChanges int
		MaxAge     time.Duration
	}
	ChunkRows int
	// Slot and Publication are empty where Logwake is to make its own.
	Slot, Publication string
	OnGap             string
	OnSchemaChange    string
	// RetainedWAL holds sizes in bytes. A Limit of zero is none.
	RetainedWAL struct{ Warn, Critical, Limit int64 }
	// Verify is off when Every is zero.
	Verify struct {
		Every  time.Duration
		Repair bool
	}
	// Tables are in the file's order. Rule merges them.
	Tables []TableEntry
	Models []Model
}

// ToReplica reports whether the destination is inside the process.
func (p *Pipeline) ToReplica() bool { return !slices.Contains(serverSchemes, schemeOf(p.To)) }

// Load reads a file, and reports all of its mistakes together, one a line.
// Relative paths in the file start from its folder.
func Load(path string) (*Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	d, err := newDecoder(path, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	root := parseYAML(text, &d.problems)
	if root == nil {
		return nil, d.err()
	}
	return d.decode(root)
}

// FromArgs returns the Config of one pipeline named "default". With no destination it is a trial.
// Each of tables is a pattern, or several with commas between.
func FromArgs(source, destination string, tables []string) (*Config, error) {
	d, err := newDecoder("", ".")
	if err != nil {
		return nil, err
	}
	pipeline := &node{shape: mapping, fields: []field{{key: "from", value: scalarOf(source)}}}
	if destination != "" {
		pipeline.fields = append(pipeline.fields, field{key: "to", value: scalarOf(destination)})
	}
	if len(tables) > 0 {
		patterns := &node{shape: list}
		for _, pattern := range splitPatterns(tables) {
			patterns.items = append(patterns.items, scalarOf(pattern))
		}
		pipeline.fields = append(pipeline.fields, field{key: "tables", value: patterns})
	}
	return d.decode(mappingOf("pipelines", mappingOf("default", pipeline)))
}
