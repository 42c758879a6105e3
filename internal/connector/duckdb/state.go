package duckdb

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/duck"
)

// The schema _logwake holds:
//
//	format          one row: the version of this layout
//	owners          which pipeline writes each table; '' for one that was released
//	pipeline_NAME   a pipeline's records under '/' and their key, and its position under '@' and the writer's epoch
//
// Each pipeline has a table of its own so that it can be compacted while others write.
const (
	stateSchema    = connector.OwnPrefix
	pipelinePrefix = "pipeline_"
	recordPrefix   = "/"
	epochPrefix    = "@"
	formatVersion  = "1"
)

func (w *Writer) internal(table string) string { return duck.Ident(w.catalog.Name, stateSchema, table) }

func (w *Writer) stateTable() string { return w.internal(pipelinePrefix + w.owner()) }

func (w *Writer) owner() string { return duck.FoldName(w.pipeline) }

// Open implements connector.Writer.
func (w *Writer) Open(ctx context.Context) (connector.State, error) {
	w.Close()
	if _, err := w.Attach(); err != nil {
		return connector.State{}, err
	}
	var state connector.State
	w.epoch = epochPrefix + rand.Text()
	err := w.atomically(func() (err error) {
		if state, err = w.State(ctx); err != nil {
			return err
		}
		return w.conn.Exec(fmt.Sprintf(`
			CREATE SCHEMA IF NOT EXISTS %[1]s;
			CREATE TABLE IF NOT EXISTS %[2]s AS SELECT '%[3]s' AS version;
			CREATE TABLE IF NOT EXISTS %[4]s (schema VARCHAR, name VARCHAR, pipeline VARCHAR);
			CREATE TABLE IF NOT EXISTS %[5]s (key VARCHAR, value VARCHAR);
			DELETE FROM %[5]s WHERE starts_with(key, '%[6]s');
			INSERT INTO %[5]s VALUES (%[7]s, %[8]s)`,
			duck.Ident(w.catalog.Name, stateSchema), w.internal("format"), formatVersion, w.internal("owners"),
			w.stateTable(), epochPrefix, duck.Literal(w.epoch), duck.Literal(string(state.Position))))
	})
	return state, err
}

// State implements connector.Writer.
func (w *Writer) State(context.Context) (connector.State, error) {
	state := connector.State{Records: map[string]string{}}
	pipelines, err := w.Pipelines()
	if err != nil {
		return state, err
	}
	for _, pipeline := range pipelines {
		if pipeline != w.owner() {
			continue
		}
		rows, err := w.conn.Strings("SELECT key, value FROM " + w.stateTable())
		if err != nil {
			return state, err
		}
		for _, row := range rows {
			if key, isRecord := strings.CutPrefix(row[0], recordPrefix); isRecord {
				state.Records[key] = row[1]
			} else {
				state.Position = change.Position(row[1])
			}
		}
	}
	return state, nil
}

// Pipelines names the pipelines that have state in the replica.
func (w *Writer) Pipelines() ([]string, error) {
	tables, err := w.tables()
	if err != nil {
		return nil, err
	}
	var pipelines []string
	for _, table := range tables {
		if name, ok := strings.CutPrefix(table.Name, pipelinePrefix); ok && table.Schema == stateSchema {
			pipelines = append(pipelines, name)
		}
	}
	if len(pipelines) == 0 {
		return nil, nil
	}
	format, err := w.conn.Strings("SELECT max(version) FROM " + w.internal("format"))
	if err != nil {
		return nil, err
	}
	if format[0][0] != formatVersion {
		return nil, &connector.Problem{
			Cause:  fmt.Sprintf("the replica %s has format %s, and this Logwake knows only %s", w.path, format[0][0], formatVersion),
			Remedy: "upgrade Logwake",
		}
	}
	return pipelines, nil
}

// tables lists the replica's tables and views; there are none if the replica does not exist yet.
func (w *Writer) tables() ([]change.TableName, error) {
	if exists, err := w.attachExisting(); !exists {
		return nil, err
	}
	rows, err := w.conn.Strings(`
		SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = $1 UNION ALL
		SELECT schema_name, view_name FROM duckdb_views() WHERE database_name = $1`, w.catalog.Name)
	names := make([]change.TableName, len(rows))
	for i, row := range rows {
		names[i] = change.TableName{Schema: row[0], Name: row[1]}
	}
	return names, err
}

// storeState writes state in the open transaction, provided that this Writer still has the pipeline.
func (w *Writer) storeState(state connector.State) error {
	remove, add := "DELETE FROM "+w.stateTable()+" WHERE key = $1", "INSERT INTO "+w.stateTable()+" VALUES ($1, $2)"
	removed, err := w.conn.Run(remove, w.epoch)
	if err != nil {
		return err
	}
	if removed != 1 {
		return connector.ErrTaken
	}
	if _, err := w.conn.Run(add, w.epoch, string(state.Position)); err != nil {
		return err
	}
	for key, value := range state.Records {
		if _, err := w.conn.Run(remove, recordPrefix+key); err != nil {
			return err
		}
		if value != "" {
			if _, err := w.conn.Run(add, recordPrefix+key, value); err != nil {
				return err
			}
		}
	}
	w.noteRemoved(change.TableName{Schema: stateSchema, Name: pipelinePrefix + w.owner()}, 1+len(state.Records))
	return nil
}
