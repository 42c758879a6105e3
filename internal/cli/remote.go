package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"logwake/internal/config"
	"logwake/internal/server/httpapi"
	"logwake/internal/status"
)

// remote is the running process that a command talks to.
type remote struct {
	server   string
	pipeline string
}

func (r *remote) bind(command *cobra.Command) {
	command.Flags().StringVar(&r.server, "server", "http://127.0.0.1:8090", "the `URL` of a running Logwake; its key is read from LOGWAKE_KEY")
}

func (r *remote) bindWithPipeline(command *cobra.Command) {
	r.bind(command)
	command.Flags().StringVar(&r.pipeline, "pipeline", "", "look only in the pipeline of this `name`")
}

func (r *remote) client() *httpapi.Client {
	return httpapi.NewClient(r.server, os.Getenv("LOGWAKE_KEY"))
}

// bareName leaves a table's schema out. A model's input goes by it only where nothing else does.
func bareName(name string, others []status.Table) string {
	_, bare, _ := strings.Cut(name, ".")
	if delivered, isInput := strings.CutPrefix(name, status.InputPrefix); bare == "" ||
		isInput && slices.ContainsFunc(others, func(t status.Table) bool { return t.Name == delivered || t.Name == bare }) {
		return name
	}
	return bare
}

// located is some tables of one pipeline.
type located struct {
	pipeline string
	tables   []string
}

// locate finds tables by their full or bare names; with no names, all of them.
func (r *remote) locate(ctx context.Context, names []string) ([]located, error) {
	report, err := r.client().Status(ctx)
	if err != nil {
		return nil, err
	}
	var found []located
	var known []string
	matches := map[string][]string{}
	for _, pipeline := range report.Pipelines {
		if r.pipeline != "" && r.pipeline != pipeline.Name {
			continue
		}
		here := located{pipeline: pipeline.Name}
		for _, t := range pipeline.Tables {
			bare := bareName(t.Name, pipeline.Tables)
			known = append(known, t.Name, bare)
			if len(names) == 0 || slices.Contains(names, t.Name) || slices.Contains(names, bare) {
				here.tables = append(here.tables, t.Name)
				where := t.Name + " in " + pipeline.Name
				if matches[t.Name] = append(matches[t.Name], where); bare != t.Name {
					matches[bare] = append(matches[bare], where)
				}
			}
		}
		if here.tables != nil {
			found = append(found, here)
		}
	}
	if known == nil && r.pipeline != "" {
		return nil, wrongCall{fmt.Errorf("there is no pipeline %s with tables", r.pipeline)}
	}
	for _, name := range names {
		switch nearest := config.Nearest(name, known); {
		case len(matches[name]) > 1:
			return nil, wrongCall{fmt.Errorf("%s could be %s: add its schema, or --pipeline", name, strings.Join(matches[name], " or "))}
		case len(matches[name]) == 0 && nearest != "":
			return nil, wrongCall{fmt.Errorf("no table %s is being copied; did you mean %s?", name, nearest)}
		case len(matches[name]) == 0:
			return nil, wrongCall{fmt.Errorf("no table %s is being copied; `logwake status` lists them", name)}
		}
	}
	return found, nil
}
