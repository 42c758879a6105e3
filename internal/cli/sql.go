package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"logwake/internal/duck"
	"logwake/internal/query"
)

func sqlCommand(connectors Connectors) *cobra.Command {
	var r remote
	var request query.Request
	var format, file string
	command := &cobra.Command{
		Use:     "sql QUERY",
		Short:   "Query the replica",
		Example: `  logwake sql "SELECT status, count(*) FROM orders GROUP BY status"`,
		Args:    cobra.ExactArgs(1),
		RunE: action(func(ctx context.Context, args []string) error {
			request.SQL = args[0]
			encoding, known := map[string]query.Format{"table": query.JSON, "json": query.JSON, "csv": query.CSV}[format]
			var result io.ReadCloser
			var err error
			switch {
			case !known:
				return wrongCall{errors.New("--format is table, csv or json")}
			case file != "" && request.Fresh:
				return wrongCall{errors.New("--fresh needs a running Logwake, and --db opens a stopped replica")}
			case file != "":
				result = queryFile(ctx, connectors, file, request, encoding)
			default:
				if result, err = r.client().SQL(ctx, request, encoding); err != nil {
					return err
				}
			}
			defer result.Close()
			if format == "table" {
				return printTable(os.Stdout, result)
			}
			_, err = io.Copy(os.Stdout, result)
			return err
		}),
	}
	r.bind(command)
	flags := command.Flags()
	flags.StringVar(&format, "format", "table", "table, csv or json")
	flags.BoolVar(&request.Fresh, "fresh", false, "first wait for all that the source has committed")
	flags.BoolVar(&request.Stale, "stale", false, "allow tables that are held")
	flags.StringVar(&file, "db", "", "open this replica `file`, which no Logwake is running on")
	command.MarkFlagsMutuallyExclusive("db", "server")
	return command
}

// queryFile answers from a stopped replica, by the same rules as a running one.
func queryFile(ctx context.Context, connectors Connectors, file string, request query.Request, format query.Format) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(answerFromFile(ctx, connectors, file, request, format, writer)) }()
	return reader
}

func answerFromFile(ctx context.Context, connectors Connectors, file string, request query.Request, format query.Format, out io.Writer) error {
	if _, err := os.Stat(file); err != nil {
		return wrongCall{err}
	}
	db, err := duck.Open(duck.Options{Files: []string{file}, SpillDir: filepath.Join(os.TempDir(), fmt.Sprint("logwake-spill-", os.Getpid()))})
	if err != nil {
		return err
	}
	defer db.Close()
	pipelines, err := stoppedPipelines(ctx, connectors, db, file, true, nil)
	if err != nil {
		return err
	}
	queries := query.New(db, pipelines, query.Limits{})
	defer queries.Close()
	result, err := queries.Query(ctx, request)
	if err != nil {
		return err
	}
	defer result.Close()
	return result.Write(out, format)
}
