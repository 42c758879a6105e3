// Command logwake keeps copies of databases fresh.
package main

import (
	"os"

	"logwake/internal/cli"
	"logwake/internal/connector"
	"logwake/internal/connector/duckdb"
	"logwake/internal/connector/postgres"
	"logwake/internal/duck"
)

func main() { os.Exit(run()) }

func run() int {
	return cli.Run(os.Args[1:], cli.Connectors{
		Sources: connector.Sources{"postgres": postgres.New, "postgresql": postgres.New},
		Replica: func(db *duck.DB, path, pipeline string, readOnly bool) cli.Replica {
			return duckdb.New(db, path, pipeline, readOnly)
		},
	})
}
