package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"logwake/internal/change"
	"logwake/internal/duck"
	"logwake/internal/pipeline"
	"logwake/internal/query"
	"logwake/internal/status"
)

// stopped is a pipeline that is not running, as its replica remembers it. Queries must not take its tables for current.
type stopped struct {
	name, catalog string
	tables        []status.Placed
	through       time.Time
}

func (s stopped) Catalog() string         { return s.catalog }
func (s stopped) Tables() []status.Placed { return s.tables }

func (s stopped) Through() time.Time { return s.through }

func (s stopped) AwaitFresh(context.Context, []change.TableName) error {
	return fmt.Errorf("the pipeline %s is not running", s.name)
}

// stoppedPipelines returns the pipelines that have tables in a replica, but for those that are running.
func stoppedPipelines(ctx context.Context, connectors Connectors, db *duck.DB, path string, readOnly bool, running []string) ([]query.Pipeline, error) {
	replica := connectors.Replica(db, path, "", readOnly)
	defer replica.Close()
	catalog, err := replica.Attach()
	if err != nil {
		return nil, err
	}
	names, err := replica.Pipelines()
	if err != nil {
		return nil, err
	}
	var pipelines []query.Pipeline
	for _, name := range names {
		if slices.ContainsFunc(running, func(other string) bool { return strings.EqualFold(other, name) }) {
			continue
		}
		own := connectors.Replica(db, path, name, readOnly)
		tables, through, err := pipeline.StoredTables(ctx, own)
		if own.Close(); err != nil {
			return nil, err
		}
		if len(tables) > 0 {
			pipelines = append(pipelines, stopped{name, catalog, tables, through})
		}
	}
	return pipelines, nil
}
